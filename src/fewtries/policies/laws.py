"""What every controller runs, and what exports are made from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewtries.core import Array, Problem, namespace
from fewtries.core.quaternions import USUAL, beside


class Law(Protocol):
    """A pure function, on NumPy or JAX arrays, which may have leading axes for a batch."""

    @property
    def size(self) -> int:
        """Of its memory. That is all zeros when a trial begins."""
        ...

    def act(self, memory: Array, state: Array, /) -> tuple[Array, Array]:
        """The action, with its bounds at -1 and 1, and the next memory."""
        ...


def gave_up(law: Law, memory: Array) -> Array:
    """Whether the step that led to `memory` was far outside what `law` was made for."""
    return law.gave_up(memory) if hasattr(law, "gave_up") else False  # pyright: ignore[reportAttributeAccessIssue]


def greatest_change(problem: Problem) -> np.ndarray:
    """Of each normalised action in a step."""
    action = problem.action
    return np.minimum(np.array(action.max_rate) * problem.dt / action.box[1][:, 0], 2)


@dataclass(frozen=True, eq=False)
class RateLimited:
    """The memory is 1 once begun, the last action, and the law's own."""

    law: Law
    change: np.ndarray  # the greatest in a step
    zero: np.ndarray  # what acts before a trial. If it is out of bounds, the first action is free

    @property
    def size(self) -> int:
        return 1 + len(self.change) + self.law.size

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        xp, m = namespace(state), len(self.change)
        wanted, own = self.law.act(memory[..., 1 + m :], state)
        wanted = xp.minimum(xp.maximum(wanted, -1), 1)
        last = xp.where(
            memory[..., :1] > 0,
            memory[..., 1 : 1 + m],
            xp.where(np.abs(self.zero) <= 1, self.zero, wanted),
        )
        action = xp.minimum(xp.maximum(wanted, last - self.change), last + self.change)
        return action, xp.concatenate([1 + 0 * memory[..., :1], action, own], axis=-1)

    def gave_up(self, memory: Array) -> Array:
        return gave_up(self.law, memory[..., 1 + len(self.change) :])


def rate_limited(problem: Problem, law: Law) -> Law:
    """`law`, held to the problem's `max_rate`, with a hair to spare for rounding to float32."""
    change = greatest_change(problem)
    if problem.shot or (change == 2).all():
        return law
    middle, half = (column[:, 0] for column in problem.action.box)
    spare = np.minimum(3e-7 * (1 + np.abs(middle) / half), change / 2)
    return RateLimited(law, np.where(change < 2, change - spare, 2), -middle / half)


@dataclass(frozen=True, eq=False)
class Aligned:
    """Gives a law each quaternion at unit length, and never with a jump to -q. The memory is the
    last of each, and the law's own."""

    law: Law
    rows: np.ndarray  # (quaternions, 4)

    @property
    def size(self) -> int:
        return self.rows.size + self.law.size

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        xp, count = namespace(state), self.rows.size
        last = memory[..., :count].reshape(*memory.shape[:-1], -1, 4)
        turned = beside(state[..., self.rows], last + 1e-9 * USUAL).reshape(*last.shape[:-2], count)
        places = np.eye(state.shape[-1])[self.rows.ravel()]
        action, own = self.law.act(
            memory[..., count:], state * ~places.any(axis=0) + turned @ places
        )
        return action, xp.concatenate([turned, own], axis=-1)

    def gave_up(self, memory: Array) -> Array:
        return gave_up(self.law, memory[..., self.rows.size :])


def as_run(problem: Problem, law: Law) -> Law:
    """`law` as it runs on readings: with their quaternions aligned, and within `max_rate`."""
    rows = np.array(problem.state.quaternion_indices)
    return rate_limited(problem, Aligned(law, rows) if len(rows) and not problem.shot else law)
