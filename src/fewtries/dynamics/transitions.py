"""Trials cut into single steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Problem, Trial, complete, wrap


@dataclass(frozen=True)
class Transitions:
    """The steps whose readings are all there, one to a column."""

    states: np.ndarray
    efforts: np.ndarray  # actions, with the bounds at -1 and 1
    changes: np.ndarray  # of the state; the short way round for angles
    times: np.ndarray  # two steps follow each other in a trial if these differ by one

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial]) -> Self:
        gap = np.full((1, len(problem.action)), np.nan)  # No step leads from a trial to the next.
        states = np.concatenate([trial.states for trial in trials]).T
        actions = np.concatenate([part for trial in trials for part in (trial.actions, gap)]).T
        seen = complete(states)
        times = np.flatnonzero(seen[:-1] & seen[1:] & complete(actions[:, :-1]))
        changes = states[:, times + 1] - states[:, times]
        angles = list(problem.state.angle_indices)
        changes[angles] = wrap(changes[angles])
        return cls(states[:, times], problem.action.normalise(actions[:, times]), changes, times)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def visited(self) -> np.ndarray:
        """The states at both ends of each step."""
        return np.hstack([self.states, self.states + self.changes])
