"""Obstacles with hard edges: boxes and spheres. They cost nothing outside, and under 1 inside."""

from dataclasses import dataclass
from functools import reduce
from math import pi

import numpy as np

from fewtries.core import Array, InputError, Space, namespace, number, wrap
from fewtries.costs.points import Point, Values, checked_values
from fewtries.costs.sums import Term, extent_of
from fewtries.trees import tree

TINY = 1e-6
"""Of a depth. It keeps slopes finite at a face and at a centre, even in float32."""


@dataclass(frozen=True)
class Box(Term):
    """To be between `low` and `high` in all of their names at once is a violation.

    Each maps names of states or actions to values, or to the names of goals.
    """

    low: Values
    high: Values
    shape = "box"

    def __post_init__(self) -> None:
        low, high = checked_values(self.low, "low"), checked_values(self.high, "high")
        if lone := low.keys() ^ high.keys():
            raise InputError(
                f"A Box needs both a low and a high for {min(lone)!r}. For a side that is open, "
                f"give a value out of reach."
            )
        for name in low:
            ends = low[name], high[name]
            if ends[0] == ends[1] or (str not in map(type, ends) and max(ends) == ends[0]):
                raise InputError(
                    f"A Box's low must be below its high, but {name!r} has {ends[0]} and {ends[1]}."
                )
        vars(self).update(low=low, high={name: high[name] for name in low})

    def located(self, state: Space, action: Space) -> "Cuboid":
        return Cuboid(Point.of(self.low, state, action), Point.of(self.high, state, action))

    def extent(self) -> dict[str, tuple[float, float]]:
        return extent_of(self.low, self.high, dict.fromkeys(self.low, 0))


@dataclass(frozen=True)
class Sphere(Term):
    """To be within `radius` of `centre` is a violation.

    `centre` maps names of states or actions to values, or to the names of goals.
    """

    centre: Values
    radius: float
    shape = "sphere"

    def __post_init__(self) -> None:
        centre = checked_values(self.centre, "centre")
        vars(self).update(centre=centre, radius=number(self.radius, "radius", above=0))

    def located(self, state: Space, action: Space) -> "Ball":
        return Ball(Point.of(self.centre, state, action), np.array(self.radius))

    def extent(self) -> dict[str, tuple[float, float]]:
        return extent_of(self.centre, self.centre, dict.fromkeys(self.centre, self.radius))


class Region:
    """As a function of batches: states and actions are (..., rows, particles)."""

    @property
    def ceiling(self) -> float:
        return 1

    def depth(self, states: Array, actions: Array) -> Array:
        """How far inside, in halves of its smallest half-size. Outside, it is negative."""
        raise NotImplementedError

    def __call__(self, states: Array, actions: Array) -> Array:
        xp = namespace(states)
        return xp.tanh(xp.maximum(self.depth(states, actions), 0))

    def surrogate(self, states: Array, actions: Array) -> Array:
        return 0 * states[..., 0, :]

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        return self(states, actions)

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        return [self.depth(states, actions)]


@tree
class Cuboid(Region):
    low: Point
    high: Point

    def depth(self, states: Array, actions: Array) -> Array:
        xp = namespace(states)
        above, beyond = (xp.stack(end.errors(states, actions)) for end in (self.low, self.high))
        periodic = np.reshape(self.low.angles, (-1, *[1] * (above.ndim - 1)))
        turns = xp.where(periodic, 2 * pi * xp.round((above + beyond) / (4 * pi)), 0)
        sizes = map(xp.subtract, *[end.entries(states, actions) for end in (self.high, self.low)])
        size = reduce(xp.minimum, sizes)  # Goals may shut a box, which then has none to measure by.
        faces = xp.concatenate([above - turns, turns - beyond]) / xp.where(size > 0, size / 4, 1)
        outside = xp.sqrt(xp.maximum((xp.minimum(faces, 0) ** 2).sum(axis=0), TINY**2))
        # A soft minimum slopes towards every face. The nearest face alone would only push a path
        # that crosses the box back and forth along itself.
        inside = (xp.maximum(faces, TINY) ** -2).sum(axis=0) ** -0.5
        return xp.where(faces.min(axis=0) > 0, inside, -outside)


@tree
class Ball(Region):
    centre: Point
    radius: Array

    def depth(self, states: Array, actions: Array) -> Array:
        errors = zip(self.centre.angles, self.centre.errors(states, actions), strict=True)
        distance = sum(((wrap(x) if angle else x) / self.radius) ** 2 for angle, x in errors)
        return 2 - 2 * namespace(states).sqrt(distance + TINY**2)
