"""A controller's step as a list of operations on vectors, which each format spells in its way."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

STATE, MEMORY = 0, 1
"""The numbers of the two vectors that are given."""

ELEMENTWISE = (
    *("add", "subtract", "multiply", "divide", "power", "fmod", "maximum", "minimum"),
    *("less", "less_equal", "equal", "where"),
    *("abs", "rint", "sqrt", "exp", "log", "sin", "tanh", "arctan"),
)
"""By their names in NumPy. An input of one entry stands for all. True is 1, and false is 0."""

REDUCTIONS = ("sum", "max", "argmax")


class Operation(NamedTuple):
    """Gives `size` doubles. Beside the elementwise operations, there are:

    - `join`: its inputs, end to end.
    - `slice`: of the first input, from the place that the second holds.
    - `take`: the first input's entries at the places that the second holds.
    - The reductions: of each row, where `shape` is (rows, width).
    - `dot`: of each row of the first input with each row of the second, where `shape` is
      (batch, the first's rows, the second's rows, width).
    """

    name: str
    inputs: tuple[int, ...]
    size: int
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Program:
    """Vectors go by their numbers. None is empty, and no place lies outside its vector."""

    sizes: dict[int, int]
    tables: dict[int, np.ndarray]  # constants; float32 where that loses nothing
    operations: dict[int, Operation]  # in order
    action: int
    memory: int  # the next one
