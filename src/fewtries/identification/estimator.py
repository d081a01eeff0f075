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

HUGE = 1e15


class Estimator:
    """The state of a fit. `data` is normalised, and `path` is a first guess at the states.

    Its arrays are replaced and never changed in place, so that copies may share them.
    """

    # The iterations set these.
    kalman: Kalman
    white: np.ndarray  # (readings, steps): the whitened innovations
    weight: float  # of their squares in the cost
    slopes: np.ndarray  # (active parameters, readings, steps): of the whitened predictions
    precision: np.ndarray  # of the active parameters

    def __init__(
        self, data: Recording, parts: Parts, prior: Prior, noise: Noise, path: np.ndarray
    ) -> None:
        self.data = data
        self.parts = parts
        self.prior = prior
        self.noise = noise
        self.path = path
        self.active = (parts.values[:, 0] != 0) | ((prior.penalty == 0) & (prior.stage == FIRST))
        self.evidence = -np.inf
        self.temper = 1.0  # how much an innovation counts
        self.discount = np.ones(len(data))  # factors on each step's noise
        self.parents: tuple[int, ...] = ()  # the rows on which hidden states act
        self._damping = 0.0

        # The filter restarts all states at a segment's start. It also restarts one that lies at an
        # end stop, since the force of the stop is unknown.
        held, self._restart_mean, variance = self._at_stops()
        self._restarts = held | data.first
        self._restart_variance = np.where(data.first, 1, variance + 1e-12)
        self._goes_on = ~np.roll(self._restarts, -1, axis=1)

    def _at_stops(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where a stop holds each state, and its mean and variance then. A held speed is zero."""
        data = self.data
        p = len(data.path)
        padding = [(0, len(self.path) - p), (0, 0)]
        held = np.pad(data.contacts.any(axis=0), padding)
        variance = np.pad(data.tolerances**2 / 50, padding)
        if mechanics := self.parts.plant.mechanics:
            held[mechanics.speeds] |= held[mechanics.positions]
            variance[mechanics.speeds] = self.changes[mechanics.speeds, None] ** 2 / 4
            variance[mechanics.speeds] += variance[mechanics.positions] / mechanics.rates**2
        # Just before a state is seen to leave its stop, it may be moving already.
        stays = np.roll(held, -2, axis=1) & np.roll(held, -1, axis=1)
        stops = np.pad(np.where(data.contacts, data.stops, 0).sum(axis=0), padding)
        return held, np.where(held, stops, self.path), variance * np.where(stays, 1, 30)

    def copy(self) -> Self:
        return copy(self)

    @property
    def compact(self) -> Parts:
        """The model without the weights that are zero."""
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
        settled = (self.data.ages > 2) & ~self._restarts[: len(whiten)]
        counted = self.kalman.seen & settled & ~self.noise.wild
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
        """(2, states, 1): the recording's apparent stops that the model would push a state past."""
        data, stops = self.data, self.parts.plant.stops.copy()
        if not data.contacts.any():
            return stops
        p = len(data.path)
        parts = self.compact
        predicted = np.roll(parts.plant.step(self.path, inputs_of(parts, data)), 1, axis=1)
        outwards = np.array([-1, 1])[:, None, None]
        overshoot = np.where(
            data.contacts & ~data.first, (predicted[:p] - data.stops) * outwards, 0
        )
        counts = data.contacts.sum(axis=2, keepdims=True)
        variance = (self.noise.process[:p] + self.noise.sensor) * counts
        real = overshoot.sum(axis=2, keepdims=True) > 4 * np.sqrt(variance)
        stops[:, :p] = np.where(real, data.stops, stops[:, :p])
        return stops

    def track(self, noise: bool = True) -> None:
        """Fit the states, and perhaps the noise, to the parameters as they are."""
        self.path = self._filter()[0]
        if noise:
            self._judge()
            self._update_noise()

    def iterate(self, candidates: np.ndarray | None = None, noise: bool = True) -> None:
        """One step, in which any of `candidates` may become active and any other may drop out."""
        filtered, linearised = self._filter()
        chosen = self.active if candidates is None else self.active | candidates
        pushes = sensitivities(self.parts, chosen, self.data, self.path, linearised) * self._goes_on
        pushes = np.roll(pushes, 1, axis=2) * self.prior.sd[chosen, None, None]
        responses = _bounded(self.kalman.responses(pushes))
        slopes = _bounded(apply(self.kalman.whiten, responses[:, : len(self.white)]))
        rows = slopes.reshape(len(slopes), self.white.size)
        self.path = filtered
        self.weight = self.temper / self._mean_square
        precision = self.weight * (rows @ rows.T) + np.eye(len(rows))
        gradient = self.weight * (rows @ self.white.ravel())
        self._descend(chosen, candidates is not None, precision, gradient, responses)

        # Both are in units of the prior's sds.
        kept = self.active[chosen]
        self.slopes = slopes[kept]
        self.precision = precision[np.ix_(kept, kept)]
        self._judge()
        if noise:
            self._update_noise()
        self._update_amplitudes()

    def _predicted(self, following: np.ndarray) -> np.ndarray:
        return np.where(self._restarts, self._restart_mean, np.roll(following, 1, axis=1))

    def _filter(self) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The states by the filter of the model as linearised along the path, and that model."""
        data, parts, noise = self.data, self.compact, self.noise
        linearised = parts.plant.linearised(self.path, inputs_of(parts, data))
        process = noise.process * noise.jumps * self.discount
        sensor = noise.sensor * noise.outliers * self.discount
        self.kalman = Kalman(
            linearised[1] * self._goes_on[:, None],
            np.where(self._restarts, self._restart_variance, process),
            np.where(np.isnan(data.readings), np.inf, sensor),
        )
        predicted = self._predicted(linearised[0])
        white, filtered = self.kalman.innovations(data.readings, self.path, predicted)
        self.white = _bounded(white)
        return np.where(np.abs(filtered) < HUGE, filtered, self.path), linearised

    def _descend(
        self,
        chosen: np.ndarray,
        selecting: bool,
        precision: np.ndarray,
        gradient: np.ndarray,
        responses: np.ndarray,
    ) -> None:
        """A Levenberg-Marquardt step, from the `gradient` of the log likelihood.

        Terms are selected under the same damping as the step, so that both stay where the
        linearisation holds.
        """
        prior, active = self.prior[chosen], self.active[chosen]
        old = self.parts.values[:, 0]
        values = old[chosen] / prior.sd
        size = self.kalman.seen.sum() * self.temper
        downhill = gradient - values + prior.mean / prior.sd
        before = self._cost(self.white, old)
        positive = np.flatnonzero(chosen) < self.parts.actuator.unsigned
        penalties = prior.penalty * (1 + size / 2000)
        for attempt in range(5):
            damped = precision + self._damping * size * np.eye(len(values))
            target = downhill + damped @ values
            kept = select(damped, target, active, penalties, positive) if selecting else active
            new, kept = _solve_nonnegative(damped, target, kept, positive)
            tried = old.copy()
            tried[chosen] = new * prior.sd
            moved = np.tensordot(new - values, responses, 1)
            guess = self.path + moved - apply(self.kalman.gain, moved[: len(self.white)])
            after, white, path = self._tried(tried, guess)
            # The cost may rise by as much as the evidence gains from the terms that drop out.
            allowance = np.sum((penalties + np.log(precision.diagonal()) / 2)[active & ~kept])
            if not attempt and not after < before + allowance:
                before, self.white, self.path = self._tried(old, self.path)
            if after < before + allowance:
                self.parts = self.parts.replaced(tried[:, None])
                self.path, self.white = path, white
                permanent = self.active & (self.prior.penalty == 0)
                self.active = (self.parts.values[:, 0] != 0) | permanent
                self._damping = self._damping / 10 if self._damping > 0.01 else 0.0
                return
            self._damping = min(max(15 * self._damping, 0.1), 1e5)
        self._damping /= 1e3

    def _cost(self, white: np.ndarray, values: np.ndarray) -> float:
        deviations = ((values - self.prior.mean) / self.prior.sd)[values != 0]
        return (self.weight * np.sum(white**2) + deviations @ deviations) / 2

    def _tried(self, values: np.ndarray, path: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost, the innovations and the states under other parameters.

        If Newton's method has not converged on the states, its last change is added to the cost.
        """
        parts = self.parts.replaced(values[:, None], values != 0)
        inputs = inputs_of(parts, self.data)
        white = np.full(self.white.shape, np.inf)
        unsettled = 0.0
        for _ in range(4):
            last = white
            predicted = self._predicted(parts.plant.step(path, inputs))
            white, path = self.kalman.innovations(self.data.readings, path, predicted)
            unsettled = self.weight * np.sum((white - last) ** 2)
            if unsettled < 0.001 * white.size * self.temper:
                break
        return self._cost(white, values) + unsettled, white, path

    @property
    def _mean_square(self) -> float:
        """The mean square of the whitened innovations."""
        return float(np.mean(self.white[self.kalman.seen & (self.discount == 1)] ** 2)) + 1e-12

    def _judge(self) -> None:
        """Laplace's approximation of the log evidence."""
        prior, noise = self.prior[self.active], self.noise
        count = self.kalman.seen.sum()
        deviations = (self.parts.values[self.active, 0] - prior.mean) / prior.sd
        fit = self.kalman.log_precision - count / 2 * np.log(np.sum(self.white**2) / count + 1e-12)
        tails = 2 * (np.log(noise.jumps).sum() + np.log(noise.outliers).sum())
        log_determinant = np.linalg.slogdet(self.precision)[1]
        complexity = (deviations @ deviations + log_determinant) / 2 + prior.penalty.sum()
        self.evidence = float(np.nan_to_num(fit - tails - complexity, nan=-1e30))

    def _update_noise(self) -> None:
        seen, current = self.kalman.seen, self.discount == 1
        freedom = max(1 - self.active.sum() / seen.sum(), 0.3)
        counted = ~self._restarts & current, seen & current
        self.noise = self.noise.updated(
            self.kalman, self.white / np.sqrt(freedom), self._mean_square / freedom, counted
        )

    def _update_amplitudes(self) -> None:
        """MacKay's update of each GP's variance, for each row that it acts on."""
        if not (gps := self.parts.plant.residual.gps):
            return
        determined = np.zeros(len(self.active))  # by the data, as a share
        determined[self.active] = 1 - inverse(self.precision).diagonal()
        sd = self.prior.sd.copy()
        tables = [self.parts.split(table) for table in (sd, determined, self.parts.values[:, 0])]
        for k, gp in enumerate(gps):
            amplitudes, shares, values = (table[f"gp {k}"] for table in tables)
            rows = gp.weights.rows
            variances = np.bincount(rows, values**2) / np.maximum(np.bincount(rows, shares), 1e-9)
            limits = amplitudes / 3, np.minimum(amplitudes * 5, 3)
            amplitudes[:] = np.clip(np.sqrt(variances)[rows], *limits).clip(1e-8)
        self.prior = replace(self.prior, sd=sd)


def _bounded(table: np.ndarray) -> np.ndarray:
    """A free run of a chaotic model overflows. It is then a very bad fit, and still a fit."""
    return np.fmax(np.fmin(table, HUGE, out=table), -HUGE, out=table)


def _solve_nonnegative(
    precision: np.ndarray, target: np.ndarray, kept: np.ndarray, positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """precision^-1 target for the `kept` parameters, and which of them remain. One that must be
    `positive`, such as a delay, drops out if it would be negative."""
    solution = np.zeros(len(target))
    for _ in range(3):
        solution[:] = 0
        solution[kept] = np.nan_to_num(inverse(precision[np.ix_(kept, kept)]) @ target[kept])
        negative = positive & (solution < 0)
        if not negative.any():
            break
        kept = kept & ~negative
    return solution, kept
