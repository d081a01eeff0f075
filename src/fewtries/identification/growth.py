"""Estimators that go on from another: with a GP, with a hidden state, or on other data."""

from dataclasses import replace

import numpy as np

from fewtries import gp
from fewtries.core import Encoder
from fewtries.gp.kernels import pivoted_cholesky
from fewtries.gp.posterior import spread
from fewtries.identification.estimator import Estimator
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.prior import FIRST, Prior
from fewtries.identification.recording import Recording
from fewtries.identification.sensitivities import inputs_of
from fewtries.identification.terms import Terms
from fewtries.models.residual import Inducing
from fewtries.models.weights import Weights
from fewtries.trees import flatten

PINNED = 1e-7
"""The sd, as a share of its row's change, of a weight that only fixes a hidden state's basis."""


def features_of(estimator: Estimator) -> np.ndarray:
    plant = estimator.parts.plant
    state, drive, _ = plant.arguments(estimator.path, inputs_of(estimator.parts, estimator.data))
    return plant.residual.features(state, drive)


def with_gp(estimator: Estimator, knowledge: Knowledge) -> Estimator:
    """A copy whose residual also has a sparse GP. Rows with the same inputs share a kernel."""
    plant, changes = estimator.parts.plant, estimator.changes
    features = features_of(estimator)
    names = _terms(estimator, knowledge, plant.residual.encoder, estimator.path, changes).names
    allowed = knowledge.allowed(names[: plant.size], names)
    amplitudes = np.clip(np.sqrt(estimator.noise.process[:, 0]), 0.15 * changes, changes)
    forced = ~np.isin(range(plant.size), plant.joints)
    gps, priors = [], []
    for used in np.unique(allowed[forced], axis=0):
        points = spread(features[used].T, 512)
        kernel = knowledge.kernel
        if isinstance(kernel, str):
            lengthscales = 1.3 * np.sqrt(used.sum()) * (points.std(axis=0) + 0.05)
            kernel = gp.SquaredExponential(np.array(1.0), lengthscales)
        chosen, root = pivoted_cholesky(kernel.at(points)(points.T), knowledge.inducing)
        rows = forced & (allowed == used).all(axis=1)
        weights = Weights.blank(np.outer(rows, np.ones(len(chosen), bool)))
        logs = np.log(flatten(kernel)) + 1e-9  # Zero would mean that one is inactive.
        whiten, inputs = np.linalg.inv(root), np.flatnonzero(used)
        gps.append(Inducing(kernel, logs[:, None], points[chosen], whiten, inputs, weights))
        priors += [Prior(logs, 0.7, 0, FIRST), Prior(0, amplitudes[weights.rows], 0, FIRST)]

    grown = estimator.copy()
    residual = replace(plant.residual, gps=tuple(gps))
    grown.parts = replace(estimator.parts, plant=replace(plant, residual=residual))
    grown.prior = Prior.joined(estimator.prior, *priors)
    added = len(grown.prior.sd) - len(estimator.active)
    grown.active = np.pad(estimator.active, (0, added), constant_values=True)
    return grown


def parents(estimator: Estimator) -> list[int]:
    """The rows on which a new hidden state may act, the worst explained first."""
    order = np.argsort(-estimator.noise.process[:, 0] / estimator.changes**2).tolist()
    return [row for row in order if row not in (*estimator.parents, *estimator.parts.plant.joints)]


def with_hidden(estimator: Estimator, knowledge: Knowledge, parent: int, rate: float) -> Estimator:
    """A copy with one more state, which acts on the row `parent` and decays at `rate`.

    Nothing drives it yet, so the copy begins as good a model as the original. The parent's linear
    terms are pinned: any other values would be the same model in another basis.
    """
    old, noise = estimator.parts.plant, estimator.noise
    n, encoder, weights = old.size, old.residual.encoder, old.residual.weights
    path = np.pad(estimator.path, [(0, 1), (0, 0)])
    sizes = np.append(estimator.changes, rate**0.5)
    offset, gain = np.insert(encoder.offset, n, 0, 0), np.insert(encoder.gain, n, 1, 0)
    terms = _terms(estimator, knowledge, Encoder(offset, gain, encoder.angles), path, sizes)

    # Find each old term among the new ones. The new feature stands twice in the table of factors.
    factors, count = old.residual.factors, len(old.residual.reach[0])
    renumbered = factors + (factors > n) + (factors > count + n)
    places = {tuple(term): k for k, term in enumerate(terms.factors.tolist())}
    moved = np.array([places.get(tuple(term), -1) for term in renumbered.tolist()])

    values, pinned = np.zeros((2, n + 1, len(terms.factors) + 1))
    earlier = estimator.prior[-len(weights.rows) :]
    values[weights.rows, moved[weights.columns]] = weights.values[:, 0]
    pinned[weights.rows, moved[weights.columns]] = earlier.sd < 10 * PINNED * sizes[weights.rows]
    values[n, 1 + n] = -rate
    values[parent, 1 + n] = sizes[parent] / 2
    pinned[parent, 1 + n] = 1

    prior, blank = terms.prior, terms.residual.weights
    rows, columns = blank.rows, blank.columns
    values = values[rows, columns]
    linear = columns <= len(terms.owners) - len(estimator.data.actions)
    pinned = (pinned[rows, columns] > 0) | ((rows == parent) & linear & (prior.penalty == 0))
    prior.mean[pinned] = values[pinned]
    prior.sd[pinned] = PINNED * sizes[rows[pinned]]
    prior.penalty[pinned | ((rows == n) & (columns == 1 + n))] = 0

    residual = replace(terms.residual, weights=replace(blank, values=values[:, None]))
    plant = replace(old, residual=residual, stops=np.insert(old.stops, n, [[-30], [30]], axis=1))
    variance = np.minimum(2 * rate * noise.process[parent] / sizes[parent] ** 2, 1)
    noise = replace(noise, process=np.vstack([noise.process, variance]), jumps=np.ones(path.shape))
    prior = Prior.joined(estimator.prior[: -len(weights.rows)], prior)
    grown = Estimator(estimator.data, replace(estimator.parts, plant=plant), prior, noise, path)
    grown.parents = (*estimator.parents, parent)
    return grown


def on_other_data(estimator: Estimator, data: Recording) -> Estimator:
    path = np.pad(data.path, [(0, len(estimator.path) - len(data.path)), (0, 0)])
    noise = replace(estimator.noise, jumps=np.ones(path.shape), outliers=np.ones(data.path.shape))
    moved = Estimator(data, estimator.parts, estimator.prior, noise, path)
    for _ in range(3):
        moved.track(noise=False)
    return moved


def _terms(
    estimator: Estimator,
    knowledge: Knowledge,
    encoder: Encoder,
    path: np.ndarray,
    sizes: np.ndarray,
) -> Terms:
    return Terms(estimator.data, knowledge, estimator.parts.plant.mechanics, encoder, path, sizes)
