"""Any robot of Hugging Face's LeRobot, through the methods that all of them have."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, Space, check_names

POSITION = re.compile(r"\.(pos|q)$")
RATE = re.compile(r"(^|[._])(vel|velocity|speed|v[xyz]|vtheta|dq|torque|tau|effort|current)$")


class LeRobot:
    """`read` and `write` for a `Runner`, from a connected `robot`, in that robot's own units.

    `states` and `actions` list the features to use, in order. By default a runner picks them by
    its problem's names, which may leave out ".pos". Where none of those is a feature's, it takes
    all but the pictures, in the robot's order.
    """

    def __init__(
        self, robot: Any, states: Sequence[str] | None = None, actions: Sequence[str] | None = None
    ) -> None:
        if not (hasattr(robot, "get_observation") and hasattr(robot, "send_action")):
            raise InputError(
                f"A {type(robot).__name__} is no LeRobot robot. Give one such as SO101Follower."
            )
        self._reader, self._writer = Reader(robot, states), Writer(robot, actions)

    @property
    def read(self) -> "Reader":
        """A function that gives the state."""
        return self._reader

    @property
    def write(self) -> "Writer":
        """A function that sends an action."""
        return self._writer


class Features:
    """Some of the numbers that a robot gives or takes, in the order of `names`."""

    kind: str

    def __init__(self, robot: Any, names: Sequence[str] | None) -> None:
        features = getattr(robot, f"{self.kind}_features")
        self._robot, self._chosen = robot, names is not None
        self._all = [name for name in features if not isinstance(features[name], tuple)]
        self._space = Space(self._all if names is None else names)
        self.names = self._space.names
        check_names(self.names, self._all, f"{self.kind} feature")

    def bind(self, space: Space) -> Self:
        """The features for the entries of `space`."""
        names = [f"{n}.pos" if f"{n}.pos" in self._all else n for n in space.names]
        named = not self._chosen and set(names) & set(self._all)
        bound = type(self)(self._robot, names) if named else self
        if len(bound.names) != len(space):
            raise InputError(
                f"The problem has {', '.join(space.names)}, and the robot's {self.kind} has "
                f"{', '.join(bound.names)}. Use its names, or give LeRobot's states and actions."
            )
        for name, feature in zip(space.names, bound.names, strict=True):
            if name in space.angles and feature.endswith(".pos"):
                raise InputError(
                    f"LeRobot gives {feature} in degrees or percent, but angles are in radians. "
                    f"Leave {name!r} out of angles."
                )
        return bound

    @property
    def robot(self) -> Any:
        if not self._robot.is_connected:
            raise InputError("The robot is not connected. Call its connect() first.")
        return self._robot


class Reader(Features):
    kind = "observation"

    def __call__(self) -> np.ndarray:
        observation = self.robot.get_observation()
        return np.array([float(observation.get(name, np.nan)) for name in self.names])


class Writer(Features):
    """It sends every feature, since some robots take a missing one for zero and others fail. One
    that is not in `names` stays at rest: a position where the trial found it, and a speed at zero.
    """

    kind = "action"
    _rest: dict[str, float] | None = None

    @property
    def holds(self) -> np.ndarray:
        """Which of `names` are positions, for which zero is a place like any other."""
        return np.array([self._is_position(name) for name in self.names])

    def reset(self) -> None:
        """A trial begins, and the other joints may have been moved."""
        self._rest = None

    def __call__(self, action: Any) -> None:
        values = self._space.vector(action, "The action").tolist()
        if self._rest is None:
            self._rest = self._at_rest([name for name in self._all if name not in self.names])
        self.robot.send_action(self._rest | dict(zip(self.names, values, strict=True)))

    def _at_rest(self, names: list[str]) -> dict[str, float]:
        positions = list(filter(self._is_position, names))
        seen = self.robot.get_observation() if positions else {}
        held = {name: float(seen[name]) for name in positions if name in seen}
        return held | {name: 0.0 for name in names if name not in positions}

    def _is_position(self, name: str) -> bool:
        observed = name in self._robot.observation_features
        return bool(POSITION.search(name) or (observed and not RATE.search(name)))
