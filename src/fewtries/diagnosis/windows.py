"""Stretches of trials to predict, and how far off the predictions are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Problem, Trial, complete, wrap
from fewtries.dynamics import Dynamics
from fewtries.dynamics.transitions import Series, shift

LATEST = 2
"""The simple models may take the action this many steps late."""


@dataclass(frozen=True)
class Windows:
    problem: Problem
    series: Series
    times: np.ndarray  # (steps + 1, windows): columns of the series

    @classmethod
    def of(
        cls, problem: Problem, trials: Sequence[Trial], steps: int, delay: int, most: int
    ) -> Self:
        """Up to `most` evenly spread windows with all their readings and actions."""
        series = Series.of(problem, trials)
        sound = complete(
            np.vstack([series.moves, series.delayed(max(delay, LATEST)), series.efforts])
        )
        total = np.append(0, np.cumsum(sound))
        firsts = np.flatnonzero(total[steps:] - total[:-steps] == steps)
        firsts = firsts[np.linspace(0, len(firsts) - 1, min(most, len(firsts))).astype(int)]
        return cls(problem, series, firsts + np.arange(steps + 1)[:, None])

    @classmethod
    def tiling(cls, problem: Problem, trial: Trial, steps: int, delay: int, most: int = 40) -> Self:
        """One trial in windows that follow each other."""
        series = Series.of(problem, [trial])
        firsts = np.arange(delay, len(trial) - steps + 1, steps)
        times = firsts[:most] + np.arange(steps + 1)[:, None]
        sound = complete(series.states)[times[0]] & complete(series.delayed(delay))[times[:-1]].all(
            axis=0
        )
        return cls(problem, series, times[:, sound])

    def __len__(self) -> int:
        return self.times.shape[1]

    @property
    def starts(self) -> np.ndarray:
        return self.series.states[:, self.times[0]]

    def efforts(self, delay: int) -> np.ndarray:
        """(steps, actions, windows), as they arrive."""
        return self.series.delayed(delay)[:, self.times[:-1]].swapaxes(0, 1)

    def predict(self, model: Dynamics, particles: int = 48) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd, (steps, states, windows). A hidden speed comes from the past alone."""
        moves = shift(self.series.moves[list(model.memory.positions)], 1)
        speeds = 1.5 * moves[:, self.times[0]] - 0.5 * moves[:, self.times[0] - 1]
        starts = np.vstack([self.starts, np.nan_to_num(speeds) / self.problem.dt])
        efforts, rng = np.nan_to_num(self.efforts(model.memory.delay)), np.random.default_rng(0)
        return model.follow(starts, efforts, rng, particles)

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        errors = predicted - self.series.states[:, self.times[1:]].swapaxes(0, 1)
        angles = list(self.problem.state.angle_indices)
        errors[:, angles] = wrap(errors[:, angles])
        return errors
