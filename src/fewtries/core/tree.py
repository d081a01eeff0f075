"""The kinematics and dynamics of a tree of joints, by homogeneous matrices (Uicker and others,
"Matrix methods in the design analysis of mechanisms and multibody systems", 2013).

A link is all that moves with one joint. Arrays are NumPy's or JAX's, and may have leading axes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewtries.core import quaternions
from fewtries.core.arrays import Array, namespace

GENERATORS = np.zeros((6, 4, 4))
"""The twists of a unit turn about each axis, and then of a unit shift along it."""
GENERATORS[:3, :3, :3] = quaternions.CROSS.swapaxes(1, 2)
GENERATORS[3:, :3, 3] = np.eye(3)


class Motion(NamedTuple):
    """For each link, (..., links, 4, 4) in the world's frame."""

    poses: Array
    twists: Array  # of its joint at a unit of speed
    accelerations: Array  # times a point (x, y, z, 1), that point's acceleration


@dataclass(frozen=True, eq=False)
class Tree:
    """A floating base is three slides along the world's axes, and then three hinges whose angles
    stay zero. The first of these is turned by the base's quaternion."""

    parents: np.ndarray  # (links,): -1 for the world
    offsets: np.ndarray  # (links, 4, 4): from a link's frame at zero to its parent's
    turns: np.ndarray  # (links, 4): the same rotations, as quaternions
    screws: np.ndarray  # (links, 6): each joint's turn and shift, for a unit of its position
    gearing: np.ndarray  # (joints, links): from the joints that are read to all of them
    rest: np.ndarray  # (links,): the positions when those are at zero
    base: int  # the first hinge of a floating base, or -1

    def poses(self, q: Array, base: Array = None) -> Array:
        xp = namespace(q)
        angles = (q @ self.gearing + self.rest)[..., None, None]
        hinge, first, second = self._rodrigues
        steps = self.offsets + xp.where(hinge, xp.sin(angles), angles) * first
        steps = steps + (1 - xp.cos(angles)) * second
        poses = []
        for k, parent in enumerate(self.parents.tolist()):
            step = steps[..., k, :, :]
            if k == self.base:
                step = np.eye(4, 3) @ quaternions.rotation(base) @ np.eye(3, 4) + _CORNER
            poses.append(step if parent < 0 else poses[parent] @ step)
        return xp.stack(poses, axis=-3)

    def orientation(self, link: int, q: Array, base: Array = None) -> Array:
        """That of a link's frame, as a quaternion."""
        angles = (q @ self.gearing + self.rest)[..., None]
        steps = quaternions.product(self.turns, quaternions.turn(angles * self.screws[:, :3]))
        whole = quaternions.IDENTITY + 0 * steps[..., 0, :]
        for k in np.flatnonzero(self.ancestors[link]):
            whole = quaternions.product(whole, base if k == self.base else steps[..., k, :])
        return whole

    def motion(self, q: Array, v: Array, a: Array = None, base: Array = None) -> Motion:
        xp, poses = namespace(q), self.poses(q, base)
        turned = poses @ self._local
        # A twist's last column is its own shift, less its turn of the link's origin.
        rotations, origins = poses[..., :3], poses[..., 3:]
        spins = turned[..., :3] @ (rotations * _UPPER).mT
        twists = spins + (turned[..., 3:] - spins @ origins) * _CORNER[3]
        own = twists * (v @ self.gearing)[..., None, None]
        speeds = _summed(self._carriers, own)
        changes = speeds @ own - own @ speeds
        if a is not None:
            changes = changes + twists * (a @ self.gearing)[..., None, None]
        return Motion(poses, twists, _summed(xp.asarray(self.ancestors), changes) + speeds @ speeds)

    def forces(self, motion: Motion, moments: Array, weights: Array) -> Array:
        """The joints' forces that the motion takes. Each link has a pseudo-inertia in `moments`,
        and in `weights` its weight as a wrench: gravity times its first moment and its mass."""
        poses = motion.poses
        return self.felt(motion, (motion.accelerations @ poses @ moments - weights) @ poses.mT)

    def felt(self, motion: Motion, wrenches: Array) -> Array:
        """The joints' share of a wrench on each link: the sum of its forces times (x, y, z, 1)'."""
        carried = _summed(self.ancestors.T, wrenches)
        return (motion.twists * carried).sum(axis=(-2, -1)) @ self.gearing.T

    def inertia(self, motion: Motion, moments: Array) -> Array:
        """(..., joints, joints), by composite bodies."""
        poses, twists = motion.poses, motion.twists
        momenta = twists @ _summed(self.ancestors.T, poses @ moments @ poses.mT)
        lower = _flat(momenta) @ _flat(twists).mT * self._halved
        return self.gearing @ (lower + lower.mT) @ self.gearing.T

    def regressors(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """(..., joints, links, 4, 4): the slopes of `forces` by the moments, and by the weights."""
        shares = np.einsum(
            "jk,lk,...kab->...jlab", self.gearing, self.ancestors, motion.twists, optimize=True
        )
        moved = shares @ motion.poses[..., None, :, :, :]
        return (motion.accelerations @ motion.poses).mT[..., None, :, :, :] @ moved, -moved

    @cached_property
    def ancestors(self) -> np.ndarray:
        """(links, links): 1 where the second's joint moves the first."""
        ancestors = np.eye(len(self.parents))
        for k, parent in enumerate(self.parents):
            ancestors[k] += ancestors[parent] * (parent >= 0)
        return ancestors

    @cached_property
    def _carriers(self) -> np.ndarray:
        """The same, but a floating base's hinges all move with the body itself."""
        carriers = self.ancestors.copy()
        if self.base >= 0:
            carriers[self.base : self.base + 2] = carriers[self.base + 2]
        return carriers

    @cached_property
    def _halved(self) -> np.ndarray:
        return self.ancestors - np.eye(len(self.parents)) / 2

    @cached_property
    def _local(self) -> np.ndarray:
        return np.tensordot(self.screws, GENERATORS, 1)

    @cached_property
    def _rodrigues(self) -> tuple[np.ndarray, ...]:
        first = self.offsets @ self._local
        return np.reshape(self.screws[:, :3].any(axis=1), (-1, 1, 1)), first, first @ self._local


_CORNER, _UPPER = np.diag([0.0, 0, 0, 1]), np.c_[[1.0, 1, 1, 0]]


def _flat(matrices: Array) -> Array:
    return matrices.reshape(*matrices.shape[:-2], 16)


def _summed(shares: Array, matrices: Array) -> Array:
    return (shares @ _flat(matrices)).reshape(matrices.shape)
