"""Lagrange's equations, with an inertia and a potential that are short Fourier series.

That is exact for rigid links on a few joints, whatever their sizes, and it holds far from the data,
where a GP knows nothing. Time is in steps, and each position in units that make its accelerations
about 1. Weights may have leading axes, and points then have them too.
"""

from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Self

import jax
import numpy as np

from fewtries.core import Array, namespace, sin
from fewtries.trees import static, tree

RUNGE_KUTTA = np.array([[0.5, 0.5, 1, 0], [1 / 6, 1 / 3, 1 / 3, 1 / 6], [0, 0, 0, 1]])
"""For each stage: how far ahead the next looks, its share of the step, and whether it ends it."""


def harmonics(n: int) -> np.ndarray:
    """Each whole wave vector whose entries add up to 1 or 2 in size, but for its sign."""
    waves = [k for k in product(range(-2, 3), repeat=n) if sum(map(abs, k)) <= 2 and k > (0,) * n]
    return np.array(waves, float)


@tree
class Mechanics:
    weights: Array  # (..., parameters): the inertia's upper triangle, the potential, the drive
    root: Array  # (parameters, parameters), of their covariance
    waves: Array  # (terms, positions): each term is sin(waves @ q + phases)
    phases: Array  # (terms, 1)
    units: Array  # (2, positions, 1): of the positions, and of the speeds
    creep: Array  # (positions, 1): dry friction turns over within about this speed
    substeps: Array  # of Runge-Kutta, in each step
    positions: tuple[int, ...] = static()
    speeds: tuple[int, ...] = static()

    def drawn(self, normal: np.ndarray) -> Self:
        """One model for each column of standard `normal` draws."""
        return replace(self, weights=self.weights + (self.root @ normal).T)

    def balance(self, q: Array, v: Array, efforts: Array) -> tuple[Array, Array]:
        """The inertia (..., n, n, points) and the forces (..., n, points). Both are linear in the
        weights, and inertia @ acceleration = forces."""
        xp, n, terms = namespace(q), len(self.speeds), len(self.waves)
        lead, upper = self.weights.shape[:-1], np.triu_indices(n)
        ends = np.cumsum([len(upper[0]) * terms, terms])
        entry = np.zeros((n, n), int)
        entry[upper] = entry.T[upper] = range(len(upper[0]))
        series = self.weights[..., : ends[0]].reshape(*lead, -1, terms)[..., entry.ravel(), :]
        potential = self.weights[..., ends[0] : ends[1], None]
        drive = self.weights[..., ends[1] :].reshape(*lead, n, -1)

        angles = self.waves @ q + self.phases
        values, slopes = sin(angles), sin(angles + np.pi / 2)
        square = (*q.shape[:-2], n * n, -1)
        inertia, turning = (series @ x for x in (values, slopes * (self.waves @ v)))
        inertia, turning = (x.reshape(*x.shape[:-2], n, n, -1) for x in (inertia, turning))
        pairs = (v[..., None, :, :] * v[..., None, :]).reshape(square)
        pull = self.waves.T @ (slopes * (series.mT @ pairs / 2 - potential))
        rubbing = v / xp.sqrt(v * v + self.creep**2)
        pushes = xp.concatenate([xp.ones_like(v[..., :1, :]), v, rubbing, efforts], axis=-2)
        whirl = sum(turning[..., j, :] * v[..., j : j + 1, :] for j in range(n))
        return inertia, drive @ pushes + pull - whirl

    def change(self, states: Array, efforts: Array) -> Array:
        """Of the states (..., states, points) in one step. Entries that are not its own get 0."""
        xp, own = namespace(states), np.array([*self.positions, *self.speeds])
        n, units = len(self.speeds), self.units.reshape(-1, 1)
        first, stages = states[..., own, :] / units, 4 * self.substeps

        def stage(k: Array, carried: tuple[Array, ...]) -> tuple[Array, ...]:
            start, at, total = carried
            v, (ahead, share, ends) = at[..., n:, :], xp.asarray(RUNGE_KUTTA)[:, k % 4]
            rate = xp.concatenate([v, solve(*self.balance(at[..., :n, :], v, efforts))], axis=-2)
            rate = xp.clip(rate, -1e3, 1e3) / self.substeps  # A path that runs away stays finite.
            total += share * rate
            start = xp.where(ends, total, start)
            return start, start + ahead * rate, total

        carried = first, first, first.copy()
        if xp is np:
            carried = reduce(lambda carried, k: stage(k, carried), range(stages), carried)
        else:
            carried = jax.lax.fori_loop(0, stages, stage, carried)
        return np.eye(states.shape[-2])[:, own] @ ((carried[0] - first) * units)


def solve(inertia: Array, forces: Array) -> Array:
    """By elimination. Far from the data a learned inertia may vanish, so pivots have a floor."""
    xp, n = namespace(forces), forces.shape[-2]
    rows = [[*[inertia[..., i, j, :] for j in range(n)], forces[..., i, :]] for i in range(n)]
    for i in range(n):
        pivot = xp.maximum(rows[i][i], 0.01 * abs(inertia[..., i, i, :]) + 1e-6)
        rows[i] = [entry / pivot for entry in rows[i]]
        for k in set(range(n)) - {i}:
            rows[k] = [a - rows[k][i] * b for a, b in zip(rows[k], rows[i], strict=True)]
    return xp.stack([row[-1] for row in rows], axis=-2)
