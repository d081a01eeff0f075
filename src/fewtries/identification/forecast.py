"""Open-loop forecasts."""

import jax
import numpy as np

from fewtries.core import Array, namespace
from fewtries.identification.fit import Fit
from fewtries.identification.kalman import Kalman, apply
from fewtries.identification.recording import Recording
from fewtries.models.interface import Model
from fewtries.models.plant import jacobian

import os; DEBUG=os.environ.get('D2')
PATHS=[]
COMPILED = 1500
"""A rollout of more steps than this is worth compiling."""


def filtered(model: Model, data: Recording) -> tuple[np.ndarray, np.ndarray]:
    """The state at each step given the readings so far, and its covariance."""
    inputs = np.vstack([data.disturbances, data.actions])
    first = model.start(data.path[:, data.first], data.disturbances[:, data.first], data.actions[:, data.first])
    guess, n = first[:, np.cumsum(data.first) - 1], len(first)
    guess[: len(data.path)] = data.path
    spread = np.where(model.process_sd > 0, 1, 0.01)
    process, path = np.where(data.first, spread, model.process_sd**2 + 1e-12), guess
    sensor = np.where(np.isnan(data.readings), np.inf, model.sensor_sd**2)
    for _ in range(8):
        following, slopes = jacobian(lambda x: model.step(x[:n], x[n:]), np.vstack([path, inputs]), np.arange(n))
        kalman, last = Kalman(slopes * ~data.last, process, sensor), path
        path = kalman.innovations(data.readings, path, np.where(data.first, guess, np.roll(following, 1, axis=1)))[1]
        if np.abs(path - last).max() < 1e-5:
            break
    return path, kalman.covariance


def rollout(model: Model, state: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The readings (steps, readings, n), normalised, under `inputs` (steps, inputs, 1 or n)."""

    def step(state: Array, now: Array) -> tuple[Array, Array]:
        xp = namespace(state)
        state = xp.minimum(xp.maximum(model.step(state, now + 0 * state[:1]), -1e4), 1e4)
        return state, state[: len(model.sensor_sd)]

    if len(inputs) > COMPILED:
        return np.array(jax.lax.scan(step, state, inputs)[1])
    path = []
    for now in inputs:
        state, readings = step(state, now)
        path.append(readings)
    return np.array(path)


class Mirrored:
    """Standard normal draws in pairs of opposites. The first column is zero."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def __call__(self, rows: int, columns: int) -> np.ndarray:
        half = self._rng.standard_normal((rows, columns // 2, 1))
        return np.pad((half * [1, -1]).reshape(rows, columns // 2 * 2), [(0, 0), (1, 0)])[:, :columns]


def forecast(fit: Fit, past: Recording, starts: np.ndarray, inputs: np.ndarray, rng: np.random.Generator, particles: int = 25) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of the readings, (steps, readings, windows) and normalised, that follow the
    steps `starts` of `past` under `inputs` (steps, inputs, windows).

    The members vote, each with the weight that it has earned at that horizon.
    """
    ahead, normal, paths, variances, scores = np.log2(np.arange(1, len(inputs) + 1)), Mirrored(rng), [], [], []

    def by_step(table: np.ndarray) -> np.ndarray:
        return np.transpose([np.interp(ahead, np.arange(len(table)) + 0.5, column) for column in table.T])[..., None]

    def drawn(rows: int, _: int = 0) -> np.ndarray:
        return np.tile(normal(rows, particles), len(starts))

    for member in fit.members:
        model, octaves = member.model, member.validation.octaves.mean(axis=1, keepdims=True)
        states, covariances = (table[..., starts] for table in filtered(model, past))
        strengths, axes = np.linalg.eigh(covariances.T)
        roots = (axes * np.sqrt(np.maximum(strengths, 0))[:, None]).transpose(1, 2, 0)
        first = states.repeat(particles, axis=1) + apply(roots.repeat(particles, axis=2), drawn(len(states)))
        path = rollout(model.sample(drawn, first.shape[1]), first, inputs.repeat(particles, axis=2) if len(starts) > 1 else inputs)
        path = np.nan_to_num(path, nan=1e4).reshape(*path.shape[:2], len(starts), particles)
        # A few particles that run away must not set the width.
        sd = np.quantile(np.abs(path[..., 1:] - path[..., :1]), 0.85, axis=3) / 1.44
        growth = 2 ** (np.maximum(ahead - len(octaves), 0) * np.clip(np.diff(octaves[-2:, 0]).sum() / 1.4, 0, 0.5))[:, None, None]
        paths.append(path[..., 0])
        variances.append(sd**2 + (by_step(member.validation.sd) * growth) ** 2)
        if DEBUG: PATHS.append(model.units.physical(path[...,0]))
        octaves[-1] = octaves[-2:].mean()
        scores.append(by_step(octaves) + member.handicap)
    weights = np.exp(-1.5 * (scores - np.min(scores, axis=0))) + np.zeros_like(paths)
    weights /= weights.sum(axis=0)
    median = np.quantile(paths, 0.5, axis=0, weights=weights, method="inverted_cdf")
    own = np.quantile(variances, 0.5, axis=0, weights=weights, method="inverted_cdf")
    offsets = np.clip(paths - median, -3 * np.sqrt(own), 3 * np.sqrt(own))
    return _within_reason(fit.recording, median + np.sum(weights * offsets, axis=0), own + np.average((paths - median) ** 2, axis=0, weights=weights**0.3).clip(max=25 * own))


def _within_reason(data: Recording, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the model knows less of a reading than its recorded spread tells, that takes over,
    unless the model is sure that the reading leaves it."""
    centre, spread = data.path.mean(axis=1, keepdims=True), data.path.var(axis=1, keepdims=True) + 1e-12
    sure = np.maximum(np.maximum.accumulate(variance / spread), (variance / spread)) 
    surprise = np.maximum((mean - centre) ** 2 / (variance + spread) / 16, 1)
    share = 1 / (1 + (sure / surprise**4) ** 2)
    return centre + share * (mean - centre), np.sqrt(share * variance + (1 - share) * 1.3 * spread)
