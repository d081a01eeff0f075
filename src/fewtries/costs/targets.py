"""Costs of the distance from a point."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtries.core import InputError, Space, check_names, number
from fewtries.costs.points import Point, Values, checked_values
from fewtries.costs.sums import Term, extent_of
from fewtries.costs.wells import Well


@dataclass(frozen=True)
class Target(Term):
    """`target` maps names of states or actions to values, or to the names of goals.

    `width` is one number, or one for each name. An angle's error is the chord,
    2 sin(difference / 2).
    """

    target: Values
    width: Any

    def __post_init__(self) -> None:
        target, width = checked_values(self.target, "target"), self.width
        if not isinstance(width, Mapping):
            width = dict.fromkeys(target, width)
        check_names(width, target, "name in width")
        if missing := [name for name in target if name not in width]:
            raise InputError(f"{missing[0]!r} has a target but no width. Give it one.")
        width = {name: number(width[name], f"The width of {name!r}", above=0) for name in target}
        vars(self).update(target=target, width=width)

    def located(self, state: Space, action: Space) -> Well:
        return Well(
            Point.of(self.target, state, action), np.array(list(self.width.values())), self.shape
        )


class Saturating(Target):
    """1 - exp(-sum((error / width)^2) / 2): between 0 and 1."""

    shape = "saturating"


class Quadratic(Target):
    """sum((error / width)^2)."""

    shape = "quadratic"


class Obstacle(Target):
    """exp(-sum((error / width)^2) / 2). Coming within one width of `target` is a violation."""

    shape = "obstacle"

    def extent(self) -> dict[str, tuple[float, float]]:
        return extent_of(self.target, self.target, self.width)
