"""A ball on a beam, which a servo tilts through a crank. A camera sees only the ball.

The beam, crank and servo are a Quanser BB01's and SRV02's, as Quanser's set-up scripts give them
(HybridRobotics/ball-and-beam-project). The camera, the servo's gain and dead band, the rolling
friction and the beam's error of level are our own choice. `load` is a further tilt, in radians.
"""

from functools import partial
from math import cos, radians, sin

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems.rig import Rig, clip, dry_friction
from fewtries.tasks.task import Hold, Task

LENGTH, CRANK, GRAVITY = 0.4255, 0.0254, 9.81  # SI units
OFF_LEVEL, ROLLING = radians(0.1), 0.0005  # the rolling friction is a share of the weight
GAIN, SUPPLY, DEAD_BAND = 10.0, 10.0, 0.2  # volts per radian, volts, volts
MOTOR, MOTOR_LAG = 1.53, 0.025  # radians per second and volt, seconds
TARGET = {"ball": 0.1}

PROBLEM = Problem(
    state=Space(["ball"], low=-0.2, high=0.2),
    action=Space(["servo"], low=-radians(56), high=radians(56)),
    dt=1 / 30,
    duration=6.0,
    cost=Saturating(TARGET, width=0.08),
)


def derivative(state: list[float], drive: list[float], friction: float = 1.0) -> list[float]:
    """`friction` scales both the ball's rolling friction and the servo's dead band."""
    ball, speed, crank, turn, load = state
    voltage = clip(GAIN * (drive[0] - crank), -SUPPLY, SUPPLY)
    voltage -= clip(voltage, -friction * DEAD_BAND, friction * DEAD_BAND)
    slope = CRANK / LENGTH * sin(crank) + OFF_LEVEL + load
    tilting = CRANK / LENGTH * cos(crank) * turn
    pull = 5 / 7 * (GRAVITY * slope + (ball - LENGTH / 2) * tilting**2)  # It pivots at one end.
    pull -= dry_friction(pull, speed, friction * ROLLING * GRAVITY)
    return [speed, pull, turn, (MOTOR * voltage - turn) / MOTOR_LAG, 0]


TASK = Task(
    PROBLEM,
    partial(
        Rig,
        derivative=derivative,
        hidden=["ball_dot", "crank", "crank_dot", "load"],
        start={"ball": -0.1},
        start_sd={"ball": 0.01},
        latency=0.055,
        noise=0.0004,
        resolution=0.00075,
    ),
    Hold(TARGET, within={"ball": 0.01}, seconds=2.0),
)
