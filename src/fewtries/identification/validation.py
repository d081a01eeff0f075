"""Many-step errors on stretches that the fit did not see, without fitting again."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from fewtries.identification.estimator import Estimator
from fewtries.identification.selection import inverse

FOLDS, WINDOWS, NUDGE = 8, 32, 1e-4


@dataclass(frozen=True, eq=False)
class Validation:
    errors: np.ndarray  # (horizon, readings, windows), normalised; NaN past a window's end
    times: np.ndarray  # (horizon + 1, windows)
    spread: np.ndarray  # (readings, 1): the readings' sd
    sensor_sd: np.ndarray

    @classmethod
    def of(cls, estimator: Estimator, longest: int, among: np.ndarray | bool = True) -> Self:
        """Windows begin at the `tracker`'s estimates. One Newton step takes the parameters to where
        they would lie without a window's fold, and its forecast follows them to first order."""
        data, active, free = (
            estimator.data,
            estimator.active,
            ~estimator.parts.hyper[estimator.active],
        )
        folds, places = np.arange(len(data)) * FOLDS // len(data), np.flatnonzero(active)[free]
        values = np.tile(estimator.parts.values, FOLDS + 1)
        for fold in range(FOLDS):
            rows = estimator.slopes[free][..., folds == fold].reshape(
                len(places), np.sum(folds == fold) * len(data.readings)
            )
            rest = estimator.precision[np.ix_(free, free)] - (1 - 1e-6) * estimator.weight * (
                rows @ rows.T
            )
            pull = estimator.weight * rows @ estimator.white[:, folds == fold].ravel()
            values[places, fold] -= NUDGE * estimator.prior.sd[places] * (inverse(rest) @ pull)
        usable = among & ~data.last
        settled = np.flatnonzero(usable & (data.ages >= min(20, data.ages[usable].max() // 4)))
        starts = settled[np.linspace(0, len(settled) - 1, WINDOWS).astype(int)]
        horizon = int(np.clip(len(data) // 4, 1, min(longest, data.ages.max())))
        times = np.minimum(starts + np.arange(horizon + 1)[:, None], len(data) - 1)
        owners = np.append(np.full(WINDOWS, FOLDS), folds[times[horizon // 4]])
        actuator = estimator.parts.actuator
        drives = np.array(
            [
                data.driven(actuator.replaced(column[: len(actuator.values), None]))[1]
                for column in values.T
            ]
        )
        plant = replace(
            estimator.parts.replaced(values[:, owners], active).plant, stops=estimator.stops
        )
        state, path = np.tile(estimator.path[:, starts], 2), []
        for now in np.tile(times[:-1], 2):
            state = plant.step(
                state, np.concatenate([data.disturbances[:, now], drives[owners, :, now].T])
            )
            path.append(state := np.minimum(np.maximum(state, -1e4), 1e4))
        fitted, nudged = np.split(np.array(path)[:, : len(data.readings)], 2, axis=2)
        readings = np.where(estimator.noise.wild, np.nan, data.readings)
        errors = np.nan_to_num(fitted + 0.7 * (nudged - fitted) / NUDGE, nan=1e4) - readings[
            :, times[1:]
        ].swapaxes(0, 1)
        inside = data.ages[times[1:]] == data.ages[starts] + np.arange(1, horizon + 1)[:, None]
        spread = data.path.std(axis=1, keepdims=True) + 1e-9
        return cls(
            np.where(inside[:, None], errors, np.nan),
            times,
            spread,
            np.sqrt(estimator.noise.sensor),
        )

    @cached_property
    def octaves(self) -> np.ndarray:
        """(octaves of the horizon, readings): the log of the mean absolute error, as a share of the
        readings' sd. No error counts for more than a wild guess."""
        shares = np.minimum(np.abs(self.errors) / self.spread, 2)
        bins = np.split(shares, 2 ** np.arange(1, int(np.log2(len(shares) / 1.5 + 1e-9)) + 1) - 1)
        return 2 * np.log(
            [
                (np.nansum(b, axis=(0, 2)) + 1e-4)
                / np.maximum(np.isfinite(b).sum(axis=(0, 2)), 1e-4)
                + 1e-5
                for b in bins
            ]
        )

    @property
    def score(self) -> float:
        """The longer the horizon, the more it counts."""
        return float(
            np.average(self.octaves.mean(axis=1), weights=np.arange(1, len(self.octaves) + 1) ** 2)
        )

    @property
    def growth(self) -> float:
        """By how much the log of the squared error still rises in the last octave."""
        return float(np.diff(self.octaves.mean(axis=1)[-2:]).sum())

    @property
    def unstable(self) -> bool:
        """Whether errors grow faster than the square of the horizon somewhere, or fast to the end."""
        return bool(np.diff(self.octaves.mean(axis=1)).max(initial=0) > 3 or self.growth > 0.7)

    @property
    def content(self) -> bool:
        """Whether the errors are about as small as the sensors let one see."""
        floors = 2 * np.log(1.3 * self.sensor_sd[:, 0] / self.spread[:, 0] + 3e-3)
        return bool(self.octaves[-1].mean() < floors.mean())

    def scores(self, steps: int) -> np.ndarray:
        """The log of the squared error at each step ahead."""
        octaves = self.octaves.mean(axis=1, keepdims=True)
        octaves[-1] = octaves[-2:].mean()
        return _by_step(octaves, steps)[:, 0]

    def sd(self, steps: int) -> np.ndarray:
        """(steps, readings): that of a Gaussian with as many errors in its 95% band. Past the
        longest horizon it goes on growing, as fast as a random walk at most."""
        beyond = np.maximum(np.log2(np.arange(1, steps + 1)) - len(self.octaves), 0)
        return _by_step(self._sds, steps) * 2 ** (beyond * np.clip(self.growth, 0, 0.5))[:, None]

    @cached_property
    def _sds(self) -> np.ndarray:
        bins = np.split(np.abs(self.errors), 2 ** np.arange(1, len(self.octaves)) - 1)
        found = [
            [np.quantile(np.append(row[np.isfinite(row)], 0), 0.9) for row in b.swapaxes(0, 1)]
            for b in bins
        ]
        # Few stretches of a long horizon are independent, and a small sample understates a spread.
        independent = (np.ptp(self.times) + 1) / 2 ** np.arange(1, len(found) + 1)
        return np.clip(
            np.array(found)
            * np.sqrt(stdtrit(np.maximum(independent, 3), 0.975)[:, None] / 1.96)
            / 1.645,
            self.sensor_sd[:, 0] / 2,
            np.maximum(self.spread, self.sensor_sd)[:, 0],
        )


def _by_step(octaves: np.ndarray, steps: int) -> np.ndarray:
    ahead = np.log2(np.arange(1, steps + 1))
    return np.transpose(
        [np.interp(ahead, np.arange(len(octaves)) + 0.5, column) for column in octaves.T]
    )
