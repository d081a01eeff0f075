from dataclasses import replace

import numpy as np
import pytest
from toys import PUCK, explored, puck, slide, told

import fewtries as ft
from benchmarks.spoiled import CASES, shifted
from fewtries.diagnosis import novelty
from fewtries.learning.kinds import Stepwise
from fewtries.planning import Found


def solved(problem=PUCK, **options):
    learner = ft.Learner(problem, **options)
    learner.learn(puck(problem), trials=2)
    return learner


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("log-all-late", "every trial is shifted 1 row late"),
        ("log-one-early", "trial 2 is shifted 2 rows early"),
        ("log-of-a-policy", "trial 2 is shifted 1 row early"),
        ("log-all-swapped", "swapped between 'torque1' and 'torque2'"),
        ("step-pendulum", "'theta' jumps about"),
        ("unplugged", "next to no effect"),
        ("weak-puck", "finds one with 'u' from -"),
    ],
)
def test_a_spoiled_run_gets_its_diagnosis(name, words):
    case = replace(CASES[name], trials=1) if name == "unplugged" else CASES[name]
    verdict = ft.diagnose(case.run(seed=0))
    (finding,) = verdict.findings
    assert finding.kind == case.fault and words in finding.cause
    assert not verdict.trusted and verdict.advice == finding.remedy


def test_what_the_model_cannot_explain_is_named_as_such():
    case = replace(CASES["buffeted-pendulum"], exploring=True)
    assert [finding.kind for finding in ft.diagnose(case.run(0)).findings] == ["unexplained"]


def test_a_hidden_lag_is_no_fault_and_a_wall_calls_for_no_stronger_actions():
    lagged, walled = (ft.diagnose(CASES[name].run(0)) for name in ("hidden-motor", "wall"))
    assert lagged.trusted and not lagged.findings
    assert not walled.trusted and not walled.findings


def test_tests_decide_the_verdict_and_no_search_is_started(monkeypatch):
    learner = solved()
    monkeypatch.setattr(Stepwise, "search", lambda *_: pytest.fail("It searched."))
    assert "Test the policy" in ft.diagnose(learner).advice
    learner.keep_tests([puck().run(learner.controller())] * 5)
    verdict = ft.diagnose(learner)
    assert verdict.trusted and "5 of 5 tests" in verdict.learning and "No more" in verdict.advice
    backwards = puck(derivative=lambda s, u: slide(s, -u))
    learner.keep_tests([backwards.run(learner.controller())] * 5)
    verdict = ft.diagnose(learner)
    assert not verdict.trusted and "0 of 5 tests" in verdict.learning
    learner.tell(explored(seed=5))
    assert "did not try a learned policy" in ft.diagnose(learner).learning


def test_a_forecast_that_is_far_too_high_is_a_mismatch_whatever_its_sd(monkeypatch):
    problem, search = replace(PUCK, cost=ft.costs.Quadratic({"x": 1}, 0.5)), Stepwise.search

    def gloomy(*arguments):
        return Found(search(*arguments).policy, ft.learning.Forecast(2e10, 1e11, 0))

    monkeypatch.setattr(Stepwise, "search", gloomy)
    learner = solved(problem)
    assert "far better than predicted" in learner.history[-1].notes[0]
    assert not ft.diagnose(learner).trusted


def test_a_careful_trial_is_explained_before_and_after(risky):
    learner = told(explored())
    offered = learner.ask()
    assert "has a 30.0% risk" in ft.diagnose(learner).advice
    assert learner.tell(puck().run(offered)).careful
    verdict = ft.diagnose(learner)
    assert "was a careful one" in verdict.learning and not verdict.trusted


def test_a_baselines_model_is_judged_on_its_last_trial_held_out():
    trials = [explored(seed=seed) for seed in range(3)]
    assert "held-out" not in ft.diagnose(told(trials[0], recipe="mc-pilco")).trust
    assert "held-out" in ft.diagnose(told(*trials, recipe="mc-pilco")).trust
    trials[1] = replace(trials[1], actions=shifted(2)(trials[1].actions))
    (finding,) = ft.diagnose(told(*trials, recipe="mc-pilco")).findings
    assert "trial 2 is shifted 2 rows late" in finding.cause


def test_a_policy_that_must_leave_the_data_says_so():
    timid = puck().run(lambda state: [0.3 * np.sin(90 * state[1]) - state[0]])
    assert novelty(told(timid))["share"] > 0.8
    assert novelty(solved())["share"] < 0.05
