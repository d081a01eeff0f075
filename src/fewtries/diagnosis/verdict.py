"""Is a run learning, can its model be trusted, and what should be done next."""

from dataclasses import dataclass

from fewtries.diagnosis.causes import Finding, arrived, find_cause
from fewtries.learning import Learner


@dataclass(frozen=True)
class Verdict:
    learning: str
    trust: str
    advice: str
    findings: list[Finding]


def diagnose(learner: Learner) -> Verdict:
    """It reads the run, and starts no search."""
    if not learner.informed:
        return Verdict(
            "No trial has taught anything yet.", "There is no model yet.", "Run a trial.", []
        )
    found = find_cause(learner)
    succeeded = arrived(learner)
    if found:
        advice = found.remedy
    elif all(record.predicted_cost is None for record in learner.history):
        advice = "Try the policy on the system, and tell the learner that trial."
    elif succeeded:
        advice = "Test the policy. If it passes, no more trials are needed."
    else:
        advice = "Run more trials. Each shows the model where it was wrong."
    return Verdict(
        _learning(learner, succeeded),
        _trust(learner, found),
        advice,
        [found] if found else [],
    )


def _learning(learner: Learner, succeeded: bool) -> str:
    first, last = learner.history[0], learner.history[-1]
    if last.predicted_cost is None:
        return "It is too early to tell: the last trial did not try a learned policy."
    costs = (
        f"The cost went from {first.cost:.3g} in trial {first.number} to {last.cost:.3g} in trial "
        f"{last.number}."
    )
    if succeeded:
        return f"It has learned: the last trial reached its target. {costs}"
    if last.cost < first.cost - 0.1 * abs(first.cost):
        return f"It is learning, but the last trial did not reach its target. {costs}"
    return f"It is not learning so far. {costs}"


def _trust(learner: Learner, found: Finding | None) -> str:
    last = learner.history[-1]
    if found and found.kind != "weak":
        return "The model cannot be trusted."
    if last.predicted_cost is None:
        words = "The model has not been put to the test yet."
    else:
        opening = "cannot be trusted yet" if last.mismatch else "can be trusted"
        words = (
            f"The model {opening}: it predicted {last.predicted_cost:.3g} for the last trial, "
            f"which cost {last.cost:.3g}."
        )
    if learner.delay and learner.problem.delay is None:
        words += (
            f" It found a delay of {learner.delay} steps. If the robot has none, the action "
            "column is shifted."
        )
    if learner.positions and learner.problem.positions is None:
        words += f" It estimates the hidden speed of {', '.join(learner.positions)}."
    return words
