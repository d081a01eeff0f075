"""A controller's step as a list of operations on vectors, which each format spells in its way."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fewtries.core import Problem

STATE, MEMORY = 0, 1
"""The numbers of the two vectors that are given."""


class Operation(NamedTuple):
    """One of: affine(matrix, offset) of its inputs joined; times; sin, exp, tanh or round;
    clip(low, high); argmax, as a vector of one; and row(table), at the number that it is given."""

    name: str
    inputs: tuple[int, ...]
    constants: tuple[np.ndarray, ...]


@dataclass
class Program:
    """Vector k + 2 is the result of operation k. A fresh memory is all zeros.

    A state outside `low` and `high`, or with a NaN, gets the vector `safe` as its action, and
    changes no memory. So the operations up to that one must not read the state.
    """

    problem: Problem
    low: np.ndarray
    high: np.ndarray
    sizes: list[int]
    operations: list[Operation] = field(default_factory=list)
    action: int = 0
    memory: int = MEMORY
    running: int | None = None  # for an explorer: a vector that is 1 until its steps are over
    safe: int = 0
    safe_words: str = ""

    def add(self, name: str, *inputs: int, constants: tuple = (), size: int | None = None) -> int:
        self.operations.append(
            Operation(name, inputs, tuple(np.array(c, float) for c in constants))
        )
        self.sizes.append(self.sizes[inputs[0]] if size is None else size)
        return len(self.sizes) - 1

    def affine(self, matrix: np.ndarray, *inputs: int, offset: np.ndarray | float = 0.0) -> int:
        constants = matrix, np.zeros(len(matrix)) + np.ravel(offset)
        return self.add("affine", *inputs, constants=constants, size=len(matrix))

    def clip(self, vector: int, low: np.ndarray | float, high: np.ndarray | float) -> int:
        zeros = np.zeros(self.sizes[vector])
        return self.add("clip", vector, constants=(zeros + low, zeros + high))

    def row(self, table: np.ndarray, number: int) -> int:
        return self.add("row", number, constants=(table,), size=table.shape[1])

    def summary(self) -> list[str]:
        """For a comment. Only plain characters stay as they are, so no name can end it."""

        def listed(names: list[str]) -> str:
            plain = lambda c: c if c.isascii() and (c.isalnum() or c in " _.-") else f"<{ord(c):x}>"  # noqa: E731
            return ", ".join("".join(map(plain, name)) for name in names)

        problem = self.problem
        when = (
            "once for each shot"
            if problem.shot
            else f"every {problem.dt:g} s, {problem.steps} times a trial"
        )
        explores = "It only explores, whatever the state. After its last step it gives `safe`."
        return [
            f"A controller from fewtries. Reset it before each trial, and step it {when}.",
            *[explores] * (self.running is not None),
            f"state: {listed(problem.seen)}",
            f"action: {listed(list(problem.action.names))}",
            f"safe: {self.safe_words}",
            "A state that is not finite, or a target out of reach, gets the action `safe`.",
        ]
