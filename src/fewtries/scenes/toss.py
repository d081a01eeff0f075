"""A torque-controlled Panda on a pedestal picks a ball from a stand and throws it at a bin."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import pi

import numpy as np

from fewtries.core import extra
from fewtries.robots import panda, throws
from fewtries.robots.panda import STEP
from fewtries.scenes import panda as arm
from fewtries.scenes.camera import Camera

BASE = 1.3  # above the floor
BIN_RADIUS, BIN_WALL, BIN_HEIGHT, STAVES = 0.05, 0.005, 0.1, 16
STAND = 0.45, -0.1, 0.9  # the ball's radius, height and yaw there, from the base
FRAME, FLIGHT, NOISE, GRASP_ERROR, JITTER = 0.02, 1.0, 0.001, 0.002, 0.002
STIFFNESS = np.array([3000.0, 3000, 3000, 3000, 1000, 1000, 500])
DAMPING = np.array([100.0, 100, 80, 80, 20, 20, 10])
OPEN, SHUT, CLOSING = 5.0, -5.0, 450  # newtons on each finger; samples


@dataclass(frozen=True)
class Ball:
    radius: float
    mass: float
    wind: float = 0.0  # m/s, from the robot's right


BALLS = {
    "golf": Ball(0.02135, 0.0459),
    "table-tennis": Ball(0.02, 0.0027),
    "foam": Ball(0.0225, 0.0024, wind=1.0),
}


def staves() -> list[tuple[float, float, float, float]]:
    """The bin's wall as boxes: each one's x, y, yaw and half width."""
    middle, half = BIN_RADIUS - BIN_WALL / 2, BIN_RADIUS * np.tan(pi / STAVES)
    yaws = np.arange(STAVES) * 2 * pi / STAVES
    return [(middle * np.cos(yaw), middle * np.sin(yaw), yaw, half) for yaw in yaws]


def stand() -> np.ndarray:
    """Where the ball's centre waits."""
    radius, height, yaw = STAND
    return np.array([radius * np.cos(yaw), radius * np.sin(yaw), BASE + height])


class Thrower:
    """What the simulated throwers share: the errors, the sequence of moves and the sensor.

    The gripper is late by 10 to 70 ms, as `seed` decides, unless `delay` is given. `path` holds the
    ball's true positions in each millisecond after the last signal to let go.
    """

    def __init__(self, ball: Ball, seed: int = 0, delay: float | None = None) -> None:
        drawn = np.random.default_rng([seed, 0, 2000]).uniform(0.01, 0.07)
        self.ball, self.delay = ball, drawn if delay is None else delay
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, throw: throws.Throw, target: np.ndarray) -> np.ndarray:
        """The ball's positions, as a 50 Hz sensor gives them from the signal to let go."""
        (radius, height, yaw), error = STAND, self._rng.normal(0, GRASP_ERROR, 3)
        grasp, above = (
            panda.reach(radius + error[0], height + lift + error[2], 0, yaw + error[1] / radius)
            for lift in (np.array(0.0), np.array(0.05))
        )
        down, start = throws.move(above, grasp), throw.angles[0]
        before = [down, [grasp] * CLOSING, down[::-1], throws.move(above, start), [start] * 100]
        signal = sum(map(len, before)) + throw.release
        angles = np.vstack([*before, throw.angles])
        angles = np.pad(
            angles, [(0, signal + round(FLIGHT / STEP) + 1 - len(angles)), (0, 0)], "edge"
        )
        opening = signal + round(max(self._rng.normal(self.delay, JITTER), 0) / STEP)
        grips = np.full(len(angles), OPEN)
        grips[len(down) : opening] = SHUT
        self.path = self._simulate(angles, grips, target)[signal:]
        frames = self.path[:: round(FRAME / STEP)]
        return frames + self._rng.normal(0, NOISE, frames.shape)

    def _simulate(self, angles: np.ndarray, grips: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The ball's position at each sample."""
        raise NotImplementedError


def commands(angles: np.ndarray) -> np.ndarray:
    """The torque controller gives these, less STIFFNESS * angles and DAMPING * speeds."""
    speeds = np.gradient(angles, STEP, axis=0)
    return STIFFNESS * angles + DAMPING * speeds + panda.torques(angles, gravity=0)


class MuJoCo(Thrower):
    """`angles` holds the joints' true path in the last throw, pick-up included."""

    def __init__(self, ball: Ball, seed: int = 0, delay: float | None = None) -> None:
        super().__init__(ball, seed, delay)
        self._mujoco, self._rollout = extra("mujoco", "sim"), extra("mujoco.rollout", "sim")
        self._model = self._mujoco.MjModel.from_xml_string(_world(ball))
        self._data = self._mujoco.MjData(self._model)

    def film(self, rate: float) -> Iterator[np.ndarray]:
        """The last throw as pictures, `rate` to a second."""
        camera = Camera([0.2, -3.0, 2.2], np.array([0.4, 0, 0.95]), 44, (400, 400))
        for pose in self._poses[:: round(1 / rate / STEP)]:
            self._data.qpos = pose
            self._mujoco.mj_kinematics(self._model, self._data)
            self._mujoco.mj_comPos(self._model, self._data)
            yield camera.render(self._model, self._data)[0]

    def _simulate(self, angles: np.ndarray, grips: np.ndarray, target: np.ndarray) -> np.ndarray:
        model = self._model
        model.body("bin").pos = target
        first = np.concatenate([[0], angles[0], [0.03] * 2, model.qpos0[9:], np.zeros(model.nv)])
        controls = np.column_stack([commands(angles), grips, grips])
        states = self._rollout.rollout(model, self._data, first, controls[:-1])[0][0]
        self._poses = np.vstack([first, states])[:, 1 : 1 + model.nq]
        self.angles, self.wanted = self._poses[:, :7], angles
        return self._poses[:, 9:12]


def _world(ball: Ball) -> str:
    x, y, z = stand()
    walls = "".join(
        f'<geom type="box" size="{BIN_WALL / 2} {half} {BIN_HEIGHT / 2}" euler="0 0 {yaw}" '
        f'pos="{x} {y} {-BIN_HEIGHT / 2}" class="bin"/>'
        for x, y, yaw, half in staves()
    )
    motors = "".join(
        f'<general joint="joint{i}" biastype="affine" biasprm="0 {-k} {-d}" forcerange="{-t} {t}"/>'
        for i, (k, d, t) in enumerate(zip(STIFFNESS, DAMPING, panda.TORQUE, strict=True), 1)
    )
    # The first fluid coefficient is half the drag coefficient of a sphere, 0.47.
    return f"""
    <mujoco>
      <compiler angle="radian"/>
      <option timestep="{STEP}" integrator="implicitfast" cone="elliptic" impratio="10"
              density="1.204" wind="0 {ball.wind} 0"/>
      <default>
        <geom solref="0.004 1" solimp="0.97 0.999 0.001"/>{arm.DEFAULTS}
        <default class="bin"><geom rgba="0.1 0.6 0.3 1" solref="0.004 0.3" priority="1"/></default>
      </default>
      <worldbody>
        <geom type="plane" size="0 0 0.25" rgba="0.8 0.8 0.78 1"/>
        <geom type="cylinder" fromto="0 0 0 0 0 {BASE}" size="0.1" rgba="0.35 0.38 0.42 1"/>
        <geom type="cylinder" fromto="{x} {y} 0 {x} {y} {z - ball.radius}" size="0.01"
              rgba="0.35 0.38 0.42 1" condim="6" friction="1 0.005 0.005"/>
        <body pos="0 0 {BASE}">{arm.bodies()}</body>
        <body pos="{x} {y} {z}">
          <freejoint/>
          <geom type="sphere" size="{ball.radius}" mass="{ball.mass}" rgba="0.9 0.15 0.1 1"
                fluidshape="ellipsoid" fluidcoef="0.235 0 0 0 0"/>
        </body>
        <body name="bin" pos="1 0 {BIN_HEIGHT}">{walls}
          <geom type="cylinder" size="{BIN_RADIUS} 0.3" pos="0 0 {-BIN_HEIGHT - 0.298}"
                rgba="0.1 0.4 0.2 1"/>
        </body>
      </worldbody>
      <equality><joint joint1="left" joint2="right"/></equality>
      <actuator>{motors}<motor joint="left"/><motor joint="right"/></actuator>
    </mujoco>"""
