"""Sparse matrices of weights, with a last axis of one value or of one for each particle."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Array, namespace


@dataclass(frozen=True, eq=False)
class Weights:
    height: int
    width: int
    rows: np.ndarray  # (entries,)
    columns: np.ndarray  # (entries,)
    values: np.ndarray  # (entries, 1 or particles)

    @classmethod
    def blank(cls, allowed: np.ndarray) -> Self:
        """A zero wherever the matrix `allowed` is true."""
        rows, columns = np.nonzero(allowed)
        height, width = allowed.shape
        return cls(height, width, rows, columns, np.zeros((len(rows), 1)))

    def only(self, kept: np.ndarray) -> Self:
        return replace(
            self, rows=self.rows[kept], columns=self.columns[kept], values=self.values[kept]
        )

    @cached_property
    def used(self) -> np.ndarray:
        """The columns that have an entry."""
        return np.unique(self.columns)

    def blocks(self, widths: list[int]) -> list["Block"]:
        """The whole matrix, cut into blocks of these widths."""
        matrix = self._dense(self.columns, self.width)
        return [Block(part) for part in np.split(matrix, np.cumsum(widths)[:-1], axis=1)]

    def __matmul__(self, features: Array) -> Array:
        """`features` has a row for each of the `used` columns."""
        return self._block @ features

    @cached_property
    def _block(self) -> "Block":
        return Block(self._dense(np.searchsorted(self.used, self.columns), len(self.used)))

    def _dense(self, columns: np.ndarray, width: int) -> np.ndarray:
        matrix = np.zeros((self.height, width, self.values.shape[1]))
        matrix[self.rows, columns] = self.values
        return matrix


class Block:
    """A dense matrix (rows, columns, 1 or particles). It is false if it is all zeros."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._shared = matrix.shape[2] == 1
        self._any = bool(matrix.any())
        self._matrix = np.ascontiguousarray(matrix[..., 0] if self._shared else matrix)

    def __bool__(self) -> bool:
        return self._any

    def __matmul__(self, columns: Array) -> Array:
        if self._shared:
            return self._matrix @ columns
        return namespace(columns).einsum("ijn,jn->in", self._matrix, columns)
