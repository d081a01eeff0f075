"""One-shot episodes: an action sets the first state, and an event ends the flight."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from fewtries.core.arrays import Array, namespace
from fewtries.core.checks import InputError, number
from fewtries.core.space import Space


@dataclass(frozen=True)
class Shot:
    """`launch(goals, action)` is a JAX function that gives the first state that an action is meant
    to set, as a mapping from names. Names left out are zero. How reality differs is learned.

    The flight ends when a state `falls`, or `rises`, through a number or a goal: `{"z": 0.1}`.
    `inputs` names the only states and goals that the flight depends on; by default, all states.
    """

    launch: Callable[[Any, Any], Mapping[str, Any]]
    _: KW_ONLY
    falls: Mapping[str, float | str] = field(default_factory=dict)
    rises: Mapping[str, float | str] = field(default_factory=dict)
    inputs: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not callable(self.launch):
            raise InputError("launch must be a function(goals, action) that gives the first state.")
        ends = [self.falls, self.rises]
        if not all(isinstance(end, Mapping) for end in ends) or sum(map(len, ends)) != 1:
            raise InputError("A Shot needs one event, as in falls={'z': 0} or rises={'x': 'aim'}.")


@dataclass(frozen=True)
class Event:
    """A state's passing of a level, with the names resolved."""

    level: Array
    row: int = field(metadata={"static": True})
    goal: int | None = field(metadata={"static": True})  # the row that holds the level, if any
    sign: int = field(metadata={"static": True})

    @classmethod
    def of(cls, shot: Shot, space: Space) -> Self:
        ((name, level),) = [*shot.falls.items(), *shot.rises.items()]
        (row,), sign = space.indices([name], "state in the event"), 1 if shot.falls else -1
        if isinstance(level, str):
            return cls(np.array(0.0), row, space.indices([level], "goal")[0], sign)
        return cls(np.array(number(level, "The event's level")), row, None, sign)

    def gaps(self, paths: Array) -> Array:
        """Positive before the event: (steps, states, ...) to (steps, ...)."""
        level = self.level if self.goal is None else paths[:, self.goal]
        return self.sign * (paths[:, self.row] - level)

    def crossings(self, paths: Array) -> Array:
        """Whether each step passes the level."""
        gaps = self.gaps(paths)
        return (gaps[:-1] > 0) & (gaps[1:] <= 0)

    def state(self, paths: Array) -> Array:
        """The state at the first crossing of `paths` (steps, states, n), or else the last one.

        It is interpolated: stopping at a whole step would bias the cost and its gradient.
        """
        xp, gaps, crossed = namespace(paths), self.gaps(paths), self.crossings(paths)
        steps = xp.arange(len(crossed))[:, None]
        first = steps == xp.min(xp.where(crossed, steps, len(crossed) - 1), axis=0)
        share = xp.where(crossed, gaps[:-1] / xp.where(crossed, gaps[:-1] - gaps[1:], 1), 1)
        between = paths[:-1] + share[:, None] * (paths[1:] - paths[:-1])
        return xp.sum(xp.where(first[:, None], between, 0), axis=0)
