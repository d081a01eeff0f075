"""Noticing that the system is no longer the one of the earlier trials, and following it."""

from dataclasses import replace

import numpy as np

from fewtries.identification.candidate import Candidate
from fewtries.identification.estimator import Estimator
from fewtries.identification.prior import FINE
from fewtries.identification.schedule import settle
from fewtries.identification.validation import Validation

DISCOUNT = 1e4
"""A factor on the noise of trials before a change, so that later trials outweigh them."""

SLIGHT = 0.01
"""Errors under this share of a reading's sd do not matter, though exact sensors may show them."""


def last_change(best: Candidate) -> tuple[int, Candidate] | None:
    """The place of the first trial after a change, and the model of the system since."""
    estimator = best.estimator
    trials = estimator.data.origins[0]
    cuts = np.unique(trials)[1:][-8:]
    if not len(cuts) or (best.faithful and best.score < 2 * np.log(SLIGHT)):
        return None
    shares = [_explained(estimator, trials >= cut) for cut in cuts]
    if max(shares) < 0.15:
        return None
    cut = int(cuts[np.argmax(shares)])
    later = trials >= cut
    follower = estimator.copy()
    follower.discount = np.where(later, 1, DISCOUNT)
    follower.noise = replace(follower.noise, jumps=np.ones_like(follower.noise.jumps))
    settle(follower, FINE, 4 if best.faithful else 12)
    # A model that is merely wrong fits one stretch better too, but hardly predicts it better.
    before, after = (Validation.of(e, 256, later) for e in (estimator, follower))
    if after.score > before.score - 1.5 or before.octaves.max() < 2 * np.log(SLIGHT):
        return None
    return cut, replace(best, estimator=follower, validation=after)


def _explained(estimator: Estimator, later: np.ndarray) -> float:
    """The share of the innovations' variance that separate parameters for the `later` steps and the
    others would explain beyond chance: Chow's test, to first order."""
    gain = 0.0
    for steps in (later, ~later):
        white = estimator.white[:, steps].ravel()
        rows = estimator.slopes[..., steps].reshape(-1, white.size)
        gradient = rows @ white
        gram = rows @ rows.T
        ridge = np.diag(1 / estimator.weight + 1e-9 * gram.diagonal())
        gain += gradient @ np.linalg.solve(gram + ridge, gradient)
    by_chance = 2 * len(estimator.slopes) / estimator.white.size
    return float(gain / np.sum(estimator.white**2) - by_chance)
