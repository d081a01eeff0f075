"""Noticing that the system is no longer the one of the earlier trials, and following it."""

from dataclasses import replace

import numpy as np

from fewtries.identification.candidate import Candidate
from fewtries.identification.estimator import Estimator
from fewtries.identification.prior import FINE
from fewtries.identification.schedule import settle
from fewtries.identification.validation import Validation

DISCOUNT = 1e4
"""A factor on the noise of trials from before a change. They then settle only what later ones leave open."""


def last_change(best: Candidate) -> tuple[int, Candidate] | None:
    """The place of the first trial after a change, and the model of the system since."""
    estimator, trials = best.estimator, best.estimator.data.origins[0]
    if not len(cuts := np.unique(trials)[1:][-8:]):
        return None
    shares = [_explained(estimator, trials >= cut) for cut in cuts]
    if max(shares) < 0.15:
        return None
    cut = int(cuts[np.argmax(shares)])
    follower, later = estimator.copy(), trials >= cut
    follower.discount = np.where(later, 1, DISCOUNT)
    follower.noise = replace(follower.noise, jumps=np.ones_like(follower.noise.jumps))
    settle(follower, FINE, 12)
    # A model that is merely wrong fits one stretch better too, but hardly predicts it better.
    before, after = (Validation.of(e, 256, later) for e in (estimator, follower))
    if after.score > before.score - 1.5:
        return None
    return cut, replace(best, estimator=follower, validation=after)


def _explained(estimator: Estimator, later: np.ndarray) -> float:
    """The share of the innovations' variance that separate parameters for the `later` steps and the
    others would explain beyond chance: Chow's test, to first order."""
    gain = 0.0
    for steps in (later, ~later):
        rows = estimator.slopes[..., steps].reshape(-1, estimator.white[:, steps].size)
        pull, gram = rows @ estimator.white[:, steps].ravel(), rows @ rows.T
        ridge = np.diag(1 / estimator.weight + 1e-9 * gram.diagonal())
        gain += pull @ np.linalg.solve(gram + ridge, pull)
    return float(
        gain / np.sum(estimator.white**2) - 2 * len(estimator.slopes) / estimator.white.size
    )
