"""Finite sets of functions whose weighted sums stand for a GP. These are the search's hot path.

Reductions are written as matrix products with the small side on the left, the one form that XLA
runs fast on a CPU.
"""

from typing import Protocol, Self

from fewtries.core import Array, namespace, times
from fewtries.trees import static, tree


class Basis(Protocol):
    def __call__(self, columns: Array) -> Array:
        """Each function at each point: (inputs, n) to (functions, n)."""

    def combine(self, columns: Array, weights: Array) -> tuple[Array, Array]:
        """The sum under `weights` (functions, n), and its slopes (inputs, n)."""
        ...

    def __len__(self) -> int: ...


def powers(columns: Array, degree: int) -> Array:
    """Each point x as (1, x) for degree 1, or (1, x, x^2) for degree 2."""
    xp = namespace(columns)
    return xp.concatenate(
        [xp.ones((1, *columns.shape[1:]), columns.dtype), *[columns, columns * columns][:degree]]
    )


@tree
class Bumps:
    """exp(-|(x - centre) / lengthscales|^2 / 2), for each centre."""

    exponents: Array  # (functions, 1 + 2 inputs): acts on (1, x, x^2)
    moments: Array  # (1 + inputs, functions): 1, and centre / lengthscales^2
    precision: Array  # (inputs, 1)

    @classmethod
    def at(cls, centres: Array, lengthscales: Array) -> Self:
        xp, precision = namespace(centres), lengthscales**-2
        slope = centres * precision
        constant = xp.sum(centres * slope, axis=1, keepdims=True)
        exponents = [-constant / 2, slope, xp.broadcast_to(-precision / 2, centres.shape)]
        return cls(xp.concatenate(exponents, axis=1), powers(slope.T, 1), precision[:, None])

    def __call__(self, columns: Array) -> Array:
        return namespace(columns).exp(self.exponents @ powers(columns, 2))

    def combine(self, columns: Array, weights: Array) -> tuple[Array, Array]:
        sums = self.moments @ (weights * self(columns))
        return sums[0], sums[1:] - self.precision * columns * sums[0]

    def __len__(self) -> int:
        return self.exponents.shape[-2]


@tree
class Monomials:
    """Every ordered product of `degree` entries of (1, x). Weights must not depend on the order."""

    inputs: int = static()
    degree: int = static()

    def __call__(self, columns: Array) -> Array:
        products = points = powers(columns, 1)
        for _ in range(self.degree - 1):
            products = (products[:, None] * points).reshape(-1, points.shape[1])
        return products

    def combine(self, columns: Array, weights: Array) -> tuple[Array, Array]:
        points = powers(columns, 1)
        for _ in range(self.degree - 1):
            weights = times(weights.reshape(-1, *points.shape), points)
        return times(weights[None], points)[0], self.degree * weights[1:]

    def __len__(self) -> int:
        return (1 + self.inputs) ** self.degree
