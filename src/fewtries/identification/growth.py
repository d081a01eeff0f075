"""Estimators that go on from another: with a GP, a hidden state, or more data."""

from dataclasses import replace

import numpy as np

from fewtries import gp
from fewtries.core import Encoder
from fewtries.gp.kernels import pivoted_cholesky
from fewtries.gp.posterior import spread
from fewtries.identification.dictionary import FIRST, _residual, rms
from fewtries.identification.estimator import Estimator, Prior
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.recording import Recording
from fewtries.identification.sensitivities import inputs_of
from fewtries.identification.survey import angles_of
from fewtries.models.parts import Parts
from fewtries.models.residual import Inducing
from fewtries.models.weights import Weights
from fewtries.trees import flatten


def with_gp(estimator: Estimator, knowledge: Knowledge) -> Estimator:
    """A copy whose residual has a kernel at inducing points too."""
    parts, data, grown = estimator.parts, estimator.data, estimator.copy()
    plant = parts.plant
    state, drive, _ = plant.arguments(estimator.path, inputs_of(estimator.compact, data))
    features = plant.residual.features(state, drive)
    kernel = gp.SquaredExponential(
        np.array(1.0), np.sqrt(len(features)) * (features.std(axis=1) + 0.05)
    )
    points = spread(features.T, 512)
    chosen, root = pivoted_cholesky(kernel.at(points)(points.T), knowledge.inducing)
    allowed = np.ones((plant.size, len(chosen)), bool)
    if plant.mechanics:
        allowed[plant.mechanics.positions] = False
    logs = np.log(flatten(kernel))
    inducing = Inducing(
        kernel,
        logs[:, None] + 1e-9,
        points[chosen],
        np.linalg.inv(root),
        np.arange(len(features)),
        Weights.blank(allowed),
    )
    grown.parts = Parts(
        parts.actuator, replace(plant, residual=replace(plant.residual, gps=(inducing,)))
    )
    sizes = rms(np.diff(estimator.path, axis=1)[:, ~data.last[:-1]])
    amplitudes = np.clip(np.sqrt(estimator.noise.process[:, 0]), 0.01 * sizes, sizes) + 1e-8
    grown.prior = Prior.joined(
        estimator.prior,
        Prior(logs, np.full(len(logs), 0.7), 0, FIRST),
        Prior(0, amplitudes[inducing.weights.rows], 0, FIRST),
    )
    grown.active = np.pad(
        estimator.active, (0, len(grown.prior.sd) - len(estimator.active)), constant_values=True
    )
    return grown


def with_hidden(estimator: Estimator, parent: int, rate: float) -> Estimator:
    """A copy with one more state, which acts on the row `parent` and decays at `rate`. Nothing
    drives it yet, so the copy begins as good a model as the original."""
    parts, data, old = estimator.parts, estimator.data, estimator.parts.plant
    n, count = old.size, len(old.residual.reach[0])
    path = np.vstack([estimator.path, np.zeros(len(data))])
    sizes = np.append(rms(np.diff(estimator.path, axis=1)[:, ~data.last[:-1]]) + 1e-9, rate**0.5)
    encoder = old.residual.encoder
    encoder = Encoder(
        np.insert(encoder.offset, n, 0, axis=0),
        np.insert(encoder.gain, n, 1, axis=0),
        encoder.angles,
    )
    residual, of_terms = _residual(data, old.mechanics, path, sizes, encoder)

    # The new feature stands twice in the table of factors.
    factors = old.residual.factors + (old.residual.factors > n) + (old.residual.factors > count + n)
    columns = {tuple(term): k for k, term in enumerate(residual.factors.tolist())}
    moved = np.array([columns.get(tuple(term), -1) for term in factors.tolist()])
    matrix, weights = np.zeros((n + 1, len(residual.factors) + 1)), old.residual.weights
    matrix[weights.rows, moved[weights.columns]] = weights.values[:, 0]
    matrix[parent, 1 + n], matrix[n, 1 + n] = sizes[parent] / 2, -rate
    rows, columns = residual.weights.rows, residual.weights.columns
    residual = replace(
        residual, weights=replace(residual.weights, values=matrix[rows, columns, None])
    )
    link = (rows == parent) & (columns == 1 + n)
    pinned = np.zeros(matrix.shape, bool)
    pinned[weights.rows, moved[weights.columns]] = (
        estimator.prior.sd[-len(weights.rows) :] < 1e-6 * sizes[weights.rows]
    )
    pinned = pinned[rows, columns]
    of_terms.mean[pinned], of_terms.sd[pinned], of_terms.penalty[pinned] = (
        residual.weights.values[pinned, 0],
        1e-7 * sizes[rows[pinned]],
        0,
    )
    of_terms.mean[link], of_terms.sd[link] = sizes[parent] / 2, 1e-7 * sizes[parent]
    held = (
        (rows == parent)
        & (columns <= n + len(data.disturbances) + len(encoder.angles) + 1)
        & (of_terms.penalty == 0)
    )
    of_terms.mean[held], of_terms.sd[held] = residual.weights.values[held, 0], 1e-7 * sizes[parent]
    of_terms.penalty[link | ((rows == n) & (columns == 1 + n))] = 0

    stops = np.insert(old.stops, n, [[-30], [30]], axis=1)
    others = len(estimator.active) - len(weights.rows)
    prior = Prior.joined(
        Prior(*[table[:others] for table in vars(estimator.prior).values()]), of_terms
    )
    process = estimator.noise.process
    noise = replace(
        estimator.noise,
        process=np.vstack(
            [process, np.minimum(2 * rate * process[parent] / sizes[parent] ** 2, 1)]
        ),
    )
    grown = Estimator(
        data,
        Parts(parts.actuator, replace(old, residual=residual, stops=stops)),
        prior,
        noise,
        path,
    )
    grown.parents, grown.outliers = (*estimator.parents, parent), estimator.outliers
    return grown


def refresh(estimator: Estimator) -> None:
    """Fit the nonlinear terms' reach to the states as they are now estimated."""
    plant = estimator.parts.plant
    state, drive, _ = plant.arguments(estimator.path, inputs_of(estimator.compact, estimator.data))
    features = plant.residual.features(state, drive)
    low, high = features.min(axis=1, keepdims=True), features.max(axis=1, keepdims=True)
    reach = np.where(
        np.isfinite(plant.residual.reach),
        [low - 0.3 * (high - low), high + 0.3 * (high - low)],
        plant.residual.reach,
    )
    mechanics, steps = plant.mechanics, ~estimator.data.last[:-1]
    if mechanics:
        kicks = np.diff(estimator.path[mechanics.speeds], axis=1)[:, steps]
        turns = np.abs(estimator.data.moves[list(angles_of(estimator.data))]).max(initial=0)
        substeps = (
            int(np.clip(np.ceil(turns / 0.6), 1, 3))
            if turns > 0.1 or rms(kicks).max() > 0.15
            else 0
        )
        friction = np.abs(mechanics.friction)
        creep = np.minimum(np.maximum(friction, rms(kicks) / 8) / max(substeps, 1), 0.2) + 1e-4
        mechanics = replace(mechanics, substeps=substeps, creep=creep[:, None])
    estimator.parts = replace(
        estimator.parts,
        plant=replace(plant, mechanics=mechanics, residual=replace(plant.residual, reach=reach)),
    )


def parents(estimator: Estimator) -> list[int]:
    """The rows on which a new hidden state may act, the worst explained first."""
    mechanics = estimator.parts.plant.mechanics
    taken = [*estimator.parents, *(mechanics.positions if mechanics else ())]
    order = np.argsort(-estimator.noise.process[:, 0] / estimator.changes**2)
    return [row for row in order.tolist() if row not in taken]


def on_other_data(estimator: Estimator, data: Recording) -> Estimator:
    moved, hidden = estimator.copy(), estimator.parts.plant.size - len(data.path)
    moved.use(data, np.pad(data.path, [(0, hidden), (0, 0)]))
    for _ in range(3):
        moved.filter()
        moved.path = moved.filtered
    return moved
