"""How long, and on which errors, an estimator iterates."""

from dataclasses import replace

import numpy as np

from fewtries.identification.dictionary import NONLINEAR
from fewtries.identification.estimator import Estimator
from fewtries.identification.growth import refresh


def settle(estimator: Estimator, stage: int, most: int) -> Estimator:
    """Iterate until the evidence stops rising. Every other iteration chooses terms."""
    for _ in range(most // 2):
        before = estimator.evidence
        refresh(estimator)
        estimator.iterate(estimator.prior.stage <= stage)
        if abs(estimator.evidence - before) < 1 + 0.002 * estimator.data.readings.size:
            break
        estimator.iterate()
    return estimator


def many_step(estimator: Estimator, most: int, lowerings: int = 5) -> Estimator:
    """A copy that blames its errors on the sensors, so that its filter hardly corrects it.

    The process noise is lowered in steps, since a long free run has many local minima. Its errors
    are far from independent, and count for less accordingly.
    """
    fitted = estimator.copy()
    fitted.jumps, fitted.outliers = (
        np.ones_like(fitted.jumps),
        np.where(fitted.wild, fitted.outliers, 1),
    )
    refresh(fitted)

    def iterate(lowering: float = 1, candidates: np.ndarray | None = None) -> float:
        process = np.maximum(fitted.noise.process / lowering, 1e-14)
        fitted.noise = replace(
            fitted.noise, process=process, sensor=fitted.misfit + fitted.noise.least
        )
        fitted.temper = max(fitted.correlation_time**-0.85, min(200 / len(fitted.data), 0.05))
        fitted.iterate(candidates, noise=False)
        return np.log(fitted.misfit).mean()

    misfit = np.log(fitted.misfit).mean()
    for _ in range(lowerings):
        if misfit + 0.7 > (misfit := iterate(30)):
            break
    for k in range(most):
        if k % 3:
            iterate()
        elif misfit - 0.015 < (misfit := iterate(1, fitted.prior.stage <= NONLINEAR)) and k:
            break
    return fitted


def tracking(estimator: Estimator, like: Estimator) -> Estimator:
    """A copy with the same parameters and the likeliest noise, found from that of `like`."""
    tracker = estimator.copy()
    tracker.noise, tracker.jumps, tracker.outliers = like.noise, like.jumps, like.outliers
    tracker.track(4)
    return tracker
