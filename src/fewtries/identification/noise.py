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
        """A first guess. Sensor noise comes from fourth differences, which hold little motion."""
        gaps = np.diff(np.sort(data.readings, axis=1), axis=1)
        steps = np.min(gaps, axis=1, keepdims=True, initial=1, where=gaps > 1e-9)
        least = np.where(np.sum(gaps > 1e-9, axis=1, keepdims=True) > 5, steps**2 / 12, 0) + 1e-12
        rough = np.abs(np.diff(data.path, min(4, len(data) - 1), axis=1))
        sensor = np.maximum(np.median(rough, axis=1, keepdims=True) ** 2 / 32, least)
        jumps, outliers = np.ones((len(process), len(data))), np.ones(data.path.shape)
        return cls(process + 1e-12, sensor, least, jumps, outliers)

    @property
    def wild(self) -> np.ndarray:
        """Which readings count for next to nothing."""
        return self.outliers > 1e3

    def updated(
        self, kalman: Kalman, white: np.ndarray, size: float, counted: tuple[np.ndarray, np.ndarray]
    ) -> Self:
        """One step of MacKay's fixed-point iteration.

        `white` are the innovations, and `size` is their mean square. `counted` says which steps to
        use, for the process and for the sensors.
        """
        shape = (2000 // white.shape[1] + 2, *white.shape)
        probes = np.random.default_rng(0).standard_normal(shape) * kalman.seen
        of_process, of_sensor = kalman.scores(np.concatenate([white[None] / np.sqrt(size), probes]))
        process, jumps = _rescaled(self.process * size, self.jumps, of_process, counted[0])
        sensor, outliers = _rescaled(self.sensor * size, self.outliers, of_sensor, counted[1])
        process, sensor = np.clip(process, 1e-12, 10), np.clip(sensor, self.least, 10)
        return replace(self, process=process, sensor=sensor, jumps=jumps, outliers=outliers)


def _rescaled(
    variance: np.ndarray, factors: np.ndarray, scores: np.ndarray, counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A new variance, and new factors on it for each step. The first of `scores` is that of the
    innovations, and the others are those of white noise, which it should match in size."""
    squares = scores**2 * factors * counted
    count = np.maximum(counted.sum(axis=1, keepdims=True), 1)
    real, expected = (
        table.mean(axis=0).sum(axis=1, keepdims=True) / count + 1e-300
        for table in (squares[:1], squares[1:])
    )
    # The step is over-relaxed, since a variance that the data hardly show converges slowly.
    variance = np.nan_to_num(variance * np.clip(real / expected, 0.1, 10) ** 1.5, nan=1)
    wanted = np.fmax(squares[0] * factors / real / 16, 1)
    return variance, np.minimum(np.sqrt(factors * wanted), 1e8)
