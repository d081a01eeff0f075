"""One quantity at uneven times, and its values on an even grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import complete

MARKS = [-99999, -32768, -32767, -9999, -999, 999, 9999, 32767, 65535, 99999]
"""What instruments write in place of a reading."""


@dataclass(frozen=True)
class Signal:
    times: np.ndarray  # seconds, rising
    values: np.ndarray  # NaN where a reading was lost

    @classmethod
    def of(cls, times: np.ndarray, values: np.ndarray) -> Self:
        """Sorted. Of several readings at one time, the last that is not lost counts."""
        good = complete(values[None])
        if (np.diff(times) > 0).all():
            return cls(times, np.where(good, values, np.nan))
        order = np.lexsort((good, times))
        order = order[np.append(np.diff(times[order]) > 0, True)[: len(order)]]
        return cls(times[order], np.where(good, values, np.nan)[order])

    @cached_property
    def known(self) -> Self:
        good = np.isfinite(self.values)
        return self if good.all() else type(self)(self.times[good], self.values[good])

    @cached_property
    def spacing(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else np.inf

    @cached_property
    def genuine(self) -> Self:
        """Without lost readings, or the marks for them."""
        good = np.isfinite(self.values) & ~np.isin(self.values, MARKS)
        return self if good.all() else type(self)(self.times[good], self.values[good])

    def scaled(self, factor: float) -> Self:
        return self if factor == 1 else type(self)(self.times, self.values * factor)

    def unwrapped(self) -> Self:
        """An angle without its jumps of a turn. A wild reading stays wild, and moves no other."""
        times, values = self.known.times, self.known.values
        if not (np.abs(np.diff(values)) >= np.pi).any():
            return self
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], method="nearest")
        tame = np.abs(values - middle) <= 10 * (high - low) + 4 * np.pi
        added = np.unwrap(values[tame]) - values[tame]
        latest = np.maximum(np.searchsorted(times[tame], self.times, "right") - 1, 0)
        return type(self)(self.times, self.values + added[latest])

    def snapped(self, rows: np.ndarray, reach: float) -> Self:
        """At the times of those rows, if nearly all its own are within `reach` of one."""
        if len(rows) < 2 or not len(self.times) or np.array_equal(rows, self.times):
            return self
        nearest = rows[np.rint(np.interp(self.times, rows, np.arange(len(rows)))).astype(int)]
        near = np.abs(nearest - self.times) <= reach
        among = (rows[0] <= self.times) & (self.times <= rows[-1])
        if near.sum() < 0.9 * among.sum():
            return self
        return self.of(np.where(near, nearest, self.times), self.values)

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
            fitted, steep, misfit = _lines(times, values, grid, dt)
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
        first, last = (
            np.searchsorted(times, ends) - 1 for ends in (grid[:-1] + slack, grid[1:] - slack)
        )

        def mean(values: np.ndarray) -> np.ndarray:
            total = np.append(0, np.cumsum(values * np.diff(times)))
            return np.diff(np.interp(grid, times, total)) / np.diff(grid)

        means = np.where(
            mean(np.isnan(self.values)) < 0.01, mean(np.nan_to_num(self.values)), np.nan
        )
        return np.where(first < 0, np.nan, np.where(first == last, self.values[first], means))


def _lines(
    times: np.ndarray, values: np.ndarray, grid: np.ndarray, dt: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The value and slope of a line through the readings nearest each grid time, and the
    readings' RMS distance from those."""
    bins = np.rint((times - grid[0]) / dt).astype(int)
    inside = (bins >= 0) & (bins < len(grid))
    bins, values = bins[inside], values[inside]
    offsets = (times[inside] - grid[bins]) / dt
    count = np.maximum(np.bincount(bins, minlength=len(grid)), 1)
    t, tt, y, ty = (
        np.bincount(bins, term, len(grid)) / count
        for term in (offsets, offsets**2, values, offsets * values)
    )
    sound = (count >= 4) & (np.abs(t) < 0.15)  # It has readings on both sides.
    slopes = np.divide(ty - t * y, tt - t**2, out=np.full(len(grid), np.nan), where=sound)
    fitted = y - slopes * t
    errors = (fitted[bins] + slopes[bins] * offsets - values)[sound[bins]]
    return fitted, slopes / dt, np.sqrt(np.mean(errors**2)) if len(errors) else np.inf
