"""A point that a cost measures from. Each entry is a number, or the name of a goal."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from fewtries.core import Array, InputError, Space, namespace, number
from fewtries.core.quaternions import beside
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
    quaternions: tuple[tuple[int, ...], ...] = static(default=())  # the rows of any that it names

    @classmethod
    def of(cls, values: Values, state: Space, action: Space) -> Self:
        names = Space(
            [*state.names, *action.names], angles=state.angles, quaternions=state.quaternions
        )
        entries = list(values.values())
        return cls(
            np.array([0.0 if isinstance(entry, str) else entry for entry in entries]),
            names.indices(values, "name in the cost"),
            tuple(names.indices([e], "goal")[0] if isinstance(e, str) else None for e in entries),
            tuple(name in names.angles for name in values),
            tuple(names.indices(group) for group in names.quaternions if values.keys() & group),
        )

    def entries(self, states: Array, actions: Array) -> list[Array]:
        """Where it lies, given the goals in these states."""
        return [
            self.values[i] if goal is None else _row(goal, states, actions)
            for i, goal in enumerate(self.goals)
        ]

    def errors(self, states: Array, actions: Array) -> list[Array]:
        """For each of its rows, how far these lie above it. A quaternion's errors are doubled, so
        that together they are about the angle of the rotation between the two."""
        entries = dict(zip(self.rows, self.entries(states, actions), strict=True))
        errors = {row: _row(row, states, actions) - entry for row, entry in entries.items()}
        for rows in self.quaternions:
            xp, own = namespace(states), states.mT[..., np.array(rows)]
            wanted = xp.stack([entries.get(row, 0) + 0 * own[..., 0] for row in rows], axis=-1)
            if entries.keys() >= {*rows}:
                own, wanted = beside(own, 0), beside(wanted, 0)
            gaps = 2 * (xp.where(xp.vecdot(own, wanted)[..., None] < 0, -own, own) - wanted)
            errors |= {row: gaps[..., k] for k, row in enumerate(rows) if row in entries}
        return list(errors.values())


def _row(row: int, states: Array, actions: Array) -> Array:
    size = states.shape[-2]
    return states[..., row, :] if row < size else actions[..., row - size, :]
