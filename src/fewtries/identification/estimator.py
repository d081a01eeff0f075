"""Fitting a model by the innovations of its own Kalman filter: the prediction-error method.

Each iteration takes a Levenberg-Marquardt step on the parameters, with the filter's gains held, and
may choose anew which of them are not zero. Then it updates the noise.
"""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from fewtries.identification.kalman import Kalman, apply
from fewtries.identification.noise import Noise
from fewtries.identification.prior import FIRST, Prior
from fewtries.identification.recording import Recording
from fewtries.identification.selection import inverse, select
from fewtries.identification.sensitivities import inputs_of, sensitivities
from fewtries.models.parts import Parts


class Estimator:
    """`data` is normalised, and `path` is a first guess at the states. Its arrays are replaced and
    never changed, so that copies may share them."""

    def __init__(self, data: Recording, parts: Parts, prior: Prior, noise: Noise, path: np.ndarray) -> None:
        self.data, self.parts, self.prior, self.noise = data, parts, prior, noise
        self.path = path
        self.active = (parts.values[:, 0] != 0) | ((prior.penalty == 0) & (prior.stage == FIRST))
        self.evidence, self._damping = -np.inf, 0.0
        self.temper = 1.0  # how much an innovation counts
        self.discount = np.ones(len(data))  # factors on each step's noise
        self.parents: tuple[int, ...] = ()  # the rows on which hidden states act
        # A stop pushes back by as much as it needs to. So a row that lies at one begins anew, as
        # all do at a segment's start, but it is known to be there and at rest.
        held = np.pad(data.contacts.any(axis=0), [(0, len(path) - len(data.path)), (0, 0)])
        doubt = np.pad(data.tolerances**2 / 4, [(0, len(path) - len(data.path)), (0, 0)])
        if mechanics := parts.plant.mechanics:
            held[mechanics.speeds] |= held[mechanics.positions]
            doubt[mechanics.speeds] = self.changes[mechanics.speeds, None] ** 2 / 4
        self._guess = path.copy()
        self._guess[: len(data.path)][held[: len(data.path)]] = np.where(data.contacts, data.stops, 0).sum(axis=0)[held[: len(data.path)]]
        self._guess[len(data.path) :] *= ~held[len(data.path) :]
        self._anew, self._doubt = held | data.first, np.where(data.first, 1, doubt + 1e-12)
        self._goes_on = ~np.roll(self._anew, -1, axis=1)

    def copy(self) -> Self:
        return copy(self)

    @property
    def compact(self) -> Parts:
        """Without the weights that are zero."""
        return self.parts.replaced(self.parts.values, self.active)

    @property
    def changes(self) -> np.ndarray:
        """(states,): the usual size of each one's change in a step."""
        changes = np.diff(self.path, axis=1)[:, self.data.free[:-1]]
        return np.sqrt(np.mean(changes**2, axis=1)) + 1e-9

    @property
    def unexplained(self) -> float:
        """The process noise as a share of a state's change, for the state with the most."""
        return float(np.max(np.sqrt(self.noise.process[:, 0]) / self.changes))

    @property
    def misfit(self) -> np.ndarray:
        """(readings, 1): the variance of the innovations."""
        whiten = np.einsum("iit->it", self.kalman.whiten)
        counted = self.kalman.seen & (self.data.ages > 2) & ~self._anew[: len(whiten)] & ~self.noise.wild
        errors = np.where(counted, self.white / (whiten + 1e-300), 0)
        return np.fmin(np.mean(errors**2, axis=1, keepdims=True), 10) + 1e-12

    @property
    def correlation_time(self) -> float:
        """How many innovations are worth one independent one."""
        spectrum = np.abs(np.fft.rfft(self.white, 2 * len(self.data))) ** 2
        covariances = np.fft.irfft(spectrum.sum(axis=0))[: max(len(self.data) // 8, 2)]
        correlations = covariances / (covariances[0] + 1e-300)
        return max(1, 2 * correlations[: np.argmax(np.append(correlations, 0) < 0.1)].sum() - 1)

    @property
    def stops(self) -> np.ndarray:
        """(2, states, 1): those of the recording's that the model would push a state past."""
        data, p, stops = self.data, len(self.data.path), self.parts.plant.stops.copy()
        if data.contacts.any():
            free = np.roll(self.compact.plant.step(self.path, inputs_of(self.compact, data)), 1, axis=1)
            beyond = np.where(data.contacts & ~data.first, (free[:p] - data.stops) * [[[-1]], [[1]]], 0)
            variance = (self.noise.process[:p] + self.noise.sensor) * data.contacts.sum(axis=2, keepdims=True)
            real = beyond.sum(axis=2, keepdims=True) > 4 * np.sqrt(variance)
            stops[:, :p] = np.where(real, data.stops, stops[:, :p])
        return stops

    def track(self, noise: bool = True) -> None:
        """Fit the states, and perhaps the noise, to the parameters as they are."""
        self.path = self._filter()[0]
        if noise:
            self._judge()
            self._update_noise()

    def iterate(self, candidates: np.ndarray | None = None, noise: bool = True) -> None:
        """Any of the parameters `candidates` may become active, and any active one may drop out."""
        filtered, linearised = self._filter()
        chosen = self.active if candidates is None else self.active | candidates
        pushes = sensitivities(self.parts, chosen, self.data, self.path, linearised) * self._goes_on
        responses = self.kalman.responses(np.roll(pushes, 1, axis=2) * self.prior.sd[chosen, None, None])
        slopes = apply(self.kalman.whiten, responses[:, : len(self.white)])
        rows = slopes.reshape(len(slopes), self.white.size)
        self.path, self.weight = filtered, self.temper / self._mean_square
        precision = self.weight * (rows @ rows.T) + np.eye(len(rows))
        self._descend(chosen, candidates is not None, precision, self.weight * (rows @ self.white.ravel()), responses)

        # Both are in units of the prior's sds.
        kept = self.active[chosen]
        self.slopes, self.precision = slopes[kept], precision[np.ix_(kept, kept)]
        self._judge()
        if noise:
            self._update_noise()
        self._update_amplitudes()

    def _predicted(self, following: np.ndarray) -> np.ndarray:
        return np.where(self._anew, self._guess, np.roll(following, 1, axis=1))

    def _filter(self) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The states by the filter of the model as linearised along the path, and that model."""
        data, parts, noise = self.data, self.compact, self.noise
        linearised = parts.plant.linearised(self.path, inputs_of(parts, data))
        process = np.where(self._anew, self._doubt, noise.process * noise.jumps * self.discount)
        sensor = np.where(np.isnan(data.readings), np.inf, noise.sensor * noise.outliers * self.discount)
        self.kalman = Kalman(linearised[1] * self._goes_on[:, None], process, sensor)
        self.white, filtered = self.kalman.innovations(data.readings, self.path, self._predicted(linearised[0]))
        return filtered, linearised

    def _descend(self, chosen: np.ndarray, selecting: bool, precision: np.ndarray, pull: np.ndarray, responses: np.ndarray) -> None:
        """The terms are chosen under the same damping as the step, so that both stay where the
        linearisation holds."""
        prior, old, size = self.prior[chosen], self.parts.values[:, 0], self.kalman.seen.sum() * self.temper
        values, active = old[chosen] / prior.sd, self.active[chosen]
        downhill, before = pull - values + prior.mean / prior.sd, self._cost(self.white, old)
        positive = np.flatnonzero(chosen) < self.parts.actuator.unsigned
        penalties = prior.penalty * (1 + size / 2000)
        for attempt in range(5):
            damped = precision + self._damping * size * np.eye(len(values))
            target = downhill + damped @ values
            kept = select(damped, target, active, penalties, positive) if selecting else active.copy()
            for _ in range(3):  # A delay or a lag that would be negative is zero.
                new = np.zeros(len(values))
                new[kept] = np.nan_to_num(inverse(damped[np.ix_(kept, kept)]) @ target[kept])
                if not (negative := positive & (new < 0)).any():
                    break
                kept &= ~negative
            moved, tried = np.tensordot(new - values, responses, 1), old.copy()
            tried[chosen] = new * prior.sd
            after, white, path = self._tried(tried, self.path + moved - apply(self.kalman.gain, moved[: len(self.white)]))
            # A term that drops out takes its price along.
            allowance = np.sum((penalties + np.log(precision.diagonal()) / 2)[active & ~kept])
            if not attempt and not after < before + allowance:
                before, self.white, self.path = self._tried(old, self.path)
            if after < before + allowance:
                self.parts, self.path, self.white = self.parts.replaced(tried[:, None]), path, white
                self.active = (self.parts.values[:, 0] != 0) | (self.active & (self.prior.penalty == 0))
                self._damping = self._damping / 10 if self._damping > 0.01 else 0.0
                return
            self._damping = min(max(15 * self._damping, 0.1), 1e5)
        self._damping /= 1e3

    def _cost(self, white: np.ndarray, values: np.ndarray) -> float:
        deviations = ((values - self.prior.mean) / self.prior.sd)[values != 0]
        return (self.weight * np.sum(white**2) + deviations @ deviations) / 2

    def _tried(self, values: np.ndarray, path: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost of other parameters, their innovations and their states. What Newton's method
        has not settled of those counts against them."""
        parts, white, doubt = self.parts.replaced(values[:, None], values != 0), np.full(self.white.shape, np.inf), 0.0
        inputs = inputs_of(parts, self.data)
        for _ in range(4):
            predicted, last = self._predicted(parts.plant.step(path, inputs)), white
            white, path = self.kalman.innovations(self.data.readings, path, predicted)
            if (doubt := self.weight * np.sum((white - last) ** 2)) < 0.001 * white.size * self.temper:
                break
        return self._cost(white, values) + doubt, white, path

    @property
    def _mean_square(self) -> float:
        """Of the whitened innovations."""
        return float(np.mean(self.white[self.kalman.seen & (self.discount == 1)] ** 2)) + 1e-12

    def _judge(self) -> None:
        """Laplace's approximation of the log evidence."""
        prior, noise, count = self.prior[self.active], self.noise, self.kalman.seen.sum()
        deviations = (self.parts.values[self.active, 0] - prior.mean) / prior.sd
        fit = self.kalman.log_precision - count / 2 * np.log(np.sum(self.white**2) / count + 1e-12)
        tails = 2 * (np.log(noise.jumps).sum() + np.log(noise.outliers).sum())
        complexity = (deviations @ deviations + np.linalg.slogdet(self.precision)[1]) / 2 + prior.penalty.sum()
        self.evidence = float(np.nan_to_num(fit - tails - complexity, nan=-1e30))

    def _update_noise(self) -> None:
        seen, current = self.kalman.seen, self.discount == 1
        freedom = max(1 - self.active.sum() / seen.sum(), 0.3)
        counted = ~self._anew & current, seen & current
        self.noise = self.noise.updated(self.kalman, self.white / np.sqrt(freedom), self._mean_square / freedom, counted)

    def _update_amplitudes(self) -> None:
        """MacKay's update of each GP's variance, for each row that it acts on."""
        if not (gps := self.parts.plant.residual.gps):
            return
        settled, sd = np.zeros(len(self.active)), self.prior.sd.copy()
        settled[self.active] = 1 - inverse(self.precision).diagonal()
        tables = [self.parts.split(table) for table in (sd, settled, self.parts.values[:, 0])]
        for k, gp in enumerate(gps):
            (amplitudes, shares, values), rows = [table[f"gp {k}"] for table in tables], gp.weights.rows
            wanted = np.sqrt(np.bincount(rows, values**2) / np.maximum(np.bincount(rows, shares), 1e-9))[rows]
            amplitudes[:] = np.clip(wanted, amplitudes / 3, np.minimum(amplitudes * 5, 3)).clip(1e-8)
        self.prior = replace(self.prior, sd=sd)
