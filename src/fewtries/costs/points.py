"""A point that a cost measures from. Each entry is a number, or the name of a goal."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from fewtries.core import Array, InputError, Space, number
from fewtries.trees import static, tree

Values = Mapping[str, float | str]


def checked_values(values: Any, what: str) -> Values:
    if not isinstance(values, Mapping) or not values:
        raise InputError(f"{what} must map names to values, as in {{'x': 0.5}}.")
    return {
        name: value if isinstance(value, str) else number(value, f"The {what} of {name!r}")
        for name, value in values.items()
    }


@tree
class Point:
    values: Array
    rows: tuple[int, ...] = static()  # of the state and the action, stacked
    goals: tuple[int | None, ...] = static()  # for each, a row that holds its value, if any
    angles: tuple[bool, ...] = static()

    @classmethod
    def of(cls, values: Values, state: Space, action: Space) -> Self:
        names = Space([*state.names, *action.names], angles=state.angles)
        entries = list(values.values())
        return cls(
            np.array([0.0 if isinstance(entry, str) else entry for entry in entries]),
            names.indices(values, "name in the cost"),
            tuple(names.indices([e], "goal")[0] if isinstance(e, str) else None for e in entries),
            tuple(name in names.angles for name in values),
        )

    def entries(self, states: Array, actions: Array) -> list[Array]:
        """Where it lies, given the goals in these states."""
        return [
            self.values[i] if goal is None else _row(goal, states, actions)
            for i, goal in enumerate(self.goals)
        ]

    def errors(self, states: Array, actions: Array) -> list[Array]:
        """For each of its rows, how far these lie above it."""
        pairs = zip(self.rows, self.entries(states, actions), strict=True)
        return [_row(row, states, actions) - entry for row, entry in pairs]


def _row(row: int, states: Array, actions: Array) -> Array:
    size = states.shape[-2]
    return states[..., row, :] if row < size else actions[..., row - size, :]
