"""The limits that failed trials show, where the problem declares none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewtries.core import Problem, Trial
from fewtries.planning.setting import Setting


class Limit(NamedTuple):
    name: str
    side: int  # -1 for a least value, and 1 for a greatest
    value: float
    failures: int  # how many trials ended there

    def __str__(self) -> str:
        way = "above" if self.side > 0 else "below"
        trials = "Trials" if self.failures > 1 else "A trial"
        return (
            f"{trials} failed with {self.name} {way} {self.value:.3g}, so that counts as a limit."
        )


def limits_shown(setting: Setting, trials: Sequence[Trial]) -> list[Limit]:
    """A failure is blamed on a reading that ended farther out than it ever was without one, and
    not on the way to its target. Of several, a position comes before a speed, and then the
    costliest."""
    problem, rows = setting.problem, setting.order[: setting.readings]
    if not (failed := [trial for trial in trials if trial.failed and len(trial)]):
        return []
    survived = np.vstack(
        [trial.states[: len(trial) + (not trial.failed), rows] for trial in trials]
    )
    edges = np.array([np.fmin.reduce(survived), np.fmax.reduce(survived)])
    declared, sides = np.array([problem.state.low, problem.state.high])[:, rows], np.c_[[-1, 1]]
    mechanics, slack = setting.model.parts.plant.mechanics, 0.03 * (edges[1] - edges[0])
    speeds, blamed = np.isin(range(len(rows)), mechanics.speeds if mechanics else []), {}
    for trial in failed:
        first, last = trial.states[0, rows], trial.states[-1, rows]
        if not np.isfinite(trial.states[-1]).all() or (sides * (last - declared) > -slack).any():
            continue
        values = setting.units.normalised(trial.states[-1, setting.order, None])
        slopes = setting.costs(np.pad(values, [(0, len(problem.action)), (0, 0)]), True)[1]
        rises = slopes[: len(rows), 0] * (last - first) / setting.model.units.scale[:, 0]
        suspects = (sides * (last - edges) > -slack) & (sides * (last - first) > 5 * slack)
        if found := np.argwhere(suspects & (rises >= 0)).tolist():
            side, row = max(found, key=lambda at: (not speeds[at[1]], rises[at[1]]))
            blamed.setdefault((side, row), []).append(last[row])
    limits = []
    for (side, row), ends in blamed.items():
        nearest = (max, min)[side](ends)
        value = float(nearest + edges[side, row]) / 2
        limits.append(Limit(problem.moved[row], 2 * side - 1, value, len(ends)))
    return limits


def within(problem: Problem, limits: Sequence[Limit]) -> Problem:
    space = problem.state
    bounds = {-1: list(space.low), 1: list(space.high)}
    for limit in limits:
        bounds[limit.side][space.names.index(limit.name)] = limit.value
    return replace(problem, state=replace(space, low=bounds[-1], high=bounds[1]))
