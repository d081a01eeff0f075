"""The variances of the process and of the sensors. Both have heavy tails: an error beyond four sds
gets the variance that brings it back within them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewtries.identification.kalman import Kalman
from fewtries.identification.recording import Recording


@dataclass(frozen=True, eq=False)
class Noise:
    process: np.ndarray  # (states, 1)
    sensor: np.ndarray  # (readings, 1)
    least: np.ndarray  # (readings, 1): what quantisation alone gives
    jumps: np.ndarray  # (states, steps): factors on the process's
    outliers: np.ndarray  # (readings, steps): factors on the sensors'

    @classmethod
    def guess(cls, data: Recording, process: np.ndarray) -> Self:
        """The sensors' from the readings' fourth differences, in which little motion is left."""
        gaps = np.diff(np.sort(data.readings, axis=1), axis=1)
        steps = np.min(gaps, axis=1, keepdims=True, initial=1, where=gaps > 1e-9)
        least = np.where(np.sum(gaps > 1e-9, axis=1, keepdims=True) > 5, steps**2 / 12, 0) + 1e-12
        rough = np.abs(np.diff(data.path, min(4, len(data) - 1), axis=1))
        sensor = np.maximum(np.median(rough, axis=1, keepdims=True) ** 2 / 32, least)
        return cls(process + 1e-12, sensor, least, *[np.ones((len(table), len(data))) for table in (process, sensor)])

    @property
    def wild(self) -> np.ndarray:
        """Which readings count for next to nothing."""
        return self.outliers > 1e3

    def updated(self, kalman: Kalman, white: np.ndarray, size: float, counted: tuple[np.ndarray, np.ndarray]) -> Self:
        """MacKay's fixed point: each variance is scaled by the size of its scores, over that of the
        scores of white noise. `white` are the innovations, of the mean square `size`, and `counted`
        says which of the process's and the sensors' steps to go by."""
        probes = np.random.default_rng(0).standard_normal((2000 // white.shape[1] + 2, *white.shape))
        scores = kalman.scores(np.concatenate([white[None] / np.sqrt(size), probes * kalman.seen]))
        found = []
        for score, variance, factors, mask in zip(scores, (self.process, self.sensor), (self.jumps, self.outliers), counted, strict=True):
            squares = score**2 * factors * mask
            real, expected = (table.mean(axis=(0, 2))[:, None] + 1e-300 for table in (squares[:1], squares[1:]))
            # Stretched, since a variance that the data hardly see moves slowly.
            found.append(np.nan_to_num(variance * size * np.clip(real / expected, 0.1, 10) ** 1.5, nan=1))
            wanted = np.fmax(squares[0] * factors / real / 16, 1)
            found.append(np.minimum(np.sqrt(factors * wanted), 1e8))
        process, jumps, sensor, outliers = found
        process, sensor = np.clip(process, 1e-12, 10), np.clip(sensor, self.least, 10)
        return replace(self, process=process, sensor=sensor, jumps=jumps, outliers=outliers)
