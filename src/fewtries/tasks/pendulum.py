"""A rod whose motor has 41% of the torque to lift it, so it must swing. It hangs at theta = 0."""

from functools import partial
from math import pi, radians, sin

import numpy as np

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems import Simulation
from fewtries.tasks.task import Hold, Task, chain

MASS, LENGTH, FRICTION, GRAVITY = 1.0, 1.0, 0.05, 9.81  # SI units
TARGET = {"theta": pi}

PROBLEM = Problem(
    state=Space(["theta", "theta_dot"], angles=["theta"], rates={"theta": "theta_dot"}),
    action=Space(["torque"], low=-2, high=2),
    dt=0.05,
    duration=4.0,
    cost=Saturating(TARGET, width=1.0),
)


def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
    angle, spin = state
    torque = action[0] - FRICTION * spin - MASS * GRAVITY * LENGTH / 2 * sin(angle)
    return [spin, torque / (MASS * LENGTH**2 / 3)]


TASK = Task(
    PROBLEM,
    partial(Simulation, derivative=derivative, start=0, start_sd=0.01, noise=0.01),
    Hold(TARGET, within={"theta": radians(10)}, seconds=1.0),
    sketch=lambda state: [chain(0, LENGTH, state[0])],
)
