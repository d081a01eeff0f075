"""Bad readings and degenerate trials."""

import numpy as np
import pytest
from identification.plants import SPRING, excitation, free_run, problem_of, spring, taught

import fewtries as ft
from fewtries.identification.recording import find_stale

TRIAL, TEST = (spring(np.random.default_rng(seed), 150) for seed in (0, 1))


def spoiled(where, value, trial=TRIAL):
    states = trial.states.copy()
    states[where] = value
    return ft.Trial(states, trial.actions)


@pytest.fixture(scope="module")
def clean():
    return taught(SPRING, TRIAL)


def shift(learner, clean, trial=TEST):
    """Of the forecast from the clean one, as a share of the readings' sd."""
    moved = free_run(learner, trial)[0] - free_run(clean, TEST)[0]
    return np.max(abs(moved) / TEST.states.std(axis=0))


def test_no_reading_of_a_clean_trial_is_blamed(clean):
    assert "wild" not in clean.summary and "stale" not in clean.summary


@pytest.mark.parametrize("step", [0, 70, 150])
@pytest.mark.parametrize("value", [3 * np.ptp(TRIAL.states[:, 0]), -9999])
def test_a_wild_reading_is_named_and_leaves_the_forecast_as_it_was(clean, step, value):
    learner = taught(SPRING, spoiled((step, 0), value))
    assert (
        f"The reading of x was wild, and is ignored, at step {step} of trial 1." in learner.summary
    )
    assert shift(learner, clean) < 0.005


@pytest.mark.parametrize("step", [10, 20])
def test_a_wild_reading_in_the_past_of_a_forecast_is_ignored(clean, step):
    assert shift(clean, clean, spoiled((step, 0), -9999, TEST)) < 0.005


@pytest.mark.parametrize("length", [3, 10])
def test_a_stale_run_is_named_and_leaves_the_forecast_as_it_was(clean, length):
    learner = taught(SPRING, spoiled(np.s_[71 : 71 + length], TRIAL.states[70]))
    for name in ("x", "v"):
        assert f"The reading of {name} was stale, and is ignored, at step 71 of" in learner.summary
    assert shift(learner, clean) < 0.005


def test_an_encoder_that_repeats_itself_at_a_turning_point_is_not_stale():
    times = np.arange(-20, 21)
    counts = (2 * times - 1.0) ** 2
    counts = np.append(counts, counts[-1] + 1)  # The last step shows the size of a count.
    assert counts[20] == counts[21]
    assert not find_stale(counts, np.arange(42) == 0).any()


def test_a_joint_that_sticks_is_not_stale():
    times = np.arange(200) / 10
    speeds = np.sign(np.sin(times)) * np.maximum(abs(np.sin(times)) - 0.3, 0) * (1 + times)
    for signal in (speeds, np.cumsum(speeds)):
        assert (np.diff(signal) == 0).any()
        assert not find_stale(signal, times == 0).any()


def test_gaps_in_the_readings_leave_the_forecast_as_it_was(clean):
    lost = np.random.default_rng(0).random(TRIAL.states.shape) < 0.1
    lost[60:70] = True
    assert shift(taught(SPRING, spoiled(lost, np.nan)), clean) < 0.01


def test_a_failed_short_trial_leaves_the_forecast_as_it_was(clean):
    failed = ft.Trial(TEST.states[:3], TEST.actions[:2], failed=True)
    assert shift(taught(SPRING, TRIAL, failed), clean) < 0.005


SHORT = TRIAL.until(30)
DEGENERATE = {
    "a constant action": ft.Trial(SHORT.states, np.full(30, 0.5)),
    "one constant reading": spoiled(np.s_[:, 0], 2.0, SHORT),
    "constant readings": ft.Trial(np.ones((31, 2)), excitation(np.random.default_rng(0), 30)),
    "nothing but zeros": ft.Trial(np.zeros((31, 2)), np.zeros(30)),
    "equal readings": spoiled(np.s_[:, 1], SHORT.states[:, 0], SHORT),
    "one step": SHORT.until(1),
    "two steps": SHORT.until(2),
    "a failure after three steps": ft.Trial(SHORT.states[:4], SHORT.actions[:3], failed=True),
    "every other step lost": spoiled(np.s_[::2], np.nan, SHORT),
}


@pytest.mark.parametrize(
    "problem", [SPRING, problem_of(["x", "v"], angles=["x"])], ids=["rates", "angle"]
)
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_data_give_a_finite_forecast(problem, name):
    mean, sd = taught(problem, DEGENERATE[name]).predict(SHORT, SHORT.actions)
    assert np.abs(mean).max() < 1e3
    assert np.isfinite(sd).all() and (sd[1:] > 0).all()


@pytest.mark.parametrize("lost", [np.s_[:], np.s_[:, 0], np.s_[1:]])
def test_a_trial_with_nothing_to_learn_from_is_refused_in_words(lost):
    with pytest.raises(ft.InputError, match="nothing to learn from"):
        taught(SPRING, spoiled(lost, np.nan, SHORT)).predict(SHORT, SHORT.actions)
