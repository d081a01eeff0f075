from dataclasses import replace

import numpy as np
import pytest

import fewtries as ft
from fewtries.systems import Rig
from fewtries.systems.rig import dry_friction

PROBLEM = ft.Problem(
    ft.Space(["x"]), ft.Space(["u"], low=-2, high=2), 0.1, 1, ft.costs.Saturating({"x": 1}, 1)
)
TIMES = np.linspace(0, 1, 11)


def integrator(_, drive):
    return drive


def block(friction=0.0, problem=PROBLEM, **options):
    def derivative(state, drive):
        return [state[1], drive[0] - dry_friction(drive[0], state[1], friction)]

    return Rig(problem, derivative, hidden=["x_dot"], substeps=20, **options)


def response(rig, action=1.0):
    return rig.run(lambda _: [action]).states[:, 0]


@pytest.mark.parametrize("latency", [0, 0.03, 0.1, 0.25, 0.3])
def test_an_action_arrives_after_any_part_of_a_step(latency):
    expected = np.maximum(TIMES - latency, 0)
    assert response(Rig(PROBLEM, integrator, latency=latency)) == pytest.approx(expected)


@pytest.mark.parametrize("lag", [0.002, 0.2])
def test_a_lag_is_of_first_order_however_short(lag):
    expected = TIMES - lag * (1 - np.exp(-TIMES / lag))
    assert response(Rig(PROBLEM, integrator, lag=lag)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("action", "delivered"), [(0.4, 0), (-1, -0.5), (9, 1.5)])
def test_an_action_is_clipped_and_loses_the_dead_band(action, delivered):
    assert response(Rig(PROBLEM, integrator, dead_band=0.5), action)[-1] == pytest.approx(delivered)


def test_the_controller_sees_rounded_readings_and_nothing_hidden():
    rig, seen = block(resolution=0.07), []
    trial = rig.run(lambda reading: seen.append(reading) or [1])
    assert rig.truth[:, 0] == pytest.approx(TIMES**2 / 2)
    assert trial.states == pytest.approx(0.07 * np.rint(rig.truth / 0.07))
    assert np.array_equal(seen, trial.states[:-1])


def test_dry_friction_holds_a_body_until_the_force_passes_it():
    assert not response(block(friction=0.5), 0.49).any()
    assert response(block(friction=0.5), 1.5) == pytest.approx(TIMES**2 / 2)


def test_a_stop_takes_the_speed_and_a_limit_ends_the_trial():
    rig, actions = block(stops={"x": (0, 9)}), iter([-1] * 5 + [1] * 5)
    trial = rig.run(lambda _: [next(actions)])
    assert not trial.failed and trial.states[-1, 0] == pytest.approx(0.5**2 / 2)
    trial = block(problem=replace(PROBLEM, state=ft.Space(["x"], high=0.1))).run(lambda _: [1])
    assert trial.failed and len(trial) == 5


def test_the_start_can_be_set_and_the_true_state_pushed():
    def push(seconds, state):
        state["x_dot"] += seconds == pytest.approx(0.5)

    rig = block()
    rig.start, rig.disturb = {"x": 2}, push
    assert response(rig, 0) == pytest.approx(2 + np.maximum(TIMES - 0.5, 0))


def test_a_seed_repeats_a_trial():
    rig = block(start_sd={"x_dot": 1}, noise=0.1)
    first, second = response(rig), response(rig)
    rig.reseed(0)
    assert np.array_equal(response(rig), first) and not np.array_equal(first, second)


@pytest.mark.parametrize("option", [{"latency": -1}, {"stops": {"y": (0, 1)}}, {"start": {"y": 1}}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(ft.InputError, match=next(iter(option))):
        response(block(**option))
