"""Any arm that can throw, as a system for the tossing problem."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewtries.core import Problem, Trial
from fewtries.learning import Learner
from fewtries.robots.throws import Throw
from fewtries.scenes.toss import BIN_RADIUS, BIN_WALL
from fewtries.tasks.toss.setup import Toss


class Tossing:
    """`arm(throw, target)` runs a throw, and returns the ball's (x, y, z) at each step from the
    signal to let go: NaN where it was not seen. `locate()` gives the centre of the bin's rim before
    each throw. Without it, targets are drawn at random, as a simulated arm can move its bin.
    """

    def __init__(
        self,
        setup: Toss,
        arm: Callable[[Throw, np.ndarray], Any],
        locate: Callable[[], Any] | None = None,
    ) -> None:
        self.setup, self.arm, self._locate = setup, arm, locate
        self.film = getattr(arm, "film", None)
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 1])
        getattr(self.arm, "reseed", lambda _: None)(seed)

    def run(self, controller: Callable[[np.ndarray], np.ndarray]) -> Trial:
        """One throw. `truth` then holds its states, from the arm's true `path` if it has one."""
        setup, problem = self.setup, self.setup.problem
        drawn = problem.goal_states(self._rng, 1)[-len(problem.goals) :, 0]
        goals = setup.aim(self._locate()) if self._locate else drawn
        action = controller(goals)
        positions = self.arm(setup.throw(goals, action), setup.target(goals))
        self.truth = setup.states(getattr(self.arm, "path", positions), goals)
        return setup.trial(positions, goals, action)


def misses(problem: Problem, states: np.ndarray) -> np.ndarray:
    """How far along and across from the bin's axis each row of `states` is."""
    return states[..., :2] - states[..., problem.state.indices(["distance"])] * np.array([1, 0])


def hit_chance(learner: Learner, goals: np.ndarray, radius: float) -> float:
    """How often the model expects a ball of this `radius` to enter the bin at `goals`."""
    distances = np.hypot(*misses(learner.problem, learner.landings(goals, 256)).T)
    return float(np.mean(distances < BIN_RADIUS - BIN_WALL - radius))


def hit(problem: Problem, states: np.ndarray) -> bool:
    """Whether the ball was ever inside the bin, with its centre 3 cm or more below the rim."""
    depths = -problem.event.gaps(states)
    inside = np.hypot(*misses(problem, states).T) < BIN_RADIUS - BIN_WALL
    return bool(np.any(inside & (depths > 0.03)))
