"""Where a cost is least, and how it curves there, whatever its form."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import wrap
from fewtries.core.quaternions import beside
from fewtries.planning.setting import Setting

STARTS = 6


@dataclass(frozen=True, eq=False)
class Targets:
    """Points are columns of values and actions. Costs are in `unit`s, about that of a start."""

    points: np.ndarray  # (rows, paths, knots)
    hessians: np.ndarray  # (rows, rows, paths, knots), positive semi-definite
    least: np.ndarray  # (paths, knots): the cost there
    unit: float

    @classmethod
    def of(
        cls, setting: Setting, readings: np.ndarray, context: np.ndarray, unit: float | None = None
    ) -> Self:
        """For paths from `readings` (readings, paths) through `context` (rows, paths, knots).

        Among equally good targets, that downhill of the path's start is taken.
        """
        p, rng, shape = setting.readings, setting.rng, context.shape[1:]
        context = context[..., :1] if (context == context[..., :1]).all() else context
        guesses = 1 if context.shape[2] > 1 else STARTS
        spread = np.where(setting.angles, 2, 2 * setting.fit.recording.path.std(axis=1))
        points = np.zeros((len(setting.order) + len(setting.rate), *context.shape[1:], guesses))
        points[:p], points[p : len(setting.order)] = readings[..., None, None], context[..., None]
        start = setting.costs(points[..., 0])[0]
        points[:p] += (
            spread[:, None, None, None]
            * rng.standard_normal(points[:p].shape)
            * np.append(1e-3, np.ones(guesses - 1))
        )
        points = _descended(setting, _descended(setting, points, 0.1, True), 1e-3, False)
        for rows in setting.fit.recording.quaternions:
            points[rows] = beside(points[rows].T, readings[rows].T[None, None]).T
        costs = setting.costs(points)[0]
        span = float(np.mean(start - costs.min(axis=2)))
        best = np.argmax(costs <= costs.min(axis=2, keepdims=True) + 0.01 * span, axis=2)[
            None, ..., None
        ]
        points = np.take_along_axis(points, best, 3)[..., 0]
        least = np.take_along_axis(costs, best[0], 2)[..., 0]
        hessians = curvatures(setting, points)
        # A start may lie on its target. One sd of the data away from it does not.
        unit = unit or max(
            span,
            float(np.mean(np.abs(costs.max() - least))),
            _nearby(setting, points[:, 0, -1]) - float(least[0, -1]),
            1e-12,
        )
        points, hessians, least = (
            np.broadcast_to(table, (*table.shape[:-2], *shape)).copy()
            for table in (points, hessians / unit, least)
        )
        return cls(points, hessians, least, unit)

    @property
    def costed(self) -> np.ndarray:
        """Which rows the cost depends on."""
        return np.count_nonzero(np.diagonal(self.hessians), axis=(0, 1)) > 0

    def of_paths(self, paths: np.ndarray) -> Self:
        return type(self)(
            self.points[:, paths], self.hessians[:, :, paths], self.least[paths], self.unit
        )

    def offsets(self, points: np.ndarray, angles: np.ndarray) -> np.ndarray:
        offsets = points - self.points
        offsets[: len(angles)][angles] = wrap(offsets[: len(angles)][angles])
        return offsets


def _nearby(setting: Setting, point: np.ndarray) -> float:
    """The usual cost at one sd of the data from a point."""
    spread = np.minimum(setting.fit.recording.path.std(axis=1, keepdims=True), 1)
    points = np.tile(point[:, None], 32)
    points[: len(spread)] += spread * setting.rng.standard_normal((len(spread), 32))
    return float(np.median(setting.costs(points)[0]))


def _descended(setting: Setting, points: np.ndarray, step: float, surrogate: bool) -> np.ndarray:
    """By Rprop (Riedmiller and Braun, 1993). It needs only the gradient's signs, which are right
    even where a narrow cost is flat to the last digit."""
    size, m = len(setting.order), len(setting.rate)
    free = ~np.isin(range(size + m), range(setting.readings, size))
    reach = np.clip(setting.limits, -1e3, 1e3)
    low, high = (
        np.concatenate([bound, np.full(size - len(bound), sign * np.inf), np.full(m, sign)])[
            :, None
        ]
        for bound, sign in zip(reach, (-1, 1), strict=True)
    )
    shape, points = points.shape, points.reshape(len(points), -1)
    steps, last = np.full(points.shape, step), np.zeros(points.shape)
    for _ in range(120):
        signs = np.sign(setting.costs(points, surrogate)[1]) * free[:, None]
        steps *= np.where(signs * last < 0, 0.4, np.where(signs * last > 0, 1.3, 1))
        last = np.where(signs * last < 0, 0, signs)
        moved = np.clip(points - signs * steps, low, high)
        for rows in setting.fit.recording.quaternions:
            moved[rows] /= np.maximum(np.linalg.norm(moved[rows], axis=0) / 1.02, 1)
        change, points = np.abs(moved - points).max(), moved
        if change < (1e-4 if surrogate else 1e-6):
            break
    return points.reshape(shape)


def curvatures(setting: Setting, points: np.ndarray) -> np.ndarray:
    """The cost's Hessians, without their negative parts."""
    nudges = 1e-4 * np.eye(len(points))[..., None, None]
    gradients = setting.costs(
        np.stack([points[:, None] + nudges, points[:, None] - nudges], axis=1)
    )[1]
    hessians = np.moveaxis((gradients[:, 0] - gradients[:, 1]) / 2e-4, (0, 1), (2, 3))
    strengths, axes = np.linalg.eigh((hessians + hessians.mT) / 2)
    return np.moveaxis(axes * np.maximum(strengths, 0)[..., None, :] @ axes.mT, (2, 3), (0, 1))
