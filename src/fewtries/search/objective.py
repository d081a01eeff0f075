"""What a search minimises: the problem's cost, with failure charged for."""

from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Problem
from fewtries.costs import Located, change_costs
from fewtries.trees import static, tree


@dataclass(frozen=True)
class Forecast:
    """What the model expects of a trial."""

    cost: float  # the mean over its steps
    sd: float  # of that cost, from trial to trial
    risk: float  # the chance that it passes a state's bound or enters an obstacle

    @classmethod
    def of(cls, costs: Array, violations: Array) -> Self:
        return cls(float(np.mean(costs)), float(np.std(costs)), float(np.mean(violations)))


@tree
class Objective:
    """A rollout never ends early, and once past a state's bound it pays `worst` at every step."""

    cost: Located
    middle: Array  # of the action bounds, (actions, 1)
    half: Array
    worst: Array
    bounds: Array
    margins: Array  # inside each bound, where a particle begins to be pushed back; signed
    bounded: tuple[int, ...] = static()  # the state of each bound
    readings: int = static()  # how many of a rollout's rows are the problem's states

    @classmethod
    def of(cls, problem: Problem, cost: Located, worst: float, scale: np.ndarray) -> Self:
        """`scale` (states, 1) says how much each state varies in the data."""
        bounds = np.array([problem.state.low, problem.state.high])
        sides, rows = np.nonzero(np.isfinite(bounds))
        widths = np.minimum(scale[rows, 0], (bounds[1] - bounds[0])[rows] / 2)
        margins = (2 * sides - 1) * np.where(widths > 0, widths / 5, 1)
        limits = (bounds[sides, rows], margins, tuple(rows.tolist()))
        return cls(cost, *problem.action.box, np.array(worst), *limits, len(problem.state))

    def __call__(
        self, states: Array, efforts: Array, first: Array, guided: Array
    ) -> tuple[Array, Array]:
        """A loss to descend; and each particle's mean cost and whether it violated a limit.

        `states` and `efforts` are (steps, rows, particles).
        """
        states, first = states[:, : self.readings], first[: self.readings]
        actions = self.middle + self.half * efforts
        costs = self.cost(states, actions)
        changes = change_costs(self.cost, actions)
        losses = jnp.where(guided, self.cost.guide(states, actions, first), costs) + changes
        costs += changes
        passed = [
            (states[:, r] - self.bounds[i]) / self.margins[i] for i, r in enumerate(self.bounded)
        ]
        if passed:
            failed = jnp.cumsum((jnp.stack(passed) > 0).any(axis=0), axis=0) > 0
            costs = jnp.where(failed, self.worst, costs)
        violated = jnp.zeros(states.shape[-1], bool)
        for depth in passed + self.cost.intrusions(states, actions):
            barrier = jnp.sqrt(1 + jnp.maximum(depth + 1, 0) ** 2) - 1
            violated |= (depth > 0).any(axis=0)
            losses += jax.lax.stop_gradient(jnp.ptp(losses, axis=0).mean()) * barrier
        return losses.sum(), jnp.stack([costs.mean(axis=0), violated])
