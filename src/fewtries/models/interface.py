"""What prediction, the search, diagnosis and the report ask of a model."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from fewtries.core import Array


@dataclass(frozen=True, eq=False)
class Units:
    """normalised = (value - offset) / scale. Angles stay in radians."""

    offset: np.ndarray  # (rows, 1)
    scale: np.ndarray

    def normalised(self, values: Array) -> Array:
        return (values - self.offset) / self.scale

    def physical(self, normalised: Array) -> Array:
        return self.offset + self.scale * normalised


class Model(Protocol):
    """All arrays are normalised, and have a column for each point.

    A state begins with the readings that actions can move. A step's inputs are the measured
    disturbances, and then the actions, with their bounds at -1 and 1.
    """

    @property
    def units(self) -> Units:
        """The units of the readings."""
        ...

    @property
    def given(self) -> Units:
        """The units of the measured disturbances."""
        ...

    @property
    def process_sd(self) -> np.ndarray:
        """(states, 1): the sd of the noise that enters in each step."""
        ...

    @property
    def sensor_sd(self) -> np.ndarray:
        """(readings, 1): the sd of each sensor's noise."""
        ...

    @property
    def size(self) -> int:
        """The number of states."""
        ...

    @property
    def delay(self) -> float:
        """The actions' delay, in steps."""
        ...

    @property
    def unseen(self) -> list[int]:
        """The readings whose speed is a hidden state."""
        ...

    @property
    def stops(self) -> np.ndarray:
        """(2, readings, 1): the lower and the upper end stop of each, or infinity."""
        ...

    @property
    def loads(self) -> np.ndarray:
        """(states, readings): how a steady load on each reading would enter in a step."""
        ...

    def start(
        self, readings: np.ndarray, given: np.ndarray, action: np.ndarray | None = None
    ) -> np.ndarray:
        """The state in which a trial begins with these readings, disturbances and first action."""
        ...

    def step(self, state: Array, inputs: Array) -> Array: ...

    def observe(self, state: Array) -> Array:
        """The readings without their noise, in the user's units."""
        ...

    def sample(self, normal: "Normal", n: int) -> Self:
        """A model that gives each of `n` columns its own draw from the posterior."""
        ...


class Normal(Protocol):
    def __call__(self, rows: int, columns: int, /) -> np.ndarray:
        """Standard normal draws."""
        ...
