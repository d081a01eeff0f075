"""A robot's joints, links and motors in SI units. Arrays may have leading axes, for a batch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fewtries.core import Array, namespace, quaternions
from fewtries.core.assembly import Assembly, thrusts
from fewtries.core.tree import Motion, Tree

FAR = 1e30


class Physical(NamedTuple):
    """The parameters that trials can settle. The dynamics are linear in each."""

    moments: Array  # (links, 4, 4): the pseudo-inertias
    loads: Array  # (links, 4): the first moment and the mass on which gravity acts
    armature: Array  # (joints,)
    damping: Array
    friction: Array
    bias: Array  # a steady force on each joint
    gains: Array  # (motors,): factors on their forces
    braking: Array  # (motors,): a servo's force against a unit of speed

    @classmethod
    def shaped(cls, bodies: "RigidBodies") -> "Physical":
        """All zeros."""
        (motors, joints), links = bodies.gears.shape, len(bodies.tree.rest)
        shapes = (links, 4, 4), (links, 4), *[joints] * 4, motors, motors
        return cls(*map(np.zeros, shapes))

    @property
    def vector(self) -> np.ndarray:
        return np.concatenate([part.ravel() for part in self])

    def like(self, vector: Array) -> "Physical":
        """From vectors (..., entries), with the shapes of this one."""
        ends = np.cumsum([part.size for part in self])
        pieces = zip(self, ends, strict=True)
        lead = vector.shape[:-1]
        return Physical(*[vector[..., e - p.size : e].reshape(*lead, *p.shape) for p, e in pieces])


@dataclass(frozen=True, eq=False)
class RigidBodies:
    tree: Tree
    gravity: np.ndarray  # (4, 1)
    springs: np.ndarray  # (1 + joints, joints): from (1, positions) to forces
    gears: np.ndarray  # (motors, joints)
    thrusts: np.ndarray  # (motors, links, 4, 4)
    laws: np.ndarray  # (3, motors): each force is these, times 1, the action and the length
    efforts: np.ndarray  # (2, motors): the least and the greatest force

    @classmethod
    def of(cls, assembly: Assembly) -> tuple[Self, Physical]:
        """With the parameters that the file gives."""
        tree, robot, motors = assembly.tree, assembly.robot, assembly.motors
        moments, loads = np.zeros((len(tree.rest) + 1, 4, 4)), np.zeros((len(tree.rest) + 1, 4))
        for body, place in zip(robot.bodies, assembly.bodies, strict=True):
            own = place.transform @ body.moments @ place.transform.T
            moments[place.link] += own
            loads[place.link] += (1 - body.compensated) * own[3]

        def of_links(name: str) -> np.ndarray:
            return np.array([getattr(joint, name) for joint in assembly.links], float)

        gearing, stiffness = tree.gearing, of_links("stiffness")
        stretch = tree.rest + of_links("zero") - of_links("slack")
        springs = -np.vstack([stretch * stiffness, gearing * stiffness]) @ gearing.T
        physical = Physical(
            moments[:-1],
            loads[:-1],
            gearing**2 @ of_links("armature"),
            gearing**2 @ of_links("damping"),
            np.abs(gearing) @ of_links("friction"),
            np.zeros(len(gearing)),
            np.ones(len(motors)),
            np.array([-motor.bias[2] for motor in motors], float),
        )
        laws = np.array([(m.bias[0], m.gain, m.bias[1]) for m in motors], float).T
        efforts = np.array([motor.effort or (-FAR, FAR) for motor in motors], float).T
        gravity = np.c_[[*robot.gravity, 0.0]]
        parts = assembly.gears, thrusts(assembly), laws, efforts
        return cls(tree, gravity, springs, *parts), physical

    def reversed(self, motor: int) -> Self:
        """With the other sense of one motor's force."""
        signs = np.where(np.arange(len(self.gears)) == motor, -1, 1)
        return replace(self, gears=signs[:, None] * self.gears)

    def resistance(self, physical: Physical, motion: Motion, q: Array) -> Array:
        """The forces that the links' motion, their weight and the springs take."""
        weights = self.gravity * physical.loads[..., None, :]
        springs = self.springs[0] + q @ self.springs[1:]
        return self.tree.forces(motion, physical.moments, weights) - springs - physical.bias

    def inertia(self, physical: Physical, motion: Motion) -> Array:
        armature = physical.armature[..., None] * np.eye(len(self.tree.gearing))
        return self.tree.inertia(motion, physical.moments) + armature

    def levers(self, motion: Motion) -> Array:
        """(..., motors, joints): the joints' forces for a unit of each motor's."""
        if not self.thrusts.any():
            return self.gears
        each = Motion(*[table[..., None, :, :, :] for table in motion])
        return self.gears + self.tree.felt(each, each.poses @ self.thrusts @ each.poses.mT)

    def commanded(self, physical: Physical, q: Array, v: Array, action: Array) -> Array:
        """The motors' forces, before their limits and gains."""
        force = self.laws[0] + self.laws[1] * action + self.laws[2] * (q @ self.gears.T)
        return force - physical.braking * (v @ self.gears.T)

    def advanced(
        self, physical: Physical, state: "State", forcing: "Forcing", dt: float, exact: bool
    ) -> "State":
        """After `dt`. The links' terms are taken once, in the middle; if `exact`, after a first
        pass has found the speeds there."""
        middle = state
        for _ in range(1 + exact):
            speeds = (state.v + middle.v) / 2
            halfway = state.moved(dt / 2 * (state.v + speeds) / 2, speeds, self.tree.base)
            middle = self._driven(physical, state, halfway, forcing, dt)
        return middle

    def _driven(
        self, physical: Physical, state: "State", halfway: "State", forcing: "Forcing", dt: float
    ) -> "State":
        """Servos and friction may be far faster than a step, so they are integrated implicitly. The
        weight of the step's end is that which is exact for one damped mass."""
        xp, unit = namespace(state.q), np.eye(len(self.tree.gearing))
        motion = self.tree.motion(halfway.q, halfway.v, base=halfway.base)
        inertia, levers = self.inertia(physical, motion), self.levers(motion)
        steady = forcing.force - self.resistance(physical, motion, halfway.q)
        masses = xp.maximum((inertia * unit).sum(axis=-1), forcing.least)
        friction, h = physical.friction, dt / self._substeps
        q, v, rubbing, mobility, late = state.q, state.v, None, None, 0.5
        for k in range(self._substeps):
            action = forcing.action + ((k + 0.5) / self._substeps - 0.5) * forcing.slope
            wanted = self.commanded(physical, q + h / 2 * v, v, action)
            force = xp.minimum(xp.maximum(wanted, self.efforts[0]), self.efforts[1])
            if mobility is None or self._servos:
                shares = abs(physical.gains) * (abs(force) + 1e-12) / (abs(wanted) + 1e-12)
                hold = physical.braking - h / 2 * self.laws[2]
                drag = physical.damping + (shares * hold) @ self.gears**2
                z = h * drag / masses + 1e-4
                late = -1 / xp.expm1(-z) - 1 / z
                mobility = h * _inverse(
                    inertia + (h * late * drag)[..., None] * unit, forcing.least
                )
            total = steady + xp.vecmat(physical.gains * force, levers) - physical.damping * v
            if rubbing is None:
                rubbing = friction * xp.tanh(v / (forcing.creep + h * friction / masses))
            change = xp.matvec(mobility, total - rubbing)
            for j in range(len(unit)) if forcing.rubs else ():  # A sweep of Gauss and Seidel
                own, limit = abs(mobility[..., j, j]), friction[..., j]
                free = v[..., j] + change[..., j] + own * rubbing[..., j]
                more = limit * xp.tanh(free / (forcing.creep[j] + own * limit)) - rubbing[..., j]
                change = change - more[..., None] * mobility[..., j]
                rubbing = rubbing + more[..., None] * unit[j]
            q, v = q + h * (v + late * change), v + change
        return state.moved(q - state.q, v, self.tree.base)

    @cached_property
    def _servos(self) -> bool:
        return bool(self.laws[2].any())

    @property
    def _substeps(self) -> int:
        return 4 if self._servos else 2


class State(NamedTuple):
    q: Array
    v: Array
    base: Array = None  # a floating base's quaternion

    def moved(self, by: Array, v: Array, base: int) -> "State":
        """`base` is the tree's."""
        if base < 0:
            return State(self.q + by, v)
        turned = quaternions.product(self.base, quaternions.turn(by[..., base : base + 3]))
        return State(self.q + by * ~np.isin(range(by.shape[-1]), range(base, base + 3)), v, turned)


class Forcing(NamedTuple):
    action: Array  # its mean in the step
    slope: Array  # and its rise
    force: Array  # on each joint
    creep: np.ndarray  # dry friction turns over within about this speed
    rubs: bool = True  # whether there is any
    least: Array = 1e-12  # of each joint's inertia


def _inverse(matrices: Array, least: Array) -> Array:
    """By the sweep operator. Parameters that are drawn may be those of no real body, so each pivot
    has a floor."""
    xp, unit = namespace(matrices), np.eye(matrices.shape[-1])
    for k, floor in enumerate(np.broadcast_to(least, len(unit))):
        pivot = xp.maximum(matrices[..., k, k : k + 1], floor)
        row = matrices[..., k, :] * (1 - unit[k]) - unit[k]
        matrices = (
            matrices * np.outer(1 - unit[k], 1 - unit[k])
            - (row / pivot)[..., None] * row[..., None, :]
        )
    return -matrices
