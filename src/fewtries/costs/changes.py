"""A cost on how much the actions change from one step to the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

import numpy as np

from fewtries.core import Array, InputError, Space, number
from fewtries.costs.sums import Term
from fewtries.trees import tree


@dataclass(frozen=True)
class Change(Term):
    """sum((change / width)^2). `width` maps actions to a change in one step.

    A trial's first action has no change.
    """

    width: Mapping[str, float]
    shape = "change"

    def __post_init__(self) -> None:
        if not isinstance(self.width, Mapping) or not self.width:
            raise InputError("width must map actions to a change in a step, as in {'force': 2}.")
        vars(self)["width"] = {
            name: number(value, f"The width of {name!r}", above=0)
            for name, value in self.width.items()
        }

    def located(self, state: Space, action: Space) -> "Changes":
        return Changes(action.vector(self.width, "a Change", default=inf) ** -2)


@tree
class Changes:
    """It adds nothing to the cost of a state and an action: see `change_weights`."""

    on_changes: Array  # (actions,)

    @property
    def ceiling(self) -> float:
        return np.inf

    def __call__(self, states: Array, actions: Array) -> Array:
        return 0 * states[..., 0, :]

    def surrogate(self, states: Array, actions: Array) -> Array:
        return self(states, actions)

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        return self(states, actions)

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        return []
