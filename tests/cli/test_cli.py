import json
import signal
import subprocess
import sys
from functools import partial

import pytest
from commands import COMMAND, HEATER, fewtries

from benchmarks.learning import EXAMPLES


def test_learn_shows_both_costs_survives_ctrl_c_and_passes_its_test(tmp_path):
    arguments = ["learn", "pendulum", "--trials", "4", "--out", tmp_path]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": heed}
    with subprocess.Popen([*COMMAND, *arguments], **options) as process:
        next(line for line in process.stderr if "exploring" in line)
        process.send_signal(signal.SIGINT)
        assert "Every finished trial" in process.stderr.read()
    assert process.returncode == 130
    done = fewtries(*arguments, "--json")
    trials = json.loads(done.stdout)["trials"]
    assert len(trials) == 4
    assert f"{trials[-1]['predicted_cost']:.3f}      {trials[-1]['cost']:.3f}" in done.stderr
    result = json.loads(fewtries("test", tmp_path, "--trials", 5, "--seed", 1, "--json").stdout)
    assert result == {"success_rate": 1, "mean_cost": pytest.approx(trials[-1]["cost"], abs=0.05)}


def test_a_run_is_retargeted_from_its_folder_with_no_new_trial(tmp_path):
    fewtries("learn", "cartpole", "--trials", 4, "--out", "first", cwd=tmp_path)
    moved = ["learn", EXAMPLES / "cartpole-moved.toml", "--trials", 4, "--out", "moved", "--json"]
    done = fewtries(*moved, "--source", "first", cwd=tmp_path)
    assert [trial["predicted_cost"] for trial in json.loads(done.stdout)["trials"]] == [None] * 4
    assert json.loads(fewtries("test", tmp_path / "moved", "--json").stdout)["success_rate"] >= 0.9


def test_a_run_never_executes_the_code_that_it_names(tmp_path):
    assert (
        "risk of passing a limit" in fewtries("learn", HEATER, "--trials", 2, cwd=tmp_path).stderr
    )
    assert "--task" in fewtries("test", tmp_path / "runs/heater-0", status=2).stderr
    assert "100% of 20" in fewtries("test", tmp_path / "runs/heater-0", "--task", HEATER).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn cartpol", "Valid names: cartpole, pendulum"),
        ("learn missing.toml", "missing.toml: No such file"),
        ("learn cartpole --trials 0", "--trials must be"),
        ("learn cartpole --recipe fast", "Valid names: default"),
        ("test nowhere", "no run in nowhere"),
        ("sweep cartpole --seeds 9-0", "rising range"),
        ("sweep cartpole --recipe fast", "Valid names: default"),
        ("sweep cartpole --vary colour=red", "Valid names: recipe, kernel"),
        ("learn stack-independent --trials 3", "Each of the 5 stages"),
        ("learn toss --recipe pilco", "a one-shot problem"),
        ("learn cartpole --logs none.csv", "none.csv: No such file"),
        ("ask nowhere", "--task"),
        ("ask new --task cartpole --format rust", "Valid names: c, onnx, numpy"),
        ("report nowhere", "no run in nowhere"),
        ("track nowhere --tag 0.1 --size 0.04 --colour 255 0 0", "no nowhere"),
    ],
)
def test_a_users_error_exits_with_2_and_writes_nothing(tmp_path, arguments, message):
    done = fewtries(*arguments.split(), "--json", status=2, cwd=tmp_path)
    assert message in done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "fewtries", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sweep" in done.stdout
    assert "jax" not in done.stderr
