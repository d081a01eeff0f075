"""Kernels that are written as one function of two points. Autodiff does the rest."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, InputError, numbers
from fewtries.gp.kernels import Expansion, pivoted_cholesky
from fewtries.trees import in_chunks, tree


@jax.tree_util.register_pytree_node_class
class Kernel:
    """`function(a, b, **hyperparameters)` is the covariance of two points, in JAX.

    The hyperparameters are positive, and are fitted from the values given. Kernels can be added
    and multiplied.
    """

    def __init__(self, function: Callable[..., Array], **hyperparameters: Any) -> None:
        if not callable(function):
            raise InputError("A Kernel needs a function(a, b) of two points.")
        self.function = function
        self.hyperparameters = {
            name: value if isinstance(value, Kernel) else numbers(value, name)
            for name, value in hyperparameters.items()
        }
        if not all((np.asarray(leaf) > 0).all() for leaf in jax.tree.leaves(self)):
            raise InputError("A kernel's hyperparameters must be above 0.")

    def __call__(self, a: Array, b: Array) -> Array:
        return jnp.reshape(self.function(a, b, **self.hyperparameters), ())

    def __add__(self, other: Any) -> "Kernel":
        return Kernel(_sum, first=self, second=as_kernel(other))

    def __mul__(self, other: Any) -> "Kernel":
        return Kernel(_product, first=self, second=as_kernel(other))

    def only(self, used: np.ndarray) -> "Kernel":
        """The same, with the inputs that are not `used` held at zero."""
        return Kernel(_masked, kernel=self, mask=used + 1e-300)

    def at(self, points: np.ndarray) -> "Sections":
        return Sections(self, points)

    def gram(self, rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Self]]:
        """The kernel matrix, and the gradient of any weighted sum of its entries."""
        return self.at(rows)(rows.T), lambda weights: jax.device_get(_gradient(self, rows, weights))

    def expand(self, rows: np.ndarray, size: int) -> list[Expansion]:
        chosen, root = pivoted_cholesky(self.at(rows)(rows.T), size)
        padding = (0, size - len(root))  # With a fixed size, a new trial compiles nothing.
        basis = self.at(rows[np.pad(chosen, padding, "edge")])
        return [Expansion(basis, np.pad(np.linalg.inv(root), padding), 0.0)]

    def tree_flatten(self) -> tuple[tuple[dict], Callable]:
        return (self.hyperparameters,), self.function

    @classmethod
    def tree_unflatten(cls, function: Callable, children: tuple[dict]) -> Self:
        kernel = object.__new__(cls)
        kernel.function, (kernel.hyperparameters,) = function, children
        return kernel


def as_kernel(kernel: Any) -> Kernel:
    """A plain function of two points has no hyperparameters."""
    return kernel if isinstance(kernel, Kernel) else Kernel(kernel)


@tree
class Sections:
    """The kernel between each of some points and a column: see `Basis`."""

    kernel: Kernel
    points: Array

    def __call__(self, columns: Array) -> Array:
        if isinstance(columns, np.ndarray):
            return in_chunks(partial(_matrix, self), columns)
        return _matrix(self, columns)

    def combine(self, columns: Array, weights: Array) -> tuple[Array, Array]:
        if isinstance(columns, np.ndarray):
            both = in_chunks(partial(_combined, self), columns, weights + 0 * columns[:1])
        else:
            both = _combined(self, columns, weights)
        return both[0], both[1:]

    def __len__(self) -> int:
        return self.points.shape[-2]


@jax.jit
def _matrix(sections: Sections, columns: Array) -> Array:
    over_columns = jax.vmap(sections.kernel, (None, 1))
    over_both = jax.vmap(over_columns, (0, None))
    return over_both(sections.points, columns).astype(columns.dtype)


@jax.jit
def _combined(sections: Sections, columns: Array, weights: Array) -> Array:
    values, back = jax.vjp(lambda x: jnp.sum(weights * _matrix(sections, x), axis=0), columns)
    return jnp.vstack([values, jnp.nan_to_num(back(jnp.ones_like(values))[0])])


@jax.jit
def _gradient(kernel: Kernel, rows: Array, weights: Array) -> Kernel:
    """The gradient of the weighted sum of the kernel matrix by the log hyperparameters."""
    slopes = jax.grad(lambda k: jnp.sum(weights * _matrix(k.at(rows), rows.T)))(kernel)
    return jax.tree.map(lambda slope, value: jnp.nan_to_num(slope) * value, slopes, kernel)


def _masked(a: Array, b: Array, kernel: Kernel, mask: Array) -> Array:
    return kernel(a * mask, b * mask)


def _sum(a: Array, b: Array, first: Kernel, second: Kernel) -> Array:
    return first(a, b) + second(a, b)


def _product(a: Array, b: Array, first: Kernel, second: Kernel) -> Array:
    return first(a, b) * second(a, b)
