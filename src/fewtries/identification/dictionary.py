"""For a choice of joints and hidden states: every term that a model may have, and its prior."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np

from fewtries import gp
from fewtries.core import Encoder
from fewtries.gp.kernels import pivoted_cholesky
from fewtries.gp.posterior import spread
from fewtries.identification.estimator import Estimator, Noise, Prior
from fewtries.identification.recording import Recording
from fewtries.identification.sensitivities import inputs_of
from fewtries.identification.survey import Joint, angles_of, ridge
from fewtries.models.actuator import ECHOES, Actuator
from fewtries.models.mechanics import Lagrangian, Mechanics
from fewtries.models.parts import Parts
from fewtries.models.plant import Plant
from fewtries.models.residual import Inducing, Residual
from fewtries.models.weights import Weights
from fewtries.trees import flatten

MOST_LINKS = 3
"""With more joints, the inertia is taken to be constant."""

FIRST, FINE, NONLINEAR = range(3)
"""Stages: terms become candidates in this order, so that plain explanations get the first say."""


def rms(table: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(table**2, axis=-1))


def blank(
    data: Recording, actuator: Actuator, joints: Sequence[Joint], linked: bool, knowledge
) -> Estimator:
    """An estimator, begun by a regression. `hidden` is a first guess at each further state."""
    p, steps, unseen = len(data.path), data.free, [j for j in joints if j.speed is None]
    moves = data.moves[[j.position for j in unseen]]
    speeds = np.where(
        data.first, moves, np.where(data.last, 2, 1) * (moves + np.roll(moves, 1, axis=1)) / 2
    )
    rates = np.maximum(rms(speeds), 1e-9)
    joints = [j for j in joints if j.speed is not None]
    joints += [Joint(j.position, p + k, rates[k]) for k, j in enumerate(unseen)]
    path = np.vstack([data.path, speeds / rates[:, None]])
    changes = (np.roll(path, -1, axis=1) - path)[:, steps]
    sizes = np.maximum(rms(changes), 1e-6)

    mechanics, of_mechanics = (
        _mechanics(data, joints, linked, path, sizes) if joints else (None, [])
    )
    stops = np.array([-np.inf, np.inf])[:, None, None] + np.zeros((len(path), 1))
    residual, of_terms = _residual(
        data,
        mechanics,
        path,
        sizes,
        Encoder.fit(np.vstack([path, data.disturbances]), angles_of(data)),
    )
    parts = Parts(
        actuator,
        Plant(residual, mechanics, stops, len(data.disturbances), knowledge.terms(data.problem)),
    )
    prior = Prior.joined(_of_actuator(data, actuator), *of_mechanics, of_terms)

    # Each row's change on the terms that it always has, and on its linear ones.
    state, drive, given = parts.plant.arguments(path, inputs_of(parts, data))
    features, values = residual.features(state, drive), parts.values.copy()
    first = parts.split((prior.stage == FIRST) & (prior.penalty <= 2))
    errors = changes.copy()
    terms = residual.terms(features, drive, given, residual.weights.columns[first["terms"]])[
        :, steps
    ]
    _regress(
        terms,
        residual.weights.rows[first["terms"]],
        errors,
        parts.split(values)["terms"],
        first["terms"],
    )
    if mechanics:
        pushes = mechanics.pushes(*mechanics.coordinates(path), drive[: len(drive) // 2])
        rows, terms = (
            mechanics.speeds[mechanics.drive.rows],
            pushes[mechanics.drive.columns][:, steps],
        )
        _regress(
            terms[first["drive"]],
            rows[first["drive"]],
            errors,
            parts.split(values)["drive"],
            first["drive"],
        )
        errors[mechanics.positions] = mechanics.rates * errors[mechanics.speeds] / 4
    least = _quantisation(data)
    rough = (
        np.median(np.abs(np.diff(data.path, min(4, len(data) - 1), axis=1)), axis=1, keepdims=True)
        ** 2
        / 32
    )
    noise = Noise(rms(errors)[:, None] ** 2 + 1e-12, np.maximum(rough, least), least)
    return Estimator(data, parts.replaced(values), prior, noise, path)


def _regress(terms, rows, errors, values, chosen) -> None:
    for row in np.unique(rows):
        weights = ridge(terms[rows == row], errors[row : row + 1], 1e-6)[0]
        values[np.flatnonzero(chosen)[rows == row], 0] = weights
        errors[row] -= weights @ terms[rows == row]


def _quantisation(data: Recording) -> np.ndarray:
    """The variance of rounding to each sensor's least step."""
    gaps = np.diff(np.sort(data.readings, axis=1), axis=1)
    least = np.min(gaps, axis=1, keepdims=True, initial=np.inf, where=gaps > 1e-9)
    levels = np.sum(gaps > 1e-9, axis=1, keepdims=True)
    return np.where(levels > 5, np.where(np.isfinite(least), least, 0) ** 2 / 12, 0) + 1e-12


def _of_actuator(data: Recording, actuator: Actuator) -> Prior:
    told, m = data.problem.delay, len(actuator.zero)
    primed = actuator.priming[0]
    return Prior.joined(
        Prior(
            told or 0,
            5 if told is None else 1e-6,
            2 if told is None else 0,
            FIRST if told != 0 else np.inf,
        ),
        Prior(primed, 0.5, 0 if primed else 4, FINE),
        Prior(0, np.full(m, 5), 2, FIRST),
        Prior(0, np.full(m, 0.1), 5, FINE),
        Prior(0, np.full(ECHOES * m, 0.5), 5, NONLINEAR),
    )


def _mechanics(
    data: Recording, joints: Sequence[Joint], linked: bool, path: np.ndarray, sizes: np.ndarray
) -> tuple[Mechanics, list[Prior]]:
    positions, speeds, rates = (
        np.array(column) for column in zip(*[vars(j).values() for j in joints], strict=True)
    )
    n, m, kicks = len(joints), len(data.actions), sizes[speeds]
    turning, spreads = np.isin(positions, angles_of(data)), path[positions].std(axis=1) + 1e-9
    lagrangian, of_lagrangian = _lagrangian(turning, rates, spreads, kicks, linked)

    own, ones = np.eye(n), np.ones((n, n))
    allowed = np.hstack([ones[:, :1], ones * ~turning, ones, own, own, np.ones((n, m))]) > 0
    sd = np.hstack(
        [
            ones[:, :1],
            2 * ones / spreads,
            1 + own,
            own / 2,
            own / 10,
            np.tile(3 / (data.actions.std(axis=1) + 0.05), (n, 1)),
        ]
    )
    penalty = np.hstack(
        [3 * ones[:, :1], 5 - 3 * own, 5 - 3 * own, 3 * own, 5 * own, np.full((n, m), 2)]
    )
    stage = np.hstack([ones[:, :1], 1 - own, 1 - own, own, NONLINEAR * own, np.zeros((n, m))])
    of_drive = Prior(0, (kicks[:, None] * sd)[allowed], penalty[allowed], stage[allowed])
    mechanics = Mechanics(
        positions,
        speeds,
        rates[:, None],
        lagrangian,
        Weights.blank(allowed),
        np.zeros((n, 1)),
        np.minimum(kicks[:, None] / 3, 0.1),
    )
    return mechanics, [Prior(0, np.full(n, 0.7), 5, FINE), of_lagrangian, of_drive]


def _lagrangian(
    turning: np.ndarray, rates: np.ndarray, spreads: np.ndarray, kicks: np.ndarray, linked: bool
) -> tuple[Lagrangian, Prior]:
    """A chain's potential has harmonics up to the first in each angle. Its inertia has them up to
    the second, and does not change when the whole chain turns.

    A position that is no angle gets a long wave, which is about a polynomial over the data.
    """
    n, terms = len(turning), []
    frequencies = np.where(turning, 1, 0.3 / spreads)
    pairs = list(combinations_with_replacement(range(n), 2)) if linked else []
    terms += [
        (np.zeros(n), 1, pair, 0.5, 0 if pair[0] == pair[1] else 4, FIRST) for pair in pairs[1:]
    ]
    waves = product(range(-2, 3), repeat=n) if linked else []
    for wave in (np.array(wave) for wave in waves if tuple(wave) > (0,) * n):
        order, sliding = np.abs(wave).sum(), np.abs(wave[~turning]).sum()
        stage = FIRST if np.abs(wave).max() == 1 and not sliding else FINE
        penalty = 1 + order + 3 * sliding
        for phase in (0, 1):
            if np.abs(wave).max() == 1:
                steepness = np.linalg.norm(wave * frequencies * rates / kicks)
                travel = min(np.linalg.norm(wave * frequencies * spreads), 1)
                terms.append((wave, phase, (n, n), 2 / (steepness * travel), penalty, stage))
            if not wave.all() or n < 3:
                terms += [
                    (wave, phase, pair, 0.5, penalty + 2 * (pair[0] == pair[1]), stage)
                    for pair in pairs
                ]
    waves, phases, pairs, *prior = (
        (np.array(column) for column in zip(*terms, strict=True))
        if terms
        else np.zeros((6, 0), int)
    )
    lagrangian = Lagrangian(
        waves.reshape(-1, n) * frequencies * rates,
        phases[:, None] * np.pi / 2,
        pairs.reshape(-1, 2),
        np.zeros((len(terms), 1)),
    )
    return lagrangian, Prior(0, *prior)


def _residual(
    data: Recording,
    mechanics: Mechanics | None,
    path: np.ndarray,
    sizes: np.ndarray,
    encoder: Encoder,
) -> tuple[Residual, Prior]:
    states, angles, m = np.vstack([path, data.disturbances]), angles_of(data), len(data.actions)
    features = np.vstack([encoder(states), data.actions])
    count, owners = len(features), np.concatenate([range(len(states)), angles, np.full(m, -1)])
    bounded = np.isin(owners, [*angles, -1])
    low, high = features.min(axis=1), features.max(axis=1)
    reach = np.where(
        bounded, [[-np.inf], [np.inf]], [low - 0.3 * (high - low), high + 0.3 * (high - low)]
    )

    held = 1 + count + np.arange(count)
    linear = [(i, 0, 0) for i in [*range(1 + count), *range(1 + 2 * count, 1 + 2 * count + m)]]
    cubes = combinations_with_replacement(held, 3) if count <= 7 else [(i, i, i) for i in held]
    factors = np.array(
        [*linear, *[(*pair, 0) for pair in combinations_with_replacement(held, 2)], *cubes]
    )
    degrees, firsts = np.maximum((factors > 0).sum(axis=1), 1), factors[:, 0]
    slopes = firsts > 2 * count

    shape = len(path), len(factors)
    allowed, ones = np.ones(shape, bool), np.ones(shape)
    penalty = ones * np.where(
        degrees > 1, 2 + degrees, np.where(slopes, 3, 0 if count <= 12 else 1.5)
    )
    stage = ones * np.where(degrees > 1, NONLINEAR, np.where(slopes, FINE, FIRST))
    sd = sizes[:, None] * np.where(degrees > 1, 0.5, 3)
    sd[:, 1 + count - m : 1 + count] /= data.actions.std(axis=1) + 0.05
    if mechanics:
        # The mechanics have linear terms of their own.
        theirs = np.isin(
            firsts - 1,
            np.flatnonzero(np.isin(owners, [*mechanics.positions, *mechanics.speeds, -1])),
        )
        periodic = np.isin(firsts - 1, np.flatnonzero(np.isin(owners, angles)))
        allowed[mechanics.speeds] = (firsts > 0) & ~slopes & (~theirs | periodic)
        penalty[mechanics.speeds] = np.maximum(penalty[mechanics.speeds], 2)
        later = (NONLINEAR, 5) if len(mechanics.lagrangian.values) else (FIRST, 2)
        stage[np.ix_(mechanics.speeds, theirs)], penalty[np.ix_(mechanics.speeds, theirs)] = later
        for position, speed in zip(mechanics.positions, mechanics.speeds, strict=True):
            allowed[position] = np.isin(firsts, [0, 1 + speed]) & (speed < len(data.path))
            penalty[position], stage[position], sd[position] = 6, FINE, sizes[position] / 5
    residual = Residual(encoder, reach[..., None], factors, Weights.blank(allowed))
    return residual, Prior(0 * sd[allowed], sd[allowed], penalty[allowed], stage[allowed])
