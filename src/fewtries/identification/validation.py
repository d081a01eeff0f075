"""Many-step errors on stretches that the fit did not see, without fitting again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.identification.estimator import Estimator
from fewtries.identification.kalman import apply
from fewtries.identification.sensitivities import inputs_of

FOLDS, WINDOWS, LONGEST, NUDGE = 8, 32, 600, 1e-4


@dataclass(frozen=True, eq=False)
class Validation:
    errors: np.ndarray  # (horizon, readings, windows), normalised; NaN past a window's end
    fitted: np.ndarray
    spread: np.ndarray  # (readings, 1): the readings' own variance

    @classmethod
    def of(cls, estimator: Estimator) -> Self:
        """One Newton step takes the parameters to where they would lie without a fold."""
        data, parts, active = estimator.data, estimator.compact, estimator.active
        folds, sd = np.arange(len(data)) * FOLDS // len(data), estimator.prior.sd[active]
        shifts = np.zeros((len(sd), FOLDS))
        for fold in range(FOLDS):
            rows = estimator.slopes[..., folds == fold].reshape(len(sd), -1)
            rest = estimator.precision - (1 - 1e-6) * estimator.weight * (rows @ rows.T)
            pull = estimator.weight * rows @ estimator.white[:, folds == fold].ravel()
            shifts[:, fold] = -NUDGE * sd * np.linalg.solve(rest, pull)
        settled = np.flatnonzero((data.ages >= min(20, data.ages.max() // 4)) & ~data.last)
        starts = settled[np.linspace(0, len(settled) - 1, WINDOWS).astype(int)]
        horizon = int(np.clip(len(data) // 4, 1, min(LONGEST, data.ages.max())))
        times = np.minimum(starts + np.arange(horizon + 1)[:, None], len(data) - 1)
        shifts, inputs = shifts[:, folds[times[horizon // 4]]], inputs_of(parts, data)
        moved = np.einsum("kiw,kw->iw", estimator.responses[..., starts], shifts)
        moved -= apply(estimator.kalman.gain[..., starts], moved[: len(data.readings)])
        values = np.tile(estimator.parts.values, 2 * WINDOWS)
        values[active, WINDOWS:] += shifts
        plant = estimator.parts.replaced(values, active).plant
        state, path = np.hstack([estimator.path[:, starts], estimator.path[:, starts] + moved]), []
        for now in np.tile(times[:-1], 2):
            state = np.clip(plant.step(state, inputs[:, now]), -1e3, 1e3)
            path.append(state[: len(data.readings)])
        fitted, nudged = np.split(np.array(path), 2, axis=2)
        readings = np.where(estimator.outliers > 100, np.nan, data.readings)
        errors = fitted + (nudged - fitted) / NUDGE - readings[:, times[1:]].swapaxes(0, 1)
        inside = data.ages[times[1:]] == data.ages[starts] + np.arange(1, horizon + 1)[:, None]
        return cls(np.where(inside[:, None], errors, np.nan), np.where(inside[:, None], errors - (nudged - fitted) / NUDGE, np.nan), data.path.var(axis=1, keepdims=True) + 1e-12)

    @property
    def octaves(self) -> np.ndarray:
        """(octaves of the horizon, readings): the log of the mean square error, as a share of the
        readings' variance. No error counts for more than a wild guess."""
        shares = np.minimum(self.errors**2 / self.spread, 4) ** 0.5
        bins = np.split(shares, 2 ** np.arange(1, int(np.log2(len(shares) / 1.5)) + 1) - 1)
        return 2 * np.log([(np.nansum(b, axis=(0, 2)) + 1e-12) / np.maximum(np.isfinite(b).sum(axis=(0, 2)), 1) for b in bins])
