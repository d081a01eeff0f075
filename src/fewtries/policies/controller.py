"""What runs on the robot: NumPy in and out, and never an action outside the bounds."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, Problem, Range, numbers
from fewtries.policies.explorer import Exploration, doublets
from fewtries.policies.laws import Law, RateLimited, as_run, gave_up, rate_limited

logger = logging.getLogger("fewtries")


class Controller:
    """Call it with a state to get an action. `reset` starts an episode.

    For a one-shot problem, call it once, with the goals alone.

    Far outside what its policy was made for, or if that gives no number, `guarding` is true, and
    it gives the action of `fallback`. Without one that is zero, or where zero is out of bounds the
    last action.
    """

    def __init__(self, problem: Problem, policy: Law, fallback: "Controller | None" = None) -> None:
        self.problem, self.policy, self.fallback = problem, policy, fallback
        self._names = problem.seen
        self.law = (rate_limited if isinstance(policy, Own) else as_run)(problem, policy)
        self._reach = problem.goals if problem.shot else {}
        self._low, self._high = np.array([problem.action.low, problem.action.high])
        self._middle, self._half = (column[:, 0] for column in problem.action.box)
        self._shape = (len(self._names),)
        self.reset()

    def reset(self) -> None:
        self._memory, self._last, self.guarding = np.zeros(self.law.size), None, False
        getattr(self.policy, "reset", lambda: None)()

    def __call__(self, state: Any = ()) -> np.ndarray:
        state = numbers(state, "The state")
        if state.shape != self._shape or not np.isfinite(state).all():
            state = self._checked(np.atleast_1d(state))
        for name, reach in self._reach.items():
            _check_reach(name, state[self._names.index(name)], reach)
        action, self._memory = self.law.act(self._memory, state)
        action = np.minimum(np.maximum(self._middle + self._half * action, self._low), self._high)
        lost = bool(gave_up(self.law, self._memory)) or math.isnan(action.sum())
        self._last = self._guard(state, action, lost) if lost or self.guarding else action
        return self._last.copy()

    def first_actions(self, states: np.ndarray) -> np.ndarray:
        """What a fresh controller would answer to each column of `states`."""
        actions = self.policy.act(np.zeros((states.shape[1], self.policy.size)), states.T)[0]
        return (self._middle + self._half * np.clip(actions, -1, 1)).T

    def _checked(self, state: np.ndarray) -> np.ndarray:
        if state.shape != self._shape:
            raise InputError(
                f"The controller takes one number for each of {', '.join(self._names)}; "
                f"got the shape {state.shape}."
            )
        if not (finite := np.isfinite(state)).all():
            raise InputError(
                f"The state is {state[finite.argmin()]} at {self._names[finite.argmin()]!r}, so "
                f"there is no action. Stop the robot, or repeat the last good reading."
            )
        return state

    def _guard(self, state: np.ndarray, action: np.ndarray, lost: bool) -> np.ndarray:
        """The action while the policy is `lost`, and in the step in which it takes over again."""
        last, began, self.guarding = self._last, not self.guarding, lost
        if lost and self.problem.shot:
            raise InputError(f"The policy has no action for the goals {state}.")
        if began:
            logger.warning(
                "The state %s is far outside what the policy was made for, so it falls back.", state
            )
            if self.fallback:
                self.fallback.reset()
        if self.guarding:
            held = self._middle if last is None else last
            rest = np.where((self._low <= 0) & (self._high >= 0), 0, held)
            action = self.fallback(state) if self.fallback else rest
        change = np.array(self.problem.action.max_rate) * self.problem.dt
        action = action if last is None else np.clip(action, last - change, last + change)
        if isinstance(self.law, RateLimited):  # The limit on the rate goes on from here.
            self._memory[1 : 1 + len(action)] = (action - self._middle) / self._half
        return action


def _check_reach(name: str, value: float, reach: Range) -> None:
    slack = 1e-6 * (reach.high - reach.low)
    if not reach.low - slack <= value <= reach.high + slack:
        raise InputError(
            f"The target is out of reach: {name} is {value:.4g}, and the reachable range is "
            f"{reach.low:.4g} to {reach.high:.4g}. Move the target."
        )


@dataclass(frozen=True, eq=False)
class Own:
    """A user's function from a state to an action, and an `excitation` (steps, actions) on top."""

    problem: Problem
    function: Callable[[np.ndarray], Any]
    excitation: np.ndarray | None = None
    size = 1

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError("Your own controller must be a function from a state to an action.")

    def reset(self) -> None:
        getattr(self.function, "reset", lambda: None)()

    def act(self, memory: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        space = self.problem.action
        action = space.normalise(
            space.vector(self.function(state), "Your controller's action")[:, None]
        )[:, 0]
        if self.excitation is not None:
            action = action + self.excitation[int(memory[0]) % len(self.excitation)]
        return action, memory + 1


class Explorer(Controller):
    """Plays `actions`, a normalised row for each step, as far as the problem's limits allow."""

    def __init__(self, problem: Problem, actions: np.ndarray) -> None:
        super().__init__(problem, Exploration.of(problem, actions))

    @classmethod
    def random(cls, problem: Problem, rng: np.random.Generator) -> Self:
        if problem.shot:  # Strong actions teach the most.
            return cls(
                problem, np.sin(rng.uniform(-np.pi, np.pi, (problem.steps, len(problem.action))))
            )
        return cls(problem, doublets(problem, rng))
