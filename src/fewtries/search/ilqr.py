"""Iterative LQR on the model's mean, from many starts at once. Lanes are the last axis.

A cost on every step would trap a plan in swinging past its target again and again. So at first only
a short window of steps counts, at a different time in each lane, and the plan must stand still
there. The window grows while the plan holds the target. Once it reaches the end, all steps count.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array
from fewtries.dynamics import Dynamics
from fewtries.dynamics.mechanics import solve
from fewtries.search.objective import Objective
from fewtries.trees import WIDE, tree

NUDGE = 1e-6
"""Slopes are differences over this share of a row's scale."""

WINDOW, GROWTH, URGENCY, NEAR = 3, 4, 5.0, 1.1
"""A window's first length and its growth in steps, its weight, and the guide that means held."""

STIFFNESS = 0.01
"""Every row is held to the last plan at least this firmly, in units of its scale."""


@tree
class Terms:
    """What all plans share. Costs are in units of the sum of the problem's weights."""

    dynamics: Dynamics
    objective: Objective
    first: Array  # (rows, 1): the model's state, and the efforts on their way
    scale: Array  # (rows,): how much each varies
    speeds: Array  # (rows,): which are speeds


@tree
class Plans:
    """efforts = reach * tanh(outputs), so that feedback has room left to act."""

    reach: Array  # (lanes,)
    thrift: Array  # (lanes,): the cost of a squared output, and of a squared speed in its scale
    window: Array  # (2, lanes): its first and its last step
    outputs: Array  # (steps, actions, lanes)
    rows: Array  # (steps, rows, lanes)
    after: Array  # (steps, rows, lanes): the next rows
    slopes: Array  # (steps, rows, rows + actions, lanes): of the next rows
    gains: Array  # (steps, actions, 1 + rows, lanes): a step downhill, and then the feedback
    pace: Array  # (lanes,): the share of that step to try
    loss: Array  # (lanes,)

    @classmethod
    def blank(
        cls, reach: Array, thrift: Array, arrivals: np.ndarray, outputs: np.ndarray, rows: int
    ) -> "Plans":
        steps, actions, lanes = outputs.shape
        shapes = [(rows,), (rows,), (rows, rows + actions), (actions, 1 + rows)]
        before, after, slopes, gains = (np.zeros((steps, *shape, lanes)) for shape in shapes)
        window, ones = arrivals + np.array([[0], [WINDOW]]), np.ones(lanes)
        return cls(
            reach, thrift, window, outputs, before, after, slopes, gains, ones, np.inf * ones
        )

    @property
    def efforts(self) -> np.ndarray:
        return self.reach * np.tanh(self.outputs)

    @property
    def whole(self) -> Array:
        return self.window[1] >= len(self.outputs)


@partial(jax.jit, compiler_options=WIDE)
def improve(terms: Terms, plans: Plans, iterations: Array) -> Plans:
    """Each iteration tries one step. A lane that it harms keeps its plan, and will try less."""
    objective = terms.objective
    cost = terms.objective.cost
    reach = plans.reach
    thrift = plans.thrift
    (count, size, lanes), readings = plans.rows.shape, objective.readings
    steps, still = jnp.arange(count)[:, None], terms.speeds / terms.scale**2
    unit = sum(well.weight for well in cost.wells)  # pyright: ignore[reportAttributeAccessIssue]

    def judged(method: Any, after: Array, outputs: Array) -> Array:
        taken = objective.middle + objective.half * reach * jnp.tanh(outputs)
        return method(after[:, :readings], taken, terms.first[:readings]) / unit

    def weights(window: Array) -> tuple[Array, Array]:
        """At each step, of the guide and of the speeds."""
        urgent = URGENCY * ((window[0] <= steps) & (steps <= window[1]) & (window[1] < count))
        return urgent + (window[1] >= count), urgent + thrift / 2 * (steps <= window[1])

    def parts(after: Array, outputs: Array) -> tuple[Array, Array]:
        movement = sum(still[i] * after[:, i] ** 2 for i in range(size)) / 2
        return judged(cost.guide, after, outputs), movement

    def losses(window: Array, after: Array, outputs: Array) -> Array:
        weighted = sum(
            w * part for w, part in zip(weights(window), parts(after, outputs), strict=True)
        )
        return jnp.sum(weighted + thrift * (outputs**2).sum(axis=1) / 2, axis=0)

    def iterate(_: Array, plans: Plans) -> Plans:
        tried, kept = _forward(terms, plans), (plans.outputs, plans.rows, plans.after, plans.slopes)
        better = losses(plans.window, tried[2], tried[0]) < plans.loss
        outputs, rows, after, slopes = jax.tree.map(partial(jnp.where, better), tried, kept)
        holds = jnp.sum(sum(parts(after, outputs)) * (steps == plans.window[1]), axis=0) < NEAR
        window = plans.window.at[1].add(GROWTH * (holds & ~plans.whole))

        loss, back = jax.vjp(partial(losses, window), after, outputs)
        (by_row, by_output), (aim, calm) = back(jnp.ones(lanes)), weights(window)
        bends = aim[:, None] * judged(cost.bends, after, outputs)  # pyright: ignore[reportAttributeAccessIssue]
        of_rows = jnp.pad(bends[:, :readings], [(0, 0), (0, size - readings), (0, 0)])
        of_rows += calm[:, None] * still[:, None]
        of_rows += (calm > 0)[:, None] * STIFFNESS / terms.scale[:, None] ** 2
        of_outputs = thrift + bends[:, readings:] * objective.half**2
        gains = _backward(slopes, _joined(by_row, of_rows, 0), _joined(by_output, of_outputs, size))
        pace = jnp.where(better, jnp.minimum(2 * plans.pace, 1), plans.pace / 3)
        return Plans(reach, thrift, window, outputs, rows, after, slopes, gains, pace, loss)

    return jax.lax.fori_loop(0, iterations, iterate, plans)


def _forward(terms: Terms, plans: Plans) -> tuple[Array, Array, Array, Array]:
    """The outputs, rows, next rows and slopes, a `pace` downhill from the plans."""
    (_, size, inputs, lanes), dynamics = plans.slopes.shape, terms.dynamics
    known, memory = len(dynamics.drift), dynamics.memory
    nudges = NUDGE * jnp.append(terms.scale, jnp.ones(inputs - size))[:, None]
    star = (nudges * np.eye(inputs, 1 + inputs, 1))[..., None]

    def step(rows: Array, old: tuple[Array, Array, Array]) -> tuple[Array, tuple]:
        before, outputs, gains = old
        outputs += plans.pace * gains[:, 0] + (gains[:, 1:] * (rows - before)).sum(axis=1)
        outputs = jnp.clip(outputs, -3, 3)
        around = jnp.concatenate([rows, outputs])[:, None] + star
        efforts = plans.reach * jnp.tanh(around[size:])
        moved = dynamics.mean_step(around[:known], memory.applied(around[known:size], efforts))
        moved = jnp.concatenate([moved, memory.keep(around[:size], efforts)])
        return moved[:, 0], (outputs, rows, moved[:, 0], (moved[:, 1:] - moved[:, :1]) / nudges)

    old = plans.rows, plans.outputs, plans.gains
    return jax.lax.scan(step, jnp.tile(terms.first, lanes), old)[1]


def _backward(slopes: Array, of_rows: Array, of_outputs: Array) -> Array:
    """The Riccati recursion. A quadratic is its gradient and then its Hessian, as columns."""
    size = slopes.shape[1]

    def step(value: Array, now: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        slopes, of_rows, of_outputs = now
        value = value + of_rows
        ahead = jnp.concatenate([value[:, :1], _times(value[:, 1:], slopes)], axis=1)
        joint = _times(slopes.swapaxes(0, 1), ahead)
        mixed = joint[size:] + of_outputs
        gains = -solve(mixed[:, 1 + size :], mixed[:, : 1 + size].swapaxes(0, 1)).swapaxes(0, 1)
        value = joint[:size, : 1 + size] + _times(mixed[:, 1 : 1 + size].swapaxes(0, 1), gains)
        return value.at[:, 1:].set((value[:, 1:] + value[:, 1:].swapaxes(0, 1)) / 2), gains

    return jax.lax.scan(step, 0 * of_rows[0], (slopes, of_rows, of_outputs), reverse=True)[1]


def _times(left: Array, right: Array) -> Array:
    """A matrix product in each lane."""
    return sum(left[:, k, None] * right[k] for k in range(len(right)))


def _joined(gradient: Array, diagonal: Array, skipped: int) -> Array:
    """At each step, the gradient as a column, `skipped` zero columns, and the diagonal matrix."""
    n = gradient.shape[1]
    matrix = diagonal[:, :, None] * np.eye(n, skipped + n, skipped)[..., None]
    return jnp.concatenate([gradient[:, :, None], matrix], axis=2)
