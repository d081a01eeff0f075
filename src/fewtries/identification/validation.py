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
        """Free runs from the filter's estimates, of at most `longest` steps, that begin `among`
        some steps. Each is corrected, to first order, for a fit that leaves its fold out."""
        data, actuator = estimator.data, estimator.parts.actuator
        folds = np.arange(len(data)) * FOLDS // len(data)
        values = _nudged_parameters(estimator, folds)

        usable = among & ~data.last
        settled = np.flatnonzero(usable & (data.ages >= min(20, data.ages[usable].max() // 4)))
        starts = settled[np.linspace(0, len(settled) - 1, WINDOWS).astype(int)]
        horizon = int(np.clip(len(data) // 4, 1, min(longest, data.ages.max())))
        times = np.minimum(starts + np.arange(horizon + 1)[:, None], len(data) - 1)

        # Each window runs twice: with the fitted parameters, and with those nudged for its fold.
        owners = np.append(np.full(WINDOWS, FOLDS), folds[times[horizon // 4]])
        actuators = [actuator.replaced(row[: len(actuator.values), None]) for row in values.T]
        drives = np.array([data.driven(each)[1] for each in actuators])
        plant = estimator.parts.replaced(values[:, owners], estimator.active).plant
        plant = replace(plant, stops=estimator.stops)
        state = np.tile(estimator.path[:, starts], 2)
        path = []
        for now in np.tile(times[:-1], 2):
            inputs = np.concatenate([data.disturbances[:, now], drives[owners, :, now].T])
            state = np.minimum(np.maximum(plant.step(state, inputs), -1e4), 1e4)
            path.append(state)
        fitted, nudged = np.split(np.array(path)[:, : len(data.readings)], 2, axis=2)
        held_out = np.nan_to_num(fitted + 0.7 * (nudged - fitted) / NUDGE, nan=1e4)

        readings = np.where(estimator.noise.wild, np.nan, data.readings)
        errors = held_out - readings[:, times[1:]].swapaxes(0, 1)
        inside = data.ages[times[1:]] == data.ages[starts] + np.arange(1, horizon + 1)[:, None]
        errors = np.where(inside[:, None], errors, np.nan)
        spread = data.path.std(axis=1, keepdims=True) + 1e-9
        return cls(errors, times, spread, np.sqrt(estimator.noise.sensor))

    @cached_property
    def octaves(self) -> np.ndarray:
        """(octaves of the horizon, readings): the log of the squared mean absolute error, in units
        of the readings' sd. An error counts for at most two sds."""
        shares = np.minimum(np.abs(self.errors) / self.spread, 2)
        count = int(np.log2(len(shares) / 1.5 + 1e-9))
        bins = np.split(shares, 2 ** np.arange(1, count + 1) - 1)
        sums = np.array([np.nansum(part, axis=(0, 2)) for part in bins])
        sizes = np.array([np.isfinite(part).sum(axis=(0, 2)) for part in bins])
        return 2 * np.log((sums + 1e-4) / np.maximum(sizes, 1e-4) + 1e-5)

    @property
    def score(self) -> float:
        """A weighted mean of the octaves, in which longer horizons count more. Lower is better."""
        weights = np.arange(1, len(self.octaves) + 1) ** 2
        return float(np.average(self.octaves.mean(axis=1), weights=weights))

    @property
    def growth(self) -> float:
        """By how much the log of the squared error still rises in the last octave."""
        return float(np.diff(self.octaves.mean(axis=1)[-2:]).sum())

    @property
    def unstable(self) -> bool:
        """Whether errors outgrow the square of the horizon anywhere, or still grow at the end."""
        return bool(np.diff(self.octaves.mean(axis=1)).max(initial=0) > 3 or self.growth > 0.7)

    @property
    def content(self) -> bool:
        """Whether the errors are about as small as the sensors' noise."""
        floors = 2 * np.log(1.3 * self.sensor_sd[:, 0] / self.spread[:, 0] + 3e-3)
        return bool(self.octaves[-1].mean() < floors.mean())

    def scores(self, steps: int) -> np.ndarray:
        """The log of the squared error at each step ahead."""
        octaves = self.octaves.mean(axis=1, keepdims=True)
        octaves[-1] = octaves[-2:].mean()
        return _by_step(octaves, steps)[:, 0]

    def sd(self, steps: int) -> np.ndarray:
        """(steps, readings): the sd of a Gaussian with as many errors in its 95% band. Past the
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
        widening = np.sqrt(stdtrit(np.maximum(independent, 3), 0.975)[:, None] / 1.96)
        least, most = self.sensor_sd[:, 0] / 2, np.maximum(self.spread, self.sensor_sd)[:, 0]
        return np.clip(np.array(found) * widening / 1.645, least, most)


def _nudged_parameters(estimator: Estimator, folds: np.ndarray) -> np.ndarray:
    """(parameters, folds + 1): for each fold, a small share of the Newton step to the fit without
    it. The last column has the parameters as they are."""
    free = ~estimator.parts.hyper[estimator.active]
    places = np.flatnonzero(estimator.active)[free]
    slopes, precision = estimator.slopes[free], estimator.precision[np.ix_(free, free)]
    values = np.tile(estimator.parts.values, FOLDS + 1)
    for fold in range(FOLDS):
        white = estimator.white[:, folds == fold].ravel()
        rows = slopes[..., folds == fold].reshape(len(places), white.size)
        rest = precision - (1 - 1e-6) * estimator.weight * (rows @ rows.T)
        gradient = estimator.weight * rows @ white
        step = np.nan_to_num(NUDGE * (inverse(rest) @ gradient)).clip(-1, 1)
        values[places, fold] -= estimator.prior.sd[places] * step
    return values


def _by_step(octaves: np.ndarray, steps: int) -> np.ndarray:
    ahead = np.log2(np.arange(1, steps + 1))
    return np.transpose(
        [np.interp(ahead, np.arange(len(octaves)) + 0.5, column) for column in octaves.T]
    )
