"""The commands on a run's folder, whatever has happened to it."""

import json
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from toys import PUCK, explored, puck, told

import fewtries as ft
from fewtries.cli import main

STORED = Path(__file__).parents[1] / "learning"


@pytest.fixture
def run(tmp_path):
    """Two trials of the puck, and a policy after each."""
    return shutil.copytree(STORED / "format-1", tmp_path / "run")


@pytest.fixture
def cli(capsys):
    def call(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return call


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.stat().st_size}


def exported(cli, run, *options, state=(0.9, 0.1)):
    cli("export", run, "--format", "numpy", "--out", path := run.with_name("out.py"), *options)
    return runpy.run_path(path)["Policy"]()(state).item()


def test_an_earlier_policy_is_chosen_by_its_number_or_by_a_drop(cli, run):
    learner = ft.Learner(PUCK, directory=run)
    first, last = (learner.controller(policy=n)([0.9, 0.1]).item() for n in (1, 2))
    assert first != pytest.approx(last, abs=0.01)
    assert exported(cli, run) == pytest.approx(last)
    assert exported(cli, run, "--policy", 1) == pytest.approx(first)
    assert "1 (after trial 1), 2 (after" in cli("export", run, "--policy", 3, status=2)
    assert "Valid numbers: [1, 2]" in cli("drop", run, 2, 3, status=2)
    assert cli("drop", run, 2) == {"dropped": [2], "kept": [1]}
    assert exported(cli, run) == pytest.approx(first)
    assert exported(cli, run, "--policy", 2) == pytest.approx(last)


def test_an_earlier_policy_is_tested_with_no_search(cli, tmp_path):
    shutil.copytree(STORED / "format-1-path", run := tmp_path / "run")
    before = cli("test", run, "--trials", 2)
    with ft.tasks.reopen(run) as job:
        job.learner().tell(job.learner().tests[0])
    assert cli("test", run, "--trials", 2, "--policy", 1) == before
    assert not (run / "policy-0002.npz").exists()


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"PK")])
@pytest.mark.parametrize("number", [1, 2])
def test_a_lost_trial_can_be_dropped_and_its_number_is_not_used_again(cli, run, spoil, number):
    path = run / f"trial-000{number}.npz"
    if number == 1:
        spoil(path)
        assert "fewtries drop RUN 1" in cli("export", run, status=2)
    cli("drop", run, number)
    if number == 2:
        spoil(path)
    assert [r.number for r in told(explored(), directory=run).history] == [3 - number, 3]


def test_a_run_without_trials_has_no_policy_to_export(cli, tmp_path):
    assert cli("ask", tmp_path, "--task", "pendulum", "--format", "numpy")["exploring"]
    assert "fewtries ask" in cli("export", tmp_path, status=2)
    assert not (tmp_path / "policy.c").exists()
    assert "has the seed 0" in cli("ask", tmp_path, "--seed", 5, status=2)


def test_the_safe_action_is_given_by_value_or_by_name(cli, run):
    for safe in ("-0.5", "u=-0.5"):
        assert exported(cli, run, "--safe", safe, state=[np.nan, 0]) == -0.5
    assert "outside its bounds" in cli("export", run, "--safe", 3, status=2)
    assert "only numbers" in cli("export", run, "--safe", "off", status=2)


def test_an_export_never_takes_the_place_of_a_runs_file(cli, run):
    (link := run.with_name("link.c")).symlink_to(run / "trial-0001.npz")
    before = contents(run)
    for out in [link, *[run / name for name in (*before, "trial-0003.npz", "Manifest.json")]]:
        assert "run's own files" in cli("export", run, "--out", out, status=2)
    for out in (run, run / "nowhere/policy.c"):
        assert "cannot be written" in cli("export", run, "--out", out, status=2)
    assert contents(run) == before


def test_a_grown_log_and_a_late_failed_update_the_trial(cli, run):
    trial, log = explored(seed=7), run.with_name("log.csv")
    table = np.c_[0.1 * np.arange(41), trial.states, np.append(trial.actions, 0)]
    counts = []
    for rows, form, *options in [(20, "%.9g"), (20, "%.3f"), (30, "%.6g"), (30, "%f", "--failed")]:
        np.savetxt(log, table[:rows], form, ",", header="time,x,v,u", comments="")
        result = cli("tell", run, log, *options)
        counts.append([len(result["added"]), result["known"], len(result["updated"])])
    assert counts == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]]
    trials = ft.Learner(PUCK, directory=run).trials
    assert [(len(t), t.failed) for t in trials[2:]] == [(29, True)]


def test_a_read_only_run_is_exported_and_taken_over_but_runs_no_trial(cli, run, monkeypatch):
    access = os.access  # Permissions would not bind a test that runs as root.
    monkeypatch.setattr(os, "access", lambda path, *a, **k: path != run and access(path, *a, **k))
    names, learner = os.listdir(run), ft.Learner(PUCK, directory=run)
    assert exported(cli, run) == pytest.approx(1.961928)
    assert ft.Learner(PUCK).take_over(run).trials == learner.trials
    system = puck()
    system.run = lambda controller: pytest.fail("This trial could not have been kept.")
    with pytest.raises(ft.InputError, match="read-only"):
        learner.learn(system, trials=3)
    assert "read-only" in cli("drop", run, 1, status=2)
    assert os.listdir(run) == names


@pytest.mark.parametrize("name", [".DS_Store", ".gitkeep", "Thumbs.db", "desktop.ini"])
def test_a_folder_with_only_a_systems_file_is_empty(tmp_path, name):
    (tmp_path / name).write_text("kept")
    assert told(explored(), directory=tmp_path).trials
    assert (tmp_path / name).read_text() == "kept"


@pytest.mark.parametrize("name", ["trial-0003.npz", "trial-2026.npz", "policy-0007.npz"])
def test_a_users_file_is_named_if_it_has_a_runs_name_and_else_ignored(cli, run, name):
    np.savez(run / name, t=[1])
    message = cli("export", run, status=2)
    assert name in message and "move it out" in message
    (run / name).rename(run / name.replace("-", "-0"))
    assert exported(cli, run) == pytest.approx(1.961928)


def test_a_manifest_without_any_one_key_is_named(cli, run):
    text = (path := run / "manifest.json").read_text()
    keys = [*json.loads(text), "names", "type", "width"]
    edits = [text.replace(f'"{key}":', '"other":', 1) for key in keys]
    for edited in [*edits, json.dumps({**json.loads(text), "dropped": ["2"]})]:
        path.write_text(edited)
        assert "manifest.json" in cli("export", run, status=2)


def test_no_flipped_bit_changes_a_trial_in_silence(run):
    trials, whole = ft.Learner(PUCK, directory=run).trials, (run / "trial-0002.npz").read_bytes()
    for place in range(0, len(whole), 23):
        (flipped := bytearray(whole))[place] ^= 1 << place % 8
        (run / "trial-0002.npz").write_bytes(flipped)
        try:
            assert ft.Learner(PUCK, directory=run).trials == trials
        except ft.InputError as error:
            assert "trial-0002.npz is missing or damaged" in str(error)
