"""What makes a task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtries.core import Problem, wrap
from fewtries.learning import System


@dataclass(frozen=True)
class Hold:
    """Success: through the last `seconds`, each state named in `within` is that near its target."""

    target: Mapping[str, float | str]  # a value, or the name of a goal
    within: Mapping[str, float]
    seconds: float

    def __call__(self, problem: Problem, states: np.ndarray) -> bool:
        last = states[-round(self.seconds / problem.dt) - 1 :]
        for name, column in zip(self.within, problem.state.indices(self.within), strict=True):
            target = self.target[name]
            target = (
                last[:, problem.state.names.index(target)] if isinstance(target, str) else target
            )
            error = last[:, column] - target
            error = wrap(error) if name in problem.state.angles else error
            if not np.all(np.abs(error) < self.within[name]):
                return False
        return True


@dataclass(frozen=True)
class Task:
    """`success` judges the states of a trial that did not fail."""

    problem: Problem
    make_system: Callable[[Problem], System]
    success: Callable[[Problem, np.ndarray], bool]
    source: Any = None  # what a run stores, so that the task can be loaded again

    def system(self) -> System:
        return self.make_system(self.problem)
