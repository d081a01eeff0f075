"""A quaternion in a model's state."""

from dataclasses import dataclass

import numpy as np

from fewtries.core import Array, namespace, quaternions


@dataclass(frozen=True, eq=False)
class Attitude:
    """It keeps its unit length. Where its rates are read, it turns by them."""

    rows: np.ndarray
    turning: np.ndarray  # (1 + readings, 3): from (1, the readings) to the turn in a step, or zeros
    in_body: bool = True  # whether that is about the body's own axes, or the world's

    def turned(self, before: Array, after: Array) -> Array:
        """The state `after` a step, in which the quaternion's rows hold only their forcing yet."""
        xp, q, count = namespace(after), after[self.rows].T, len(self.turning) - 1
        if self.turning.any():
            turn = quaternions.turn(
                self.turning[0] + (before + after)[:count].T / 2 @ self.turning[1:]
            )
            q = quaternions.product(q, turn) if self.in_body else quaternions.product(turn, q)
        places = np.eye(len(after))[self.rows].T
        return xp.where(
            places.any(axis=1, keepdims=True), places @ quaternions.beside(q, 0).T, after
        )
