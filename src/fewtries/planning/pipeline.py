"""The default search: make a policy, judge it beside the old ones, and choose the next trial."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtries.core import Trial
from fewtries.planning import failures, guesses, library
from fewtries.planning.careful import careful, run_up
from fewtries.planning.collocation import Collocation, at_knots
from fewtries.planning.evaluator import ARRIVED, Outcome, Starts, at_margins, judged
from fewtries.planning.makers import Maker, tracking
from fewtries.planning.servoing import driven, probing
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets
from fewtries.policies import Law, Tracker
from fewtries.policies.computed_torque import ComputedTorque
from fewtries.search.objective import Forecast

logger = logging.getLogger("fewtries")

IDLE = 0.93
"""A policy whose trials keep this share of a start's cost may hardly leave the start."""

UNEVEN = 0.04
"""A policy whose trials' costs have a greater sd than this share of a start's may lack paths."""

PAUSE = 32
"""The trials of learned policies after which a long search is made again."""

GAIN = 0.01
"""A policy that real trials have proven gives way only to one whose loss is lower by this."""


@dataclass(frozen=True, eq=False)
class Tried:
    """A policy, and how its last trials on the system ended."""

    policy: Law
    ending: float  # the mean cost in the last third; infinite if it failed
    trials: int  # how many it has had
    stand_in: bool = False  # whether it was only ever a careful trial, which may aim short


@dataclass(frozen=True, eq=False)
class Found:
    policy: Law
    forecast: Forecast
    words: str = ""  # on how it was made
    careful: tuple[Law, Forecast] | None = None  # to try in its place, if it is too risky
    trace: Sequence[tuple[float, ...]] = ()
    arrives: bool = True  # whether the model expects it to reach its target
    proven: bool = False  # whether real trials have shown that it does


def search(
    setting: Setting, trials: Sequence[Trial], tried: Sequence[Tried], last: Any, make: Maker
) -> Found:
    """`tried` are the policies that ran on the system, newest first, and `last` the one that the
    last search chose.

    One failure may have had another cause, so a limit that rests on no more gives way to the task.
    """
    # What a long search has twice failed to beat, it would fail to beat again.
    experience = sum(each.trials for each in tried if not each.stand_in)
    thorough = len(trials) > 1 and experience % PAUSE in (0, 1, 3)

    def keeping(limits: list[failures.Limit]) -> Found:
        problem = failures.within(setting.problem, limits)
        found = _best(replace(setting, problem=problem, thorough=thorough), tried, last, make)
        return replace(found, words=" ".join([*map(str, limits), found.words]))

    found = keeping(shown := failures.limits_shown(setting, trials))
    firm = [limit for limit in shown if limit.failures > 1]
    if found.arrives or firm == shown:
        return found
    return bolder if (bolder := keeping(firm)).arrives else found


def first_trial(setting: Setting) -> Law | None:
    """A careful one on a model that no trial has informed. Paths need to know where they start."""
    if driven(setting):
        return probing(setting, *_posed(setting)[1:])[0]
    if not setting.problem.start:
        return None
    solver, start, targets = _posed(setting)
    return careful(solver, start, targets, tracking(setting, solver, start, targets)[0], None)[0]


def _posed(setting: Setting) -> tuple[Collocation, Starts, Targets]:
    start = _typical(setting)
    readings = start[0][: setting.readings]
    targets = Targets.of(setting, readings, at_knots(start[1]))
    return guesses.collocation_for(setting, readings, targets), start, targets


def _best(setting: Setting, tried: Sequence[Tried], last: Any, make: Maker) -> Found:
    solver, start, targets = _posed(setting)
    least, near = targets.least[:, -1].mean(), ARRIVED * targets.unit
    proven = next((t for t in tried if t.ending < least + near / (20 if t.stand_in else 1)), None)
    failed = any(t.policy is last and t.ending == np.inf for t in tried)
    old = proven.policy if proven else last if hasattr(last, "act") and not failed else None
    trials = (56 if driven(setting) else 128) if setting.limited else 48

    if outcome := _settled(setting, targets, tried, proven, last, trials):
        why = (
            "real trials have proven it" if proven and old is last else "a search would not beat it"
        )
        policy, words = last, f"The last policy stays: {why}."
    else:
        policy, words = make(setting, solver, start, targets)
        rivals = [policy, old] if old else [policy]
        outcome, *others = outcomes = judged(setting, targets, rivals, trials)
        logger.debug("The new policy: %s. The old one: %s", outcome, *others or ["none"])
        gains = outcomes[-1].losses - outcome.losses
        if old and setting.problem.margins:
            new, before = at_margins(setting, targets, rivals)
            gains = np.append(gains, before.losses - new.losses)
        if proven and not _replaces(outcome, others[0], gains, proven.trials):
            policy, outcome = proven.policy, others[0]
            words = "An earlier policy stays: real trials have proven it, and no new one is better."
        elif old and not proven and gains.mean() < -3 * GAIN:
            policy, outcome = old, others[0]
            words = "The last policy stays: on the model it is better than a new one."
    setting.note(outcome.forecast.cost)

    instead = _stand_in(solver, start, targets, policy, outcome, proven)
    arrives = bool(np.median(outcome.ending) < ARRIVED)
    stays = bool(proven and policy is proven.policy)
    return Found(policy, outcome.forecast, words, instead, setting.trace, arrives, stays)


def _stand_in(
    solver: Collocation,
    start: Starts,
    targets: Targets,
    best: Law,
    outcome: Outcome,
    proven: Tried | None,
) -> tuple[Law, Forecast] | None:
    """What to try in place of the `best` policy, if that is too risky or would teach nothing."""
    setting = solver.setting
    risky = outcome.forecast.risk > setting.max_risk
    if isinstance(best, ComputedTorque) and driven(setting):
        return probing(setting, start, targets) if risky else None
    short = setting.problem.steady and not proven and not outcome.arrived.any()
    if short and (nearer := run_up(solver, start, targets)):
        return nearer
    idle = not proven and outcome.excess.mean() > IDLE and outcome.remaining.mean() > 0.8
    return (
        careful(solver, start, targets, best, proven and proven.policy) if idle or risky else None
    )


def _settled(
    setting: Setting,
    targets: Targets,
    tried: Sequence[Tried],
    proven: Tried | None,
    last: Any,
    trials: int,
) -> Outcome | None:
    """That of the `last` policy, if it needs no rival. It does if the model doubts it, and else
    whenever its trials have doubled in number."""
    count = next((each.trials for each in tried if each.policy is last), 0)
    trusted = bool(proven and proven.policy is last and count)
    due = count.bit_count() == 1
    if isinstance(last, Tracker) and last.paths > library.MOST_PATHS:
        due, trusted = due and count >= PAUSE, trusted or count < 3
    if not trusted or (due and count != 2):
        return None
    (outcome,) = judged(setting, targets, [last], trials)
    even = outcome.arrived.all() and (
        outcome.excess.std() < UNEVEN or isinstance(last, ComputedTorque)
    )
    return outcome if even or (not due and outcome.arrived.mean() > 0.7) else None


def _replaces(new: Outcome, proven: Outcome, gains: np.ndarray, trials: int) -> bool:
    """`gains` are in the loss, trial by trial. A model has no say if it cannot explain why the
    proven policy came through its `trials`. After one, that may have been luck."""
    misses, before = 1 - new.arrived.mean(), 1 - proven.arrived.mean()
    explained = (1 - before) ** min(max(trials, 1), 4) > 0.3
    reliable = misses <= (before if trials < 2 else max(min(before, 0.1), before / 2))
    better = gains.mean() > GAIN + gains.std() / len(gains) ** 0.5
    return bool(
        explained and reliable and better and new.forecast.risk <= proven.forecast.risk + 0.01
    )


def _typical(setting: Setting) -> Starts:
    """The most central of the starts that have a good way to go."""
    states, context = setting.starts(64)
    resting = np.zeros((len(setting.rate), 64))
    costs = setting.values(np.vstack([states[: setting.readings], context[0], resting]))
    easy = costs < costs.min() + np.ptp(costs) / 2 - 0.1 * np.abs(costs.max())
    points = np.vstack([states, context[0]])
    distances = np.abs(points - np.median(points, axis=1, keepdims=True)).sum(axis=0)
    chosen = [np.argmin(np.where(easy, np.inf, distances))]
    return states[:, chosen], context[..., chosen]
