"""For a robot with a motor on each joint: smooth moves, inverse dynamics, and PID feedback.

It is in SI units. Arrays may have leading axes, for a batch.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtries.core import Array, namespace
from fewtries.models.rigid_body import Physical, RigidBodies

QUINTIC = np.array([[1, 0, 0, -10, 15, -6], [0, 1, 0, -6, 8, -3], [0, 0, 0.5, -1.5, 1.5, -0.5]])
"""By powers of the time, the moves of least jerk that end at rest at 0: from a unit of position,
of speed and of acceleration."""

_DERIVATIVE = np.diag(np.arange(1.0, 6), -1)
_MOVES = np.array([QUINTIC @ np.linalg.matrix_power(_DERIVATIVE, k) for k in range(3)])

SLIP = 0.5
"""A joint that is held back by more than this drags its reference along."""


@dataclass(frozen=True, eq=False)
class Aim:
    """The joints' positions at which the cost is least, as a smooth function of the goals."""

    reading: np.ndarray  # (1 + states, goals): from (1, a state) to the goals, between -1 and 1
    waves: np.ndarray  # (1 + goals, waves): phases and frequencies
    weights: np.ndarray  # (1 + goals + waves, joints)

    def features(self, goals: Array) -> Array:
        xp = namespace(goals)
        near = xp.minimum(xp.maximum(goals, -1.1), 1.1)
        waves = xp.sin(self.waves[0] + near @ self.waves[1:])
        return xp.concatenate([xp.ones((*goals.shape[:-1], 1)), goals, waves], axis=-1)

    def __call__(self, state: Array) -> Array:
        return self.features(self.reading[0] + state @ self.reading[1:]) @ self.weights


@dataclass(frozen=True, eq=False)
class Gains:
    """Each is one number, or a column with one for each of a batch."""

    bandwidth: Array  # of the feedback, in rad/s
    pace: Array  # a move takes so many seconds, times the root of its length
    push: Array  # the share of its dry friction by which a joint that sticks is helped along
    bend: Array  # (joints,): a move swings this far aside
    integral: Array  # the integral's rate, as a share of the bandwidth


@dataclass(frozen=True, eq=False)
class ComputedTorque:
    """The memory is the step and the move's time to go; and for each joint, the reference's
    position, speed and acceleration, the expected aim, the first position, the last error and its
    rate, and the integral's force."""

    bodies: RigidBodies
    parameters: np.ndarray  # `Physical`, as a vector
    aim: Aim
    gains: Gains
    # By the step: how far the first position replaces the aim, and then for each joint an offset
    # of the aim, and the speed and the acceleration of a moving one. The last row lasts.
    schedule: np.ndarray
    positions: np.ndarray  # (states, joints): from a state to the positions
    speeds: np.ndarray  # and to the speeds that are read
    turns: np.ndarray  # (joints,): 1 / (2 pi) for one that may turn for ever
    limits: np.ndarray  # (3, joints): the least and the greatest aim, and the greatest speed
    noise: np.ndarray  # (joints,): the sd of each position's reading
    box: np.ndarray  # (2, actions): the middle of their bounds, and half their distance
    dt: float
    lead: float  # seconds until the middle of an action's effect

    @property
    def size(self) -> int:
        return 2 + 8 * len(self.turns)

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        xp, dt, n = namespace(state), self.dt, len(self.turns)
        step, left, fresh = memory[..., :1], memory[..., 1:2], memory[..., :1] == 0
        r, v, a, expected, first, last, rate, integral = xp.split(memory[..., 2:], 8, axis=-1)
        q = state @ self.positions
        r, expected, first = (xp.where(fresh, q, kept) for kept in (r, expected, first))
        error = self._wrapped(r - q)
        slip = error - xp.clip(error, -SLIP, SLIP)
        r, error = r - slip, error - slip

        row = xp.asarray(self.schedule)[
            xp.minimum(step[..., 0], len(self.schedule) - 1).astype(int)
        ]
        offset, aim_speed, aim_acceleration = xp.split(row[..., 1:], 3, axis=-1)
        aim = row[..., :1] * first + (1 - row[..., :1]) * self.aim(state) + offset
        aim = expected + self._wrapped(xp.clip(aim, *self.limits[:2]) - expected)
        jump = abs(aim - expected) + abs(slip)
        needed = xp.maximum(self.gains.pace * xp.sqrt(jump), 1.9 * jump / self.limits[2])
        left = xp.maximum(xp.maximum(left - dt, 3 * dt), needed.max(axis=-1, keepdims=True))
        aside = self.gains.bend * ((left - 3 * dt) / self.gains.pace) ** 2
        target = xp.stack([aim + aside, aim_speed, aim_acceleration], axis=-2)
        gap = xp.stack([r, v, a], axis=-2) - target
        ahead, following = (_moved(target, gap, left, time) for time in (self.lead, dt))

        rate = rate + 0.6 * ((error - last) / dt - rate)
        slow = xp.where(self.speeds.any(axis=0), v - state @ self.speeds, rate)
        action, growth = self._action(ahead, error, slow, integral)
        integral = integral + dt * growth * (abs(action) < 1).all(axis=-1, keepdims=True)
        expected = aim + dt * aim_speed + dt**2 / 2 * aim_acceleration
        kept = following.reshape(*q.shape[:-1], 3 * n), expected, first, error, rate, integral
        return action, xp.concatenate([step + 1, left, *kept], axis=-1)

    def _action(
        self, ahead: Array, error: Array, slow: Array, integral: Array
    ) -> tuple[Array, Array]:
        """And the rate at which the integral grows. The model is taken along the reference, since
        at the readings it would cancel a servo's own feedback."""
        xp, bodies, physical, w = (
            namespace(error),
            self.bodies,
            self._physical,
            self.gains.bandwidth,
        )
        q, v, a = (ahead[..., k, :] for k in range(3))
        motion = bodies.tree.motion(q, v)
        inertia = bodies.inertia(physical, motion)
        holding = (physical.gains * physical.braking) @ bodies.gears**2
        springing = xp.matvec(inertia, w**2 * error) + w / 2 * (physical.damping + holding) * error
        masses = (inertia * np.eye(len(self.turns))).sum(axis=-1)
        width = 3 * self.noise + physical.friction / (3 * w**2 * masses) + 1e-5
        sliding = xp.tanh(v / (physical.friction * self.dt / masses / 4 + 1e-3))
        sliding = sliding + (1 - sliding**2) * self.gains.push * xp.tanh(error / width)
        force = bodies.resistance(physical, motion, q) + xp.matvec(inertia, a + 1.6 * w * slow)
        force = force + springing + integral + physical.damping * v + physical.friction * sliding
        own = bodies.commanded(physical, q, v, 0)
        action = (force @ self._inverse_gears / physical.gains - own) / bodies.laws[1]
        stiffness = (-physical.gains * bodies.laws[2]) @ bodies.gears**2
        return (action - self.box[0]) / self.box[1], w * self.gains.integral * (
            springing + stiffness * error
        )

    def _wrapped(self, errors: Array) -> Array:
        return errors - 2 * np.pi * namespace(errors).rint(errors * self.turns)

    @cached_property
    def _physical(self) -> Physical:
        return Physical.shaped(self.bodies).like(self.parameters)

    @cached_property
    def _inverse_gears(self) -> np.ndarray:
        return np.linalg.pinv(self.bodies.gears)


def _moved(target: Array, gap: Array, left: Array, time: float) -> Array:
    """(..., 3, joints): the position, speed and acceleration after `time`, on the move of least
    jerk that closes the `gap` to a moving `target` in the time that is `left`."""
    xp = namespace(gap)
    share, sizes = xp.minimum(time / left, 1), left[..., None] ** np.c_[[0.0, 1, 2]]
    shapes = (share ** np.arange(6.0) @ _MOVES.reshape(9, 6).T).reshape(*left.shape[:-1], 3, 3)
    drift = np.array([[1, time, time**2 / 2], [0, 1, time], [0, 0, 1]])
    return drift @ target + shapes @ (gap * sizes) / sizes
