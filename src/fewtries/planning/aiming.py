"""Inverse kinematics for any cost: the joints' positions at which it is least, for each goal."""

from collections.abc import Callable

import numpy as np

from fewtries.planning.setting import Setting
from fewtries.policies.computed_torque import Aim

WAVES = 25
"""For each goal."""


def aim_for(setting: Setting, start: np.ndarray, rows: np.ndarray, limits: np.ndarray) -> Aim:
    """From the readings `start`, of which the `rows` are joints that stay within `limits`.

    Where many positions are equally good, a fit through a choice of them would pass between. So the
    choice is made again from each fit's own positions, until it is smooth.
    """
    problem, units, p = setting.problem, setting.units, setting.readings
    count, rng = len(problem.goals), np.random.default_rng(0)
    paths = np.reshape(
        list(problem.draw_goals(rng, n := 1 + 3 * WAVES * count).values()),
        (count, problem.steps + 1, n),
    )
    goals = paths[:, rng.integers(problem.steps + 1, size=n), np.arange(n)].T
    middle, half = (goals.max(axis=0) + goals.min(axis=0)) / 2, np.ptp(goals, axis=0) / 2
    half = np.maximum(half, 0.1 * half.max(initial=0)) + 1e-9
    # They reach a little past the ranges, and beside a moving reference.
    goals = 1.04 * (goals - middle) / half + 0.02 * rng.standard_normal(goals.shape)
    goals[0] = 0
    reading = np.vstack(
        [
            -middle / half,
            np.eye(len(problem.state))[:, setting.order[len(setting.order) - count :]] / half,
        ]
    )
    waves = np.vstack(
        [rng.uniform(0, 2 * np.pi, WAVES * count), rng.normal(0, 0.8, (count, WAVES * count))]
    )

    points = np.zeros((len(setting.order) + len(setting.rate), n))
    points[:p], given = start[:, None], slice(len(setting.order) - count, len(setting.order))
    points[given] = ((middle + half * goals).T - units.offset[given]) / units.scale[given]
    offset, scale = units.offset[rows, 0], units.scale[rows, 0]

    def gradient(positions: np.ndarray) -> np.ndarray:
        """`positions` are (copies, goals, joints)."""
        table = np.tile(points[:, None, : positions.shape[1]], (1, len(positions), 1))
        table[rows] = np.moveaxis((positions - offset) / scale, -1, 0)
        return np.moveaxis(setting.costs(table, surrogate=True)[1][rows], 0, -1) / scale

    positions = _descended(gradient, (offset + scale * start[rows])[None], limits, 60).repeat(n, 0)
    features, weights = Aim(reading, waves, waves).features(goals), positions[:1]
    for ridge, iterations in ((1e-2, 10), (1e-6, 3), (1e-11, 3)) if count else ():
        positions = _descended(gradient, positions, limits, iterations)
        penalty = np.sqrt(n * ridge) * np.eye(features.shape[1])[1 + count :]
        weights = np.linalg.lstsq(
            np.vstack([features, penalty]), np.pad(positions, [(0, len(penalty)), (0, 0)])
        )[0]
        positions = np.clip(features @ weights, *limits)
    return Aim(reading, waves, weights)


def _descended(
    gradient: Callable, positions: np.ndarray, limits: np.ndarray, most: int
) -> np.ndarray:
    """By damped Newton steps of the least length, which shun the limits. They need no value of the
    cost, which may be flat to the last digit far from its target."""
    unit = np.eye(positions.shape[1])
    nudges = 1e-5 * np.pad(unit, [(1, 0), (0, 0)])[:, None]
    radius, step = np.full((len(positions), 1), 0.2), 0 * positions
    for _ in range(most):
        slopes, *nudged = gradient(positions + nudges)
        overshot = np.vecdot(slopes, step)[:, None] > 0
        radius = np.where(
            overshot,
            np.minimum(radius, np.linalg.norm(step, axis=1)[:, None] + 1e-9) / 2,
            np.minimum(1.3 * radius, 0.3),
        )
        room = np.where(slopes > 0, positions - limits[0], limits[1] - positions)
        ease = np.clip(room / np.minimum(0.1 * (limits[1] - limits[0]), 0.3), 0, 1) ** 0.5
        hessian = np.moveaxis(nudged - slopes, 0, 1) / 1e-5 * ease[:, None] * ease[..., None]
        strengths, axes = np.linalg.eigh(hessian + hessian.mT)
        strengths, slopes = np.maximum(strengths / 2, 0), slopes * ease
        damping = (
            np.linalg.norm(slopes, axis=1)[:, None] / radius + 1e-4 * strengths[:, -1:] + 1e-300
        )
        step = -ease * np.matvec(axes, np.vecmat(slopes, axes) / (strengths + damping))
        positions = np.clip(positions + step, *limits)
        if np.abs(step).max() < 2e-5:
            break
    return positions
