"""A fit that jumps in the data do not spoil: a speed limit, a hard stop, a glitch."""

import numpy as np

from fewtries.gp.evidence import MIN_NOISE, fit
from fewtries.gp.kernels import Kernel
from fewtries.gp.posterior import Posterior, condition, spread

EVIDENCE_POINTS = 200
"""Hyperparameters are fitted to at most this many points. The posterior uses them all."""


def regress(
    prior: tuple[Kernel, Kernel], inputs: np.ndarray, targets: np.ndarray, size: int
) -> tuple[Posterior, float, np.ndarray]:
    """The posterior on `size` inducing points, its noise variance, and its residuals.

    The evidence may explain a jump by a kernel too wiggly for so few points, and call the data
    noiseless. The residuals then show it, and the fit is repeated with at least their variance.
    """
    sample = spread(np.arange(len(targets)), EVIDENCE_POINTS)

    def attempt(least: float) -> tuple[Posterior, np.ndarray, float]:
        kernel, noise = fit(*prior, inputs[sample], targets[sample], least)
        return *_reweighted(kernel, noise, inputs, targets, size), noise

    posterior, residuals, noise = attempt(MIN_NOISE)
    if (misfit := min(float(np.mean(residuals**2)), 1)) > 2 * noise:
        posterior, residuals, noise = attempt(misfit)
    return posterior, max(noise, float(np.mean(residuals**2))), residuals


def _reweighted(
    kernel: Kernel, noise: float, inputs: np.ndarray, targets: np.ndarray, size: int
) -> tuple[Posterior, np.ndarray]:
    """If any point lies five sds out, each gets the noise that brings it within three."""
    posterior = condition(kernel, noise, inputs, targets, size)
    residuals = targets - posterior.mean_at(inputs.T)
    for _ in range(2 if np.max(residuals**2) > 25 * noise else 0):
        posterior = condition(kernel, np.maximum(noise, residuals**2 / 9), inputs, targets, size)
        residuals = targets - posterior.mean_at(inputs.T)
    return posterior, residuals
