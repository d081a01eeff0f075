"""Fitting a model by the innovations of its own Kalman filter.

Each iteration takes a Levenberg-Marquardt step on the parameters, with the filter's gains held, and
then updates the noise. Errors have heavy tails: one beyond a few sds gets the variance that brings
it back within them.
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewtries.identification.kalman import Kalman, apply
from fewtries.identification.recording import Recording
from fewtries.identification.selection import inverse, select
from fewtries.identification.sensitivities import inputs_of, sensitivities
from fewtries.models.parts import Parts


@dataclass(frozen=True)
class Prior:
    """A spike at zero and a Gaussian slab, for each parameter."""

    mean: np.ndarray
    sd: np.ndarray
    penalty: np.ndarray  # the log odds of zero; 0 if it is never zero
    stage: np.ndarray  # from which on it is a candidate

    @classmethod
    def joined(cls, *parts: "Prior") -> Self:
        tables = [np.broadcast_arrays(*vars(part).values()) for part in parts]
        return cls(
            *[
                np.concatenate([np.ravel(t) for t in column]).astype(float)
                for column in zip(*tables, strict=True)
            ]
        )


@dataclass(frozen=True)
class Noise:
    process: np.ndarray  # (states, 1): variances
    sensor: np.ndarray  # (readings, 1)
    least: np.ndarray  # (readings, 1): what quantisation alone gives


class Estimator:
    """`data` is normalised, and `path` is a first guess at the states."""

    def __init__(
        self, data: Recording, parts: Parts, prior: Prior, noise: Noise, path: np.ndarray
    ) -> None:
        self.parts, self.prior, self.noise = parts, prior, noise
        self.active = (parts.values[:, 0] != 0) | ((prior.penalty == 0) & (prior.stage == 0))
        self.damping, self.temper, self.evidence, self.scale = 1e-4, 1.0, -np.inf, 1.0
        self.parents: tuple[int, ...] = ()
        self.use(data, path)

    def use(self, data: Recording, path: np.ndarray) -> None:
        self.data, self.path, self.guess = data, path, path
        self.jumps, self.outliers = np.ones(path.shape), np.ones(data.readings.shape)
        # A stop pushes back by as much as it needs to, so its steps say nothing of its row.
        self.unmodelled = (
            np.pad(data.contacts.any(axis=0), [(0, len(path) - len(data.path)), (0, 0)])
            | data.first
        )
        if mechanics := self.parts.plant.mechanics:
            self.unmodelled[mechanics.speeds] |= self.unmodelled[mechanics.positions]
        self.discount = np.ones(len(data))
        self.reach = 25 * self.changes[:, None] ** 2

    def copy(self) -> Self:
        return copy(self)

    @property
    def compact(self) -> Parts:
        return self.parts.replaced(self.parts.values, self.active)

    def predicted(self, following: np.ndarray) -> np.ndarray:
        return np.where(self.data.first, self.guess, np.roll(following, 1, axis=1))

    def filter(self) -> tuple[np.ndarray, ...]:
        """Linearise the model along the path, and correct the path."""
        data, parts = self.data, self.compact
        linearised = parts.plant.linearised(self.path, inputs_of(parts, data))
        process = np.where(
            self.unmodelled,
            np.where(data.first, 1, self.reach),
            self.noise.process * self.jumps * self.discount,
        )
        sensor = np.where(
            np.isnan(data.readings), np.inf, self.noise.sensor * self.outliers * self.discount
        )
        self.kalman = Kalman(linearised[1] * ~data.last, process, sensor)
        self.white, self.filtered = self.kalman.innovations(
            data.readings, self.path, self.predicted(linearised[0])
        )
        return linearised

    def track(self, iterations: int) -> None:
        """Fit the noise alone."""
        for _ in range(iterations):
            self.filter()
            self.path = self.filtered
            self._judge()
            self._update_noise()

    @property
    def stops(self) -> np.ndarray:
        """(2, states, 1): those of the recording's that the model would push a state past."""
        data, p, stops = self.data, len(self.data.path), self.parts.plant.stops.copy()
        if data.contacts.any():
            free = np.roll(
                self.compact.plant.step(self.path, inputs_of(self.compact, data)), 1, axis=1
            )[:p]
            beyond = np.where(
                data.contacts & ~data.first, (free - data.stops) * [[[-1]], [[1]]], 0
            ).sum(axis=2, keepdims=True)
            noise = np.sqrt(
                (self.noise.process[:p] + self.noise.sensor)
                * data.contacts.sum(axis=2, keepdims=True)
            )
            stops[:, :p] = np.where(beyond > 4 * noise, data.stops, stops[:, :p])
        return stops

    @property
    def wild(self) -> np.ndarray:
        """Which readings count for next to nothing."""
        return self.outliers > 1e3

    @property
    def changes(self) -> np.ndarray:
        """(states,): the usual size of each one's change in a step."""
        return (
            np.sqrt(np.mean(np.diff(self.path, axis=1)[:, self.data.free[:-1]] ** 2, axis=1)) + 1e-9
        )

    @property
    def unexplained(self) -> float:
        """The process noise as a share of a state's change, for the state with the most."""
        return float(np.max(np.sqrt(self.noise.process[:, 0]) / self.changes))

    @property
    def misfit(self) -> np.ndarray:
        """(readings, 1): the variance of the innovations."""
        whiten = np.einsum("iit->it", self.kalman.whiten)
        errors = np.where(
            self.kalman.seen & (self.data.ages > 2) & ~self.unmodelled[: len(whiten)] & ~self.wild,
            self.white / (whiten + 1e-300),
            0,
        )
        return np.mean(errors**2, axis=1, keepdims=True) + 1e-12

    def iterate(self, candidates: np.ndarray | None = None, noise: bool = True) -> float:
        """Returns by how much the log posterior rose. `candidates` may join the active set."""
        prior, linearised = self.prior, self.filter()
        chosen = self.active if candidates is None else self.active | candidates
        pushes = (
            sensitivities(self.parts, chosen, self.data, self.path, linearised) * ~self.data.last
        )
        responses = self.kalman.responses(np.roll(pushes, 1, axis=2))
        sd = prior.sd[chosen]
        slopes = apply(self.kalman.whiten, responses[:, : len(self.white)]) * sd[:, None, None]
        self.scale = self._mean_square
        self.weight = self.temper / self.scale
        rows = slopes.reshape(len(sd), self.white.size)
        gram, pull = self.weight * (rows @ rows.T), self.weight * (rows @ self.white.ravel())
        values = self.parts.values[chosen, 0] / sd
        precision, mean = gram + np.eye(len(sd)), prior.mean[chosen] / sd
        keep = np.ones(len(sd), bool)
        positive = np.flatnonzero(chosen) < self.parts.actuator.unsigned
        if candidates is not None:
            penalties = prior.penalty[chosen] * (1 + self.kalman.seen.sum() * self.temper / 2000)
            keep = select(
                precision, pull + gram @ values + mean, self.active[chosen], penalties, positive
            )
        self.path = self.filtered
        gain = self._descend(chosen, keep, precision, pull - (values - mean), responses, positive)

        kept = self.active[chosen]
        self.slopes, self.precision = slopes[kept], precision[np.ix_(kept, kept)]
        self._judge()
        if noise:
            self._update_noise()
        self._update_amplitudes()
        return gain

    def _descend(self, chosen, keep, precision, downhill, responses, positive) -> float:
        prior, data, kalman = self.prior, self.data, self.kalman
        old, sd = self.parts.values[:, 0], prior.sd[chosen]

        def cost(white: np.ndarray, values: np.ndarray) -> float:
            deviations = ((values - prior.mean) / prior.sd)[values != 0]
            return (self.weight * np.sum(white**2) + deviations @ deviations) / 2

        def tried(values: np.ndarray, path: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            parts, white = self.parts.replaced(values[:, None], values != 0), np.inf
            inputs = inputs_of(parts, data)
            for _ in range(4):
                predicted, last = self.predicted(parts.plant.step(path, inputs)), white
                white, path = kalman.innovations(data.readings, path, predicted)
                if (
                    doubt := self.weight * np.sum((white - last) ** 2)
                ) < 0.001 * white.size * self.temper:
                    break
            return cost(white, values) + doubt, white, path

        before, values = cost(self.white, old), old[chosen] / sd
        allowance = np.sum(
            (prior.penalty[chosen] + np.log(precision.diagonal()) / 2)[~keep & (values != 0)]
        )
        for share in (1, 0.5, 0.2, 0.05):
            free = keep.copy()
            for _ in range(2):  # A delay or a lag that would be negative is zero.
                step, damped = -values * ~free, precision[np.ix_(free, free)]
                damped = damped + self.damping * np.diag(damped.diagonal())
                step[free] = inverse(damped) @ (downhill - precision @ step)[free]
                if not (negative := free & positive & (values + step < 0)).any():
                    break
                free &= ~negative
            new = old.copy()
            new[chosen] = np.where(~free & (share == 1), 0, (values + share * step) * sd)
            moved = np.tensordot(share * step * sd, responses, 1)
            after, white, path = tried(
                new, self.path + moved - apply(kalman.gain, moved[: len(self.white)])
            )
            if share == 1 and not after < before + allowance:
                before, self.white, self.path = tried(old, self.path)
            if after < before + share * allowance:
                self.parts, self.path, self.white = self.parts.replaced(new[:, None]), path, white
                self.active = (self.parts.values[:, 0] != 0) | (self.active & (prior.penalty == 0))
                self.damping = max(self.damping / (30 if share == 1 else 1), 1e-12)
                return before - after
            self.damping = min(max(self.damping * 10, 1e-8), 1)
        return 0.0

    @property
    def _mean_square(self) -> float:
        """Of the whitened innovations."""
        counted = self.kalman.seen & (self.discount == 1)
        return float(np.sum(self.white[counted] ** 2) / counted.sum()) + 1e-12

    def _judge(self) -> None:
        """Laplace's approximation of the log evidence."""
        prior, active, count = self.prior, self.active, self.kalman.seen.sum()
        deviations = ((self.parts.values[:, 0] - prior.mean) / prior.sd)[active]
        fit = self.kalman.log_precision - count / 2 * np.log(np.sum(self.white**2) / count + 1e-12)
        fit -= 2 * (np.log(self.jumps).sum() + np.log(self.outliers).sum())
        self.complexity = (
            deviations @ deviations + np.linalg.slogdet(self.precision)[1]
        ) / 2 + prior.penalty[active].sum()
        self.evidence = fit - self.complexity

    def _update_noise(self) -> None:
        """MacKay's fixed point: each variance is scaled by the size of its scores, over that of the
        scores of white noise."""
        data, noise, seen = self.data, self.noise, self.kalman.seen
        probes = np.random.default_rng(0).standard_normal(
            (2000 // len(data) + 2, *self.white.shape)
        )
        scores = self.kalman.scores(np.concatenate([self.white[None], probes * seen]))
        freedom = max(1 - self.active.sum() / seen.sum(), 0.3)
        updated, current = [], self.discount == 1
        for score, variance, factors, counted in zip(
            scores,
            (noise.process, noise.sensor),
            (self.jumps, self.outliers),
            (~self.unmodelled & current, seen & current),
            strict=True,
        ):
            squares = score**2 * factors * counted
            found, expected = (
                squares[0].mean(axis=1, keepdims=True) / freedom,
                squares[1:].mean(axis=(0, 2))[:, None],
            )
            ratio = np.clip((found + 1e-300) / (expected + 1e-300), 1e-4, 1e4)
            # Those that the data hardly see move slowly otherwise.
            overall = self._mean_square / freedom
            sizes = squares[0] * factors / (found + 1e-300)
            updated += [
                variance * overall * np.clip(ratio / overall, 0.1, 10) ** 1.5,
                np.clip(np.sqrt(factors * np.maximum(sizes / 16, 1)), 1, 1e8),
            ]
        process, self.jumps, sensor, self.outliers = updated
        self.noise = replace(
            noise, process=np.clip(process, 1e-12, 10), sensor=np.clip(sensor, noise.least, 10)
        )

    def _update_amplitudes(self) -> None:
        """MacKay's update of each GP's variance, for each row that it acts on."""
        gps = self.parts.plant.residual.gps
        if not gps:
            return
        settled, sd = np.zeros(len(self.active)), self.prior.sd.copy()
        settled[self.active] = 1 - inverse(self.precision).diagonal()
        tables = [self.parts.split(table) for table in (sd, settled, self.parts.values[:, 0])]
        for k, gp in enumerate(gps):
            (amplitudes, shares, values), rows = (
                [table[f"gp {k}"] for table in tables],
                gp.weights.rows,
            )
            wanted = np.sqrt(
                np.bincount(rows, values**2) / np.maximum(np.bincount(rows, shares), 1e-9)
            )[rows]
            amplitudes[:] = np.clip(wanted, amplitudes / 3, np.minimum(amplitudes * 5, 3)).clip(
                1e-8
            )
        self.prior = replace(self.prior, sd=sd)

    @property
    def correlation_time(self) -> float:
        """How many innovations are worth one independent one."""
        spectrum = np.abs(np.fft.rfft(self.white, 2 * self.white.shape[1])) ** 2
        covariances = np.fft.irfft(spectrum.sum(axis=0))[: max(self.white.shape[1] // 8, 2)]
        correlations = covariances / (covariances[0] + 1e-300)
        return max(2 * correlations[: np.argmax(np.append(correlations, 0) < 0.1)].sum() - 1, 1)
