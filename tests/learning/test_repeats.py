from dataclasses import replace

import numpy as np
import pytest
from toys import PUCK, explored, puck, told

import fewtries as ft
from fewtries.core import wrap

TRIAL = explored()


def saved(form, there=lambda x: x, back=lambda x: x, trial=TRIAL):
    written = np.vectorize(lambda x: float(form % x))
    return ft.Trial(back(written(there(trial.states))), written(trial.actions))


@pytest.mark.parametrize(
    "copy",
    [
        *[saved(form) for form in ("%.9g", "%.6g", "%.3g", "%.4f", "%.2f")],
        saved("%.1f", np.degrees, np.radians),
        ft.Trial(np.float32(TRIAL.states), np.float32(TRIAL.actions)),
        TRIAL.until(3),
        saved("%.3f").until(20),
    ],
)
def test_a_rounded_or_shorter_copy_is_the_same_trial(copy):
    learner = told(TRIAL)
    assert learner.tell_new([copy]) == [] and learner.trials == [TRIAL]
    learner = told(copy)
    learner.tell_new([TRIAL])
    assert [len(trial) for trial in learner.trials] == [len(TRIAL)]


def test_a_rounded_angle_is_known_after_unwrapping():
    trial = ft.Trial(TRIAL.states + 2 * np.pi, TRIAL.actions)
    copy = saved("%.2f", wrap, lambda x: np.unwrap(x, axis=0) + 2 * np.pi, trial)
    assert told(trial).tell_new([copy]) == []


def test_a_grown_log_takes_its_trials_place(tmp_path):
    states = TRIAL.states[:21].copy()
    states[-1, 1] = 7  # The row was only half written.
    learner = told(
        ft.Trial(states, TRIAL.actions[:20]), other := explored(seed=1), directory=tmp_path
    )
    before = learner.model
    assert [(r.number, r.steps) for r in learner.tell_new([TRIAL, TRIAL])] == [(1, 40)]
    assert learner.model is not before
    assert ft.Learner(PUCK, directory=tmp_path).trials == [TRIAL, other]


def test_a_trial_told_again_as_failed_is_failed_from_then_on(tmp_path):
    learner = told(part := TRIAL.until(20), directory=tmp_path)
    cost = learner.history[0].cost
    (record,) = learner.tell_new([failed := replace(part, failed=True)])
    assert record.cost == pytest.approx((cost + 1) / 2)
    assert learner.tell_new([part]) == []
    assert ft.Learner(PUCK, directory=tmp_path).trials == [failed]


@pytest.mark.parametrize("noise", [0.002, 0.0002])
def test_the_same_actions_on_a_quiet_system_are_new_trials(noise):
    system = puck(noise=noise)
    trials = [explored(system=system) for _ in range(5)]
    assert len(ft.Learner(PUCK).tell_new(trials)) == 5


def test_trials_that_only_begin_alike_are_new():
    states = TRIAL.states.copy()
    states[30:] += 0.1
    others = [ft.Trial(states, TRIAL.actions), replace(TRIAL.until(2), failed=True)]
    learner = told(TRIAL)
    learner.tell_new(others)
    assert learner.trials == [TRIAL, *others]


def test_a_dropped_trial_comes_back_only_mended(caplog):
    learner = told(TRIAL)
    learner.drop(1)
    assert learner.tell_new([TRIAL, saved("%.4f")]) == []
    assert "Trial 1 was dropped" in caplog.text
    assert [record.number for record in learner.tell_new([TRIAL.until(30)])] == [2]
