"""Tossing as a one-shot problem: Turcato (2022), chapter 2.

Positions are in the ground frame: its origin is on the floor under the robot's base, x points
ahead and z up. The problem's own axes are turned towards the target, so that one throw teaches
about all bearings.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import radians
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from fewtries.core import (
    InputError,
    Problem,
    Range,
    Shot,
    Space,
    Trial,
    check_names,
    lookup,
    number,
    numbers,
)
from fewtries.costs import Saturating
from fewtries.logs import columns_of, read_log
from fewtries.robots import panda, throws
from fewtries.scenes.toss import BASE, BIN_HEIGHT, BIN_RADIUS, FLIGHT, FRAME

AXES = ["along", "across", "z"]
RATES = {name: f"{name}_dot" for name in AXES}


@dataclass(frozen=True)
class Toss:
    """Targets lie up to `distance` past the release point, within `bearing` either way, with the
    bin's rim at `height`: one number, or a `Range`. The robot's `base` is that far above the floor,
    on the `mount` "pedestal" or "table".

    The action is the speed, and a correction of the yaw unless `correct_yaw` is off.
    """

    distance: float = 0.5
    bearing: float = radians(30)
    height: float | Range = BIN_HEIGHT
    base: float = BASE
    mount: str = "pedestal"
    path: str = "cartesian"
    correct_yaw: bool = True
    dt: float = FRAME

    def __post_init__(self) -> None:
        check_names([self.path], throws.PATHS, "path")
        rim = self.height.high if isinstance(self.height, Range) else self.height
        drop = number(self.base, "base") + self.shape.height - number(rim, "height")
        top = self.shape.top_speed**2
        if drop <= 0:
            raise InputError("The bin's rim must lie below the release point. Raise the base.")
        reach = (top + np.sqrt(top**2 + 4 * panda.GRAVITY * top * drop)) / (2 * panda.GRAVITY)
        if number(self.distance, "distance", above=0) > reach:
            raise InputError(
                f"A target {self.distance:g} m past the release point is out of reach: the "
                f"reachable range is 0 to {reach:.2f} m. Move it closer, or raise the base."
            )

    @property
    def shape(self) -> throws.Mount:
        return lookup(throws.MOUNTS, self.mount, "mount")

    @cached_property
    def problem(self) -> Problem:
        goals = {"distance": Range(0, self.distance), "bearing": Range(-self.bearing, self.bearing)}
        goals |= {"height": self.height} if isinstance(self.height, Range) else {}
        # A little speed backwards lets it hit a near target against a wind.
        low, high = {"speed": -0.3, "yaw": -0.2}, {"speed": self.shape.top_speed, "yaw": 0.2}
        actions = list(low)[: 1 + self.correct_yaw]
        return Problem(
            Space([*AXES, *RATES.values(), *goals], rates=RATES),
            Space(actions, low=[low[a] for a in actions], high=[high[a] for a in actions]),
            dt=self.dt,
            duration=round(FLIGHT / self.dt) * self.dt,
            cost=Saturating({"along": "distance", "across": 0}, BIN_RADIUS),
            goals=goals,
            shot=Shot(
                self._launch,
                falls={"z": "height" if isinstance(self.height, Range) else self.height},
                inputs=[*RATES.values(), "bearing"],
            ),
        )

    def aim(self, target: Any) -> np.ndarray:
        """The goals for a bin whose rim has its centre at `target`, (x, y, z)."""
        x, y, z = Space(["x", "y", "z"]).vector(target, "The target")
        if not isinstance(self.height, Range) and abs(z - self.height) > 0.01:
            raise InputError(
                f"The target is out of reach: its rim is at {z:g} m, and this set-up's at "
                f"{self.height:g} m. Give the set-up a Range of heights."
            )
        return np.array([np.hypot(x, y) - throws.RADIUS, np.arctan2(y, x), z])[
            : len(self.problem.goals)
        ]

    def target(self, goals: np.ndarray) -> np.ndarray:
        """The inverse of `aim`."""
        radius = throws.RADIUS + goals[0]
        height = goals[2] if isinstance(self.height, Range) else self.height
        return np.array([radius * np.cos(goals[1]), radius * np.sin(goals[1]), height])

    def throw(self, goals: np.ndarray, action: np.ndarray) -> throws.Throw:
        return throws.plan(action[0], goals[1] + np.sum(action[1:]), self.path, self.mount)

    def states(self, positions: Any, goals: np.ndarray) -> np.ndarray:
        """Rows of the problem's state from rows of (x, y, z). No sensor gives the speeds."""
        positions = numbers(positions, "The ball's positions")
        if positions.ndim != 2 or positions.shape[1] != 3:
            raise InputError(
                f"The ball's positions must be rows of x, y, z; got {positions.shape}."
            )
        turned = positions @ _turn(goals[1]) - [throws.RADIUS, 0, 0]
        return np.hstack([turned, turned * np.nan, np.tile(goals, (len(turned), 1))])

    def trial(self, positions: Any, goals: np.ndarray, action: np.ndarray) -> Trial:
        """A robot's throw, from the ball's positions at each step after the signal to let go.

        While the arm cruises the ball may still be in the hand, so those readings are not used.
        """
        states = self.states(positions, goals)
        states[: int(throws.CRUISE / self.dt) + 1, :3] = np.nan
        return Trial.shot(states, action)

    def by_hand(self, positions: Any) -> Trial:
        """A flight that no robot began, in any direction. It teaches the flight alone."""
        states = self.states(positions, np.zeros(len(self.problem.goals)))
        seen = states[np.isfinite(states[:, :3]).all(axis=1), :2]
        heading = np.arctan2(*(seen[-1] - seen[0])[::-1]) if len(seen) else 0
        states[:, :3] = states[:, :3] @ _turn(heading)
        return Trial.shot(states, np.full(len(self.problem.action), np.nan))

    def read(self, path: Path, **options: Any) -> list[Trial]:
        """The flights in a file from `fewtries track`, or in any log of x, y and z.

        A log that also has the goals and the action is a robot's throw, from the signal to let go.
        """
        goals, names = self.problem.goals, ["x", "y", "z"]
        shot = Shot(lambda goals, action: {}, falls={"z": 0})
        state = Space([*names, *goals])
        logged = replace(self.problem, state=state, cost=jnp.dot, shot=shot)
        # Smoothing would hide from the model how unsure the readings are.
        raw = {name: f"raw_{name}" for name in names} if "raw_x" in columns_of(path) else {}
        options = {**options, "columns": options.get("columns") or raw}

        def flight(trial: Trial) -> Trial:
            positions, goals, action = trial.states[:, :3], trial.states[0, 3:], trial.actions[0]
            aimed = np.isfinite([*goals, *action]).all()
            return self.trial(positions, goals, action) if aimed else self.by_hand(positions)

        return [flight(trial) for trial in read_log(path, logged, **options)]

    def _launch(self, goals: Any, action: Any) -> dict[str, Any]:
        speed, yaw = action[0], jnp.sum(action[1:])
        level = speed * np.cos(throws.LAUNCH)
        return {
            "along": throws.RADIUS * (jnp.cos(yaw) - 1),
            "across": throws.RADIUS * jnp.sin(yaw),
            "z": self.base + self.shape.height,
            "along_dot": level * jnp.cos(yaw),
            "across_dot": level * jnp.sin(yaw),
            "z_dot": speed * np.sin(throws.LAUNCH),
        }


def _turn(yaw: float) -> np.ndarray:
    return np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
