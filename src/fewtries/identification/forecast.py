"""Open-loop forecasts, with bands that are calibrated on held-out errors. Units are normalised."""

import jax
import numpy as np

from fewtries.core import Array, namespace
from fewtries.identification.fit import Fit, Member
from fewtries.identification.kalman import Kalman, apply
from fewtries.identification.recording import Recording
from fewtries.models.interface import Model
from fewtries.models.plant import jacobian

PARTICLES = 25
"""For each window: one that follows the likeliest model, and pairs of opposite draws."""

COMPILED = 1500
"""A rollout of more steps than this is worth compiling."""


def filtered(model: Model, data: Recording) -> tuple[np.ndarray, np.ndarray]:
    """The state at each step given the readings so far, and its covariance. A lone reading is taken
    to be of a system at rest."""
    opening = data.actions[:, data.first] if len(data) > 1 else None
    first = model.start(data.path[:, data.first], data.disturbances[:, data.first], opening)
    n, p = len(first), len(data.path)
    guess = first[:, np.cumsum(data.first) - 1]
    guess[:p] = data.path
    if len(data) == 1:
        return guess, np.diag(np.pad(model.sensor_sd[:, 0] ** 2, (0, n - p)))[..., None]
    spread = np.where(model.process_sd > 0, 1, 0.01)
    process = np.where(data.first, spread, model.process_sd**2 + 1e-12)
    sensor = np.where(np.isnan(data.readings), np.inf, model.sensor_sd**2 + 1e-12)

    def relinearised(path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.vstack([path, data.inputs])
        following, slopes = jacobian(lambda x: model.step(x[:n], x[n:]), points, np.arange(n))
        kalman = Kalman(slopes * ~data.last, process, sensor)
        predicted = np.where(data.first, guess, np.roll(following, 1, axis=1))
        return kalman.innovations(data.readings, path, predicted)[1], kalman.covariance

    last = guess
    path, covariance = relinearised(last)
    for _ in range(7):
        if np.abs(path - last).max() < 1e-5:
            break
        last = path
        path, covariance = relinearised(last)
    return path, covariance


def rollout(model: Model, state: np.ndarray, inputs: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The readings (steps, readings, n) under `inputs` (steps, inputs, 1 or n). Each step adds the
    next of the draws `noise` (draws, states, n) to the state."""

    def step(state: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        xp = namespace(state)
        state = model.step(state, now[0] + 0 * state[:1]) + xp.asarray(noise)[now[1]]
        state = xp.minimum(xp.maximum(state, -1e4), 1e4)
        return state, state[: len(model.sensor_sd)]

    picks = np.arange(len(inputs)) % len(noise)
    if len(inputs) > COMPILED:
        return np.array(jax.lax.scan(step, state, (inputs, picks))[1])
    path = []
    for now in zip(inputs, picks, strict=True):
        state, readings = step(state, now)
        path.append(readings)
    return np.reshape(path, (len(inputs), len(model.sensor_sd), state.shape[1]))


def forecast(
    fit: Fit, past: Recording, starts: np.ndarray, inputs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of the readings, (steps, readings, windows), that follow the steps `starts`
    of `past` under `inputs` (steps, inputs, windows).

    Each member is weighted by its held-out error at that horizon. The mean stays near their
    weighted median, so that no single one can take it far. Their disagreement widens the band.
    """
    scores = np.array([member.scores(len(inputs)) for member in fit.members])[..., None, None]
    weights = np.exp(-0.8 * (scores - scores.min(axis=0)) ** 2)
    voters = np.flatnonzero(np.mean(weights / weights.sum(axis=0), axis=(1, 2, 3)) >= 0.02)
    forecasts = [_of_member(fit.members[k], past, starts, inputs, rng) for k in voters]
    paths, variances = np.swapaxes(forecasts, 0, 1)
    weights = np.broadcast_to(weights[voters] / weights[voters].sum(axis=0), paths.shape)
    median, own = _median(paths, weights), _median(variances, weights)
    limit = 3 * np.sqrt(own)
    mean = median + np.sum(weights * np.clip(paths - median, -limit, limit), axis=0)
    spreads = variances + 0.6 * (paths - median) ** 2
    variance = np.sum(weights * np.minimum(spreads, 40 * own), axis=0)
    return _within_reason(fit, past, starts, inputs, mean, variance)


def _of_member(
    member: Member,
    past: Recording,
    starts: np.ndarray,
    inputs: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest path and its variance.

    The variance has two parts. The first comes from the uncertainty of the parameters and of the
    first state. The second comes from the held-out errors, or without those from the model's noise.
    """

    def normal(rows: int, _: int = 0) -> np.ndarray:
        half = rng.standard_normal((rows, PARTICLES // 2))
        return np.tile(np.hstack([np.zeros((rows, 1)), half, -half]), len(starts))

    model, validation = member.calibrated, member.validation
    states, covariances = (table[..., starts] for table in filtered(model, past))
    variances, axes = np.linalg.eigh(covariances.T)
    roots = (axes * np.sqrt(np.maximum(variances, 0))[:, None]).transpose(1, 2, 0)
    offsets = apply(roots.repeat(PARTICLES, axis=2), normal(len(states)))
    first = states.repeat(PARTICLES, axis=1) + offsets
    if validation:
        noise = 0 * first[None]
        error_sd = validation.sd(len(inputs))[..., None]
    else:
        draws = min(len(inputs), 500)
        noise = np.array([model.process_sd * normal(len(states)) for _ in range(draws)])
        error_sd = model.sensor_sd
    if len(starts) > 1:
        inputs = inputs.repeat(PARTICLES, axis=2)
    path = rollout(model.sample(normal, first.shape[1]), first, inputs, noise)
    path = np.nan_to_num(path, nan=1e4).reshape(*path.shape[:2], len(starts), PARTICLES)
    # A few particles that run away must not set the width.
    sd = np.quantile(np.abs(path[..., 1:] - path[..., :1]), 0.85, axis=3) / 1.44
    return path[..., 0], sd**2 + error_sd**2


def _median(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(table, axis=0)
    middle = np.argmax(np.cumsum(np.take_along_axis(weights, order, 0), axis=0) >= 0.5, axis=0)
    return np.take_along_axis(table, np.take_along_axis(order, middle[None], 0), 0)[0]


def _within_reason(
    fit: Fit,
    past: Recording,
    starts: np.ndarray,
    inputs: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Where the forecast's variance exceeds that of the recording, it blends into an ARX's, clipped
    to the recorded range. It does not if the model is sure that the reading leaves that range."""
    data = fit.recording
    centre = data.path.mean(axis=1, keepdims=True)
    spread = data.path.var(axis=1, keepdims=True) + 1e-12
    low, high = data.path.min(axis=1, keepdims=True), data.path.max(axis=1, keepdims=True)
    surprise = np.maximum((mean - centre) ** 2 / (variance + spread) / 16, 1)
    share = 1 / (1 + np.maximum.accumulate(variance / spread / surprise**4) ** 2)
    # The range says nothing about an angle that goes round, or about a start far outside it.
    now = past.path[:, starts]
    turning = data.angles[:, None] & (high - low > np.pi)
    share = np.where(turning | (now < 2 * low - high) | (now > 2 * high - low), 1, share)
    if share.min(initial=1) < 0.99:
        plain = np.clip(fit.autoregression.predict(past, starts, inputs), low, high)
        mean = plain + share * (mean - plain)
        variance = share * variance + (1 - share) * 1.3 * spread
    return mean, np.sqrt(np.where(turning, np.minimum(variance, np.pi**2 / 4), variance))
