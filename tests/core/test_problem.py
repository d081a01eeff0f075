from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import PUCK

import fewtries as ft
from fewtries.core import Encoder, sin, wrap
from fewtries.costs import Saturating


@pytest.mark.parametrize(
    ("make", "valid"),
    [
        (lambda: ft.Space(["x", "theta"], angles=["teta"]), "x, theta"),
        (lambda: ft.Space(["x", "v"], rates={"x": "vv"}), "x, v"),
        (lambda: ft.Space(["x", "v"], low={"y": 0}), "x, v"),
        (lambda: replace(PUCK, cost=Saturating({"X": 1}, 1)), "x, v, u"),
        (lambda: Saturating({"x": 1}, {"y": 1}), "x"),
        (lambda: replace(PUCK, start=ft.Start({"y": 1})), "x, v"),
        (lambda: ft.Learner(PUCK, recipe="defualt"), "default"),
        (lambda: ft.Recipe(kernel="matern"), "se, polynomial"),
        (lambda: ft.Recipe(policy="tree"), "default, rbf, linear"),
        (lambda: ft.tasks.load("cartpol"), "cartpole, pendulum"),
        (lambda: ft.systems.Gymnasium(PUCK, "Pendulm-v1"), ".*Pendulum-v1"),
    ],
)
def test_a_mistyped_name_lists_the_valid_ones(make, valid):
    with pytest.raises(ValueError, match=f"Valid names: {valid}"):
        make()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ft.Space("xy"), "list of names"),
        (lambda: ft.Space([]), "at least one"),
        (lambda: ft.Space(["x", "x"]), "twice"),
        (lambda: ft.Space(["u"], low=[1], high=[0]), "low must be below high"),
        (lambda: ft.Space(["u"], low=[0, 1]), "one number for each of u"),
        (lambda: ft.Space(["u"], low="left"), "only numbers"),
        (lambda: ft.Space(["x", "v"], rates={"x": "x"}), "only once"),
        (lambda: replace(PUCK, action=ft.Space(["u"])), "finite bounds"),
        (lambda: replace(PUCK, action=ft.Space(["x"], low=0, high=1)), "Rename"),
        (lambda: replace(PUCK, state=ft.Space([f"s{i}" for i in range(99)])), "limit is 32"),
        (lambda: replace(PUCK, delay=0.1), "delay, in steps, must be a whole number"),
        (lambda: replace(PUCK, delay=11), "at most 10"),
        (lambda: replace(PUCK, positions=["x"]), "only one of rates"),
        (lambda: replace(PUCK, goals={"x": (0, 1)}), "must be a Range"),
        (lambda: replace(PUCK, dt=0), "above 0"),
        (lambda: replace(PUCK, cost=3), "cost must"),
        (lambda: replace(PUCK, start=ft.Start(0, -1)), "not negative"),
        (lambda: Saturating({"x": 1}, 0), "width of 'x'"),
        (lambda: Saturating({"x": 1, "v": 0}, {"x": 1}), "'v' has a target but no width"),
        (lambda: ft.Trial(np.zeros((5, 2)), np.zeros((5, 1))), "T \\+ 1 rows"),
        (lambda: ft.Trial([[0, 1], [2]], [0]), "equal length"),
        (lambda: PUCK.check(ft.Trial(np.zeros((6, 3)), np.zeros(5))), "3 columns.*x, v"),
        (lambda: ft.Learner(PUCK, seed=-1), "seed must be a whole number"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("dt", "duration", "message"),
    [
        (0.07, 3, "42.8571 steps.*not a whole number.*duration=3.01"),
        (50, 3, "in seconds"),
        (0.01, 300, "if you meant 300 steps, give duration=3"),
    ],
)
def test_a_duration_in_the_wrong_terms_is_named(dt, duration, message):
    with pytest.raises(ValueError, match=message):
        replace(PUCK, dt=dt, duration=duration)


@given(st.integers(1, 10_000), st.sampled_from([0.1, 1 / 30, 0.001, 60]))
def test_rounding_does_not_spoil_a_whole_number_of_steps(steps, dt):
    assert replace(PUCK, dt=dt, duration=steps * dt).steps == steps


def test_any_few_successive_trials_cover_a_range_of_goals_evenly():
    goals = {"a": ft.Range(0, 1), "b": ft.Range(2, 4)}
    problem = replace(PUCK, state=ft.Space(["x", "a", "b"]), goals=goals)
    drawn = problem.draw_goals(np.random.default_rng(0), 640)
    quadrants = ((drawn[1][0] > 0.5) + 2 * (drawn[2][-1] > 3)).reshape(-1, 64)
    assert all(np.abs(np.bincount(window) - 16).max() <= 4 for window in quadrants)


def test_a_trial_is_a_copy():
    states = np.zeros((3, 2))
    trial = ft.Trial(states, [1, 2])
    states[:] = 9
    assert not trial.states.any()
    assert trial.actions.tolist() == [[1], [2]]


def test_the_compiled_sine_and_its_slope_agree_with_numpy():
    angles = np.linspace(-100, 100, 4001)
    with jax.enable_x64():
        value, slope = jax.jvp(sin, (jax.numpy.array(angles),), (np.ones_like(angles),))
    np.testing.assert_allclose(value, np.sin(angles), atol=1e-10)
    np.testing.assert_allclose(slope, np.cos(angles), atol=1e-9)


@given(st.floats(-1e3, 1e3))
def test_wrapping_keeps_the_direction(angle):
    wrapped = wrap(np.array(angle))
    assert abs(wrapped) <= np.pi + 1e-12
    assert np.exp(1j * wrapped) == pytest.approx(np.exp(1j * angle))


@given(st.floats(1e-4, 1e4), st.floats(-1e3, 1e3))
def test_features_do_not_depend_on_units(gain, offset):
    states = np.random.default_rng(0).normal(size=(2, 30))
    other = states * [[gain], [1]] + [[offset], [2 * np.pi]]
    features = [Encoder.fit(s, angles=(1,))(s) for s in (states, other)]
    np.testing.assert_allclose(*features, atol=1e-7)
