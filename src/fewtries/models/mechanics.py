"""Lagrange's equations, for a Lagrangian that is a sparse Fourier series in the positions.

That is exact for chains of rigid links, whatever their sizes and however their angles are measured,
and it holds far from the data. Time is in steps, and `rates` turn speeds into moves.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Array, namespace, sin
from fewtries.models.weights import Weights


@dataclass(frozen=True, eq=False)
class Lagrangian:
    """L = |v|^2 / 2 + the sum over terms of value * sin(wave @ q + phase) * v[i] * v[j].

    The index one past the last joint stands for 1, so a term with it twice is a potential.
    """

    waves: np.ndarray  # (terms, joints)
    phases: np.ndarray  # (terms, 1)
    pairs: np.ndarray  # (terms, 2): i and j
    values: np.ndarray  # (terms, 1 or particles)

    def only(self, kept: np.ndarray) -> Self:
        return type(self)(self.waves[kept], self.phases[kept], self.pairs[kept], self.values[kept])

    def terms(self, q: Array, v: Array) -> tuple[Array, Array, Array, Array]:
        """For each term: its sine, and the forces along its wave and on its two joints."""
        xp, angles = namespace(q), self.waves @ q + self.phases
        speeds = xp.concatenate([v, xp.ones_like(v[:1])])
        slope, first, second = sin(angles + np.pi / 2), *speeds[self.pairs.T]
        turning = slope * (self.waves @ v)
        return sin(angles), slope * first * second, turning * second, turning * first

    def balance(self, q: Array, v: Array) -> tuple[Array, Array]:
        """The inertia (joints, joints, points) and the forces (joints, points)."""
        n, (first, second) = len(q), self.joints
        sine, along, on_first, on_second = (self.values * term for term in self.terms(q, v))
        inertia = (self._entries @ sine).reshape(n, n, -1) + np.eye(n)[..., None]
        return inertia, self.waves.T @ along - first @ on_first - second @ on_second

    @cached_property
    def joints(self) -> np.ndarray:
        """(2, joints, terms): 1 at each term's i, and at its j."""
        n = self.waves.shape[1]
        return np.eye(n, n + 1)[:, self.pairs.T].swapaxes(0, 1)

    @cached_property
    def _entries(self) -> np.ndarray:
        outer = self.joints[0][:, None] * self.joints[1]
        return (outer + outer.swapaxes(0, 1)).reshape(-1, len(self.pairs))


@dataclass(frozen=True, eq=False)
class Mechanics:
    """Joints, with the forces `drive` @ (1, q, v, sign v, |v|, action) on them."""

    positions: np.ndarray  # rows of the plant's state
    speeds: np.ndarray
    rates: np.ndarray  # (joints, 1)
    lagrangian: Lagrangian
    drive: Weights
    leads: np.ndarray  # (joints, 1 or particles): steps by which a position leads its speed
    creep: np.ndarray  # (joints, 1): dry friction turns over within about this speed
    substeps: int = 1  # of Runge-Kutta's method; 0 for one step of the midpoint method
    span: float = 1.0  # of a step

    def pushes(self, q: Array, v: Array, action: Array) -> Array:
        xp = namespace(q)
        rubbing = v / xp.sqrt(v * v + self.creep**2)
        return xp.concatenate(
            [xp.ones_like(v[:1]), q * self.rates, v, rubbing, v * rubbing, action]
        )

    def accelerations(self, q: Array, v: Array, action: Array, force: Array) -> Array:
        """`q` is in units of a speed times a step."""
        force = force + self.drive @ self.pushes(q, v, action)[self.drive.used]
        if not len(self.lagrangian.values):
            return force
        inertia, passive = self.lagrangian.balance(q, v)
        return solve(inertia, force + passive)

    def coordinates(self, state: Array) -> tuple[Array, Array]:
        v = state[self.speeds]
        return state[self.positions] / self.rates - self.leads * v, v

    def change(self, state: Array, drive: Array, force: Array) -> Array:
        """Of the positions and then the speeds in one step, with `force` held."""
        xp, (mean, slope) = namespace(state), drive.reshape(2, len(drive) // 2, -1)
        count, (q0, v0) = max(self.substeps, 1), self.coordinates(state)
        h, q, v = self.span / count, q0, v0

        def at(time: float, q: Array, v: Array) -> Array:
            rates = self.accelerations(q, v, mean + slope * (time / count - 0.5), force)
            return xp.minimum(xp.maximum(rates, -1e3), 1e3)  # A path that runs away stays finite.

        # Nystrom's form of the method, which is for equations of the second order.
        for k in range(count):
            a = at(k, q, v)
            middle = q + h / 2 * v + h * h / 8 * a
            b = at(k + 0.5, middle, v + h / 2 * a)
            if not self.substeps:
                q, v = q + h * v + h * h / 6 * (a + 2 * b), v + h * b
                break
            c = at(k + 0.5, middle, v + h / 2 * b)
            d = at(k + 1, q + h * v + h * h / 2 * c, v + h * c)
            q, v = q + h * v + h * h / 6 * (a + b + c), v + h / 6 * (a + 2 * (b + c) + d)
        return xp.concatenate([(q - q0 + self.leads * (v - v0)) * self.rates, v - v0])

    def regressors(self, q: Array, v: Array, action: Array, accelerations: Array) -> np.ndarray:
        """(weights, joints, points): the force of a unit of each of the Lagrangian's values, and
        then of each of the drive's."""
        lagrangian, drive = self.lagrangian, self.drive
        sine, along, on_first, on_second = (term[:, None] for term in lagrangian.terms(q, v))
        first, second = lagrangian.joints.mT
        passive = lagrangian.waves[..., None] * along
        passive -= first[..., None] * (on_first + sine * (second @ accelerations)[:, None])
        passive -= second[..., None] * (on_second + sine * (first @ accelerations)[:, None])
        driven = (
            np.eye(len(q))[drive.rows, :, None] * self.pushes(q, v, action)[drive.columns, None]
        )
        return np.concatenate([passive, driven])

    @property
    def friction(self) -> np.ndarray:
        """(joints,): the weight of sign v in each one's force."""
        drive, n = self.drive, len(self.speeds)
        return np.bincount(drive.rows, drive.values[:, 0] * self._rubbing, n).astype(float)

    @property
    def _rubbing(self) -> np.ndarray:
        return (self.drive.columns - 1) // len(self.speeds) == 2

    def without_dry_friction(self) -> Self:
        return replace(self, drive=self.drive.only(~self._rubbing))


def solve(inertia: Array, forces: Array) -> Array:
    """By elimination. Far from the data a learned inertia may vanish, so pivots have a floor."""
    xp, n = namespace(forces), len(forces)
    rows = [[*inertia[i], forces[i]] for i in range(n)]
    for i in range(n):
        pivot = xp.maximum(rows[i][i], 0.01 * abs(inertia[i, i]) + 1e-6)
        rows[i][i + 1 :] = ratios = [entry / pivot for entry in rows[i][i + 1 :]]
        for k in [*range(i), *range(i + 1, n)]:
            rows[k][i + 1 :] = [
                a - rows[k][i] * b for a, b in zip(rows[k][i + 1 :], ratios, strict=True)
            ]
    return xp.stack([row[-1] for row in rows])
