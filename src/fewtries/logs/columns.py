"""Which column holds each of a problem's names, and what brings it to the problem's unit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, check_names, number
from fewtries.logs.names import find, listed
from fewtries.logs.source import Source
from fewtries.logs.units import radians, split


class MissingColumn(InputError):
    """A table lacks one of the problem's names."""


@dataclass(frozen=True)
class Column:
    label: str  # as the file has it
    scale: float  # from its numbers to the problem's
    factor: float | None = None  # as the user gave it

    @property
    def trusted(self) -> bool:
        """By a factor of 1, the user says that its numbers are right, however odd."""
        return self.factor == 1


def optional(problem: Problem) -> list[str]:
    unaimed = [*problem.goals, *problem.action.names] if problem.shot else []
    return [*problem.state.rates.values(), *unaimed]


def choose(problem: Problem, source: Source, columns: Any) -> dict[str, Column]:
    """For each name that the file has, states first."""
    space, chosen = problem.state, {}
    names = [*space.names, *problem.action.names]
    if not isinstance(columns, Mapping):
        raise InputError("columns must map names to columns, as in {'theta': 'position'}.")
    check_names(columns, names, "name in columns")
    turning = {*space.angles, *map(space.rates.get, space.angles), *problem.action.angles}
    for name in names:
        given = columns.get(name, name)
        wanted, factor = (
            given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
        )
        factor = None if factor is None else number(factor, "A column's factor")
        if label := find(str(wanted), source.names, partly=name in columns):
            scale = _to_radians(name, label, factor) if name in turning else 1.0
            chosen[name] = Column(label, scale * (1 if factor is None else factor), factor)
        elif name in columns or name not in optional(problem):
            raise MissingColumn(
                f"There is no column {wanted!r}. {source.remark}The columns are "
                f"{listed(source.names) or 'none'}. Say which one holds {name!r} in `columns`, or "
                f"with --columns {name}=COLUMN."
            )
    return chosen


def _to_radians(name: str, label: str, factor: float | None) -> float:
    """The size of an angle's unit, or its speed's; or 1, if the user's factor converts it."""
    unit = split(label)[1]
    size = radians(unit)
    if size is None and factor in (None, -1):
        raise InputError(
            f"The column {label!r} is in {unit!r}, and {name!r} must be in radians. Give the "
            f"radians in one {unit!r} as its factor, as in --columns '{name}={label}*0.01745'."
        )
    converts = factor and size and np.isclose(abs(factor), size, rtol=0.03, atol=0)
    return 1.0 if size is None or converts else size
