"""What every kind of search is given, and the random draws that it makes from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fewtries.core import Array, Problem, Range, Trial, complete, wrap
from fewtries.dynamics import Dynamics, Noise
from fewtries.policies import Policy
from fewtries.search.objective import Objective
from fewtries.trees import tree


@tree
class Scenarios:
    """Random draws made ahead, one to a column: JAX's own generator is slow to compile."""

    starts: Array  # the model's state, and then what the controller's memory holds
    noise: Noise


@dataclass(frozen=True)
class Brief:
    problem: Problem
    trials: Sequence[Trial]
    dynamics: Dynamics
    objective: Objective
    incumbents: list[Policy]  # to start from, the most trusted first
    newcomer: Callable[[], Policy]  # a random one
    rng: np.random.Generator
    dtype: np.dtype  # of rollouts

    @property
    def steady(self) -> bool:
        """Whether what is wanted at a trial's end is still wanted after it."""
        return all(isinstance(goal, Range) for goal in self.problem.goals.values())

    def scenarios(self, n: int, lasting: bool) -> Scenarios:
        problem, memory, rng = self.problem, self.dynamics.memory, self.rng
        starts = np.pad(self._starts(n), [(0, len(memory.positions)), (0, 0)])
        noise = self.dynamics.noise(rng, problem.steps, n, self.dtype, lasting)
        for row, path in problem.draw_goals(rng, n).items():
            starts[row], noise.process[:, row] = path[0], np.diff(path, axis=0)
        return Scenarios(np.vstack([starts, memory.start(starts)]), noise)

    def _starts(self, n: int) -> np.ndarray:
        """First readings: from the problem's start, or else around the trials' own."""
        start, space = self.problem.start, self.problem.state
        normal = self.rng.standard_normal((len(space), n))
        if start:
            return np.c_[list(start.mean)] + np.c_[list(start.sd)] * normal
        whole = [trial.states[complete(trial.states.T)] for trial in self.trials]
        firsts = np.transpose([states[0] for states in whole if len(states)])
        offsets, angles = firsts - firsts[:, :1], list(space.angle_indices)
        offsets[angles] = wrap(offsets[angles])
        # A few starts understate the spread, and one start says nothing of it.
        least = 0.05 * self.dynamics.encoder.scale[: len(space)] / firsts.shape[1]
        sd = np.hypot(offsets.std(axis=1, keepdims=True), least)
        return self.rng.choice(firsts, n, axis=1) + sd * normal
