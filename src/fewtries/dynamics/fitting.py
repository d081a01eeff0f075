"""From trials to a model. Scales, kernels and noise all come from the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewtries import gp
from fewtries.core import Encoder, Memory, Problem, wrap
from fewtries.dynamics.model import Dynamics, Known
from fewtries.dynamics.priors import Physics, prior
from fewtries.dynamics.transitions import Transitions
from fewtries.trees import stack


def fit_dynamics(
    problem: Problem,
    data: Transitions,
    memory: Memory,
    kernel: str,
    inducing: int,
    chosen: Mapping[str, Sequence[str]],
    physics: Physics | None,
) -> Dynamics:
    """`chosen` may name, for a state, the only states and actions that its change depends on."""
    space, size = problem.state, len(data.states)
    hidden = dict(zip(memory.positions, range(len(space), size), strict=True))
    speeds = space.rate_indices
    modelled = [i for i in space.indices(problem.modelled) if i not in hidden] + [*hidden.values()]
    encoder = Encoder.fit(data.visited, space.angle_indices)
    # The name behind each state and each input. A hidden speed goes by its position's.
    names = [*space.names, *[space.names[i] for i in hidden]]
    sources = [*names, *space.angles, *problem.action.names]
    everything = set(sources) - set(problem.goals)

    basis, nominal = np.zeros((0, len(data))), np.zeros_like(data.changes)
    if physics:
        basis, nominal = map(np.array, physics(data.states, data.efforts))
        nominal[list(space.angle_indices)] = wrap(nominal[list(space.angle_indices)])
    basis_encoder, changes = Encoder.fit(basis, ()), data.changes - nominal
    scales = np.sqrt(np.mean(changes[modelled] ** 2, axis=1))
    scales = np.maximum(scales, 1e-6 * np.abs(nominal[modelled]).max(axis=1))

    features, basis_features = encoder(data.states), basis_encoder(basis)
    posteriors, variances, residuals = [], np.zeros(size), np.zeros_like(changes)
    for i, scale in zip(modelled, scales, strict=True):
        efforts = data.blurred if i in hidden.values() else data.efforts
        inputs = np.vstack([features, efforts, basis_features]).T
        used = np.isin(sources, list(chosen.get(names[i], everything)))
        posterior, noise, errors = gp.regress(
            prior(kernel, used, len(basis)), inputs, changes[i] / (scale or 1), inducing
        )
        posteriors.append(posterior)
        variances[i], residuals[i] = noise * scale**2, errors * scale

    drift, bias = np.zeros((size, size)), np.zeros((size, 1))
    mixing = np.eye(size)[:, modelled] * scales
    for position, speed in {**speeds, **hidden}.items():
        trapezoid = np.array([0, problem.dt, problem.dt / 2])
        rule, residuals[position] = _integrator(
            data, position, speed, trapezoid, position in speeds
        )
        bias[position], drift[position, speed] = rule[:2]
        mixing[position] = rule[2] * mixing[speed]
        variances[position] = np.mean(residuals[position] ** 2)

    sensor = variances * _sensor_share(residuals, data.times)
    process, blend = variances - 2 * sensor, memory.blend.copy()
    for k, (position, speed) in enumerate(hidden.items()):
        # A reading's variance shows 1.25 times in the trapezoid's residual, and 1 / dt^2 times in
        # the speed's change. Each holds other errors too, so the lesser estimate is the better.
        sensor[position] = min(variances[position] / 1.25, variances[speed] * problem.dt**2)
        process[speed] = max(variances[speed] - sensor[position] / problem.dt**2, 0)
        process[position] = sensor[speed] = 0
        blend[k] = _blend(np.sqrt(2 * sensor[position]) / problem.dt, data.states[speed].std())

    selection = np.linalg.pinv(np.eye(size)[:, modelled] * scales, rcond=0)
    return Dynamics(
        encoder,
        stack(posteriors),
        drift,
        bias,
        mixing,
        *np.sqrt([process, sensor])[..., None],
        memory=replace(memory, blend=blend),
        known=physics and Known(physics, basis_encoder, selection),
    )


def _integrator(
    data: Transitions, position: int, speed: int, trapezoid: np.ndarray, measured: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A position's change as weights on (1, speed, the speed's change), and the residuals.

    The trapezoid rule of Turcato (2022), equation 1.24, unless `measured` speeds clearly prefer
    another, as they do in other units than their position, or from a simulator with Euler steps.
    """
    terms = np.column_stack([np.ones(len(data)), data.states[speed], data.changes[speed]])
    residuals = data.changes[position] - terms @ trapezoid
    norms = np.linalg.norm(terms, axis=0)
    norms[norms == 0] = 1
    correction = np.linalg.lstsq(terms / norms, residuals)[0] / norms
    corrected = residuals - terms @ correction
    before, after = residuals @ residuals, corrected @ corrected
    if measured and (len(data) - 3) * (before - after) > 20 * after:  # An F test, at about 0.1%.
        return trapezoid + correction, corrected
    return trapezoid, residuals


def _sensor_share(residuals: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The sensor's variance as a share of each residual's.

    A reading's error enters two successive changes with opposite signs, and a disturbance enters
    one. So the share is minus the correlation of successive residuals, and at most a half.
    """
    successive = np.diff(times) == 1
    covariance = np.sum((residuals[:, 1:] * residuals[:, :-1])[:, successive], axis=1)
    variance = np.maximum(np.sum(residuals**2, axis=1), np.finfo(float).tiny)
    return np.clip(-covariance / variance, 0, 0.5)


def _blend(noise: float, signal: float) -> float:
    """Filter a difference's `noise` to about a tenth of the `signal`, at two steps' lag at most."""
    return max(signal / max(signal, 10 * noise, np.finfo(float).tiny), 1 / 3)
