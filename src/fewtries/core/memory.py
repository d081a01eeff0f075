"""What a controller remembers, where one reading does not tell the whole state."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fewtries.core.arrays import Array, namespace, wrap
from fewtries.core.problem import Problem


@dataclass(frozen=True)
class Memory:
    """A causal filter for speeds that no sensor gives, and a queue of efforts still on their way.

    It holds each position's last reading, each speed's estimate, and the queue, newest first. The
    search simulates this very code. All of it is linear, and takes batches as columns.
    """

    blend: Array  # (positions, 1): the newest difference's share of a speed's estimate
    rest: Array  # (actions, 1): the effort that acts until the first one arrives
    positions: tuple[int, ...] = field(metadata={"static": True})  # states with a hidden speed
    delay: int = field(metadata={"static": True})  # in steps
    angles: tuple[int, ...] = field(metadata={"static": True})
    dt: float = field(metadata={"static": True})

    @classmethod
    def of(cls, problem: Problem, positions: tuple[int, ...] = (), delay: int = 0) -> Self:
        rest = np.clip(problem.action.normalise(np.zeros((len(problem.action), 1))), -1, 1)
        blend = np.ones((len(positions), 1))
        return cls(blend, rest, positions, delay, problem.state.angle_indices, problem.dt)

    @property
    def size(self) -> int:
        return 2 * len(self.positions) + self.delay * len(self.rest)

    def resembles(self, other: "Memory") -> bool:
        return (self.positions, self.delay) == (other.positions, other.delay)

    def start(self, readings: Array) -> Array:
        """What is held when an episode begins, at rest."""
        last = readings[np.array(self.positions, int)]
        return namespace(readings).concatenate(
            [last, 0 * last, np.tile(self.rest, (self.delay, last.shape[1]))]
        )

    def see(self, readings: Array, held: Array) -> Array:
        """All that the policy knows: the readings, the speeds and the queue."""
        speeds, count = [], len(self.positions)
        for k, i in enumerate(self.positions):
            move = readings[i : i + 1] - held[k]
            speed = (wrap(move) if i in self.angles else move) / self.dt
            speeds.append(held[count + k] + self.blend[k] * (speed - held[count + k]))
        return namespace(readings).concatenate([readings, *speeds, held[2 * count :]])

    def keep(self, seen: Array, efforts: Array) -> Array:
        """What is held once `efforts` have answered what was `seen`."""
        count = len(self.positions)
        first = len(seen) - self.size + count
        parts = [seen[i : i + 1] for i in self.positions] + [seen[first : first + count]]
        if self.delay:
            parts += [efforts, seen[first + count : -len(efforts)]]
        return namespace(seen).concatenate(parts)

    def applied(self, held: Array, efforts: Array) -> Array:
        """The efforts that reach the system at this step."""
        return held[-len(efforts) :] if self.delay else efforts
