"""The step that is exported: a controller's law, and the safe action for when that has none."""

from dataclasses import dataclass
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, InputError, Problem, Space
from fewtries.policies import Controller, Exploration, Law, Own, gave_up, rate_limited

LARGEST = 1e38


@dataclass(frozen=True, eq=False)
class Guarded:
    """The memory is the law's own; the last action, less `safe`; the number of steps that the law
    has taken; and 1 if the last action was the safe one."""

    problem: Problem
    law: Law
    explores: bool
    safe: np.ndarray  # for an action that holds, its value until it has a last one
    holds: np.ndarray

    @classmethod
    def of(cls, controller: Controller, safe: Any = None) -> Self:
        """By default each action is safe at zero, where its bounds allow that. Any other, such as a
        position servo's, holds its last value, and is in the middle of its bounds until it has one.
        A shot has nothing to hold, and gets the action nearest to zero. With "hold", all hold."""
        if not isinstance(controller, Controller) or isinstance(controller.policy, Own):
            raise InputError(
                "A controller of your own is Python code, and cannot be exported. Run it in "
                "Python, or export one that was learned, such as learner.controller()."
            )
        problem, space = controller.problem, controller.problem.action
        first, holds = np.clip(0.0, space.low, space.high), np.zeros(len(space), bool)
        if isinstance(safe, str) and safe == "hold":
            holds = ~holds
        elif safe is not None:
            first = space.inside(safe, "safe")
        elif not problem.shot:
            holds = first != 0
        first = np.clip(np.where(holds, space.box[0][:, 0], first), *_float_bounds(space))
        explores = isinstance(controller.policy, Exploration)
        return cls(problem, controller.law, explores, first, holds)

    @property
    def size(self) -> int:
        return self.law.size + len(self.safe) + 2

    @property
    def states(self) -> int:
        """C has no empty arrays, so a shot without goals takes one number, and ignores it."""
        return max(len(self.problem.seen), 1)

    def step(self, memory: Array, state: Array) -> tuple[Array, Array]:
        """The action, in the problem's units, and the next memory."""
        problem, size = self.problem, self.law.size
        own, last, steps = memory[:size], self.safe + memory[size:-2], memory[-2]
        (low, high), (middle, half) = self._reach(), np.array(problem.action.box)[..., 0]
        runs = ((low <= state) & (state <= high)).all()
        if self.explores:
            runs &= steps < problem.steps
        wanted, advanced = self.law.act(own, jnp.where(runs, state, 0)[: len(problem.seen)])
        acts = runs & jnp.logical_not(gave_up(self.law, advanced)) & ~jnp.isnan(wanted).any()
        advanced = jnp.where(runs, advanced, own)

        # The law's limit on the rate comes first in its memory. It binds the safe action too, and
        # goes on from there.
        safe = jnp.where(self.holds, last, self.safe)
        stopping = rate_limited(problem, _Constant(aim := (safe - middle) / half))
        reached, limiter = stopping.act(own[: stopping.size], state)
        stopped = jnp.concatenate([limiter, advanced[stopping.size :]])

        action = jnp.where(acts, middle + half * wanted, safe + half * (reached - aim))
        action = jnp.clip(action, *_float_bounds(problem.action))
        kept = jnp.where(acts, advanced, stopped), action - self.safe, steps + runs, ~acts
        return action, jnp.hstack(kept)

    def summary(self) -> list[str]:
        """For a comment. Only plain characters stay as they are, so no name can end it."""

        def listed(names: list[str]) -> str:
            plain = lambda c: c if c.isascii() and (c.isalnum() or c in " _.-") else f"<{ord(c):x}>"  # noqa: E731
            return ", ".join("".join(map(plain, name)) for name in names)

        problem = self.problem
        when = (
            "once for each shot"
            if problem.shot
            else f"every {problem.dt:g} s, {problem.steps} times a trial"
        )
        safe = [
            f"held ({value:g} at first)" if hold else f"{value:g}"
            for value, hold in zip(self.safe, self.holds, strict=True)
        ]
        return [
            f"A controller from fewtries. Reset it before each trial, and step it {when}.",
            *["It only explores. After its last step it gives `safe`."] * self.explores,
            f"state: {listed(problem.seen)}",
            f"action: {listed(list(problem.action.names))}",
            f"safe: {', '.join(safe)}",
            "It gives `safe` for a state that is not finite or is far outside what the policy was",
            "made for, and for a target out of reach.",
        ]

    def _reach(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest state that the law is given."""
        ranges = [(g.low, g.high) for g in self.problem.goals.values()] if self.problem.shot else []
        low, high = np.transpose(ranges or [(-LARGEST, LARGEST)])
        return low - 1e-6 * (high - low), high + 1e-6 * (high - low)


@dataclass(frozen=True, eq=False)
class _Constant:
    action: Array
    size = 0

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        return self.action, memory


def _float_bounds(space: Space) -> np.ndarray:
    """Bounds that a float cannot hold are moved inwards to the next one that it can."""
    bounds = np.array([space.low, space.high])
    near = bounds.astype(np.float32)
    return np.where((near - bounds) * [[1], [-1]] < 0, np.nextafter(near, near[::-1]), near)
