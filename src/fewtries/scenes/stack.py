"""A sloppy hobby arm, a tower of blocks and a depth camera."""

from collections.abc import Iterator
from math import radians

import numpy as np

from fewtries.core import extra
from fewtries.robots import hobby
from fewtries.scenes.camera import Camera
from fewtries.vision import Pose

BLOCK, TOWER = 0.04, (0.28, 0.0)  # a cube's edge, and where the tower stands
COLOURS = [
    (90, 90, 90),
    (230, 30, 30),
    (30, 170, 50),
    (40, 70, 230),
    (240, 210, 20),
    (200, 40, 220),
]
BACKLASH, DEAD_BAND, JITTER = radians(1), radians(0.3), radians(0.15)
STIFFNESS = 8.0, 12.0, 8.0, 2.5  # N m per radian: each servo sags by a degree or two
DEPTH_NOISE, HOLES, PLACING = 0.003, 0.05, 0.001
STEP, TICK, SLEW = 0.004, 10, 0.3  # seconds; steps in a tick; seconds that a servo takes to move


class World:
    """The arm and the camera. `begin` sets the tower up anew, with `below` blocks.

    `hidden` holds the numbers of the frames, from 0, in which something blocks the camera's view.
    `collided` says whether the arm or its block touched the tower before the release.
    """

    def __init__(self) -> None:
        self._mujoco = extra("mujoco", "sim")
        self._models = {}
        self.camera = Camera([0.85, 0.03, 0.24], np.array([0.28, 0.03, 0.18]), 38, (128, 128))
        self.matrix, axes = self.camera.matrix, self.camera.axes
        self.base = Pose(axes.T, -self.camera.eye @ axes)
        self.hidden: set[int] = set()
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    @property
    def block(self) -> np.ndarray:
        """Where the block truly is."""
        return self._data.joint("held").qpos[:3].copy()

    def begin(self, angles: np.ndarray, below: int) -> None:
        mujoco, rng = self._mujoco, self._rng
        if below not in self._models:
            self._models[below] = mujoco.MjModel.from_xml_string(_world(below))
        self._model = self._models[below]
        data = self._data = mujoco.MjData(self._model)
        data.qpos[:8:2] = self._aim = data.ctrl[:4] = angles
        data.qpos[17:].reshape(-1, 7)[:, :2] += rng.normal(0, PLACING, (below, 2))
        mujoco.mj_kinematics(self._model, data)
        hand, (along, up) = data.body("hand"), rng.normal(0, PLACING, 2)
        place = hand.xpos + hand.xmat.reshape(3, 3) @ [hobby.HAND + along, 0, up]
        data.joint("held").qpos = [*place, *hand.xquat]
        data.ctrl[4:] = -3
        self._poses, self._frames, self.collided = [], 0, False
        self.move(angles, 0.4)

    def move(self, angles: np.ndarray, seconds: float) -> None:
        """Command the servos, and wait."""
        self._aim = np.where(np.abs(angles - self._aim) > DEAD_BAND, angles, self._aim)
        start, end = self._data.ctrl[:4].copy(), self._aim + self._rng.normal(0, JITTER, 4)
        ticks = np.diff(np.r_[0 : round(seconds / STEP) : TICK, round(seconds / STEP)])
        for steps, done in zip(ticks, np.cumsum(ticks), strict=True):
            self._data.ctrl[:4] = start + (end - start) * min(done * STEP / SLEW, 1)
            self._tick(steps)
            ours = self._model.geom_group[self._data.contact.geom]
            self.collided |= bool(np.any(ours.sum(axis=1) == 3))

    def release(self) -> None:
        self._data.ctrl[4:] = 1
        for _ in range(20):
            self._tick(TICK)

    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The camera's colours and its noisy depths."""
        rgb, depth = self.camera.render(self._model, self._data)
        depth += self._rng.normal(0, DEPTH_NOISE, depth.shape)
        depth[self._rng.random(depth.shape) < HOLES] = 0
        if self._frames in self.hidden:
            rgb[:], depth[:] = 40, 0.1
        self._frames += 1
        return rgb, depth

    def film(self, rate: float) -> Iterator[np.ndarray]:
        """The last trial as pictures, `rate` to a second."""
        camera = Camera([0.62, -0.5, 0.38], np.array([0.19, 0.02, 0.15]), 36, (400, 400))
        for at in np.arange(0, len(self._poses), 1 / rate / STEP / TICK):
            self._data.qpos = self._poses[int(at)]
            self._mujoco.mj_fwdPosition(self._model, self._data)
            yield camera.render(self._model, self._data)[0]

    def _tick(self, steps: int) -> None:
        self._mujoco.mj_step(self._model, self._data, steps)
        self._poses.append(self._data.qpos.copy())


def _world(below: int) -> str:
    """Geoms of group 1 move with the arm, and those of group 2 are the tower."""

    def servo(name: str, axis: str = "0 -1 0") -> str:
        play = f'range="{-BACKLASH / 2} {BACKLASH / 2}" solreflimit="0.008 1" frictionloss="0.004"'
        return f'<joint name="{name}" axis="{axis}"/><joint axis="{axis}" damping="0.02" {play}/>'

    def block(level: int, name: str, group: int) -> str:
        colour = " ".join(str(part / 255) for part in COLOURS[level])
        return f"""
        <body pos="{TOWER[0]} {TOWER[1]} {(level + 0.5) * BLOCK}"><freejoint name="{name}"/>
          <geom type="box" size="{f"{BLOCK / 2} " * 3}" mass="0.02" rgba="{colour} 1"
                group="{group}"
                contype="3"/>
        </body>"""

    fingers = "".join(
        f"""<body pos="{hobby.HAND - 0.018} {side * (BLOCK / 2 + 0.002)} 0">
          <joint name="finger{side}" type="slide" axis="0 {side} 0" range="-0.005 0.008"
                 damping="20" armature="0.2"/>
          <geom type="box" size="0.028 0.002 0.008" mass="0.005" rgba="0.15 0.15 0.15 1" group="1"
                contype="2" conaffinity="0"/>
        </body>"""
        for side in (1, -1)
    )
    names = ["base", "shoulder", "elbow", "wrist"]
    servos = "".join(
        f'<position joint="{name}" kp="{kp}" kv="{kp / 25}"/>'
        for name, kp in zip(names, STIFFNESS, strict=True)
    )
    return f"""
    <mujoco>
      <compiler angle="radian"/>
      <option timestep="{STEP}" integrator="implicitfast" cone="elliptic" impratio="10"/>
      <default>
        <joint armature="0.002" solimplimit="0.99 0.999 0.001"/>
        <geom solref="0.008 1" solimp="0.99 0.999 0.001" conaffinity="3" friction="0.8"/>
        <default class="link"><geom contype="0" conaffinity="0" rgba="0.6 0.62 0.65 1"/></default>
      </default>
      <worldbody>
        <geom type="plane" size="0 0 0.05" rgba="0.86 0.85 0.82 1"/>
        <body>{servo("base", "0 0 1")}
          <geom type="cylinder" fromto="0 0 0 0 0 0.055" size="0.045" mass="0.2" class="link"/>
          <body pos="0 0 {hobby.SHOULDER}">{servo("shoulder")}
            <geom type="capsule" fromto="0 0 0 0 0 {hobby.UPPER}" size="0.016" mass="0.12"
                  class="link"/>
            <body pos="0 0 {hobby.UPPER}">{servo("elbow")}
              <geom type="capsule" fromto="0 0 0 {hobby.FORE} 0 0" size="0.013" mass="0.1"
                    class="link"/>
              <body name="hand" pos="{hobby.FORE} 0 0">{servo("wrist")}
                <geom type="box" size="0.025 0.028 0.011" pos="0.025 0 0" mass="0.07" class="link"/>
                {fingers}
              </body>
            </body>
          </body>
        </body>
        {block(below, "held", 1)}{"".join(block(level, f"b{level}", 2) for level in range(below))}
      </worldbody>
      <equality><joint joint1="finger1" joint2="finger-1"/></equality>
      <actuator>{servos}<motor joint="finger1"/><motor joint="finger-1"/></actuator>
    </mujoco>"""
