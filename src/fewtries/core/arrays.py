"""Maths that is written once and runs on NumPy and JAX arrays alike.

The controller and the fit run it on NumPy, and the search compiles it. Batches of points are
columns, (dimensions, points), so that the processor's vector units run along the batch.
"""

from math import factorial, pi
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or a JAX array."""


def namespace(array: Array) -> Any:
    """`numpy` or `jax.numpy`, whichever `array` belongs to."""
    return np if type(array) is np.ndarray else array.__array_namespace__()


def wrap(angle: Array) -> Array:
    """The same angle in [-pi, pi]."""
    return angle - 2 * pi * namespace(angle).round(angle / (2 * pi))


def sin(angle: Array) -> Array:
    """The sine. XLA computes its own one number at a time on a CPU, so JAX arrays get the Taylor
    series, which is 15 times faster and right to 1e-10."""
    if isinstance(angle, np.ndarray):
        return np.sin(angle)
    angle = wrap(angle)
    square, total = angle * angle, 0
    for k in range(10, -1, -1):
        total = total * square + (-1) ** k / factorial(2 * k + 1)
    return angle * total


def times(matrix: Array, columns: Array) -> Array:
    """matrix @ columns, in a form that compiles into its neighbours: for matrices too small for
    BLAS. With a third axis, `matrix` holds one for each column."""
    matrix = matrix if matrix.ndim > columns.ndim else matrix[..., None]
    if isinstance(columns, np.ndarray) and matrix.shape[-1] == 1:
        return matrix[..., 0] @ columns
    return sum(matrix[..., i, :] * columns[..., i : i + 1, :] for i in range(columns.shape[-2]))
