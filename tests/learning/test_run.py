import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from toys import PUCK, explored, miss, puck, told

import fewtries as ft


def start(code, *arguments):
    """Another process, with the toys at hand."""
    command = [sys.executable, "-c", f"from toys import *; import sys, os\n{code}", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes)


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.stat().st_size}


def arrays(directory):
    return {path.name: dict(np.load(path)) for path in directory.glob("*.npz")}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    ft.learn(PUCK, puck(), trials=2, directory=(directory := tmp_path_factory.mktemp("unbroken")))
    return arrays(directory)


# The manifest, two trials and two policies are each synced before and after their rename.
@pytest.mark.parametrize("syncs", range(10))
def test_a_kill_at_any_write_loses_no_accepted_trial_and_resumes_alike(syncs, tmp_path, unbroken):
    code = (
        "left = iter(range(int(sys.argv[2]), -1, -1))\n"
        "os.fsync = lambda _: next(left) or os.kill(os.getpid(), 9)\n"
        "ft.learn(PUCK, puck(), 2, lambda r: print(r.number, flush=True), directory=sys.argv[1])"
    )
    with start(code, tmp_path, str(syncs)) as process:
        accepted = len(process.communicate()[0].split())
    assert process.returncode == -9
    learner = ft.Learner(PUCK, directory=tmp_path)
    assert len(learner.trials) >= accepted
    learner.learn(puck(), trials=2)
    np.testing.assert_equal(arrays(tmp_path), unbroken)


def test_a_second_process_is_refused_until_the_first_has_gone(tmp_path):
    code = "kept = ft.Learner(PUCK, directory=sys.argv[1]); print(flush=True); input()"
    with start(code, tmp_path) as process:
        process.stdout.readline()
        with pytest.raises(ValueError, match="Another process"):
            ft.Learner(PUCK, directory=tmp_path)
        process.kill()
    assert told(explored(), directory=tmp_path).trials


@pytest.mark.parametrize("how", ["learner.close()", "del learner"])
def test_a_finished_learner_frees_its_run(tmp_path, how):
    code = f"learner = ft.Learner(PUCK, directory=sys.argv[1]); {how}; print(flush=True); input()"
    with start(code, tmp_path) as process:
        process.stdout.readline()
        assert told(explored(), directory=tmp_path).trials
        process.kill()


def test_two_learners_of_one_process_lose_none_of_each_others_trials(tmp_path):
    first, second = (ft.Learner(PUCK, directory=tmp_path) for _ in range(2))
    for seed, learner in enumerate([first, second, first]):
        learner.tell(explored(seed=seed))
    for seed, trial in enumerate(ft.Learner(PUCK, directory=tmp_path).trials):
        np.testing.assert_array_equal(trial.states, explored(seed=seed).states)
    assert len(first.trials) == 3


@pytest.mark.parametrize(("name", "text"), [("notes.txt", "mine"), ("manifest.json", '{"a": 1}')])
def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    for directory in (tmp_path, tmp_path / name):
        with pytest.raises(ValueError, match="new or empty folder"):
            ft.Learner(PUCK, directory=directory)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(
    ("change", "options", "what"),
    [
        ({"dt": 0.2}, {}, "dt"),
        ({"action": ft.Space(["u"], low=-1, high=2)}, {}, "action"),
        ({"cost": ft.costs.Saturating({"x": 2}, 0.5)}, {}, "cost"),
        ({}, {"seed": 1}, "seed"),
    ],
)
def test_a_changed_problem_is_named_and_changes_nothing(tmp_path, change, options, what):
    told(explored(), directory=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"The {what} has changed"):
        ft.Learner(replace(PUCK, **change), directory=tmp_path, **options)
    assert contents(tmp_path) == before


def test_a_cost_function_is_known_by_what_it_does(tmp_path):
    told(explored(), problem=replace(PUCK, cost=lambda s, a: s[0] ** 2), directory=tmp_path)
    assert ft.Learner(replace(PUCK, cost=lambda s, a: s[0] * s[0]), directory=tmp_path).trials
    with pytest.raises(ValueError, match="The cost has changed"):
        ft.Learner(replace(PUCK, cost=lambda s, a: s[1] ** 2), directory=tmp_path)


def test_history_and_drops_survive_and_a_refused_trial_changes_nothing(tmp_path):
    learner = ft.Learner(PUCK, directory=tmp_path)
    learner.learn(puck(), trials=2)
    learner.drop(1)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="columns"):
        learner.tell(ft.Trial(np.zeros((3, 5)), np.zeros(2)))
    assert contents(tmp_path) == before
    assert ft.Learner(PUCK, directory=tmp_path).history == learner.history
    assert (tmp_path / "trial-0001.npz").exists()


def test_a_damaged_file_is_named_and_a_deleted_policy_is_made_again(tmp_path):
    ft.learn(PUCK, puck(), trials=2, directory=tmp_path)
    (tmp_path / "policy-0002.npz").write_bytes(b"PK\3\4 cut short")
    with pytest.raises(ValueError, match=r"policy-0002\.npz is missing or damaged\. Delete it"):
        ft.Learner(PUCK, directory=tmp_path)
    (tmp_path / "policy-0002.npz").unlink()
    assert miss(ft.Learner(PUCK, directory=tmp_path).controller()) < 0.05
    np.savez(tmp_path / "trial-0001.npz", states=np.array([print], dtype=object))
    with pytest.raises(ValueError, match=r"trial-0001\.npz is missing or damaged"):
        ft.Learner(PUCK, directory=tmp_path)


def test_a_trials_file_holds_no_stray_array(unbroken):
    names = {name.partition(".")[0] for name in unbroken["trial-0001.npz"]}
    assert names == {"states", "actions", "failed", "notes", "costs", "forecast", "revision"}


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": "fewtries run", "version": 99}))
    with pytest.raises(ValueError, match="Upgrade fewtries"):
        ft.Learner(PUCK, directory=tmp_path)


@pytest.mark.parametrize(
    ("name", "state", "action"),
    [("path", [0.1, 0, 1, 2], [4.872876]), ("shot", [0.3, 0.1], [0.714055, 0.005632])],
)
def test_the_later_parts_of_format_1_open_whole(tmp_path, name, state, action):
    """Never make these folders again either."""
    shutil.copytree(Path(__file__).with_name(f"format-1-{name}"), tmp_path / "run")
    learner = ft.tasks.reopen(tmp_path / "run").learner()
    assert learner.controller()(state) == pytest.approx(action, abs=1e-6)
    assert [trial.notes["success"] for trial in (*learner.trials, *learner.tests)] == [0, 1]
    assert len(learner.trace)


def test_a_run_stored_in_format_1_opens_whole(tmp_path):
    """Never make this folder again: it stands for the runs that users have."""
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run")
    learner = ft.Learner(PUCK, directory=tmp_path / "run")
    controller = learner.controller()
    actions = [controller(state).item() for state in ([0.9, 0.1], [0.95, 0.1], [1.0, 0.0])]
    assert actions == pytest.approx([1.961928, -0.792384, 1.239139], abs=1e-6)
    costs = [record.cost for record in learner.history]
    assert costs == pytest.approx([0.769228, 0.162013], abs=1e-6)
