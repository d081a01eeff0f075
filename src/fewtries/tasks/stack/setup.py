"""Stacking as a problem: Deisenroth, Rasmussen and Fox (RSS 2011).

The state is the held block's centre, in metres from the foot of the arm. An action turns each servo
by so many degrees. The wrist also undoes the shoulder's and the elbow's turns, so that the hand
stays about level, which the camera cannot see.
"""

from dataclasses import dataclass

import numpy as np

from fewtries.core import Problem, Range, Space, Start
from fewtries.costs import Obstacle, Saturating
from fewtries.policies import Explorer
from fewtries.robots.hobby import LINKS
from fewtries.scenes.stack import BLOCK, TOWER

LEVELS = range(1, 6)
"""How many blocks lie under each of B2 to B6."""

GAP = 0.01
"""The block is let go this far above the tower."""

ACTION = Space(["base", "shoulder", "elbow", "wrist"], low=[-8, -8, -8, -0.5], high=[8, 8, 8, 0.5])
MIXING = np.radians([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, -1, -1, 1]])
"""From an action to the change of each servo's command."""


@dataclass(frozen=True)
class Stack:
    """The tower stands at `tower`. Trials begin beside it: above the target, or `from_below`."""

    from_below: bool = False
    obstacles: bool = False
    tower: tuple[float, float] = TOWER
    links: tuple[float, ...] = LINKS  # rough lengths, only to find the pose that trials begin in

    def target(self, level: int) -> np.ndarray:
        return np.array([*self.tower, (level + 0.5) * BLOCK + GAP])

    def start(self, level: int) -> np.ndarray:
        return self.target(level) + ([0, 0.11, -0.01] if self.from_below else [-0.04, 0.08, 0.08])

    def problem(self, level: int | None) -> Problem:
        """For the block that goes on `level` others. With None, for all: the height is a goal."""
        x, y, z = self.target(level or 3).tolist()
        heights = Range(self.target(LEVELS[0])[2], self.target(LEVELS[-1])[2])
        goals = {} if level else {"height": heights}
        target = {"x": x, "y": y, "z": z if level else "height"}
        cost = sum(0.25 * Saturating(target, BLOCK * share) for share in (0.25, 0.5, 1, 2))
        if self.obstacles and level:
            # Where the held block's centre must not go: the tower's body, upper edges and top.
            top = level * BLOCK
            cost += Obstacle({"x": x, "y": y, "z": top - 0.12}, {"x": 0.07, "y": 0.07, "z": 0.06})
            for edge in (y - BLOCK, y + BLOCK):
                cost += 0.3 * Obstacle({"y": edge, "z": top + 0.01}, {"y": 0.016, "z": 0.022})
            cost += 0.04 * Obstacle({"y": y, "z": top + 0.014}, {"y": 0.06, "z": 0.012})
        # A block that takes over has no trial of its own yet to show where it starts.
        start = Start(self.start(level), 0.015) if level and not self.from_below else None
        state = Space(["x", "y", "z", *goals])
        return Problem(state, ACTION, 0.5, 5.0, cost, start, goals, delay=0, positions=[])  # pyright: ignore[reportArgumentType]


def explorer(problem: Problem, rng: np.random.Generator) -> Explorer:
    """Random poses above the start and away from the tower. A plain random trial would hit it."""
    offsets = [np.zeros(4)]
    for wanted in rng.uniform([-2, -2, 2, -1], [12, 12, 16, 1], (problem.steps, 4)):
        offsets.append(offsets[-1] + np.clip(wanted - offsets[-1], ACTION.low, ACTION.high))
    return Explorer(problem, ACTION.normalise(np.diff(offsets, axis=0).T).T)
