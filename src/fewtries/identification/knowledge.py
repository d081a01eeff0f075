"""What a recipe says about the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from fewtries.core import Array, Problem, namespace, wrap
from fewtries.models.interface import Units
from fewtries.trees import in_chunks

Physics = Callable[[Array, Array], tuple[Array, Array]]
"""From states and actions to a user's basis functions and nominal changes."""


@dataclass(frozen=True)
class Knowledge:
    kernel: Any = "se"  # of the GP's part at inducing points; None if it has none
    polynomial: bool = True  # whether the GP has a polynomial part
    inducing: int = 24
    inputs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    physics: Physics | None = None
    nominal: bool = False  # whether `physics` has a nominal model
    trusted: bool = False  # whether the nominal model is the only prior to be tried
    thorough: bool = True  # whether to go on from the plain models
    units: tuple[Units, Units] | None = None  # of the readings and the disturbances, once known

    def known(self, problem: Problem) -> "Known | None":
        if not (self.physics and self.units):
            return None
        return Known(self.physics, self.nominal, problem, *self.units)

    def allowed(self, rows: Sequence[str | None], columns: Sequence[str | None]) -> np.ndarray:
        """Whether the change of each of `rows` may depend on each of `columns`. None is unnamed."""
        table = [
            [name in (None, *self.inputs.get(row or "", [name])) for name in columns]
            for row in rows
        ]
        return np.reshape(table, (len(rows), len(columns))).astype(bool)


@dataclass(frozen=True, eq=False)
class Known:
    """A user's physics as terms of the residual: each reading's nominal change, if there is a
    nominal model, and then the basis functions. Goals are given to them as zero."""

    physics: Physics
    nominal: bool
    problem: Problem
    units: Units
    given: Units

    def __call__(self, state: Array, drive: Array) -> Array:
        """`state` ends with the measured disturbances."""
        xp, problem = namespace(state), self.problem
        p = len(self.units.scale)
        rows = list(problem.state.indices([*problem.moved, *problem.disturbances]))
        readings = self.units.physical(state[:p])
        disturbances = self.given.physical(state[len(state) - len(self.given.scale) :])
        states = np.eye(len(problem.state))[:, rows] @ xp.concatenate([readings, disturbances])
        actions = drive[: len(drive) // 2]
        if xp is np:
            table = in_chunks(self._stacked, states, actions, size=64 if problem.robot else 512)
        else:
            table = self._stacked(states, actions)
        changes, basis = table[np.array(rows[:p])], table[len(problem.state) :]
        angles = np.isin(problem.moved, problem.state.angles)[:, None]
        changes = xp.where(angles, wrap(changes), changes) / self.units.scale
        return xp.nan_to_num(xp.concatenate([changes[: p * self.nominal], basis]))

    def _stacked(self, states: Array, actions: Array) -> Array:
        return _stacked(self.physics, states, actions)


@jax.jit
def _stacked(physics: Physics, states: Array, actions: Array) -> Array:
    basis, changes = physics(states, actions)
    return jax.numpy.concatenate([changes, basis])
