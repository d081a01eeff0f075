"""How long, on which errors and among which terms an estimator iterates."""

from dataclasses import replace

import numpy as np

from fewtries.identification.estimator import Estimator
from fewtries.identification.growth import features_of
from fewtries.identification.prior import FINE, NONLINEAR
from fewtries.identification.sensitivities import inputs_of
from fewtries.identification.survey import ridge, rms
from fewtries.identification.terms import reach_of

SHORTLIST = 200
"""How many of the residual's inactive terms an iteration weighs at most."""


def settle(estimator: Estimator, stage: int, most: int) -> Estimator:
    """Iterate until the evidence stops rising. Every other iteration chooses terms."""
    for _ in range(most // 2):
        before = estimator.evidence
        _refresh(estimator)
        estimator.iterate(_candidates(estimator, stage))
        if abs(estimator.evidence - before) < 1 + 0.002 * estimator.data.readings.size:
            break
        estimator.iterate()
    return estimator


def with_lag(estimator: Estimator, stage: int = FINE) -> Estimator:
    """Try a lag in place of a part of the delay.

    To first order a lag is a delay, so one that has dropped out never returns by itself.
    """
    actuator = estimator.parts.actuator
    if actuator.lag.any() or actuator.delay[0] < 0.3:
        return estimator
    share = min(0.6 * actuator.delay[0], 2)
    values = estimator.parts.values.copy()
    values[0] = actuator.delay - share
    values[2 : 2 + len(actuator.lag)] = share
    lagging = estimator.copy()
    lagging.parts = estimator.parts.replaced(values)
    lagging.active = estimator.active | (values[:, 0] != 0)
    for _ in range(2):
        lagging.iterate()
    return settle(lagging, stage, 4) if lagging.evidence > estimator.evidence else estimator


def many_step(
    estimator: Estimator, most: int, lowerings: int = 5, stage: int = NONLINEAR
) -> Estimator:
    """A copy that is fitted on output errors: its filter hardly corrects it.

    The process noise is lowered in steps, since a long free run has many local minima. Its errors
    are far from independent, and count for less accordingly.
    """
    fitted, noise = estimator.copy(), estimator.noise
    fitted.noise = replace(
        noise, jumps=np.ones_like(noise.jumps), outliers=np.where(noise.wild, noise.outliers, 1)
    )
    _refresh(fitted)

    def iterate(lowering: float = 1, candidates: np.ndarray | None = None) -> float:
        process = np.maximum(fitted.noise.process / lowering, 1e-14)
        fitted.noise = replace(fitted.noise, process=process, sensor=fitted.misfit + noise.least)
        fitted.temper = max(fitted.correlation_time**-0.85, min(200 / len(fitted.data), 0.05))
        fitted.iterate(candidates, noise=False)
        return np.log(fitted.misfit).mean()

    misfit = np.log(fitted.misfit).mean()
    for _ in range(lowerings):
        before, misfit = misfit, iterate(30)
        if misfit < before + 0.7:
            break
    gain = 0.002 if fitted.parts.plant.residual.gps else 0.015  # A GP converges slowly.
    for k in range(most):
        if k % 3:
            iterate()
            continue
        before, misfit = misfit, iterate(1, _candidates(fitted, stage))
        if k and misfit > before - gain:
            break
    return fitted


def tracking(estimator: Estimator, like: Estimator) -> Estimator:
    """A copy with the same parameters and the likeliest noise, found from that of `like`."""
    tracker = estimator.copy()
    tracker.noise = like.noise
    for _ in range(4):
        tracker.track()
    return tracker


def _candidates(estimator: Estimator, stage: int) -> np.ndarray:
    """The parameters of this stage. If there are too many terms, the shortlist holds those that
    correlate best with their row's process noise."""
    parts, data = estimator.parts, estimator.data
    candidates = estimator.prior.stage <= stage
    waiting = parts.split(candidates & ~estimator.active)["terms"]
    if waiting.sum() > SHORTLIST:
        if estimator.evidence == -np.inf:
            estimator.track(noise=False)
        residual, features = parts.plant.residual, features_of(estimator)
        _, drive, known = parts.plant.arguments(estimator.path, inputs_of(parts, data))
        terms = residual.terms(features, drive, known, np.arange(len(residual.factors)))
        linear, curved = terms[: 1 + len(features)], residual.factors[:, 1] > 0
        terms[curved] -= ridge(linear, terms[curved], 1e-3) @ linear
        scores = estimator.kalman.scores(estimator.white[None])[0][0]
        noise = np.roll(scores, -1, axis=1) * data.free
        likeness = np.abs(noise @ terms.T) / np.outer(rms(noise) + 1e-300, rms(terms) + 1e-300)
        likeness = np.where(waiting, likeness[residual.weights.rows, residual.weights.columns], -1)
        parts.split(candidates)["terms"][np.argsort(-likeness)[SHORTLIST:]] = False
    return candidates


def _refresh(estimator: Estimator) -> None:
    """Adapt the nonlinear terms' reach and the integrator to the states as now estimated."""
    plant, data = estimator.parts.plant, estimator.data
    mechanics, reach = plant.mechanics, plant.residual.reach
    reach = np.where(np.isfinite(reach), reach_of(features_of(estimator)), reach)
    if mechanics:
        kicks = estimator.changes[mechanics.speeds]
        turn = np.abs(data.moves[data.angles]).max(initial=0)
        fast = turn > 0.1 or kicks.max() > 0.15
        substeps = int(np.clip(np.ceil(turn / 0.6), 1, 3)) if fast else 0
        # Dry friction is as sharp as the integrator can take.
        sharpest = np.maximum(np.abs(mechanics.friction), kicks / 8) / max(substeps, 1)
        creep = np.minimum(sharpest, 0.2) + 1e-4
        mechanics = replace(mechanics, substeps=substeps, creep=creep[:, None])
    plant = replace(plant, mechanics=mechanics, residual=replace(plant.residual, reach=reach))
    estimator.parts = replace(estimator.parts, plant=plant)
