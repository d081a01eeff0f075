"""Hyperparameters by maximum a posteriori, on NumPy: any number of points, nothing to compile."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize

from fewtries.gp.kernels import Kernel
from fewtries.trees import flatten, unflatten

MIN_NOISE = 1e-5
"""The least noise variance, for targets of unit size. It keeps noiseless data well conditioned."""

JITTER = 1e-10
"""Added to the diagonal, relative to it: far above the rounding error of a Cholesky factor."""


def evidence(
    kernel: Kernel, noise: float, inputs: np.ndarray, targets: np.ndarray
) -> tuple[float, np.ndarray]:
    """The log marginal likelihood, and its gradient by the logs of `flatten((kernel, noise))`."""
    matrix, gradient = kernel.gram(inputs)
    matrix = matrix.copy()
    diagonal = np.einsum("ii->i", matrix)
    diagonal += noise + JITTER * diagonal
    factor, _ = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    weights = cho_solve((factor, True), targets, check_finite=False)
    value = -targets @ weights / 2 - np.log(factor.diagonal() * np.sqrt(2 * np.pi)).sum()
    inverse = np.tril(lapack.dpotri(factor, lower=True, overwrite_c=True)[0])  # pyright: ignore[reportAttributeAccessIssue]
    slope = np.outer(weights, weights / 2) - (inverse + inverse.T) / 2
    np.einsum("ii->i", slope)[:] += inverse.diagonal() / 2
    return value, flatten((gradient(slope), noise * slope.trace()))


def fit(
    prior: Kernel,
    spread: Kernel,
    inputs: np.ndarray,
    targets: np.ndarray,
    least: float = MIN_NOISE,
    upward: float = 1.0,
) -> tuple[Kernel, float]:
    """The most probable kernel and noise variance for `inputs` (n, inputs) and `targets` (n,).

    Each hyperparameter is log-normal a priori, with its median in `prior` and the sd of its log in
    `spread`, or `upward` times that above the median. The noise variance is at least `least`.
    """
    like = (prior, 1e-2)
    centre, sd = np.log(flatten(like)), flatten((spread, 4.0))

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = evidence(*unflatten(np.exp(logs), like), inputs, targets)
        widths = np.where(logs > centre, upward * sd, sd)
        deviation = (logs - centre) / widths
        return float(deviation @ deviation / 2 - value), deviation / widths - gradient

    low, high = centre - 4 * sd, centre + 4 * sd
    low[-1], high[-1] = np.log(least), np.log(10)
    options = {"maxiter": 60, "ftol": 1e-4, "maxcor": 20}
    best = minimize(
        objective, centre, jac=True, bounds=np.column_stack([low, high]), options=options
    )
    kernel, noise = unflatten(np.exp(best.x), like)
    return kernel, float(noise)
