"""Trials cut into single steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Problem, Trial, complete, wrap


@dataclass(frozen=True)
class Series:
    """All trials end to end, a column for each state. What is not known is NaN."""

    states: np.ndarray
    efforts: np.ndarray  # actions, with the bounds at -1 and 1
    moves: np.ndarray  # to the next state; the short way round for angles
    ages: np.ndarray  # steps since the trial began

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial]) -> Self:
        gap = np.full((1, len(problem.action)), np.nan)  # No step leads from a trial to the next.
        states = np.concatenate([trial.states for trial in trials]).T
        actions = np.concatenate([part for trial in trials for part in (trial.actions, gap)]).T
        states, actions = (np.where(complete(table), table, np.nan) for table in (states, actions))
        ages = np.concatenate([np.arange(len(trial.states)) for trial in trials])
        moves = np.where(shift(ages, -1) > 0, shift(states, -1) - states, np.nan)
        angles = list(problem.state.angle_indices)
        moves[angles] = wrap(moves[angles])
        return cls(states, problem.action.normalise(actions), moves, ages)

    def delayed(self, delay: int) -> np.ndarray:
        """The effort that reaches the system at each step."""
        return np.where(self.ages >= delay, shift(self.efforts, delay), np.nan)


def shift(columns: np.ndarray, steps: int) -> np.ndarray:
    """In each column, what stood `steps` columns earlier."""
    source = np.arange(columns.shape[-1]) - steps
    return np.where((source >= 0) & (source < len(source)), np.roll(columns, steps, -1), np.nan)


@dataclass(frozen=True)
class Transitions:
    """The steps whose readings are all there, one to a column."""

    states: np.ndarray  # the readings, then the hidden speeds
    efforts: np.ndarray
    blurred: np.ndarray  # the efforts as a hidden speed's change shows them
    changes: np.ndarray  # of the states
    times: np.ndarray  # two steps follow each other in a trial if these differ by one

    @classmethod
    def of(
        cls,
        problem: Problem,
        trials: Sequence[Trial],
        positions: Sequence[int] = (),
        delay: int = 0,
    ) -> Self:
        """The speeds of `positions` are estimated by central differences.

        Such an estimate's change spans three steps, in the shares 1:2:1. Pairing it with efforts
        blurred alike keeps the model from taking them for weaker than they are.
        """
        series = Series.of(problem, trials)
        moves, blurred = series.moves[list(positions)], (efforts := series.delayed(delay))
        speeds = (moves + shift(moves, 1)) / (2 * problem.dt)
        if positions:
            blurred = (shift(efforts, 1) + 2 * efforts + shift(efforts, -1)) / 4
        states = np.vstack([series.states, speeds])
        tables = [states, efforts, blurred, np.vstack([series.moves, shift(speeds, -1) - speeds])]
        times = np.flatnonzero(complete(np.vstack(tables)))
        return cls(*[table[:, times] for table in tables], times=times)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def visited(self) -> np.ndarray:
        """The states at both ends of each step."""
        return np.hstack([self.states, self.states + self.changes])
