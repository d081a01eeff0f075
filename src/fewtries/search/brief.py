"""What every kind of search is given, and the random draws that it makes from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, Generic, TypeVar

import numpy as np

from fewtries.core import Array, Problem, Trial, complete, wrap
from fewtries.dynamics import Dynamics, Launch, Shots
from fewtries.policies import Policy
from fewtries.search.episodes import Episode, OneShot, ShotNoise, Stepwise
from fewtries.search.objective import Objective
from fewtries.search.particles import Wiring
from fewtries.trees import cast, tree

Model = TypeVar("Model")


@tree
class Scenarios:
    """Random draws made ahead, one to a column: JAX's own generator is slow to compile."""

    starts: Array  # the model's state, and then what the controller's memory holds
    noise: Any  # of the episode's own kind


@dataclass(frozen=True)
class Brief(ABC, Generic[Model]):
    problem: Problem
    trials: Sequence[Trial]
    dynamics: Model
    objective: Objective
    incumbents: list[Policy]  # to start from, the most trusted first
    newcomer: Callable[[], Policy]  # a random one
    rng: np.random.Generator
    dtype: np.dtype  # of rollouts
    trace: list[tuple[float, ...]] = field(default_factory=list)

    def note(
        self, step: float, cost: float, rate: float = nan, dropout: float = nan, signal: float = nan
    ) -> None:
        """Record how the search is going, for the report."""
        self.trace.append((step, cost, rate, dropout, signal))

    @abstractmethod
    def episode(self) -> Episode: ...

    @abstractmethod
    def scenarios(self, n: int, lasting: bool) -> Scenarios:
        """If `lasting`, each particle keeps one function drawn from each GP."""


class ShotBrief(Brief[Shots]):
    """Its particles always keep their functions."""

    def episode(self) -> Episode:
        problem, flight = self.problem, self.dynamics.flight
        flight = replace(flight, posterior=cast(flight.posterior, self.dtype))
        return OneShot(Launch.of(problem), flight, problem.event, self.objective, problem.steps)

    def scenarios(self, n: int, lasting: bool) -> Scenarios:
        slips, luck = self.dynamics.draw(self.rng, n)
        noise = ShotNoise(slips, cast(luck, self.dtype))
        return Scenarios(self.problem.goal_states(self.rng, n), noise)


class StepBrief(Brief[Dynamics]):
    def episode(self) -> Episode:
        dynamics = self.dynamics.astype(self.dtype)
        return Stepwise(dynamics, Wiring.of(dynamics), self.objective)

    def scenarios(self, n: int, lasting: bool) -> Scenarios:
        problem, memory, rng = self.problem, self.dynamics.memory, self.rng
        starts = np.pad(self.starts(n), [(0, len(memory.positions)), (0, 0)])
        noise = self.dynamics.noise(rng, problem.steps, n, self.dtype, lasting)
        for row, path in problem.draw_goals(rng, n).items():
            starts[row], noise.process[:, row] = path[0], np.diff(path, axis=0)
        return Scenarios(np.vstack([starts, memory.start(starts)]), noise)

    def starts(self, n: int) -> np.ndarray:
        return draw_starts(self.problem, self.trials, self.dynamics, self.rng, n)


def draw_starts(
    problem: Problem, trials: Sequence[Trial], dynamics: Dynamics, rng: np.random.Generator, n: int
) -> np.ndarray:
    """First readings: from the problem's start, or else around the trials' own."""
    start, space = problem.start, problem.state
    normal = rng.standard_normal((len(space), n))
    if start:
        return np.c_[list(start.mean)] + np.c_[list(start.sd)] * normal
    whole = [trial.states[complete(trial.states.T)] for trial in trials]
    firsts = np.transpose([states[0] for states in whole if len(states)])
    offsets, angles = firsts - firsts[:, :1], list(space.angle_indices)
    offsets[angles] = wrap(offsets[angles])
    # A few starts understate the spread, and one start says nothing of it.
    least = 0.05 * dynamics.encoder.scale[: len(space)] / firsts.shape[1]
    sd = np.hypot(offsets.std(axis=1, keepdims=True), least)
    return rng.choice(firsts, n, axis=1) + sd * normal
