"""The Franka Panda and FR3: their one geometry and their limits, as the maker gives them.

Joint angles are (..., 7). Points are in the base's frame, with z up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import cos, pi, sin

import numpy as np

from fewtries.core import InputError, Space
from fewtries.core.assembly import assemble
from fewtries.core.robot import Body, Frame, Joint, Motor, Robot
from fewtries.models.rigid_body import RigidBodies

STEP = 0.001
"""Seconds between a trajectory's samples: the robot's own cycle."""

# Modified Denavit-Hartenberg parameters, and the point between the fingers along the last axis.
A = np.array([0, 0, 0, 0.0825, -0.0825, 0, 0.088])
D = np.array([0.333, 0, 0.316, 0, 0.384, 0, 0])
ALPHA = np.array([0, -1, 1, 1, -1, 1, 1]) * pi / 2
FLANGE, GRIP = 0.107, 0.107 + 0.1034

LOWEST = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973])
HIGHEST = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973])
TORQUE = np.array([87.0, 87, 87, 87, 12, 12, 12])
JOINT_LIMITS = {
    "speed": np.array([2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61]),
    "acceleration": np.array([15, 7.5, 10, 12.5, 15, 20, 20]),
    "jerk": np.array([7500.0, 3750, 5000, 6250, 7500, 10000, 10000]),
}
HAND_LIMITS = {"speed": 1.7, "acceleration": 13.0, "jerk": 6500.0}
TORQUE_RATE = 1000.0
CLEARANCE = 0.17  # our own: the grip keeps this far from the base's axis

# Our own estimates: each link's mass lies midway to the next joint, and the last has the hand's.
MASSES, ROTOR, GRAVITY = np.array([2.7, 2.7, 2.4, 2.4, 2.7, 1.6, 1.4]), 0.1, 9.81


@dataclass(frozen=True, eq=False)
class Limits:
    """One model's range of angles, and the greatest speed, acceleration and jerk of its `joints`,
    its `hand` and the hand's `turn`. A joint must also be able to stop within its range: at the
    deceleration `braking`, from its speed plus `margin`."""

    name: str
    lowest: np.ndarray
    highest: np.ndarray
    joints: Mapping[str, np.ndarray]
    hand: Mapping[str, float]
    turn: Mapping[str, float]
    braking: np.ndarray | float = np.inf
    margin: np.ndarray | float = 0.0


PANDA = Limits(
    "Panda",
    LOWEST,
    HIGHEST,
    JOINT_LIMITS,
    HAND_LIMITS,
    turn={"speed": 2.5, "acceleration": 25.0, "jerk": 12500.0},
)
FR3 = Limits(  # libfranka's rate_limiting.h
    "FR3",
    lowest=np.array([-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196]),
    highest=np.array([2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196]),
    joints={
        "speed": np.array([2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26]),
        "acceleration": np.full(7, 10.0),
        "jerk": np.full(7, 5000.0),
    },
    hand={"speed": 3.0, "acceleration": 9.0, "jerk": 4500.0},
    turn={"speed": 2.5, "acceleration": 17.0, "jerk": 8500.0},
    braking=np.array([6, 2.585, 3.5, 4, 17, 5.5, 17]),
    margin=np.array([0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35]),
)
BOTH = PANDA, FR3


def _described() -> Robot:
    """With gravity cancelled, as the arm's own controller does."""
    places = np.c_[A, -np.sin(ALPHA) * D, np.cos(ALPHA) * D].tolist()
    ends, numbers = [*places[1:], [0, 0, GRIP]], range(1, 8)
    bodies = [
        Body(
            f"link{k}",
            k - 1,
            tuple(place),
            (cos(turn), sin(turn), 0, 0),
            mass,
            tuple(x / 2 for x in end),
            compensated=1,
        )
        for k, place, turn, mass, end in zip(
            numbers, places, ALPHA / 2, MASSES.tolist(), ends, strict=True
        )
    ]
    limits = np.c_[LOWEST, HIGHEST, TORQUE, JOINT_LIMITS["speed"]].tolist()
    joints = [
        Joint(f"q{k}", k, range=(low, high), effort=effort, speed=speed, armature=ROTOR)
        for k, (low, high, effort, speed) in enumerate(limits, 1)
    ]
    motors = [Motor(f"torque{k}", tuple(gears)) for k, gears in enumerate(np.eye(7).tolist(), 1)]
    return Robot(
        (Body("world", 0), *bodies), tuple(joints), tuple(motors), (Frame("grip", 7, (0, 0, GRIP)),)
    )


ROBOT = _described()
_BODIES, _PHYSICAL = RigidBodies.of(
    assemble(ROBOT, Space([joint.name for joint in ROBOT.joints]), ("torque1",))
)


def frames(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's origin and then the grip, (..., 8, 3); and each joint's axis, (..., 7, 3)."""
    poses = _BODIES.tree.poses(np.asarray(angles, float))
    origins, axes = poses[..., :3, 3], poses[..., :3, 2]
    return np.concatenate([origins, (origins + GRIP * axes)[..., -1:, :]], axis=-2), axes


def grip(angles: np.ndarray) -> np.ndarray:
    """The point between the fingers."""
    return frames(angles)[0][..., -1, :]


def reach(
    radius: np.ndarray, height: np.ndarray, tilt: np.ndarray | float, yaw: float
) -> np.ndarray:
    """The angles that put the grip there, elbow up, with the arm in the upright plane at `yaw`.

    The hand points down, leaning outwards by `tilt`, and its fingers close across that plane.
    """
    out = radius - GRIP * np.sin(tilt) - A[6] * np.cos(tilt)
    up = height + GRIP * np.cos(tilt) - A[6] * np.sin(tilt) - D[0]
    upper, fore, span = np.hypot(D[2], A[3]), np.hypot(D[4], A[3]), np.hypot(out, up)
    with np.errstate(invalid="ignore"):  # Out of reach gives NaN, which `check` refuses.
        shoulder = np.arccos((upper**2 + span**2 - fore**2) / (2 * upper * span))
        elbow = np.arccos((upper**2 + fore**2 - span**2) / (2 * upper * fore))
    second = np.arctan2(out, up) - shoulder - np.arctan2(A[3], D[2])
    fourth = elbow - pi - np.arctan2(A[3], D[2]) - np.arctan2(A[3], D[4])
    angles = yaw, second, 0, fourth, 0, second - fourth + tilt, pi / 4
    return np.stack(np.broadcast_arrays(*angles), -1)


def rates(samples: np.ndarray, order: int) -> np.ndarray:
    """A trajectory's derivative by backward differences from rest, as the robot computes it."""
    rested = np.pad(samples, [(order, order)] + [(0, 0)] * (samples.ndim - 1), "edge")
    return np.diff(rested, order, axis=0) / STEP**order


def torques(angles: np.ndarray, gravity: float = GRAVITY) -> np.ndarray:
    """About the torques that a trajectory (samples, 7) takes, with each link as a point mass."""
    speeds, accelerations = rates(angles, 1), rates(angles, 2)[1:-1]
    motion = _BODIES.tree.motion(angles, (speeds[:-1] + speeds[1:]) / 2, accelerations)
    weights = np.c_[[0, 0, -gravity, 0]] * _PHYSICAL.moments[:, None, 3]
    return _BODIES.tree.forces(motion, _PHYSICAL.moments, weights) + ROTOR * accelerations


def loads(angles: np.ndarray, limits: Limits = PANDA) -> dict[str, float]:
    """For each limit, the greatest share of it that a trajectory from rest to rest takes."""
    (origins, axes), speeds, needed = frames(angles), rates(angles, 1)[:-1], torques(angles)
    middle, half = (limits.highest + limits.lowest) / 2, (limits.highest - limits.lowest) / 2
    stopping = np.sign(speeds) * (np.abs(speeds) + limits.margin) ** 2 / (2 * limits.braking)
    spin = np.sum(speeds[:, :, None] * axes, axis=1)
    shares = {
        "a joint's angle": (angles - middle) / half,
        "a joint's angle at its earliest stop": (angles + stopping - middle) / half,
        "the hand's nearness to the base's axis": CLEARANCE / np.hypot(*origins[:, -1, :2].T),
        "a joint's torque": needed / TORQUE,
        "a joint's change of torque": rates(needed, 1) / TORQUE_RATE,
    }
    for order, name in enumerate(limits.joints, 1):
        hand, turn = rates(origins[:, -1], order), rates(spin, order - 1)
        shares[f"a joint's {name}"] = rates(angles, order) / limits.joints[name]
        shares[f"the hand's {name}"] = np.linalg.norm(hand, axis=1) / limits.hand[name]
        shares[f"the hand's angular {name}"] = np.linalg.norm(turn, axis=1) / limits.turn[name]
    return {name: float(np.abs(share).max()) for name, share in shares.items()}


def check(
    angles: np.ndarray, what: str, remedy: str, arms: Sequence[Limits] = (PANDA,)
) -> np.ndarray:
    """The trajectory, if it keeps to every limit of each of the `arms`."""
    if not np.isfinite(angles).all():
        raise InputError(f"{what} would leave the arm's reach. {remedy}")
    for arm in arms:
        for name, share in loads(angles, arm).items():
            if share > 1:
                raise InputError(
                    f"{what} would take {name} to {share:.1%} of the {arm.name}'s limit. {remedy}"
                )
    return angles
