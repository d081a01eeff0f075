"""What runs on the robot: NumPy in and out, and never an action outside the bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, Problem, Range, numbers
from fewtries.policies.policy import SQUASHES, Policy


class Controller(ABC):
    """Call it with a state to get an action. `reset` starts an episode.

    For a one-shot problem, call it once, with the goals alone.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self._names = problem, problem.seen
        self._reach = problem.goals if problem.shot else {}
        self._low, self._high = np.array([problem.action.low, problem.action.high])
        self._middle, self._half = (column[:, 0] for column in problem.action.box)
        self.reset()

    def reset(self) -> None:
        self._step = 0

    def __call__(self, state: Any = ()) -> np.ndarray:
        state = np.atleast_1d(numbers(state, "The state"))
        if state.shape != (len(self._names),):
            raise InputError(
                f"The controller takes one number for each of {', '.join(self._names)}; "
                f"got the shape {state.shape}."
            )
        if not (finite := np.isfinite(state)).all():
            raise InputError(
                f"The state is {state[finite.argmin()]} at {self._names[finite.argmin()]!r}, so "
                f"there is no action. Stop the robot, or repeat the last good reading."
            )
        for (name, reach), value in zip(self._reach.items(), state, strict=False):
            _check_reach(name, value, reach)
        action = self._middle + self._half * self._effort(state)
        self._step += 1
        return np.minimum(np.maximum(action, self._low), self._high)  # Rounding may overshoot.

    @abstractmethod
    def _effort(self, state: np.ndarray) -> np.ndarray: ...


def _check_reach(name: str, value: float, reach: Range) -> None:
    slack = 1e-6 * (reach.high - reach.low)
    if not reach.low - slack <= value <= reach.high + slack:
        raise InputError(
            f"The target is out of reach: {name} is {value:.4g}, and the reachable range is "
            f"{reach.low:.4g} to {reach.high:.4g}. Move the target."
        )


class Feedback(Controller):
    """Runs a learned policy."""

    def __init__(self, problem: Problem, policy: Policy) -> None:
        super().__init__(problem)
        self.policy, self._law = policy, policy.network.bind()

    def first_actions(self, states: np.ndarray) -> np.ndarray:
        """What a fresh controller would answer to each column of `states`."""
        policy = self.policy
        features = policy.encoder(policy.memory.see(states, policy.memory.start(states)))
        efforts = SQUASHES[policy.squash](self._law(features, None)[0])
        return self._middle[:, None] + self._half[:, None] * efforts

    def _effort(self, state: np.ndarray) -> np.ndarray:
        memory, seen = self.policy.memory, state[:, None]
        if memory.size:
            seen = memory.see(seen, self._held if self._step else memory.start(seen))
        efforts = SQUASHES[self.policy.squash](self._law(self.policy.encoder(seen), None)[0])
        if memory.size:
            self._held = memory.keep(seen, efforts)
        return efforts[:, 0]


class Guarded(Controller):
    """Runs a user's own controller, and holds its actions to the bounds."""

    def __init__(self, problem: Problem, function: Callable[[np.ndarray], Any]) -> None:
        if not callable(function):
            raise InputError("Your own controller must be a function from a state to an action.")
        self._function, self._space = function, problem.action
        super().__init__(problem)

    def reset(self) -> None:
        super().reset()
        getattr(self._function, "reset", lambda: None)()

    def _effort(self, state: np.ndarray) -> np.ndarray:
        action = self._space.vector(self._function(state), "Your controller's action")
        return (action - self._middle) / self._half


class Explorer(Controller):
    """Plays `efforts`, a row for each step, whatever the state."""

    def __init__(self, problem: Problem, efforts: np.ndarray) -> None:
        super().__init__(problem)
        self.efforts = efforts

    @classmethod
    def random(cls, problem: Problem, rng: np.random.Generator) -> Self:
        """Some actions brief and some held, to stir fast and slow motions alike."""
        steps, tracks = problem.steps, []
        for _ in problem.action.names:
            holds = np.exp(rng.uniform(0, np.log(max(2, steps * 0.1)), steps)).astype(int)
            levels = np.sin(rng.uniform(-np.pi, np.pi, steps))  # Strong actions teach the most.
            tracks.append(np.repeat(levels, holds)[:steps])
        return cls(problem, np.transpose(tracks))

    def _effort(self, state: np.ndarray) -> np.ndarray:
        return self.efforts[self._step % len(self.efforts)]
