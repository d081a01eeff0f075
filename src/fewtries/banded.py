"""Linear algebra for series of small matrices, shaped (rows, columns, steps).

LAPACK's routines for banded matrices replace the loops over steps, so nothing has to be compiled.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack as _lapack

lapack: Any = _lapack


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The matrix product at each step."""
    return np.einsum("ijt,jkt->ikt", left, right)


def sweep(matrices: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The inverses of positive definite matrices, with each pivot raised to at least its floor."""
    swept = matrices.copy()
    for i in range(len(swept)):
        inverse = 1 / np.maximum(swept[i, i], floors[i])
        row = swept[i] * inverse
        swept -= swept[i, :, None] * row
        swept[i] = swept[:, i] = row
        swept[i, i] = -inverse
    return -swept


def _packed(blocks: np.ndarray, below: np.ndarray) -> np.ndarray:
    """LAPACK's lower band, for `blocks` on the diagonal and one block `below` each."""
    n, _, steps = blocks.shape
    band = np.zeros((steps, n, 2 * n))
    for j in range(n):  # Each column begins at the diagonal.
        band[:, j, : n - j] = blocks[j:, j].T
        band[:, j, n - j : 2 * n - j] = below[:, j].T
    return band.reshape(-1, 2 * n).T


def factor(blocks: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The Cholesky factor of a block tridiagonal matrix, as a band. The diagonal is raised by the
    least that rounding errors need."""
    for jitter in np.logspace(-14, 0, 8):
        band = _packed(blocks, below)
        band[0] *= 1 + jitter
        root, failed = lapack.dpbtrf(band, lower=1, overwrite_ab=1)
        if not failed:
            return root
    raise np.linalg.LinAlgError("The matrix is not positive definite.")


def cholesky(blocks: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The diagonal blocks of the Cholesky factor of a block tridiagonal matrix."""
    n, _, steps = blocks.shape
    rows, columns = np.tril_indices(n)
    roots = np.zeros_like(blocks)
    band = factor(blocks, below).T.reshape(steps, n, -1)
    roots[rows, columns] = band[:, columns, rows - columns].T
    return roots


def solve(root: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The solution of the system with this `factor`, (rows, steps) like `right`."""
    return lapack.dpbtrs(root, right.T.ravel(), lower=1)[0].reshape(-1, len(right)).T


class Recursion:
    """x[t + 1] = matrices[t] x[t] + pushes[t + 1], for many series (k, rows, steps) at once."""

    def __init__(self, matrices: np.ndarray) -> None:
        self._band = _packed(np.zeros_like(matrices), -matrices)

    def forward(self, pushes: np.ndarray) -> np.ndarray:
        return self._solved(pushes, "N")

    def backward(self, pushes: np.ndarray) -> np.ndarray:
        """x[t] = matrices[t].T x[t + 1] + pushes[t]."""
        return self._solved(pushes, "T")

    def _solved(self, pushes: np.ndarray, transpose: str) -> np.ndarray:
        count, rows, steps = pushes.shape
        if not count:
            return pushes
        right = np.ascontiguousarray(pushes.mT).reshape(count, -1).T
        solved = lapack.dtbtrs(self._band, right, "L", transpose, "U")[0]
        return solved.T.reshape(count, steps, rows).mT
