import json

import numpy as np
import pytest
from commands import fewtries
from spoiled import SPOILED, learned
from toys import PUCK, explored, puck, told

import fewtries as ft
from benchmarks.learning import EXAMPLES, TASKS
from fewtries.diagnosis import novelty


@pytest.mark.parametrize("name", SPOILED)
def test_a_spoiled_run_gets_its_diagnosis(name):
    findings = ft.diagnose(SPOILED[name](seed=0)).findings
    assert [finding.kind for finding in findings] == [name.partition("_")[0]]


@pytest.mark.parametrize(("rows", "words"), [(-2, "2 rows early"), (1, "1 row late")])
def test_a_policys_shifted_log_is_named_with_its_direction(rows, words):
    (finding,) = ft.diagnose(SPOILED["log_of_a_policy"](0, rows)).findings
    assert f"trial 2 is shifted {words}" in finding.cause


@pytest.mark.parametrize("name", ["cartpole", "pendulum", "tanks", "rover", "delayed"])
@pytest.mark.parametrize("trials", [1, 3])
def test_a_healthy_run_gets_none(name, trials):
    assert not ft.diagnose(learned(TASKS[name].problem, TASKS[name].system(), 0, trials)).findings


def test_a_policy_that_must_leave_the_data_says_so():
    timid = puck().run(lambda state: [0.3 * np.sin(90 * state[1]) - state[0]])
    assert novelty(told(timid))["share"] > 0.8
    assert novelty(learned(PUCK, puck(), 0))["share"] < 0.05


def test_on_a_linear_system_the_model_ties_with_the_linear_one_and_its_band_holds():
    result = ft.check(PUCK, {str(seed): [explored(seed=seed)] for seed in range(4)}, seconds=1)
    errors = result["errors"]
    assert result["best_baseline"] == "linear"
    assert errors["model"] < 1.5 * errors["linear"] < errors["no change"] / 20
    assert result["coverage"] > 0.88


def checked(name, logs, options):
    task = EXAMPLES / f"recordings/{name}.toml"
    result = json.loads(fewtries("check", task, *sorted(logs), *options.split(), "--json").stdout)
    return result, result["errors"]["model"] / result["errors"][result["best_baseline"]]


def test_the_real_pendulum_is_predicted_better_than_by_any_simple_model(data):
    result, ratio = checked("pendulum", data.glob("pendulum/*.csv"), "--seconds 1 --first 5")
    assert ratio < 0.8 and result["coverage"] > 0.85


def test_the_real_pendubots_delay_is_found_and_its_error_halved(data):
    result, ratio = checked("pendubot", data.glob("pendubot/mcpilco*.csv"), "--seconds 0.15")
    assert {row["delay"] for row in result["recordings"]} == {1}
    assert ratio < 0.5 and 0.88 < result["coverage"] < 0.99


def test_ten_real_flights_predict_where_the_others_bounce(data):
    options = "--seconds 0.1 --train 10 --first 1"
    result, ratio = checked("table-tennis", data.glob("table_tennis/*.csv"), options)
    assert len(result["recordings"]) == 20
    assert ratio < 1 and 0.88 < result["coverage"] < 0.99
