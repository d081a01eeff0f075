"""Mechanics whose prior is a robot's file."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.models.mechanics import Mechanics
from fewtries.models.rigid_body import Forcing, Physical, RigidBodies, State

SHARP = 8
"""An implicit step can take dry friction that is so many times sharper than an explicit one."""


@dataclass(frozen=True, eq=False)
class Corrections:
    """The file's parameters, and how far the robot's lie from them in some directions."""

    file: Physical
    directions: np.ndarray  # (corrections, entries): one prior sd each
    values: np.ndarray  # (corrections, 1 or particles)

    def only(self, kept: np.ndarray) -> Self:
        return replace(self, directions=self.directions[kept], values=self.values[kept])

    @cached_property
    def physical(self) -> Physical:
        """With a leading axis, as for `values`. No friction or damping gives energy."""
        physical = self.file.like(self.file.vector + self.values.T @ self.directions)
        names = "damping", "friction", "braking"
        return physical._replace(**{name: np.maximum(getattr(physical, name), 0) for name in names})


@dataclass(frozen=True, eq=False, kw_only=True)
class Multibody(Mechanics):
    """`lagrangian` holds the `Corrections`, and `drive` has no weights."""

    lagrangian: Any
    bodies: RigidBodies
    dt: float
    offsets: np.ndarray  # (joints,): a position is its offset, plus its scale times the coordinate
    scales: np.ndarray
    masses: np.ndarray  # (joints,): a unit of force would give this mass a unit of acceleration
    least: np.ndarray  # (joints,): no inertia is taken to be lower
    box: tuple[np.ndarray, np.ndarray]  # the middle of the actions' bounds, and half their distance
    rubs: bool = True
    doubts: tuple[str, ...] = ()  # signs that the data have reversed
    batch: ClassVar[int] = 200

    def in_si(self, state: Array) -> State:
        q, v = self.coordinates(state)
        return State(self.offsets + self.scales * q.T, self.scales / self.dt * v.T)

    def change(self, state: Array, drive: Array, force: Array) -> Array:
        xp, m, physical = namespace(state), len(drive) // 2, self.lagrangian.physical
        first = now = self.in_si(state)
        physical = physical if self.rubs else physical._replace(friction=0 * physical.friction)
        mean, slope = self.box[0] + self.box[1] * drive[:m].T, self.box[1] * drive[m:].T
        creep, count = self.creep[:, 0] * self.scales / self.dt / SHARP, max(self.substeps, 1)
        for k in range(count):
            action = mean + ((k + 0.5) / count - 0.5) * slope
            forcing = Forcing(
                action, slope / count, force.T * self.force_units, creep, self.rubs, self.least
            )
            now = self.bodies.advanced(physical, now, forcing, self.dt / count, self.substeps > 0)
        moves, kicks = (
            ((now.q - first.q) / self.scales).T,
            ((now.v - first.v) * self.dt / self.scales).T,
        )
        change = xp.concatenate([(moves + self.leads * kicks) * self.rates, kicks])
        return xp.minimum(xp.maximum(xp.nan_to_num(change), -1e3), 1e3)

    def mean_forces(
        self, wanted: Mechanics, path: np.ndarray, following: np.ndarray, drive: np.ndarray
    ) -> np.ndarray:
        return self.balance(wanted.lagrangian, path, following)[0] / self.force_units[:, None]  # pyright: ignore[reportArgumentType]

    def balance(
        self, corrections: Corrections, path: np.ndarray, following: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the steps between two states: the mean force of each of the `corrections`,
        (corrections, joints, steps), and that which the motors must have given, (joints, steps)."""
        before, after, bodies = self.in_si(path), self.in_si(following), self.bodies
        now = self.lagrangian.physical
        q, v, a = (
            (before.q + after.q) / 2,
            (after.q - before.q) / self.dt,
            (after.v - before.v) / self.dt,
        )
        motion = bodies.tree.motion(q, v, a)
        sliding = np.tanh(v * SHARP * self.dt / self.scales / self.creep[:, 0])
        needed = bodies.resistance(now, motion, q) + now.armature * a
        needed += now.damping * v + now.friction * sliding
        of_moments, of_weights = bodies.tree.regressors(motion)
        each = corrections.file.like(corrections.directions)
        forces = -np.tensordot(each.moments, of_moments, ([1, 2, 3], [2, 3, 4]))
        forces -= np.tensordot(each.loads, bodies.gravity[:, 0] @ of_weights, ([1, 2], [2, 3]))
        forces += each.bias[:, None] - each.armature[:, None] * a
        forces -= each.damping[:, None] * v + each.friction[:, None] * sliding
        given = needed @ np.linalg.pinv(bodies.gears) / now.gains
        of_motors = each.gains[:, None] * given - each.braking[:, None] * now.gains * (
            v @ bodies.gears.T
        )
        return (forces + of_motors @ bodies.gears).mT, needed.T

    @property
    def friction(self) -> np.ndarray:
        return -self.lagrangian.physical.friction[0] / self.force_units * self.rubs

    def inertia(self, state: np.ndarray) -> np.ndarray:
        now = self.in_si(state)
        inertia = self.bodies.inertia(self.lagrangian.physical, self.bodies.tree.motion(*now[:2]))
        return inertia[0] * self.scales / (self.masses * self.scales)[:, None]

    def without_dry_friction(self) -> Self:
        return replace(self, rubs=False)

    @cached_property
    def force_units(self) -> np.ndarray:
        """(joints,): a unit of force, in SI units."""
        return self.masses * self.scales / self.dt**2
