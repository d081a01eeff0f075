"""Sparse matrices of weights, with a last axis of one value or of one for each particle."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Array, namespace


@dataclass(frozen=True, eq=False)
class Weights:
    height: int
    rows: np.ndarray  # (entries,)
    columns: np.ndarray  # (entries,)
    values: np.ndarray  # (entries, 1 or particles)

    @classmethod
    def blank(cls, allowed: np.ndarray) -> Self:
        """A zero wherever the matrix `allowed` is true."""
        rows, columns = np.nonzero(allowed)
        return cls(len(allowed), rows, columns, np.zeros((len(rows), 1)))

    def only(self, kept: np.ndarray) -> Self:
        entries = {name: vars(self)[name][kept] for name in ("rows", "columns", "values")}
        return replace(self, **entries)

    @cached_property
    def used(self) -> np.ndarray:
        """The columns that have an entry."""
        return np.unique(self.columns)

    @cached_property
    def _matrix(self) -> np.ndarray:
        matrix = np.zeros((self.height, len(self.used), self.values.shape[1]))
        matrix[self.rows, np.searchsorted(self.used, self.columns)] = self.values
        return matrix

    def __matmul__(self, features: Array) -> Array:
        """`features` has a row for each of the `used` columns."""
        if self.values.shape[1] == 1:
            return self._matrix[..., 0] @ features
        return namespace(features).einsum("ijn,jn->in", self._matrix, features)
