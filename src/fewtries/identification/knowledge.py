"""What a recipe says about the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from fewtries.core import Array, Problem, namespace, wrap
from fewtries.models.interface import Units
from fewtries.trees import in_chunks


@dataclass(frozen=True)
class Knowledge:
    kernel: Any = "se"  # of the GP's part at inducing points; None if it has none
    polynomial: bool = True  # whether the GP has a polynomial part
    inducing: int = 24
    inputs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    physics: Callable[[Array, Array], tuple[Array, Array]] | None = (
        None  # a user's basis and nominal
    )
    nominal: bool = False
    trusted: bool = False  # whether the nominal model is the only prior to be tried
    thorough: bool = True  # whether to go on from the plain models
    units: tuple[Units, Units] | None = None  # of the readings and the disturbances, once known

    def known(self, problem: Problem) -> "Known | None":
        return self.physics and self.units and Known(self.physics, self.nominal, problem, *self.units)

    def allowed(self, rows: Sequence[str | None], columns: Sequence[str | None]) -> np.ndarray:
        """Whether the change of each of `rows` may depend on each of `columns`. None is unnamed."""
        table = [[name in (None, *self.inputs.get(row or "", [name])) for name in columns] for row in rows]
        return np.reshape(table, (len(rows), len(columns))).astype(bool)


@dataclass(frozen=True, eq=False)
class Known:
    """A user's physics as terms of the residual: each reading's nominal change, if there is a
    nominal model, and then the basis functions. Goals are given to them as zero."""

    physics: Callable[[Array, Array], tuple[Array, Array]]
    nominal: bool
    problem: Problem
    units: Units
    given: Units

    def __call__(self, state: Array, drive: Array) -> Array:
        """`state` ends with the measured disturbances."""
        xp, problem, p = namespace(state), self.problem, len(self.units.scale)
        rows = list(problem.state.indices([*problem.moved, *problem.disturbances]))
        values = [
            self.units.physical(state[:p]),
            self.given.physical(state[len(state) - len(self.given.scale) :]),
        ]
        arguments = (
            np.eye(len(problem.state))[:, rows] @ xp.concatenate(values),
            drive[: len(drive) // 2],
        )
        table = in_chunks(self._stacked, *arguments) if xp is np else self._stacked(*arguments)
        angles, changes = (
            np.isin(problem.moved, problem.state.angles)[:, None],
            table[np.array(rows[:p])],
        )
        changes = xp.where(angles, wrap(changes), changes) / self.units.scale
        return xp.nan_to_num(
            xp.concatenate([changes[: p * self.nominal], table[len(problem.state) :]])
        )

    def _stacked(self, states: Array, actions: Array) -> Array:
        return _stacked(self.physics, states, actions)


@jax.jit
def _stacked(physics: Callable, states: Array, actions: Array) -> Array:
    return jax.numpy.concatenate(physics(states, actions)[::-1])
