from functools import cache

import numpy as np
import pytest
from identification.plants import excitation, free_run, problem_of, rms, simulate, taught

import fewtries as ft
from benchmarks.identification import SPLITS


@pytest.mark.parametrize(("process", "sensor"), [(0.0, 0.05), (0.05, 0.01)])
def test_the_band_holds_about_95_in_100_readings(process, sensor):
    rng = np.random.default_rng(0)

    def trial(steps):
        actions = excitation(rng, steps)
        states = simulate(lambda x, u: 0.85 * x + 0.3 * u + rng.normal(0, process), [0], actions)
        return ft.Trial(states + rng.normal(0, sensor, states.shape), actions)

    learner = taught(problem_of(["y"]), trial(400))
    errors, sd = np.hstack([free_run(learner, trial(120)) for _ in range(10)])
    assert 0.9 < np.mean(abs(errors) < 1.96 * sd) < 0.99


def test_a_forecast_of_tanks_that_overflow_does_not_run_away():
    rng = np.random.default_rng(0)

    def step(levels, pump):
        upper, lower = np.sqrt(levels)
        flows = np.array([2.4 * (pump[0] + 1) - upper, 1.1 * upper - lower])
        return np.clip(levels + 0.2 * flows, 0, 10)

    def trial(actions):
        lower = simulate(step, [5, 5], actions)[:, 1]
        return ft.Trial(lower + rng.normal(0, 0.02, len(lower)), actions)

    learner = taught(problem_of(["level"]), trial(excitation(rng, 400, hold=25)))
    test = trial(excitation(rng, 400, hold=25))
    assert rms(free_run(learner, test)[0]) < 0.5 * test.states.std()
    for pump in (-1, 1):
        mean, sd = learner.predict(test, np.full((1000, 1), pump))
        assert mean.min() > -3 and mean.max() < 13 and sd.max() < 10


def test_the_dryer_is_predicted_about_as_well_as_by_an_arx(data):
    split = SPLITS["dryer"](data / "sysid")
    recordings = {"first half": [split.train], "second half": split.tests}
    result = ft.check(split.problem, recordings, seconds=np.inf, train=1)
    assert result["errors"]["model"] < 1.1 * result["errors"][result["best_baseline"]]
    assert 0.85 < result["coverage"] < 0.99


@cache
def silverbox(folder):
    """The errors and the sds of a free run through the multisine test."""
    split = SPLITS["silverbox"](folder / "sysid")
    return free_run(taught(split.problem, split.train), split.tests[0], split.warm_up)


def test_the_silverbox_is_predicted_to_0_6_mv_and_within_its_band(data):
    errors, sd = silverbox(data)
    assert rms(errors) < 0.6e-3
    assert np.mean(abs(errors) < 1.96 * sd) > 0.85


@pytest.mark.xfail(reason="it holds 99.9%", raises=AssertionError, strict=True)
def test_the_silverbox_band_is_no_wider_than_needed(data):
    errors, sd = silverbox(data)
    assert np.mean(abs(errors) < 1.96 * sd) < 0.99


def test_draws_of_two_uncoupled_masses_stay_near_their_mean():
    """The data leave open the scale of the second mass, which must not be drawn negative."""
    state = ft.Space(["x", "y", "vx", "vy"], rates={"x": "vx", "y": "vy"})
    cost = ft.costs.Quadratic({"x": 1, "y": 0}, 1)
    problem = ft.Problem(state, ft.Space(["ax", "ay"], low=-2, high=2), 0.1, 4, cost)
    system = ft.systems.Simulation(
        problem, lambda s, a: [*s[2:], *(a - s[2:] / 2)], 0, 0.002, 0.002
    )
    learner = ft.Learner(problem)
    cost = learner.score(system.run(learner.learn(system, trials=1)))
    assert learner.forecast.cost == pytest.approx(cost, rel=0.2)
