"""One quantity at uneven times, and its values on an even grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import complete


@dataclass(frozen=True)
class Clock:
    """What the user says of a table's times."""

    column: str | None = None
    unit: str | None = None
    rate: float | None = None


@dataclass(frozen=True)
class Signal:
    times: np.ndarray  # seconds, rising
    values: np.ndarray  # NaN where a reading was lost

    @classmethod
    def of(cls, times: np.ndarray, values: np.ndarray) -> Self:
        """Sorted. Of several readings at one time, the last that is not lost counts."""
        good = complete(values[None])
        order = np.lexsort((good, times))
        order = order[np.append(np.diff(times[order]) > 0, True)[: len(order)]]
        return cls(times[order], np.where(good, values, np.nan)[order])

    @cached_property
    def known(self) -> Self:
        good = np.isfinite(self.values)
        return type(self)(self.times[good], self.values[good])

    @cached_property
    def spacing(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else np.inf

    def within(self, first: float, last: float) -> Self:
        """With one more reading on either side."""
        start, stop = np.searchsorted(self.times, [first, last])
        return type(self)(*[a[max(start - 1, 0) : stop + 1] for a in (self.times, self.values)])

    def sampled(self, grid: np.ndarray, dt: float) -> tuple[np.ndarray, np.ndarray]:
        """The values at the grid's times, NaN inside a gap; and their slopes."""
        from scipy.interpolate import Akima1DInterpolator

        times, values = self.known.times, self.known.values
        if len(times) < 3:
            return np.full(len(grid), np.nan), np.full(len(grid), np.nan)
        after = np.clip(np.searchsorted(times, grid), 1, len(times) - 1)
        nearest = after - (grid - times[after - 1] < times[after] - grid)
        sampled, close = values[nearest], np.abs(times[nearest] - grid) < 1e-3 * dt
        if not close.all():
            used = np.unique(np.clip(after[:, None] + np.arange(-3, 3), 0, len(times) - 1))
            between = Akima1DInterpolator(times[used], values[used], method="makima")(grid)
            bridged = times[after] - times[after - 1] < max(1.6 * self.known.spacing, dt)
            sampled = np.where(close, sampled, np.where(bridged, between, np.nan))
        slopes = np.gradient(sampled, dt)
        if self.known.spacing < dt / 5:
            fitted, steep, misfit = _parabolas(times, values, grid, dt)
            # Smoothing is for noise alone. A clean signal would lose its corners.
            noise = np.sqrt(np.mean(np.diff(values, 3) ** 2) / 20)
            sampled = np.where(np.isfinite(fitted) & (misfit < 3 * noise), fitted, sampled)
            slopes = np.where(np.isfinite(steep), steep, slopes)
        return sampled, slopes

    def held(self, grid: np.ndarray) -> np.ndarray:
        """The mean through each step, with each value held until the next."""
        if not len(self.times):
            return np.full(len(grid) - 1, np.nan)
        slack = 1e-3 * (grid[1] - grid[0])
        times = np.append(self.times, max(self.times[-1], grid[-1]) + 1)
        first, last = (np.searchsorted(times, ends) - 1 for ends in (grid[:-1] + slack, grid[1:] - slack))

        def mean(values: np.ndarray) -> np.ndarray:
            total = np.append(0, np.cumsum(values * np.diff(times)))
            return np.diff(np.interp(grid, times, total)) / np.diff(grid)

        means = np.where(mean(np.isnan(self.values)) < 0.01, mean(np.nan_to_num(self.values)), np.nan)
        return np.where(first < 0, np.nan, np.where(first == last, self.values[first], means))


def _parabolas(
    times: np.ndarray, values: np.ndarray, grid: np.ndarray, dt: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The value and slope of a parabola through the readings nearest each grid time, and the
    readings' RMS distance from those."""
    bins = np.rint((times - grid[0]) / dt).astype(int)
    inside = (bins >= 0) & (bins < len(grid))
    bins, values = bins[inside], values[inside]
    offsets = (times[inside] - grid[bins]) / dt
    terms = np.cumprod([np.ones_like(offsets), *[offsets] * 4], axis=0)
    sums = np.array([np.bincount(bins, term, len(grid)) for term in (*terms, *terms[:3] * values)]).T
    matrices = sums[:, np.add.outer(range(3), range(3))]
    sound = (sums[:, 0] >= 4) & (np.abs(sums[:, 1]) < 0.15 * sums[:, 0])  # Readings on both sides.
    weights = np.full((len(grid), 3), np.nan)
    weights[sound] = np.linalg.solve(matrices[sound], sums[sound, 5:, None])[..., 0]
    errors = (np.sum(weights[bins].T * terms[:3], axis=0) - values)[sound[bins]]
    return weights[:, 0], weights[:, 1] / dt, np.sqrt(np.mean(errors**2)) if len(errors) else np.inf
