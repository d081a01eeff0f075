"""Stretches of a recording to predict, and how far off the predictions are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import wrap
from fewtries.identification import Fit, Recording, forecast
from fewtries.learning.recipes import numerics

WARM_UP = 10
"""How many steps come before a window, to show the hidden states. A short segment gives fewer."""


@dataclass(frozen=True, eq=False)
class Windows:
    """All is in the model's normalised units. Predictions are (steps, readings, windows)."""

    data: Recording
    starts: np.ndarray  # the last step of each one's past
    steps: int

    @classmethod
    def spread(cls, data: Recording, steps: int, most: int) -> Self:
        """Evenly spread ones, which may overlap."""
        left = _steps_left(data)
        settled = data.ages >= np.minimum(WARM_UP, (data.ages + left - steps) // 2)
        starts = _best_read(data, settled & (left >= steps))
        chosen = np.linspace(0, len(starts) - 1, min(most, len(starts))).astype(int)
        return cls(data, starts[chosen], steps)

    @classmethod
    def whole(cls, data: Recording) -> Self:
        """One for each segment, from its warm-up to its end."""
        left = _steps_left(data)
        settled = data.ages >= np.minimum(WARM_UP, (data.ages + left) // 4)
        starts = _best_read(data, settled & (left > 0))
        starts = starts[np.unique(starts - data.ages[starts], return_index=True)[1]]
        return cls(data, starts, int(left[starts].max(initial=0)))

    @classmethod
    def tiling(cls, data: Recording, steps: int) -> Self:
        """Ones that follow each other, from the third reading on, when speeds have shown."""
        return cls(data, np.flatnonzero((data.ages % steps == 2 % steps) & ~data.last), steps)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def times(self) -> np.ndarray:
        """(steps + 1, windows): places in the recording. They stay at a segment's end."""
        left = _steps_left(self.data)[self.starts]
        return self.starts + np.minimum(np.arange(self.steps + 1)[:, None], left)

    @cached_property
    def inside(self) -> np.ndarray:
        """(steps, 1, windows): which predictions lie within their segment."""
        return np.diff(self.times, axis=0)[:, None] > 0

    @property
    def inputs(self) -> np.ndarray:
        return self.data.inputs[:, self.times[:-1]].swapaxes(0, 1)

    def predict(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The model's mean and sd."""
        # A segment's steps after its last start need no filtering.
        data, places = self.data, np.arange(len(self.data))
        latest = np.full(len(data), -1)
        np.maximum.at(latest, self.starts - data.ages[self.starts], self.starts)
        kept = places <= latest[places - data.ages]
        past, starts = data.only(kept), np.cumsum(kept)[self.starts] - 1
        with numerics():
            return forecast(fit, past, starts, self.inputs, np.random.default_rng(0))

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        """NaN where there is no reading."""
        errors = predicted - self.data.readings[:, self.times[1:]].swapaxes(0, 1)
        errors[:, self.data.angles] = wrap(errors[:, self.data.angles])
        return np.where(self.inside, errors, np.nan)


def rms(errors: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Of those that are known. NaN if none is."""
    counts = np.isfinite(errors).sum(axis=axis)
    return np.sqrt(np.nansum(errors**2, axis=axis) / np.where(counts, counts, np.nan))


def _steps_left(data: Recording) -> np.ndarray:
    ends, places = np.flatnonzero(data.last), np.arange(len(data))
    return ends[np.searchsorted(ends, places)] - places


def _best_read(data: Recording, allowed: np.ndarray) -> np.ndarray:
    """The `allowed` steps with the most readings. A gap is filled from both its sides, so a start
    within one would show a model its future."""
    counts = np.isfinite(data.readings).sum(axis=0)
    return np.flatnonzero(allowed & (counts == counts[allowed].max(initial=1)))
