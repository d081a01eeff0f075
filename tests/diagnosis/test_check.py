import json
from dataclasses import replace
from math import inf

import numpy as np
import pytest
from toys import PUCK, explored

import fewtries as ft
from benchmarks.learning import EXAMPLES
from fewtries.cli import main


@pytest.mark.parametrize(("recipe", "seconds"), [("default", inf), ("mc-pilco", 1)])
def test_on_a_linear_system_the_model_ties_with_the_arx_and_its_band_holds(recipe, seconds):
    recordings = {str(seed): [explored(seed=seed)] for seed in range(5)}
    result = ft.check(PUCK, recordings, seconds, train=3, recipe=recipe)
    errors = result["errors"]
    assert errors["model"] < 2 * errors["ARX"] < errors["no change"] / 10
    assert result["seconds"] == seconds and result["coverage"] > 0.85


def test_a_free_run_takes_gaps_and_disturbances_and_reads_nothing_after_its_warm_up():
    state = ft.Space(["x", "wind"])
    problem = replace(PUCK, state=state, disturbances=["wind"])

    def recorded(seed, steps):
        rng = np.random.default_rng(seed)
        wind, push = rng.uniform(-1, 1, (2, steps + 1))
        x = np.convolve(np.append(0, wind + push), 0.8 ** np.arange(steps))[: steps + 1]
        x += rng.normal(0, 0.01, steps + 1)
        x[rng.random(steps + 1) < 0.1] = np.nan
        return ft.Trial(np.c_[x, wind], push[:-1])

    held = recorded(1, 100)
    offset = replace(held, states=held.states + np.outer(np.arange(101) > 20, [0.5, 0]))
    recordings = {"known": [recorded(0, 200)], "two": [held, recorded(2, 40)], "offset": [offset]}
    two, offset = ft.check(problem, recordings, inf, train=1)["recordings"]
    for name in ("model", "ARX"):
        assert two["errors"][name] < 0.1
        assert offset["errors"][name] == pytest.approx(0.5 * np.sqrt(80 / 90), rel=0.1)


@pytest.mark.parametrize(
    ("problem", "seconds", "words"),
    [(PUCK, 100, "1000 steps in a row"), (ft.tasks.load("toss").problem, inf, "For one shot")],
)
def test_a_horizon_that_cannot_be_checked_is_refused(problem, seconds, words):
    with pytest.raises(ft.InputError, match=words):
        ft.check(problem, {name: [explored()] for name in "ab"}, seconds, train=1)


@pytest.fixture
def checked(capsys):
    def call(name, logs, options):
        task = EXAMPLES / f"recordings/{name}.toml"
        assert main(["check", *map(str, [task, *sorted(logs)]), *options.split(), "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        return result, result["errors"]["model"] / result["errors"][result["best_baseline"]]

    return call


def test_the_real_pendubots_error_is_halved(checked, data):
    result, ratio = checked(
        "pendubot", data.glob("pendubot/mcpilco*.csv"), "--seconds 0.15 --train 3"
    )
    assert ratio < 0.5 and result["coverage"] > 0.85


def test_a_real_log_runs_free_from_the_command_line(checked, data):
    result, ratio = checked("pendulum", data.glob("pendulum/d*.csv"), "--seconds all --train 1")
    assert result["seconds"] is None and 0 < ratio < inf


def test_ten_real_flights_predict_where_the_others_bounce(checked, data):
    options = "--seconds 0.1 --train 10 --first 1"
    result, ratio = checked("table-tennis", data.glob("table_tennis/*.csv"), options)
    assert len(result["recordings"]) == 20
    assert ratio < 1 and 0.88 < result["coverage"] < 0.99
