import json
import signal
import subprocess
import sys
from functools import partial

import pytest
from commands import COMMAND, HEATER, fewtries
from toys import explored, told

from benchmarks.learning import EXAMPLES
from fewtries.cli import main


def test_learn_shows_both_costs_survives_ctrl_c_and_passes_its_test(tmp_path):
    arguments = ["learn", "heater", "--trials", "3", "--out", tmp_path]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": heed}
    with subprocess.Popen([*COMMAND, *arguments], **options) as process:
        next(line for line in process.stderr if "exploring" in line)
        process.send_signal(signal.SIGINT)
        assert "Every finished trial" in process.stderr.read()
    assert process.returncode == 130
    done = fewtries(*arguments, "--json")
    trials = json.loads(done.stdout)["trials"]
    assert len(trials) == 3 and "policy" in json.loads(done.stdout)["summary"]
    assert f"{trials[-1]['predicted_cost']:.3f}      {trials[-1]['cost']:.3f}" in done.stderr
    result = json.loads(fewtries("test", tmp_path, "--trials", 5, "--seed", 1, "--json").stdout)
    assert result == {"success_rate": 1, "mean_cost": pytest.approx(trials[-1]["cost"], abs=0.05)}


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """In this process, and in an empty folder."""

    def call(*arguments, status=0):
        assert main([*map(str, arguments)]) == status
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return call


def test_a_run_is_retargeted_from_its_folder_with_no_new_trial(cli):
    assert "Rigid-body mechanics" in cli("learn", "cartpole", "--trials", 2, "--out", "first").out
    moved = ["learn", EXAMPLES / "cartpole-moved.toml", "--trials", 2, "--out", "moved", "--json"]
    done = cli(*moved, "--source", "first")
    assert [trial["predicted_cost"] for trial in json.loads(done.out)["trials"]] == [None] * 2
    assert json.loads(cli("test", "moved", "--json").out)["success_rate"] >= 0.9


def test_a_run_never_executes_the_code_that_it_names(cli):
    assert "risk of passing a limit" in cli("learn", HEATER, "--trials", 2, "--max-risk", 1).err
    assert "--task" in cli("test", "runs/heater-0", status=2).err
    assert "100% of 20" in cli("test", "runs/heater-0", "--task", HEATER).out


def test_ask_offers_a_careful_trial_unless_the_risk_is_allowed(cli, risky):
    told(explored(), directory="run").close()
    assert "the next trial is a careful one" in cli("ask", "run").out
    careful = json.loads(cli("ask", "run", "--json").out)
    assert careful["careful"] and (careful["predicted_cost"], careful["risk"]) == (0.8, 0)
    bold = json.loads(cli("ask", "run", "--max-risk", 1, "--json").out)
    assert not bold["careful"] and bold["risk"] == careful["best"]["risk"] == 0.3
    assert "from 0 to 1" in cli("ask", "run", "--max-risk", 5, status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn cartpol", "Valid names: cartpole, pendulum"),
        ("learn missing.toml", "missing.toml: No such file"),
        ("learn cartpole --trials 0", "--trials must be"),
        ("learn cartpole --recipe fast", "Valid names: default"),
        ("learn cartpole --max-risk 2", "from 0 to 1"),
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
def test_a_users_error_exits_with_2_and_writes_nothing(cli, tmp_path, arguments, message):
    done = cli(*arguments.split(), "--json", status=2)
    assert message in done.err
    assert not done.out and not list(tmp_path.iterdir())


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "fewtries", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sweep" in done.stdout
    assert "jax" not in done.stderr
