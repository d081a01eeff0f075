"""A time-varying Kalman filter over a whole recording, with no loop over its steps.

The filter's covariances come from one banded Cholesky factor, and its recursions are banded
triangular systems. Time is the last axis, and the first states are the ones that are read.
"""

import numpy as np

from fewtries.banded import Recursion, cholesky, product, sweep


class Kalman:
    """For x[t + 1] = A[t] x[t] + noise, with `transitions` A. A is zero at a trial's end.

    `process` is the variance that enters each state at each step, and at a trial's start the
    prior's. `sensor` is each reading's variance, and infinite for a missing one.
    """

    def __init__(self, transitions: np.ndarray, process: np.ndarray, sensor: np.ndarray) -> None:
        self.transitions = transitions
        self.process = process
        self.sensor = sensor
        self.seen = np.isfinite(sensor)
        n, steps = process.shape
        p = len(sensor)
        rows = np.arange(n)

        # The information matrix of all states is block tridiagonal. Each block of its Cholesky
        # factor holds the filter's information at that step, and the term `ahead` from the next.
        weighted = transitions / np.roll(process, -1, axis=1)[:, None]
        ahead = product(transitions.swapaxes(0, 1), weighted)
        blocks = ahead.copy()
        blocks[rows, rows] += 1 / process + np.pad(1 / sensor, [(0, n - p), (0, 0)])
        roots = cholesky(blocks, -weighted)
        filtered = sweep(product(roots, roots.swapaxes(0, 1)) - ahead, 1e-13 * blocks[rows, rows])
        covariance = product(product(transitions, filtered), transitions.swapaxes(0, 1))
        covariance = np.roll(covariance, 1, axis=2)
        covariance[rows, rows] += process

        # Updating by one reading at a time also whitens the innovations.
        self.gain, self.whiten = np.zeros((n, p, steps)), np.zeros((p, p, steps))
        for i in range(p):
            precision = 1 / (np.maximum(covariance[i, i], 0) + sensor[i])
            innovation = np.eye(p)[i, :, None] - self.gain[i]
            gain = covariance[i] * precision
            self.whiten[i] = innovation * np.sqrt(precision)
            self.gain += gain[:, None] * innovation
            covariance -= gain[:, None] * covariance[i]
        self.covariance = covariance
        closed = transitions.copy()
        closed[:, :p] -= product(transitions, self.gain)
        self._recursion = Recursion(closed)

    def innovations(
        self, readings: np.ndarray, path: np.ndarray, predicted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The whitened innovations and the filtered states, by one step of Newton's method from a
        guess: the states `path`, from each of which the model has `predicted` the next."""
        defects = self.corrected(predicted, readings) - path
        pushes = np.roll(apply(self.transitions, defects), 1, axis=1)
        correction = np.nan_to_num(self._recursion.forward(pushes[None])[0])
        predicted = predicted + np.clip(correction, -10, 10)
        errors = np.where(self.seen, readings - predicted[: len(readings)], 0)
        return apply(self.whiten, errors), self.corrected(predicted, readings)

    def corrected(self, predicted: np.ndarray, readings: np.ndarray) -> np.ndarray:
        errors = np.where(self.seen, readings - predicted[: len(readings)], 0)
        return predicted + apply(self.gain, errors)

    def responses(self, pushes: np.ndarray) -> np.ndarray:
        """The response of the predicted states to each of `pushes` (k, states, steps)."""
        return np.clip(np.nan_to_num(self._recursion.forward(pushes), copy=False), -1e12, 1e12)

    def scores(self, white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each series of whitened innovations (k, readings, steps): the smoothed process noise
        and sensor noise, each divided by its variance (Durbin and Koopman, section 4.5)."""
        n, p = len(self.process), len(self.sensor)
        weighted = np.pad(apply(self.whiten.swapaxes(0, 1), white), [(0, 0), (0, n - p), (0, 0)])
        process = self._recursion.backward(weighted)
        later = apply(self.transitions.swapaxes(0, 1), np.roll(process, -1, axis=2))
        return process, (process - later)[:, :p] * self.seen

    @property
    def log_precision(self) -> float:
        """Half the log determinant of the precision of all innovations."""
        return float(np.log(np.einsum("iit->it", self.whiten)[self.seen]).sum())


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(rows, columns, steps) times (..., columns, steps)."""
    return np.einsum("ijt,...jt->...it", matrices, vectors)
