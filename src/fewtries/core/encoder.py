"""States as features of about unit size, whatever their units."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fewtries.core.arrays import Array, namespace, sin, times

REACH = 50.0
"""Features are clipped here, so that a particle that runs away stays finite."""


@dataclass(frozen=True)
class Encoder:
    """Centres and scales the state. An angle gives its sine, and its cosine at the end."""

    offset: Array  # (features, 1)
    gain: Array  # (features, 1)
    angles: tuple[int, ...] = field(metadata={"static": True})

    @classmethod
    def fit(cls, states: np.ndarray, angles: tuple[int, ...]) -> Self:
        """Take the scales from `states`, (states, points)."""
        features = _embed(states, angles)
        sd = features.std(axis=1)
        # A shared scale keeps the circle round, where a short arc would squash it.
        sines, cosines = list(angles), slice(len(states), None)
        sd[sines] = sd[cosines] = np.hypot(sd[sines], sd[cosines])
        moves = sd > 1e-13 * np.abs(features).max(axis=1)
        gain = np.divide(1, sd, out=np.zeros_like(sd), where=moves)
        return cls(features.mean(axis=1, keepdims=True), gain[:, None], angles)

    @property
    def scale(self) -> Array:
        """How much each state varies, (states, 1). Zero for one that never changes."""
        gain = self.gain[: len(self.gain) - len(self.angles)]
        return (gain > 0) / (gain + (gain == 0))

    def __call__(self, states: Array) -> Array:
        """(states, points) to (features, points)."""
        xp = namespace(states)
        features = (_embed(states, self.angles) - self.offset) * self.gain
        return xp.minimum(xp.maximum(features, -REACH), REACH)

    def slopes(self, features: Array) -> Array:
        """The slope of each of these features by the state that it comes from."""
        size = len(self.gain)
        cosines = range(size - len(self.angles), size)
        turn = np.zeros((size, size), features.dtype)  # sin' = cos, and cos' = -sin
        turn[self.angles, cosines], turn[cosines, self.angles] = 1, -1
        plain = ~turn.any(axis=1, keepdims=True)
        constant = (self.gain * (plain + times(turn, self.offset))).astype(features.dtype)
        return (constant + times(turn, features)) * (abs(features) < REACH)


def _embed(states: Array, angles: tuple[int, ...]) -> Array:
    rows = [states[i : i + 1] for i in range(len(states))]
    sines = [sin(row) if i in angles else row for i, row in enumerate(rows)]
    return namespace(states).concatenate(
        [states[:0], *sines] + [sin(rows[i] + np.pi / 2) for i in angles]
    )
