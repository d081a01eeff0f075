"""What a fit finds out about a system, through the public interface."""

import re

import numpy as np
import pytest
from identification import plants
from identification.plants import SPRING, problem_of, relative_error, spring, taught

import fewtries as ft


def milliseconds(what, learner):
    found = re.search(rf"{what} of ([\d.]+) ms", learner.summary)
    return float(found[1]) if found else 0.0


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_a_noise_free_linear_system_is_predicted_to_a_thousandth_from_one_output(order):
    trial = plants.random_linear(np.random.default_rng(0), order)
    assert relative_error(taught(problem_of(["y"]), trial(300)), trial(200)) < 1e-3


def test_three_links_in_joint_angles_are_right_to_a_hundredth_away_from_the_data():
    rng = np.random.default_rng(0)
    learner = taught(plants.ARM, plants.arm(rng), plants.arm(rng))
    assert "Rigid-body mechanics explain a, b and c." in learner.summary
    assert plants.arm_error(learner, rng) < 0.01


def test_one_trial_with_encoders_shows_a_cart_poles_mechanics_and_lag():
    rng = np.random.default_rng(0)
    learner = taught(plants.CART_POLE, plants.cart_pole(rng))
    assert "Rigid-body mechanics explain x and angle." in learner.summary
    assert "stale" not in learner.summary
    assert learner.positions == ["x", "angle"]
    assert milliseconds("lag", learner) == pytest.approx(30, abs=5)
    assert relative_error(learner, plants.cart_pole(rng, 45)) < 0.05


@pytest.mark.parametrize("delay", [0, 0.4, 2.7])
def test_a_delay_is_found_to_a_twentieth_of_a_step(delay):
    learner = taught(SPRING, spring(np.random.default_rng(0), 150, delay=delay))
    assert milliseconds("delay", learner) == pytest.approx(100 * delay, abs=5)


def test_a_measured_disturbance_is_used():
    rng = np.random.default_rng(0)

    def trial():
        heat, outside = plants.excitation(rng, 150), 10 + 5 * plants.excitation(rng, 151, hold=12)
        room = plants.simulate(lambda x, u: 0.9 * x + u, [10], 0.3 * heat + 0.1 * outside[:-1])
        return ft.Trial(np.hstack([room + rng.normal(0, 0.01, room.shape), outside]), heat)

    learner = taught(problem_of(["room", "outside"], disturbances=["outside"]), trial())
    test = trial()
    assert relative_error(learner, test, disturbances=test.states[20:, 1:]) < 0.02
    assert relative_error(learner, test) > 0.3


def test_a_payload_between_trials_is_noticed_and_followed():
    rng = np.random.default_rng(0)
    learner = taught(SPRING, spring(rng, 100), spring(rng, 100))
    assert "changed" not in learner.summary
    learner.tell(spring(rng, 100, mass=1.5))
    assert "The system changed before trial 3" in learner.summary
    assert relative_error(learner, spring(rng, 100, mass=1.5)) < 0.02
