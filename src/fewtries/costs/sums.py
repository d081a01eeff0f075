"""Costs that name their states and actions, and sums of them and of a user's functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fewtries.core import InputError, Space, number
from fewtries.core.problem import NamedCost
from fewtries.costs.located import Function, Located, Mixture

Terms = tuple[tuple[float, "Term | Callable"], ...]
"""Each with its weight."""


class Cost:
    """Costs can be added, to each other and to functions, and multiplied by positive numbers."""

    @property
    def terms(self) -> Terms:
        raise NotImplementedError

    def __add__(self, other: Any) -> "Sum":
        if isinstance(other, Cost):
            return Sum(self.terms + other.terms)
        if callable(other):
            return Sum((*self.terms, (1.0, other)))
        if isinstance(other, int | float) and other == 0:  # Python's sum() begins with it.
            return Sum(self.terms)
        raise InputError(
            f"Only a cost from fewtries.costs or a function(state, action) can be added to a cost; "
            f"got {other!r}."
        )

    def __mul__(self, factor: Any) -> "Sum":
        factor = number(factor, "A cost's weight", above=0)
        return Sum(tuple((factor * weight, term) for weight, term in self.terms))

    __radd__, __rmul__ = __add__, __mul__

    def locate(self, state: Space, action: Space) -> Mixture:
        terms = [
            t.located(state, action) if isinstance(t, Term) else Function(t) for _, t in self.terms
        ]
        return Mixture(np.array([weight for weight, _ in self.terms]), tuple(terms))

    @property
    def names(self) -> list[str]:
        tables = [
            t for _, term in self.terms if isinstance(term, Term) for t in vars(term).values()
        ]
        items = [item for table in tables if isinstance(table, Mapping) for item in table.items()]
        return [name for item in items for name in item if isinstance(name, str)]

    @property
    def obstacles(self) -> list[dict[str, tuple[float, float]]]:
        return [extent for _, t in self.terms if isinstance(t, Term) and (extent := t.extent())]

    def describe(self) -> Any:
        """A function is never stored, and nor is a sum that holds one."""
        named = [(weight, term) for weight, term in self.terms if isinstance(term, Term)]
        if len(named) < len(self.terms):
            return "function"
        return [{"type": term.shape, "weight": weight, **vars(term)} for weight, term in named]


@dataclass(frozen=True)
class Sum(Cost):
    parts: Terms

    @property
    def terms(self) -> Terms:
        return self.parts


class Term(Cost):
    shape: ClassVar[str]  # its type, in a manifest and in TOML

    @property
    def terms(self) -> Terms:
        return ((1.0, self),)

    def located(self, state: Space, action: Space) -> Located:
        raise NotImplementedError

    def extent(self) -> dict[str, tuple[float, float]]:
        """For an obstacle that stands still, the least and the greatest of each of its names."""
        return {}


def extent_of(low: Mapping, high: Mapping, margin: Mapping) -> dict[str, tuple[float, float]]:
    moving = str in map(type, [*low.values(), *high.values()])
    return {} if moving else {k: (low[k] - margin[k], high[k] + margin[k]) for k in low}


def terms_of(cost: Any) -> list[Any]:
    """Those of any problem's cost, without their weights."""
    return [term for _, term in cost.terms] if isinstance(cost, Cost) else [cost]


def has_function(cost: Any) -> bool:
    """Whether a problem's cost is a user's function, or holds one."""
    return not all(isinstance(term, NamedCost) for term in terms_of(cost))
