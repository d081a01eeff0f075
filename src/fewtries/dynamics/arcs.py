"""The free flight in a one-shot trial: a smooth stretch of readings, without jumps or bounces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import Legendre

from fewtries.core import Problem, Trial, complete

SHORTEST = 6
"""An arc has at least this many readings."""


@dataclass(frozen=True)
class Arc:
    problem: Problem
    trial: Trial
    steps: np.ndarray  # of the readings that belong to it
    readings: np.ndarray  # (states, readings), with the angles unwrapped

    @cached_property
    def curves(self) -> dict[int, Legendre]:
        """For each measured state, a cubic in steps. A freer curve would follow the errors."""
        rows, degree = self.problem.state.indices(self.problem.measured), 2 + (len(self.steps) > 9)
        return {row: Legendre.fit(self.steps, self.readings[row], degree) for row in rows}

    @cached_property
    def ending(self) -> np.ndarray | None:
        """The state at the event. The arc may be continued by half its length, so a ball that
        meets the rim, or that the bin hides, counts where it would have crossed."""
        (first, last), event = self.steps[[0, -1]], self.problem.event
        late = slice(-max(len(self.steps) * 2 // 3, 15), None)
        tail = Arc(self.problem, self.trial, self.steps[late], self.readings[:, late])
        path = tail.at(np.arange(tail.steps[0], last + (last - first) / 2, 0.25)).T[..., None]
        return event.state(path)[:, 0] if event.crossings(path).any() else None

    def until(self, step: int) -> "Arc":
        return Arc(
            self.problem,
            self.trial,
            self.steps[early := self.steps <= step],
            self.readings[:, early],
        )

    def at(self, steps: np.ndarray) -> np.ndarray:
        """The smoothed states, (states, steps). Speeds are the slopes of their positions."""
        space, states = self.problem.state, np.repeat(self.readings[:, :1], len(steps), axis=1)
        for row, curve in self.curves.items():
            states[row] = curve(steps)
            if speed := space.rates.get(space.names[row]):
                states[space.names.index(speed)] = curve.deriv()(steps) / self.problem.dt
        return states


def arc_of(problem: Problem, trial: Trial) -> Arc | None:
    """The trial's free flight: the first smooth stretch that leads to the event.

    A shot with none had no flight: it stuck, or lay where it was. A trial without an action, such
    as a throw by hand, may end anywhere, and gives its longest stretch.
    """
    space, readings = problem.state, trial.states.T.copy()
    rows = list(space.indices(problem.measured))
    steps = np.flatnonzero(complete(readings[rows]))
    if len(steps) < SHORTEST:
        return None
    readings, angles = readings[:, steps], list(space.angle_indices)
    readings[angles] = np.unwrap(readings[angles])
    for position, speed in space.rate_indices.items():
        readings[speed] = np.gradient(readings[position], steps * problem.dt)
    # The reading just before the event may show a graze already.
    end = np.append(problem.event.crossings(readings.T), [False, True]).argmax()
    steps, readings = steps[:end], readings[:, :end]
    stretches = [_grown(steps, readings[rows], kept) for kept in _smooth(steps, readings[rows])]
    arcs = [Arc(problem, trial, steps[kept], readings[:, kept]) for kept in stretches]
    if not np.isfinite(trial.actions[0]).all():
        return max(arcs, key=lambda arc: len(arc.steps), default=None)
    return next((arc for arc in arcs if arc.ending is not None), None)


def _grown(steps: np.ndarray, values: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """The readings up to a stretch's end that lie on its curve. A run of strays may have cut it
    short, or may hide in it."""
    terms, kept = np.vander((steps - steps[stretch].mean()) / np.ptp(steps[stretch]), 4), stretch
    for _ in range(6):
        weights = terms @ np.linalg.pinv(terms[kept])
        errors, leverage = np.abs(values[:, kept] @ weights.T - values), np.sum(weights**2, axis=1)
        usual = np.median(errors[:, kept], axis=1) / 0.6745 + 3e-4 * np.ptp(values, axis=1)
        agree = (errors <= 3.5 * np.outer(usual, np.sqrt(1 + leverage))).all(axis=0) & (
            leverage < 50
        )
        if len(found := np.flatnonzero(agree[: stretch[-1] + 1])) >= SHORTEST:
            kept = found
    return kept


def _smooth(steps: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """The indices of each smooth stretch. A lone stray reading is left out, and a kink splits."""
    kept = np.arange(len(steps))
    if len(kept) < SHORTEST:
        return []
    usual = np.median(np.abs(_jerks(steps, values)), axis=1) / 0.6745
    limit = np.maximum(
        6 * usual, 1e-3 * np.ptp(values, axis=1) + 1e-12 * np.abs(values).max(axis=1)
    )

    def rough(indices: np.ndarray) -> np.ndarray:
        if len(indices) < 4:
            return np.zeros(0, bool)
        return np.max(np.abs(_jerks(steps[indices], values[:, indices])).T - limit, axis=1) > 0

    stretches = []
    while (flags := rough(kept)).any():
        first = flags.argmax()  # The reading that ends this window is the first to disagree.
        near = kept[max(first - 3, 0) : first + 9]
        stray = [i for i in kept[first : first + 4][::-1] if not rough(near[near != i]).any()]
        if stray:
            kept = kept[kept != stray[0]]
        else:
            stretches.append(kept[: first + 2])
            kept = kept[first + 3 :]
    return [stretch for stretch in [*stretches, kept] if len(stretch) >= SHORTEST]


def _jerks(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Third divided differences, scaled to the sd of one reading's noise."""
    times = sliding_window_view(steps.astype(float), 4)
    weights = 1 / np.prod(times[:, :, None] - times[:, None] + np.eye(4), axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return np.sum(sliding_window_view(values, 4, axis=1) * weights, axis=2)
