"""Costs that grow with the distance from a target."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, pi
from typing import Any, ClassVar

import numpy as np

from fewtries.core import Array, InputError, Space, check_names, namespace, number, sin
from fewtries.trees import static, tree


@tree
class Well:
    """A target cost with its names resolved. States and actions are (..., rows, particles)."""

    target: Array
    width: Array
    rows: tuple[int, ...] = static()  # of the state and the action, stacked
    angles: tuple[int, ...] = static()
    saturates: bool = static()

    @property
    def ceiling(self) -> float:
        return 1.0 if self.saturates else inf

    def __call__(self, states: Array, actions: Array) -> Array:
        xp, distance = namespace(states), 0
        for i, row in enumerate(self.rows):
            error = _row(states, actions, row) - self.target[i]
            chord = 2 * sin(error / 2) if row in self.angles else error
            distance += (chord / self.width[i]) ** 2
        return -xp.expm1(-distance / 2) if self.saturates else distance

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        """A cost with the same minimum that is easier to descend.

        It slopes at any distance, however narrow the cost. And it measures an angle to the copies
        of its target on either side of the `first` state, so that spinning through them never pays.
        """
        xp, distance = namespace(states), 0
        for i, row in enumerate(self.rows):
            error = _row(states, actions, row) - self.target[i]
            if row in self.angles:
                between = 2 * pi * xp.floor((first[row] - self.target[i]) / (2 * pi)) + pi
                error = xp.abs(error - between) - pi
            distance += (error / self.width[i]) ** 2
        return xp.sqrt(1 + distance)


def _row(states: Array, actions: Array, row: int) -> Array:
    size = states.shape[-2]
    return states[..., row, :] if row < size else actions[..., row - size, :]


@dataclass(frozen=True)
class Target:
    """`target` maps names of states or actions to values. `width` is one number, or one for each.

    An angle's error is the chord, 2 sin(difference / 2).
    """

    target: Mapping[str, float]
    width: Any
    saturates: ClassVar[bool]

    def __post_init__(self) -> None:
        if not isinstance(self.target, Mapping) or not self.target:
            raise InputError("target must map names to values, as in {'x': 0.5}.")
        width = self.width
        if not isinstance(width, Mapping):
            width = dict.fromkeys(self.target, width)
        check_names(width, self.target, "name in width")
        if missing := [name for name in self.target if name not in width]:
            raise InputError(f"{missing[0]!r} has a target but no width. Give it one.")
        vars(self).update(
            target={n: number(v, f"The target of {n!r}") for n, v in self.target.items()},
            width={n: number(width[n], f"The width of {n!r}", above=0) for n in self.target},
        )

    def locate(self, state: Space, action: Space) -> Well:
        rows = Space([*state.names, *action.names]).indices(self.target, "name in the cost")
        target, width = np.array([list(self.target.values()), list(self.width.values())])
        return Well(target, width, rows, state.angle_indices, self.saturates)

    def describe(self) -> dict[str, Any]:
        return {"type": type(self).__name__.lower(), "target": self.target, "width": self.width}


class Saturating(Target):
    """1 - exp(-sum((error / width)^2) / 2): between 0 and 1."""

    saturates = True


class Quadratic(Target):
    """sum((error / width)^2)."""

    saturates = False


COSTS = {"saturating": Saturating, "quadratic": Quadratic}
