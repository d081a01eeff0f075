"""Covariance functions, on NumPy. All hyperparameters are positive."""

from collections.abc import Callable
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.linalg import solve_triangular

from fewtries.gp.bases import Basis, Bumps, Monomials, powers
from fewtries.trees import static, tree

RESOLUTION = 1e-6
"""No inducing point is added for a smaller share of the variance: float32 could not see it."""


class Expansion(NamedTuple):
    """With f = whiten @ basis(x), a kernel is f(a) . f(b): exactly, if `variance` is zero, or else
    but for a remainder of variance - |f(x)|^2 at x."""

    basis: Basis
    whiten: np.ndarray
    variance: float


class Kernel(Protocol):
    def gram(self, rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Self]]:
        """The matrix K of `rows` (n, inputs), and a function from a symmetric W to the gradient of
        sum(W * K) by the log of each hyperparameter."""
        ...

    def expand(self, rows: np.ndarray, size: int) -> list[Expansion]:
        """The kernel's terms as finite bases, with at most `size` inducing points among `rows`."""
        ...


@tree
class SquaredExponential:
    """variance * exp(-|(a - b) / lengthscales|^2 / 2)."""

    variance: np.ndarray
    lengthscales: np.ndarray  # (inputs,)

    def gram(self, rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Self]]:
        matrix = self.variance * Bumps.at(rows, self.lengthscales)(rows.T)

        def gradient(weights: np.ndarray) -> Self:
            weighted, scaled = weights * matrix, rows / self.lengthscales
            sums = weighted.sum(axis=1)
            spread = sums @ scaled**2 - np.sum(scaled * (weighted @ scaled), axis=0)
            return type(self)(sums.sum(), 2 * spread)

        return matrix, gradient

    def expand(self, rows: np.ndarray, size: int) -> list[Expansion]:
        chosen, root = pivoted_cholesky(Bumps.at(rows, self.lengthscales)(rows.T), size)
        whiten = solve_triangular(root, np.sqrt(self.variance) * np.eye(len(root)), lower=True)
        spare = (0, size - len(root))  # Padded, so that a new trial compiles nothing.
        basis = Bumps.at(np.pad(rows[chosen], (spare, (0, 0))), self.lengthscales)
        return [Expansion(basis, np.pad(whiten, spare), float(self.variance))]

    def at(self, points: np.ndarray) -> Basis:
        return Bumps.at(points, self.lengthscales)

    def only(self, used: np.ndarray) -> Self:
        return type(self)(self.variance, np.where(used, self.lengthscales, np.inf))


def pivoted_cholesky(matrix: np.ndarray, size: int) -> tuple[list[int], np.ndarray]:
    """Up to `size` rows, each the least explained by those before it, and their Cholesky factor."""
    missed, factor, chosen = matrix.diagonal().copy(), np.zeros((size, len(matrix))), []
    for i in range(size):
        pivot = missed.argmax()
        if missed[pivot] < RESOLUTION:
            break
        factor[i] = (matrix[pivot] - factor[:i, pivot] @ factor[:i]) / np.sqrt(missed[pivot])
        missed -= factor[i] ** 2
        chosen.append(pivot)
    return chosen, factor[: len(chosen), chosen].T


@tree
class Polynomial:
    """The product, over the rows w of `weights`, of w[0] + sum(w[1:] * a * b).

    This is the multiplicative polynomial kernel of Turcato (2022), equation 1.26.
    """

    weights: np.ndarray  # (degree, 1 + inputs)

    def gram(self, rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Self]]:
        points = powers(rows.T, 1)
        factors = [points.T * w @ points for w in self.weights]

        def gradient(weights: np.ndarray) -> Self:
            rest = [
                reduce(mul, factors[:i] + factors[i + 1 :], weights) for i in range(len(factors))
            ]
            return type(self)(self.weights * [np.sum(points @ w * points, axis=1) for w in rest])

        return reduce(mul, factors), gradient

    def expand(self, rows: np.ndarray, size: int) -> list[Expansion]:
        degree, width = self.weights.shape
        orders = np.sort(np.indices([width] * degree).reshape(degree, -1), axis=0)
        # One feature for each distinct monomial: the mean of its orderings, scaled to its prior sd.
        same = (np.unique(orders, axis=1)[..., None] == orders[:, None]).all(axis=0)
        sd = np.sqrt(same @ reduce(np.multiply.outer, self.weights).ravel())
        return [Expansion(Monomials(width - 1, degree), same * (sd / same.sum(axis=1))[:, None], 0)]

    def only(self, used: np.ndarray) -> Self:
        return type(self)(self.weights * np.append(True, used))


@tree
class Restricted:
    """A kernel that ignores the inputs that are not `used`."""

    kernel: Any
    used: tuple[bool, ...] = static()

    def gram(self, rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Self]]:
        matrix, gradient = self.kernel.gram(rows * self.used)
        return matrix, lambda weights: type(self)(gradient(weights), self.used)

    def expand(self, rows: np.ndarray, size: int) -> list[Expansion]:
        kernel = self.kernel if all(self.used) else self.kernel.only(np.array(self.used))
        return kernel.expand(rows, size)


@tree
class Fixed:
    """variance * a given covariance of the data points: noise that is not white."""

    variance: np.ndarray
    matrix: Callable[[], np.ndarray] = static()

    def gram(self, rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Self]]:
        matrix = self.variance * self.matrix()
        return matrix, lambda weights: type(self)(np.sum(weights * matrix), self.matrix)

    def expand(self, rows: np.ndarray, size: int) -> list[Expansion]:
        return []


@tree
class Sum:
    terms: tuple[Kernel, ...]

    def gram(self, rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Self]]:
        matrices, slopes = zip(*[term.gram(rows) for term in self.terms], strict=True)
        return reduce(add, matrices), lambda w: type(self)(tuple(slope(w) for slope in slopes))

    def expand(self, rows: np.ndarray, size: int) -> list[Expansion]:
        return [part for term in self.terms for part in term.expand(rows, size)]
