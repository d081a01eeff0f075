"""Linear-quadratic-Gaussian control along paths, and barriers at the limits.

Matrices are (paths, knots, rows, columns), after an axis for the tunings where there is one.
"""

from collections.abc import Iterator

import numpy as np

from fewtries.planning.linearisation import Linearisation, diagonal
from fewtries.planning.riccati import riccati

UNMATCHED = 0.15
"""The size of a load that no action could cause, beside that of one that could."""


def regulator(along: Linearisation, control_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each control weight, the feedback and the cost-to-go. It aims at the nearest rest that
    the loads and the context allow."""
    solver, (a, b), steps = along.solver, along.system, along.solver.setting.problem.steps
    n, p, plant = len(solver.scale), solver.setting.readings, solver.model.parts.plant
    last = np.eye(a.shape[-1])[solver.model.last_action]
    shares = np.where(np.arange(n) < plant.size, 0.003, 0)
    shares[:p] = 0.1
    if plant.mechanics:
        shares[plant.mechanics.speeds] = 0.01
    limited = np.pad((solver.near / solver.room**2).max(axis=0), (0, n - p))
    q = along.hessians[..., :n, :n] + diagonal(shares * along.weights + limited / 2, n)
    q = q + control_weights[:, None, None, None, None] * (last.T @ last)[:n, :n]
    q = along.errors.mT @ q @ along.errors
    slow = np.maximum(steps / 120, 0.2 / solver.setting.rate)
    r = control_weights[:, None, None, None] * np.diag(slow**2)

    a = a + b @ last  # The input is the action's change.
    repeats = [min(steps, 20 * solver.stride + 100)] + [solver.stride] * (a.shape[1] - 1)
    back_a, back_b, back_q = (np.moveaxis(table, -3, 0)[::-1] for table in (a, b, q))
    tables = riccati(back_a, back_b, back_q, r, repeats)
    gains, values = (np.moveaxis(table[::-1], 0, 2) for table in tables)
    return last - gains @ a, values


def kalman(along: Linearisation, factors: np.ndarray, load_rates: np.ndarray) -> np.ndarray:
    """The observer's gains, for each factor on the process noise and rate for the loads."""
    solver, model = along.solver, along.solver.setting.model
    size, p, steps = sum(model.loads.shape), solver.setting.readings, solver.setting.problem.steps
    least = 0.02 * model.changes * np.isin(range(model.size), model.loaded[solver.setting.pushed])
    process = np.maximum(model.process_sd[:, 0], least) ** 2
    drift = process[model.loaded] / (steps * model.changes[model.loaded]) ** 2
    loads = _directions(along) * np.maximum(drift, solver.setting.pushed * 0.01**2 / steps) ** 0.5
    q = np.tile(diagonal(process, size), (len(factors), 1, 1))
    q[:, -p:, -p:] = load_rates[:, None, None] ** 2 * (loads @ loads.T)
    q = (factors[:, None, None] * q + 1e-18 * np.eye(size))[:, None]

    a, stride = np.moveaxis(along.system[0][..., :size, :size].mT, 1, 0), solver.stride
    first, last = min(steps, 5 * stride + 30), min(2 * steps, 20 * stride + 100)
    repeats = [first, *[stride] * (len(a) - 2), last]
    noise = solver.setting.in_readings(solver.setting.problem.margins.noise) / 2
    sensor = np.diag(np.hypot(model.sensor_sd, noise)[:, 0] ** 2)
    gains = riccati(a, [np.eye(size, p)] * len(a), [q] * len(a), sensor, repeats)[0]
    return np.moveaxis(gains, 0, 2).mT


def _directions(along: Linearisation) -> np.ndarray:
    """(readings, readings): it shrinks the loads on joints that no action could cause.

    Most errors, such as friction, enter where the actions do. Taken for any other load, one would
    shift the rest that the regulator aims at, and set an unstable system swinging.
    """
    model = along.solver.model
    directions = np.eye(len(model.loaded))
    if mechanics := model.parts.plant.mechanics:
        joints = np.flatnonzero(np.isin(model.loaded, mechanics.speeds))
        rows = model.loaded[joints]
        effects = along.effects[rows] / model.changes[rows, None]
        directions[np.ix_(joints, joints)] *= UNMATCHED
        directions[np.ix_(joints, joints)] += (1 - UNMATCHED) * effects @ np.linalg.pinv(effects)
    return directions


def barriers(along: Linearisation) -> tuple[np.ndarray, np.ndarray]:
    """How far each limit will be passed after a while, if an offset of the action is held: for
    the path itself, and the slopes. The unit is the action that mends it.

    A limit is looked at twice: when the action first has a little effect on it, and a good deal.
    """
    solver, (a, b), setting = along.solver, along.system, along.solver.setting
    (sides, rows), size = np.nonzero(solver.near), a.shape[-1]
    factors, knots = (2 * sides - 1) / solver.room[sides, rows], np.arange(a.shape[1])
    margin = np.minimum(along.paths.margin[:, None] / 2, 0.1)
    held = np.tile(np.eye(size + b.shape[-1]), (*a.shape[:2], 1, 1))
    held[..., :size, :] = np.concatenate([a, b], axis=-1)
    levels, slopes, pending = [], [], np.ones((2, len(rows)), bool)
    for steps, power in _powers(held, setting.problem.steps) if len(rows) else ():
        effects = np.linalg.norm(power[..., rows, size:], axis=-1)
        effect = np.median(effects, axis=(0, 1)) * np.abs(factors)
        due = pending & (effect > np.array([[0.08], [0.4]]))
        later = np.minimum(knots + round(steps / solver.stride + 0.5), knots[-1])
        for k in np.flatnonzero(due.any(axis=0)):
            excess = along.steps[0][:, later, rows[k]] - setting.limits[sides[k], rows[k]]
            slope = factors[k] * power[..., rows[k], :]
            unit = np.maximum(np.linalg.norm(slope[..., size:], axis=-1), effect[k] / 2)
            levels.append((factors[k] * excess + margin) / unit)
            slopes.append(slope / unit[..., None])
        if not (pending := pending & ~due).any():
            break
    shape = (len(levels), *a.shape[:2])
    levels, slopes = np.reshape(levels, shape), np.reshape(slopes, (*shape, held.shape[-1]))
    return np.moveaxis(levels, 0, -1), np.moveaxis(slopes, 0, -2)


def _powers(matrix: np.ndarray, most: int) -> Iterator[tuple[int, np.ndarray]]:
    """The 1st, 2nd, 3rd, 4th, 6th, 8th, 12th and so on."""
    yield 1, matrix
    for doubling in range(1, int(np.log2(most))):
        half, matrix = matrix, np.clip(matrix @ matrix, -1e6, 1e6)
        yield 2**doubling, matrix
        yield 3 * 2 ** (doubling - 1), matrix @ half
