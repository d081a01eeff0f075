"""Lagrange's equations, for a Lagrangian that is a sparse Fourier series in the positions.

That is exact for chains of rigid links, whatever their sizes and however their angles are measured,
and it holds far from the data. Time is in steps, and `rates` turn speeds into moves.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fewtries.core import Array, namespace, sin
from fewtries.models.weights import Block, Weights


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

    def terms(self, q: Array, v: Array) -> tuple[Array, Array, Array]:
        """For each term: its sine, the force along its wave, and the forces on its joints j and i,
        which are (2, terms, points)."""
        xp = namespace(q)
        sine, slope = sin(self.waves @ q + self._quarters)
        speeds = xp.concatenate([v, xp.ones_like(v[:1])])[self.pairs.T]
        pushed = slope * speeds
        return sine, pushed[0] * speeds[1], pushed * (self.waves @ v)

    def balance(self, q: Array, v: Array) -> tuple[Array, Array]:
        """The inertia matrix less the identity, (joints * joints, points), and the forces."""
        n = len(q)
        sine, along, across = self.terms(q, v)
        terms = namespace(q).concatenate([sine[None], along[None], across])
        if self.values.shape[1] > 1:
            terms = terms * self.values
        both = self._gathering @ terms.reshape(-1, q.shape[1])
        return both[:-n], both[-n:]

    @cached_property
    def _quarters(self) -> np.ndarray:
        """The phases that give each term's sine and its cosine."""
        return np.array([self.phases, self.phases + np.pi / 2])

    @cached_property
    def joints(self) -> np.ndarray:
        """(2, joints, terms): 1 at each term's i, and at its j."""
        n = self.waves.shape[1]
        return np.eye(n, n + 1)[:, self.pairs.T].swapaxes(0, 1)

    @cached_property
    def _gathering(self) -> np.ndarray:
        """The matrix that sums the stacked `terms` into the inertia and the forces."""
        first, second = self.joints
        outer = first[:, None] * second
        entries = (outer + outer.swapaxes(0, 1)).reshape(-1, len(self.pairs))
        matrix = np.block(
            [[entries, np.tile(0 * entries, 3)], [0 * first, self.waves.T, -second, -first]]
        )
        return matrix * np.tile(self.values[:, 0], 4) if self.values.shape[1] == 1 else matrix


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
    batch: ClassVar[int] = 2500  # so many points at once fit the processor's cache

    def pushes(self, q: Array, v: Array, action: Array) -> Array:
        """The signals that `drive` weighs."""
        xp = namespace(q)
        rubbing = v / xp.sqrt(v * v + self.creep**2)
        return xp.concatenate(
            [xp.ones_like(v[:1]), q * self.rates, v, rubbing, v * rubbing, action]
        )

    def coordinates(self, state: Array) -> tuple[Array, Array]:
        v = state[self.speeds]
        return state[self.positions] / self.rates - self.leads * v, v

    def change(self, state: Array, drive: Array, force: Array) -> Array:
        """The change of the positions and then of the speeds in one step, with `force` held."""
        xp = namespace(state)
        m = len(drive) // 2
        count = max(self.substeps, 1)
        h = 1 / count
        q, v = q0, v0 = self.coordinates(state)
        of_one, of_position, of_speed, of_sign, of_size, of_action = self._forces
        force = force + of_one @ xp.ones_like(drive[:1]) + of_action @ drive[:m]
        ramp = of_action @ drive[m:]

        def acceleration(time: float, q: Array, v: Array) -> Array:
            total = force if 2 * time == count else force + (time / count - 0.5) * ramp
            if of_position:
                total = total + of_position @ (q * self.rates)
            if of_speed:
                total = total + of_speed @ v
            if of_sign or of_size:
                sign = v / xp.sqrt(v * v + self._creep_squared)
                total = total + of_sign @ sign + (of_size @ (v * sign) if of_size else 0)
            if len(self.lagrangian.values):
                inertia, passive = self.lagrangian.balance(q, v)
                total = solve(inertia, total + passive)
            return total

        # The Runge-Kutta-Nystrom method, which is made for second-order equations.
        for k in range(count):
            a = acceleration(k, q, v)
            middle = q + h / 2 * v + h * h / 8 * a
            b = acceleration(k + 0.5, middle, v + h / 2 * a)
            if not self.substeps:
                q, v = q + h * v + h * h / 6 * (a + 2 * b), v + h * b
                break
            c = acceleration(k + 0.5, middle, v + h / 2 * b)
            d = acceleration(k + 1, q + h * v + h * h / 2 * c, v + h * c)
            q, v = q + h * v + h * h / 6 * (a + b + c), v + h / 6 * (a + 2 * (b + c) + d)
        change = xp.concatenate([(q - q0 + self.leads * (v - v0)) * self.rates, v - v0])
        return xp.minimum(xp.maximum(change, -1e3), 1e3)  # A path that runs away stays finite.

    @cached_property
    def _forces(self) -> list[Block]:
        """The drive's block for each kind of push."""
        n = len(self.speeds)
        return self.drive.blocks([1, n, n, n, n, self.drive.width - 1 - 4 * n])

    @cached_property
    def _creep_squared(self) -> np.ndarray:
        return self.creep**2

    def mean_forces(
        self,
        wanted: "Mechanics",
        path: np.ndarray,
        following: np.ndarray,
        drive: np.ndarray,
    ) -> np.ndarray:
        """The mean over a step of the force of each of the `wanted` weights, by Gauss's rule."""
        (q0, v0), (q1, v1) = self.coordinates(path), self.coordinates(following)
        mean, slope = np.split(drive, 2)
        t = (0.5 + np.array([-1, 1]) / 12**0.5)[:, None]

        def both(array: np.ndarray) -> np.ndarray:
            return array.reshape(len(array), -1)

        # The path within the step is the Hermite cubic through both ends.
        q0, v0, q1, v1, mean, slope = (x[:, None] for x in (q0, v0, q1, v1, mean, slope))
        square = 3 * (q1 - q0) - 2 * v0 - v1
        cube = v0 + v1 - 2 * (q1 - q0)
        q = q0 + t * (v0 + t * (square + t * cube))
        v = v0 + t * (2 * square + 3 * t * cube)
        accelerations = 2 * square + 6 * t * cube
        actions = mean + slope * (t - 0.5)
        forces = wanted.regressors(both(q), both(v), both(actions), both(accelerations))
        return forces.reshape(*forces.shape[:2], 2, path.shape[1]).mean(axis=2)

    def regressors(self, q: Array, v: Array, action: Array, accelerations: Array) -> np.ndarray:
        """(weights, joints, points): the force of a unit of each of the Lagrangian's values, and
        then of each of the drive's."""
        lagrangian, drive = self.lagrangian, self.drive
        sine, along, (on_second, on_first) = (term[..., None, :] for term in lagrangian.terms(q, v))
        first, second = lagrangian.joints.mT
        passive = lagrangian.waves[..., None] * along
        passive -= first[..., None] * (on_first + sine * (second @ accelerations)[:, None])
        passive -= second[..., None] * (on_second + sine * (first @ accelerations)[:, None])
        pushes = self.pushes(q, v, action)
        driven = np.eye(len(q))[drive.rows, :, None] * pushes[drive.columns, None]
        return np.concatenate([passive, driven])

    @property
    def friction(self) -> np.ndarray:
        """(joints,): the weight of sign v in each one's force."""
        drive, n = self.drive, len(self.speeds)
        return np.bincount(drive.rows, drive.values[:, 0] * self._rubbing, n).astype(float)

    def inertia(self, state: np.ndarray) -> np.ndarray:
        """(joints, joints), for a state of one column."""
        unit = np.eye(len(self.speeds))
        if not len(self.lagrangian.values):
            return unit
        return unit + self.lagrangian.balance(*self.coordinates(state))[0].reshape(unit.shape)

    @property
    def _rubbing(self) -> np.ndarray:
        return (self.drive.columns - 1) // len(self.speeds) == 2

    def without_dry_friction(self) -> Self:
        return replace(self, drive=self.drive.only(~self._rubbing))


def solve(inertia: Array, forces: Array) -> Array:
    """(identity + inertia)^-1 forces, by elimination. Far from the data a learned inertia may
    vanish, so pivots have a floor."""
    xp = namespace(forces)
    n = len(forces)
    table = xp.concatenate([inertia.reshape(n, n, -1) + _IDENTITY[:n, :n], forces[:, None]], axis=1)
    floors = 0.01 * abs(1 + inertia[:: n + 1]) + 1e-6
    for i in range(n):
        row = table[i, 1:] / xp.maximum(table[i, 0], floors[i])
        table = table[:, 1:] - (table[:, :1] - _IDENTITY[:n, i : i + 1]) * row
    return table[:, 0]


_IDENTITY = np.eye(8)[..., None]
