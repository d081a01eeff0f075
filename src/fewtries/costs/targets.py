"""Costs of the distance from a point, and sums of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fewtries.core import InputError, Space, check_names, number
from fewtries.costs.wells import Mixture, Well


class Cost:
    """Costs can be added, and multiplied by positive numbers."""

    @property
    def terms(self) -> tuple[tuple[float, "Target"], ...]:
        raise NotImplementedError

    def __add__(self, other: Any) -> "Sum":
        if other == 0:  # Python's sum() begins with it.
            return Sum(self.terms)
        if not isinstance(other, Cost):
            raise InputError("Only costs from fewtries.costs can be added. Write one function.")
        return Sum(self.terms + other.terms)

    def __mul__(self, factor: Any) -> "Sum":
        factor = number(factor, "A cost's weight", above=0)
        return Sum(tuple((factor * weight, term) for weight, term in self.terms))

    __radd__, __rmul__ = __add__, __mul__

    def locate(self, state: Space, action: Space) -> Mixture:
        names = Space([*state.names, *action.names], angles=state.angles)
        return Mixture(tuple(term.well(names, weight) for weight, term in self.terms))

    def describe(self) -> Any:
        return [{"type": term.shape, "weight": weight, **vars(term)} for weight, term in self.terms]


@dataclass(frozen=True)
class Sum(Cost):
    parts: tuple[tuple[float, "Target"], ...]

    @property
    def terms(self) -> tuple[tuple[float, "Target"], ...]:
        return self.parts


@dataclass(frozen=True)
class Target(Cost):
    """`target` maps names of states or actions to values, or to the names of goals.

    `width` is one number, or one for each name. An angle's error is the chord,
    2 sin(difference / 2).
    """

    target: Mapping[str, float | str]
    width: Any
    shape: ClassVar[str]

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
            target={
                name: value if isinstance(value, str) else number(value, f"The target of {name!r}")
                for name, value in self.target.items()
            },
            width={n: number(width[n], f"The width of {n!r}", above=0) for n in self.target},
        )

    @property
    def terms(self) -> tuple[tuple[float, "Target"], ...]:
        return ((1.0, self),)

    def well(self, names: Space, weight: float) -> Well:
        values = list(self.target.values())
        return Well(
            target=np.array([0.0 if isinstance(value, str) else value for value in values]),
            width=np.array(list(self.width.values())),
            weight=np.array(weight),
            rows=names.indices(self.target, "name in the cost"),
            goals=tuple(
                names.indices([v], "goal")[0] if isinstance(v, str) else None for v in values
            ),
            angles=names.angle_indices,
            shape=self.shape,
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


COSTS = {cost.shape: cost for cost in (Saturating, Quadratic, Obstacle)}
