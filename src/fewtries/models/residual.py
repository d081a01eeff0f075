"""What acts on the plant beside its mechanics: linear terms, a user's terms, and a sparse GP.

The GP is in weight space. Its polynomial part is a choice of monomials, and the rest is a kernel
at inducing points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewtries.core import Array, Encoder, namespace
from fewtries.models.weights import Weights
from fewtries.trees import unflatten

BEYOND = 0.3
"""How far past the data the monomials go on growing, as a share of the data's range."""


@dataclass(frozen=True, eq=False)
class Inducing:
    """The GP's basis functions, whiten @ kernel(points, inputs). Their weights are independent
    under the prior."""

    kernel: Any  # with a method `at(points)`
    logs: np.ndarray  # (hyperparameters, 1 or particles): of the kernel
    points: np.ndarray  # (points, inputs)
    whiten: np.ndarray  # (points, points)
    inputs: np.ndarray  # which of the features it is given
    weights: Weights

    @cached_property
    def _basis(self) -> Callable[[Array], Array]:
        return unflatten(np.exp(self.logs.mean(axis=1)), self.kernel).at(self.points)

    def functions(self, features: Array) -> Array:
        return self.whiten @ self._basis(features[self.inputs])

    def __call__(self, features: Array) -> Array:
        return self.weights @ self.functions(features)[self.weights.used]


@dataclass(frozen=True, eq=False)
class Residual:
    """Its features are those of the plant's state and the measured disturbances, and the actions.

    A term is a product of up to three factors. These are: 1; the features; the features, held
    within `reach`, so that no power of them runs away; the actions' slopes; and a user's terms.
    """

    encoder: Encoder
    reach: np.ndarray  # (2, features, 1)
    factors: np.ndarray  # (terms, 3)
    weights: Weights  # on the terms
    gps: tuple[Inducing, ...] = ()

    def __bool__(self) -> bool:
        return bool(len(self.weights.rows) or self.gps)

    def features(self, state: Array, drive: Array) -> Array:
        return namespace(state).concatenate([self.encoder(state), drive[: len(drive) // 2]])

    def terms(self, features: Array, drive: Array, known: Array, which: np.ndarray) -> Array:
        xp, factors = namespace(features), self.factors[which].T
        held = xp.minimum(xp.maximum(features, self.reach[0]), self.reach[1])
        table = xp.concatenate(
            [xp.ones_like(drive[:1]), features, held, drive[len(drive) // 2 :], known]
        )
        terms = table[factors[0]]
        for factor in factors[1:]:
            if factor.any():
                terms = terms * table[factor]
        return terms

    def __call__(self, state: Array, drive: Array, known: Array) -> Array:
        features = self.features(state, drive)
        forcing = self.weights @ self.terms(features, drive, known, self.weights.used)
        return sum((gp(features) for gp in self.gps), forcing)
