"""Is a run learning, can its model be trusted, and what should be done next."""

from dataclasses import dataclass

import numpy as np

from fewtries.diagnosis.causes import Finding, find_cause
from fewtries.diagnosis.evidence import Evidence
from fewtries.learning import Learner

ENOUGH = 5
"""Fewer tests than this prove little."""

STEADY = 0.03
"""A forecast that has moved by more than this share of the costs' scale is a new one."""


@dataclass(frozen=True)
class Verdict:
    learning: str
    trust: str
    advice: str
    findings: list[Finding]
    trusted: bool = False  # whether `trust` says that the model can be


def diagnose(learner: Learner) -> Verdict:
    """It reads the run, and starts no search for a policy."""
    if not learner.informed:
        return Verdict(
            "No trial has taught anything yet.", "There is no model yet.", "Run a trial.", []
        )
    if learner.problem.rewarded:
        return _by_returns(learner)
    evidence = Evidence(learner)
    found = find_cause(evidence)
    doubt = _doubt(evidence, found)
    return Verdict(
        _learning(evidence),
        _trust(evidence, doubt or "can be trusted"),
        found.remedy if found else _advice(evidence),
        [found] if found else [],
        trusted=not doubt,
    )


def _by_returns(learner: Learner) -> Verdict:
    """Rewards name no target, and the networks have no held-out error, so it claims little."""
    first, *_, last = [np.nansum(trial.rewards) for trial in (learner.trials[0], *learner.trials)]
    words = f"The return went from {first:.4g} in the first trial to {last:.4g} in the last."
    if tests := learner.tests:
        mean = np.mean([np.nansum(test.rewards) for test in tests])
        words += f" In {len(tests)} tests its mean is {mean:.4g}."
    trust = "The model's error is not measured where the cost is learned, so go by the returns."
    return Verdict(words, trust, "Run more trials while the return rises, and then test.", [])


def caution(learner: Learner) -> str:
    """If the best policy is too risky: that, and what `ask` offers. Otherwise nothing."""
    best, offered = learner.forecast, learner.next_forecast
    if best.risk <= learner.max_risk:
        return ""
    words = (
        f"The best policy has a {best.risk:.1%} risk of a violation, and max_risk is "
        f"{learner.max_risk:.1%}."
    )
    if offered is None:
        return f"{words} So the next trial is by your own controller, to teach the model more."
    if offered.risk > learner.max_risk:
        return (
            f"{words} The model knows no trial that keeps within that: the next has a risk of "
            f"{offered.risk:.1%}. Be ready to stop it."
        )
    return (
        f"{words} So the next trial is a careful one, which teaches the model more and need not "
        f"reach the target: its predicted cost is {offered.cost:.3g}, at a risk of "
        f"{offered.risk:.1%}."
    )


def _learning(evidence: Evidence) -> str:
    first, last, tests = evidence.history[0], evidence.history[-1], evidence.tests
    own = ", by the controller that the run began from," * first.own
    costs = (
        f" The cost went from {first.cost:.3g} in trial {first.number}{own} to {last.cost:.3g} in "
        f"trial {last.number}."
    ) * (first is not last)
    if tests:
        opening = "It has learned" if evidence.reached else "It has not learned the task yet"
        return f"{opening}: {evidence.passed} of {len(tests)} tests reached the target.{costs}"
    if last is not evidence.latest:
        return "It is too early to tell: the last trial did not try a learned policy."
    if last.careful:
        return (
            "It is too early to tell: the best policy was too risky to try, so the last trial was "
            f"a careful one, to teach the model more.{costs}"
        )
    if evidence.reached:
        return f"It has learned: the last trial reached its target.{costs}"
    if last.cost < first.cost - 0.1 * abs(first.cost):
        return f"It is learning, but the last trial did not reach its target.{costs}"
    return f"It is not learning so far.{costs}"


def _doubt(evidence: Evidence, found: Finding | None) -> str:
    """What keeps the model from being trusted, if anything does."""
    learner, comparison, held_out = evidence.learner, evidence.comparison, evidence.held_out
    if found and found.kind != "weak":
        return "cannot be trusted"
    if comparison and not comparison.agrees:
        return "cannot be trusted yet"
    if held_out and not held_out.accurate:
        return "cannot be trusted " + (
            "beyond the policy that was tried" if _proven(evidence) else "yet"
        )
    if not comparison:
        return "has not been put to the test yet"
    # A failure that was foreseen says little of the states that a success would pass through.
    if not _proven(evidence):
        return "fits what was tried, but has not been put to the test on a way to the target"
    if learner.searched and not evidence.tests:
        forecast = learner.forecast
        moved = abs(forecast.cost - comparison.predicted) > STEADY * evidence.scale
        if moved or forecast.risk > learner.max_risk:
            return "has a new forecast, which has not been put to the test yet"
    return ""


def _proven(evidence: Evidence) -> bool:
    """Whether the best policy of its time reached the target, in the tests or the last trial."""
    last = evidence.history[-1]
    tried = last is evidence.latest and not last.careful
    return evidence.reached and (tried or bool(evidence.tests))


def _trust(evidence: Evidence, judgement: str) -> str:
    learner, grounds = evidence.learner, [evidence.comparison, evidence.held_out]
    words = [f"The model {judgement}.", *map(str, filter(None, grounds))]
    if learner.delay and learner.problem.delay is None:
        words.append(
            f"It found a delay of {learner.delay} step{'s' * (learner.delay > 1)}. If the robot "
            "has none, the action column is shifted."
        )
    return " ".join(words)


def _advice(evidence: Evidence) -> str:
    learner, comparison = evidence.learner, evidence.comparison
    if learner.searched and (words := caution(learner)):
        return f"Run another trial. {words}"
    if _proven(evidence):
        if len(evidence.tests) >= ENOUGH:
            return "The policy has passed its tests. No more trials are needed."
        return f"Test the policy, {ENOUGH} times or more. If it passes, no more trials are needed."
    if not comparison:
        return "Try the policy on the system, and tell the learner that trial."
    stuck = (
        learner.searched
        and comparison.agrees
        and not any(evidence.arrivals)
        and not evidence.history[-1].careful
    )
    if stuck and learner.forecast.cost > comparison.real - 0.01 * evidence.scale:
        return (
            "Run more trials, though the model expects no better of the next. If that lasts, check "
            "that the target can be reached in a trial's time, and within the limits."
        )
    return "Run more trials. Each teaches the model more."
