"""Any arm with four servos and any depth camera, as a system for the stacking problem."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from fewtries.core import Problem, Trial
from fewtries.robots import hobby
from fewtries.scenes.stack import BLOCK, COLOURS, World
from fewtries.tasks.stack.setup import GAP, LEVELS, MIXING, Stack
from fewtries.vision import Pose, Tracker


class Arm(Protocol):
    """Angles are in radians, as `robots.hobby` defines them."""

    def begin(self, angles: np.ndarray, below: int) -> None:
        """Go there, and take the block that goes on `below` others."""

    def move(self, angles: np.ndarray, seconds: float) -> None:
        """Command the servos, and return after `seconds`."""

    def release(self) -> None: ...


class Stacking:
    """`see(level)` gives the centre of the block for that level, or NaNs. While it does, the arm
    holds still. With `level` None, each trial draws one."""

    def __init__(
        self, setup: Stack, level: int | None, arm: Arm, see: Callable[[int], np.ndarray]
    ) -> None:
        self.setup, self.level, self.arm, self._see = setup, level, arm, see
        self.problem = setup.problem(level)
        self.film = getattr(arm, "film", None)
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 1])
        getattr(self.arm, "reseed", lambda _: None)(seed)

    def run(self, controller: Callable[[np.ndarray], Any]) -> Trial:
        """One trial. `truth` then holds the block's path, and last where it came to rest."""
        getattr(controller, "reset", lambda: None)()
        arm, level = self.arm, self.level or int(self._rng.choice(LEVELS))
        target = self.setup.target(level)
        angles = hobby.reach(self.setup.start(level), self.setup.links)
        goals, states, truth, actions = target[2:][: len(self.problem.goals)], [], [], []

        def look() -> None:
            states.append(np.append(seen := self._see(level), goals))
            truth.append(np.append(getattr(arm, "block", seen), goals))

        arm.begin(angles, level)
        look()
        for _ in range(self.problem.steps):
            actions.append(controller(states[-1]) if np.isfinite(states[-1]).all() else np.zeros(4))
            angles = np.clip(angles + MIXING @ actions[-1], -hobby.TRAVEL, hobby.TRAVEL)
            arm.move(angles, self.problem.dt)
            look()
        notes = {"distance": np.linalg.norm(truth[-1][:3] - target)}
        notes |= {"collision": arm.collided} if isinstance(arm, World) else {}
        arm.release()
        look()
        self.truth = np.array(truth)
        return Trial(states[:-1], actions, notes=notes)


def eye(camera: Any, base: Pose, colours: Sequence[Any] = COLOURS) -> Callable[[int], np.ndarray]:
    """A `see` for `Stacking`. `camera` has a `matrix` and a `frame()`, `base` is the arm's foot
    as it sees it, and `colours` are the blocks', from the lowest."""
    trackers = [Tracker(camera.matrix, colour, BLOCK, "cube") for colour in colours]
    return lambda level: base.local(trackers[level](*camera.frame()))


def simulated(setup: Stack, level: int | None) -> Stacking:
    return Stacking(setup, level, world := World(), eye(world, world.base))


def deposited(setup: Stack, level: int | None, problem: Problem, states: np.ndarray) -> bool:
    """Whether the block came to rest on the tower."""
    target = setup.target(level) if level else np.array([*setup.tower, states[-1, 3]])
    error = np.abs(states[-1, :3] - target + [0, 0, GAP])
    return bool(np.all(error < [BLOCK, BLOCK, BLOCK / 10]))


def nominal(setup: Stack, level: int) -> Callable[[np.ndarray], np.ndarray]:
    """The baseline: it trusts the arm's drawing, rises, crosses over and descends, blind."""
    start, target = setup.start(level), setup.target(level)
    clear = max(start[2], target[2] + BLOCK)
    corners = np.array([start, [*start[:2], clear], [*target[:2], clear], target])
    points = np.transpose([np.interp(range(11), [0, 3, 6, 9], axis) for axis in corners.T])
    turns = (
        np.diff([hobby.reach(point, setup.links) for point in points], axis=0)
        @ np.linalg.inv(MIXING).T
    )

    class Blind:
        def reset(self) -> None:
            self._turns = iter(turns)

        def __call__(self, state: np.ndarray) -> np.ndarray:
            return next(self._turns)

    return Blind()
