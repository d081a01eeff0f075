"""From paths to a policy: the tables of a `Tracker`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewtries.planning import gains
from fewtries.planning.collocation import Collocation, Paths
from fewtries.planning.linearisation import Linearisation, diagonal
from fewtries.policies.tracker import Entrances, Friction, Observer, Tracker

NEVER = 1e30
"""Infinity, in tables that must be finite in float32."""


class Tuning(NamedTuple):
    control_weight: float
    process_noise: float  # a factor on the observer's variances
    load_rate: float  # how many times in a trial the loads' estimates settle


def tracker(
    solver: Collocation, paths: Paths, tunings: Sequence[Tuning], prices: np.ndarray | None = None
) -> Tracker:
    """With a copy of all paths for each tuning. Without `prices`, no path is ever left."""
    along = Linearisation(solver, paths)
    setting = solver.setting
    actuator = solver.model.parts.actuator
    (a, b), p = along.system, setting.readings
    size, knots = a.shape[-1], a.shape[1]
    weights, factors, load_rates = np.transpose(tunings)
    weights, which = np.unique(weights, return_inverse=True)
    feedback, values = (table[which] for table in gains.regulator(along, weights))
    levels, slopes = gains.barriers(along)
    changes = np.concatenate([a - np.eye(size), b], axis=-1)[..., : len(solver.scale) + p, :]

    def flat(table: np.ndarray, axes: int = 2) -> np.ndarray:
        """With a row for each knot of each path of each tuning."""
        own = table.shape[table.ndim - axes :]
        return np.broadcast_to(table, (len(tunings), *a.shape[:2], *own)).reshape(-1, *own)

    periodic = np.pad(setting.angles & ~np.isfinite(setting.limits).any(axis=0), (0, size - p))
    pace = flat(np.where(np.arange(knots) < knots - 1, 1 / solver.stride, 0), 0)
    references = flat(_references(along, levels))
    entrances = _entrances(references[:, :size], flat(_metric(along, values)), periodic, pace)
    if prices is not None:
        patience = 1 + 4 * np.vecdot(entrances.forms, entrances.features(references[:, :size, 0]))
        patience = np.where(setting.problem.steady | (pace == 0), patience, NEVER)
        entrances = replace(entrances, prices=prices.ravel(), patience=patience)
    return Tracker(
        observer=_observer(along, flat(gains.kalman(along, factors, load_rates))),
        entrances=entrances,
        references=references,
        feedback=flat(feedback),
        outputs=flat(np.concatenate([changes, slopes], axis=-2)),
        pace=pace,
        turns=periodic / (2 * np.pi),
        last_action=solver.model.last_action,
        rate=setting.rate,
        zero=actuator.zero[:, 0],
        dead_band=actuator.dead_band[:, 0],
        friction=_friction(along),
        excitation=np.zeros((0, b.shape[-1])),
    )


def _friction(along: Linearisation) -> Friction:
    setting = along.solver.setting
    mechanics, m = setting.model.parts.plant.mechanics, len(setting.rate)
    if not mechanics:
        return Friction(np.zeros(0, int), np.zeros(0), np.zeros((0, m)), np.zeros((m, 0)))
    forces = mechanics.inertia(along.steps[0, 0, -1, :, None]) @ along.effects[mechanics.speeds]
    actions = (np.linalg.pinv(forces) * np.maximum(-mechanics.friction, 0)).T
    felt = np.abs(actions).max(axis=1) > 0.004
    return Friction(
        mechanics.speeds[felt],
        mechanics.creep[felt, 0],
        actions[felt],
        np.linalg.pinv(actions[felt]),
    )


def _references(along: Linearisation, levels: np.ndarray) -> np.ndarray:
    """(paths, knots, rows, 3): for each row, a quadratic in the phase within a knot."""
    n, stride = len(along.solver.scale), along.solver.stride
    powers = np.vander(np.arange(stride) / stride, 3, increasing=True)[:, : min(stride, 3)]
    fitted = np.einsum("js,slkr->lkrj", np.linalg.pinv(powers), along.steps)
    fitted = np.pad(fitted, [(0, 0)] * 3 + [(0, 3 - fitted.shape[-1])])
    context = along.paths.context.transpose(1, 2, 0)
    trend = np.diff(context, axis=1, append=context[:, -1:])
    context = np.stack([context, trend, 0 * context], axis=-1)
    loads, levels = 0 * fitted[:, :, : along.solver.setting.readings], levels[..., None] * [1, 0, 0]
    return np.concatenate([fitted[:, :, :n], loads, context, fitted[:, :, n:], loads, levels], 2)


def _metric(along: Linearisation, values: np.ndarray) -> np.ndarray:
    """The cost-to-go tells which offsets are easily mended, but only while they are small."""
    solver, size, n = along.solver, values.shape[-1], len(along.solver.scale)
    weights = along.weights * (np.arange(n) < solver.model.parts.plant.size)
    plain = along.errors.mT @ diagonal(weights, n) @ along.errors
    context = np.diag(np.arange(size) >= size - len(along.paths.context))
    return values * 10 / solver.setting.problem.steps + 0.3 * plain + 0.3 * context


def _entrances(
    references: np.ndarray, metric: np.ndarray, periodic: np.ndarray, pace: np.ndarray
) -> Entrances:
    size, angles = len(periodic), np.flatnonzero(periodic)
    centres = np.matvec(references, (0.5 * (pace > 0) * (pace < 1))[:, None] ** np.arange(3))
    lift = np.hstack([np.zeros((size, 1)), np.eye(size), np.eye(size)[:, angles]])
    phases = np.concatenate([[1], np.zeros(size), np.full(len(angles), np.pi / 2)])

    # From the features to the offset. An angle's is its sine, and 1 - cos tells the rest.
    each = np.arange(len(angles))
    sines, cosines = 1 + angles, 1 + size + each
    sin, cos = np.sin(centres[:, angles]), np.cos(centres[:, angles])
    offsets = np.tile(lift * (np.arange(len(phases)) <= size), (len(centres), 1, 1))
    offsets[:, :, 0] = -centres * ~periodic
    offsets[:, angles, sines], offsets[:, angles, cosines] = cos, -sin
    radial = np.zeros((len(centres), len(angles), len(phases)))
    radial[:, :, 0], radial[:, each, sines], radial[:, each, cosines] = 1, -sin, -cos

    forms = offsets.mT @ metric @ offsets
    forms += radial.mT @ (3 * metric[:, angles, angles, None] * radial)
    rows, columns = np.triu_indices(len(phases))
    forms = forms[:, rows, columns] * np.where(rows == columns, 1, 2)
    periodic = np.concatenate([[False], periodic, periodic[angles]])
    return Entrances(lift, phases, periodic, forms, prices=0 * pace, patience=pace + NEVER)


def _observer(along: Linearisation, kalman: np.ndarray) -> Observer:
    solver, setting, model = along.solver, along.solver.setting, along.solver.setting.model
    units, count, p = setting.units, len(setting.order), setting.readings
    ordered = np.eye(count)[:, setting.order]
    reading = np.vstack([-(units.offset / units.scale).T, ordered / units.scale.T])

    # The first estimate is a regression on the usual starts, which keeps the readings as they are.
    readings, context = setting.draw(64)
    scattered = readings + 0.01 * solver.scale[:p, None] * setting.rng.standard_normal((p, 64))
    states = model.start(scattered, context[0, : model.parts.plant.disturbances])
    values = np.vstack([np.ones(64), scattered, context[0]])
    first = np.linalg.lstsq(values.T, states.T, rcond=1e-6)[0]
    first[:, :p] = np.eye(1 + count, p, -1)

    seen = np.hstack([model.visited[:p], along.paths.unknowns[:p].reshape(p, -1), readings])
    span, middle = np.ptp(seen, axis=1), seen.mean(axis=1)
    noise = (model.sensor_sd + model.process_sd[:p])[:, 0]
    gate = np.where(setting.angles, np.minimum(span / 2, 0.7), span / 2) + 8 * noise
    # Limits say what it is made for, where there are any. An angle may turn for ever.
    room = np.where(solver.near, np.minimum(2 * np.abs(setting.limits - middle), NEVER), 0)
    endless = setting.angles | (along.weights[:, 0, :p] == 0).any(axis=0)
    reach = np.where(endless, NEVER, room.max(axis=0).clip(5 * span + 5 * gate))
    first, turns = np.pad(first, [(0, 0), (0, p)]), setting.angles / (2 * np.pi)
    return Observer(reading, first, turns, gate, np.array([middle, reach]), kalman)
