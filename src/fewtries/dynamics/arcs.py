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
    steps: np.ndarray  # of the readings that belong to it
    readings: np.ndarray  # (states, readings), with the angles unwrapped

    @cached_property
    def curves(self) -> dict[int, Legendre]:
        """For each measured state, the polynomial in steps of the least degree that fits."""
        n, curves = len(self.steps), {}
        for row in self.problem.state.indices(self.problem.measured):
            values = self.readings[row]
            fits = [Legendre.fit(self.steps, values, d) for d in range(2, min(n // 3, 6) + 1)]
            misfits = [np.mean((fit(self.steps) - values) ** 2) + 1e-300 for fit in fits]
            curves[row] = fits[np.argmin(n * np.log(misfits) + 20 * np.arange(len(fits)))]
        return curves

    @cached_property
    def ending(self) -> np.ndarray | None:
        """The state at the event. The arc may be continued by half its length, so a ball that
        meets the rim, or that the bin hides, counts where it would have crossed."""
        (first, last), event = self.steps[[0, -1]], self.problem.event
        path = self.at(np.arange(first, last + (last - first) / 2, 0.25)).T[..., None]
        return event.state(path)[:, 0] if event.crossings(path).any() else None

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
    for pair in space.rates.items():
        position, speed = space.indices(pair)
        readings[speed] = np.gradient(readings[position], steps * problem.dt)
    # The reading just before the event may show a graze already.
    end = np.append(problem.event.crossings(readings.T), [False, True]).argmax()
    arcs = [
        Arc(problem, steps[i], readings[:, i]) for i in _smooth(steps[:end], readings[rows, :end])
    ]
    if not np.isfinite(trial.actions[0]).all():
        return max(arcs, key=lambda arc: len(arc.steps), default=None)
    return next((arc for arc in arcs if arc.ending is not None), None)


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
        return (np.abs(_jerks(steps[indices], values[:, indices])) > limit[:, None]).any(axis=0)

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
