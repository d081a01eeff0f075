"""What makes a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial, wrap
from fewtries.costs.points import Point
from fewtries.learning import System
from fewtries.logs import read_log


@dataclass(frozen=True)
class Hold:
    """Success: through the last `seconds`, each state named in `within` is that near its target."""

    target: Mapping[str, float | str]  # a value, or the name of a goal
    within: Mapping[str, float]
    seconds: float

    def __call__(self, problem: Problem, states: np.ndarray) -> bool:
        last = (
            problem.event.state(states[..., None]).T
            if problem.shot
            else states[-round(self.seconds / problem.dt) - 1 :]
        )
        names = [*self.target, *[goal for goal in self.target.values() if isinstance(goal, str)]]
        if assembly := problem.assembly:
            last = assembly.extend(assembly.frames_in(names), last)
        target = {name: self.target[name] for name in self.within}
        point = Point.of(target, problem.extended(names), problem.action)
        errors = np.array(point.errors(last.T, last.T[:0])).reshape(len(target), len(last))
        errors = np.where(np.c_[list(point.angles)], wrap(errors), errors)
        return bool(np.all(np.abs(errors) < np.c_[list(self.within.values())]))


@dataclass(frozen=True)
class Task:
    """`success` judges the states of a trial that did not fail."""

    problem: Problem
    make_system: Callable[..., System]
    success: Callable[[Problem, np.ndarray], bool]
    source: Any = None  # what a run stores, so that the task can be loaded again
    seeded: bool = False  # whether `make_system` takes a seed too, which makes one robot of many
    trials: int = 5  # how many the command line runs, unless it is told
    policy: str | None = None  # where the task's published method names one
    explore: Callable[[Problem, np.random.Generator], Callable] | None = None  # for a safe start
    panels: Sequence[Callable] = ()  # each draws on an axis of the report, given the learner
    sketch: Callable | None = None  # from a state to lines, for the report's animation
    read: Callable[..., list[Trial]] | None = None  # in place of `read_log`

    def trials_in(self, path: Path, **options: Any) -> list[Trial]:
        """The trials in a log. `options` are those of `read_log`."""
        return (self.read or partial(read_log, problem=self.problem))(path, **options)

    def system(self, seed: int = 0) -> System:
        return self.make_system(self.problem, *[seed] * self.seeded)


@dataclass(frozen=True)
class Course:
    """Tasks that are learned in turn. With `transfer`, each takes over from the one before."""

    stages: Mapping[str, Task]
    transfer: bool
    trials: int
    panels: Sequence[Callable] = ()  # each gets an axis, and each stage's own trials and its tests
    source: Any = None


def chain(x: float, length: float, *angles: float) -> np.ndarray:
    """For a sketch: the joints of rods that hang from (x, 0) at these angles from the vertical."""
    return np.cumsum([(x, 0), *[(length * np.sin(a), -length * np.cos(a)) for a in angles]], axis=0)


def refuse(reason: str, problem: Problem) -> System:
    """Makes no system: for a task that can be read, told and exported, but not run."""
    raise InputError(reason)
