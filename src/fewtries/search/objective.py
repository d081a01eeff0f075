"""What a search minimises: the problem's cost, with failure charged for."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Problem
from fewtries.costs import Located
from fewtries.trees import static, tree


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

    @classmethod
    def of(cls, problem: Problem, cost: Located, worst: float, scale: np.ndarray) -> Self:
        """`scale` (states, 1) says how much each state varies in the data."""
        bounds = np.array([problem.state.low, problem.state.high])
        sides, rows = np.nonzero(np.isfinite(bounds))
        widths = np.minimum(scale[rows, 0], (bounds[1] - bounds[0])[rows] / 2)
        margins = (2 * sides - 1) * np.where(widths > 0, widths / 5, 1)
        limits = (bounds[sides, rows], margins, tuple(rows.tolist()))
        return cls(cost, *problem.action.box, np.array(worst), *limits)

    def __call__(
        self, states: Array, efforts: Array, first: Array, guided: Array
    ) -> tuple[Array, Array]:
        """A loss to descend, and each particle's mean cost. Arrays are (steps, rows, particles)."""
        actions = self.middle + self.half * efforts
        costs = self.cost(states, actions)
        losses = jnp.where(guided, self.cost.guide(states, actions, first), costs)
        if self.bounded:
            beyond = (states[:, list(self.bounded)] - self.bounds[:, None]) / self.margins[:, None]
            failed = jax.lax.cummax((beyond > 0).any(axis=1).astype(float), axis=0) > 0
            costs = jnp.where(failed, self.worst, costs)
            barrier = jnp.sqrt(1 + jnp.maximum(beyond + 1, 0) ** 2).sum(axis=1)
            losses += jax.lax.stop_gradient(jnp.ptp(losses, axis=0).mean()) * barrier
        return losses.sum(), costs.mean(axis=0)
