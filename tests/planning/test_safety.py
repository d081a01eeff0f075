"""What is offered for a trial, and what is kept."""

from dataclasses import replace

import numpy as np
import pytest
from toys import PUCK, explored, miss, puck, slide, told

import fewtries as ft
from benchmarks.rigs import TUNED
from fewtries.costs import locate
from fewtries.learning import offers
from fewtries.learning.recipes import numerics
from fewtries.planning import Setting, makers, pipeline


@pytest.mark.parametrize("name", ["lab-cartpole", "ball-beam", "rotary", "elastic-joint", "tanks"])
def test_a_first_trial_stirs_a_rig_within_its_limits(name):
    task = TUNED[name]
    trials = [explored(task.problem, task.system(seed), seed) for seed in range(4)]
    assert not any(trial.failed for trial in trials)
    assert min(task.problem.action.normalise(trial.actions.T).std() for trial in trials) > 0.05


def test_a_risky_policy_is_not_offered_unless_the_user_accepts_the_risk():
    problem = replace(PUCK, state=replace(PUCK.state, low={"x": -1}, high={"x": 1.002}))
    trial = explored(problem, puck(problem, noise=0.02))
    careful, bold = (told(trial, problem=problem, max_risk=risk) for risk in (None, 1))
    assert careful.next_forecast.risk <= 0.02 < careful.forecast.risk
    assert not puck(problem).run(careful.ask()).failed
    assert bold.next_forecast == bold.forecast


def test_a_proven_policy_outlives_a_search_that_goes_wrong(monkeypatch):
    def backwards(*arguments, made=makers.tracking):
        policy, words = made(*arguments)
        return replace(policy, feedback=-policy.feedback), words

    learner, system = ft.Learner(PUCK), puck()
    learner.tell(system.run(learner.ask()))
    learner.tell(system.run(learner.ask()))
    monkeypatch.setattr("fewtries.planning.default", backwards)
    assert miss(learner.controller()) < 0.05
    assert "real trials have proven it" in learner.summary


def test_a_failure_without_a_declared_limit_becomes_one():
    fenced = replace(PUCK, state=replace(PUCK.state, low={"v": -0.8}, high={"v": 0.8}))
    failures = [puck(fenced).run(lambda _, u=u: [u]) for u in (1.0, 2.0)]
    learner = told(*failures, explored(fenced))
    assert all(trial.failed for trial in failures)
    assert not puck(fenced).run(learner.controller()).failed
    assert "Trials failed with v above" in learner.summary
    assert miss(learner.controller()) < 0.05


def sluggish(state):
    return np.array([0.5 * (1 - state[0]) - 0.7 * state[1]])


def test_a_users_controller_is_excited_improved_on_and_fallen_back_to():
    learner = ft.Learner(PUCK, initial=sluggish)
    controller = learner.learn(puck(), trials=2)
    first = learner.trials[0]
    added = first.actions - [sluggish(state) for state in first.states[:-1]]
    assert 0.1 < added.std() < 0.6
    assert learner.score(puck().run(controller)) < 0.6 * learner.score(puck().run(sluggish))
    far = [500, -356.0]
    assert [controller(far) for _ in range(3)][-1] == pytest.approx(sluggish(far))
    assert controller.guarding


def test_a_users_controller_stays_while_the_best_policy_is_too_risky():
    problem = replace(PUCK, state=replace(PUCK.state, low={"x": -1}, high={"x": 1.002}))
    learner = told(explored(problem, puck(problem, noise=0.02)), problem=problem, initial=sluggish)
    assert learner.forecast.risk > learner.max_risk
    assert learner.controller()([0.2, 0.1]) == pytest.approx(sluggish([0.2, 0.1]))


def test_a_payload_is_followed_with_no_trial_dropped():
    learner, heavy = ft.Learner(PUCK), puck(derivative=lambda s, u: slide(s, u / 3))
    learner.learn(puck(), trials=2)
    assert miss(learner.learn(heavy, trials=4), heavy) < 0.05
    actions = np.ones((10, 1))
    heavy.run(lambda _: np.ones(1))
    np.testing.assert_allclose(learner.predict([0, 0], actions)[0], heavy.truth[:11], atol=0.03)


@pytest.mark.parametrize("predicted", [None, 0.0])
def test_a_trial_that_went_far_worse_than_predicted_proves_nothing(predicted):
    learner = told(explored())
    trial = puck().run(learner.ask())
    record = learner.tell(trial)
    if predicted is not None:
        record = replace(record, mismatch=True, predicted_cost=predicted)
    (tried,) = offers.tried(learner._offers, learner._run, [record])
    assert (tried.ending < pipeline.ARRIVED) == (predicted is None)


@pytest.mark.parametrize(("stand_in", "proven"), [(False, True), (True, False)])
def test_a_careful_trial_that_stopped_short_of_the_target_proves_nothing(stand_in, proven):
    learner = told(explored())
    policy, rng = learner.controller().policy, np.random.default_rng(0)
    setting = Setting(PUCK, learner.model, locate(PUCK), 1.0, rng)
    tried = [pipeline.Tried(policy, 0.05, 1, stand_in)]
    with numerics():
        found = pipeline.search(
            setting, learner.trials, tried, None, lambda *_: (replace(policy), "")
        )
    assert found.proven == proven


def test_a_policy_is_credited_with_a_trial_in_which_it_stood_in_for_itself(monkeypatch):
    def itself(solver, start, targets, best, outcome, proven):
        return best, replace(outcome.forecast, risk=0.5)

    monkeypatch.setattr(pipeline, "_stand_in", itself)
    learner = ft.Learner(PUCK)
    learner.learn(puck(), 3)
    assert learner.history[1].careful
    assert "real trials have proven it" in learner.summary
