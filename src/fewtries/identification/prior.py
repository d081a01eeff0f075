"""What is believed of the parameters before the data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

FIRST, FINE, NONLINEAR = range(3)
"""Stages: terms become candidates in this order, so that simple explanations are tried first."""


@dataclass(frozen=True)
class Prior:
    """A spike at zero and a Gaussian slab, for each parameter."""

    mean: Any
    sd: Any
    penalty: Any  # the log odds of zero; 0 if it is never zero
    stage: Any  # from which on it is a candidate

    @classmethod
    def joined(cls, *parts: "Prior") -> Self:
        """With one number for each parameter, where a part may have one for all of its own."""
        tables = [np.broadcast_arrays(*vars(part).values()) for part in parts]
        columns = zip(*tables, strict=True)
        return cls(*[np.concatenate(column, axis=None, dtype=float) for column in columns])

    def __getitem__(self, places: Any) -> Self:
        return type(self)(*[table[places] for table in vars(self).values()])
