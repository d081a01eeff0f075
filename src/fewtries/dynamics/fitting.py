"""From transitions to a model. Scales, kernels and noise all come from the data."""

from collections.abc import Callable

import numpy as np

from fewtries import gp
from fewtries.core import Encoder, Problem
from fewtries.dynamics.model import Dynamics
from fewtries.dynamics.transitions import Transitions
from fewtries.gp.posterior import spread
from fewtries.trees import stack

EVIDENCE_POINTS = 200
"""Hyperparameters are fitted to at most this many transitions. The posterior uses them all."""

Prior = tuple[gp.Kernel, gp.Kernel]


def _se(inputs: int) -> Prior:
    return (
        gp.SquaredExponential(np.array(0.3), np.full(inputs, 1.2 * np.sqrt(inputs))),
        gp.SquaredExponential(np.array(2.5), np.full(inputs, 1.5)),
    )


def _polynomial(inputs: int) -> Prior:
    # Unequal factors, or the fit could never tell them apart.
    weights = np.array([[1.0] + [share / inputs] * inputs for share in (1.0, 0.1)])
    return gp.Polynomial(weights), gp.Polynomial(np.full(weights.shape, 5.0))


def _se_polynomial(inputs: int) -> Prior:
    medians, spreads = zip(_se(inputs), _polynomial(inputs), strict=True)
    return gp.Sum(medians), gp.Sum(spreads)


KERNELS: dict[str, Callable[[int], Prior]] = {
    "se": _se,
    "polynomial": _polynomial,
    "se+polynomial": _se_polynomial,
}


def fit_dynamics(problem: Problem, data: Transitions, kernel: str, inducing: int) -> Dynamics:
    space, size = problem.state, len(problem.state)
    speeds = dict(zip(space.indices(space.rates), space.indices(space.rates.values()), strict=True))
    modelled = [i for i in range(size) if i not in speeds]
    encoder = Encoder.fit(data.visited, space.angle_indices)
    inputs = np.vstack([encoder(data.states), data.efforts]).T
    scales = np.sqrt(np.mean(data.changes[modelled] ** 2, axis=1))
    sample = spread(np.arange(len(data)), EVIDENCE_POINTS)

    posteriors, variances = [], np.zeros(size)
    residuals = np.zeros_like(data.changes)
    for i, scale in zip(modelled, scales, strict=True):
        targets = data.changes[i] / (scale or 1)
        fitted, noise = gp.fit(*KERNELS[kernel](inputs.shape[1]), inputs[sample], targets[sample])
        posterior = gp.condition(fitted, noise, inputs, targets, inducing)
        chunks = np.array_split(inputs, len(inputs) // 4096 + 1)
        residuals[i] = targets - np.concatenate([posterior.predict(x.T)[0] for x in chunks])
        variances[i] = noise * scale**2
        posteriors.append(posterior)

    drift, bias = np.zeros((size, size)), np.zeros((size, 1))
    mixing = np.eye(size)[:, modelled] * scales
    for position, speed in speeds.items():
        rule, residuals[position] = _integrator(data, position, speed, problem.dt)
        bias[position], drift[position, speed] = rule[:2]
        mixing[position] = rule[2] * mixing[speed]
        variances[position] = np.mean(residuals[position] ** 2)

    sensor = variances * _sensor_share(residuals, data.times)
    process_sd, sensor_sd = np.sqrt([variances - 2 * sensor, sensor])[..., None]
    return Dynamics(encoder, stack(posteriors), drift, bias, mixing, process_sd, sensor_sd)


def _integrator(
    data: Transitions, position: int, speed: int, dt: float
) -> tuple[np.ndarray, np.ndarray]:
    """A position's change as weights on (1, speed, the speed's change), and the residuals.

    The trapezoid rule of Turcato (2022), equation 1.24, unless the data clearly prefer another, as
    they do for a speed in other units than its position, or a simulator with Euler steps.
    """
    terms = np.column_stack([np.ones(len(data)), data.states[speed], data.changes[speed]])
    trapezoid = np.array([0, dt, dt / 2])
    residuals = data.changes[position] - terms @ trapezoid
    norms = np.linalg.norm(terms, axis=0)
    norms[norms == 0] = 1
    correction = np.linalg.lstsq(terms / norms, residuals)[0] / norms
    corrected = residuals - terms @ correction
    # An F test, at a level that chance seldom reaches.
    if (len(data) - 3) * (
        residuals @ residuals - corrected @ corrected
    ) > 20 * corrected @ corrected:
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
