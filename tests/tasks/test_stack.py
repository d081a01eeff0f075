import json

import numpy as np
import pytest
from commands import fewtries

import fewtries as ft
from fewtries.tasks import Job, examine, stack


def test_nine_trials_build_the_tower_and_a_stopped_run_resumes(tmp_path):
    fewtries("learn", "stack", "--trials", 9, "--out", tmp_path)
    for path in [
        *tmp_path.glob("B[56]/*.npz"),
        tmp_path / "B4/trial-0007.npz",
        *tmp_path.glob("B4/policy*"),
    ]:
        path.unlink()
    trials = json.loads(fewtries("learn", "stack", "--out", tmp_path, "--json").stdout)["trials"]
    assert [trial["stage"] for trial in trials] == ["B2"] * 5 + ["B3", "B4", "B5", "B6"]
    result = json.loads(fewtries("test", tmp_path, "--trials", 2, "--json").stdout)
    assert result["success_rate"] == 1 and result["distance"] < 0.006
    assert "Name the folder of one" in fewtries("export", tmp_path, status=2).stderr
    fewtries("export", tmp_path / "B3")
    fewtries("report", tmp_path)
    assert "collisions in training" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("recipe", ["default", "pilco"])
def test_one_policy_serves_all_heights(recipe):
    job = Job(ft.tasks.load("stack-one"), recipe=recipe)
    job.learn(4)
    assert examine(job, 6)["success_rate"] == 1


def test_obstacle_costs_take_a_block_from_below_clear_of_the_tower():
    job = Job(stack.task(stack.Stack(from_below=True, obstacles=True), level=3))
    job.learn(5)
    assert not any(trial.notes["collision"] for trial in job.learner().trials)
    result = examine(job, 4)
    assert (result["success_rate"], result["collision"]) == (1, 0)
    assert result["distance"] < 0.005


def test_trusting_the_drawing_runs_into_the_tower_and_a_sweep_knocks_it():
    setup = stack.Stack(from_below=True)
    task = stack.task(setup, 3)
    assert task.system().run(stack.nominal(setup, 3)).notes["collision"]
    (trial,) = ft.tasks.tries(task, lambda state: np.array([-6, 0, 0, 0]), task.system(), 1)
    assert trial.notes["collision"] and not trial.notes["success"]


def test_while_the_block_is_hidden_the_arm_holds_still_and_the_trial_is_kept():
    task = stack.task(stack.Stack(), 2)
    system, learner = task.system(), ft.Learner(task.problem)
    system.arm.hidden = {3, 4}
    trial = system.run(lambda state: np.array([3, 0, 0, 0]))
    assert np.isnan(trial.states).any(axis=1).nonzero()[0].tolist() == [3, 4]
    assert not trial.actions[3:5].any()
    assert np.ptp(system.truth[3:6], axis=0).max() < 0.004
    assert np.nanmax(np.abs(trial.states - system.truth[:-1])) < 0.006
    assert learner.tell(trial).left_out == 3 and learner.informed
