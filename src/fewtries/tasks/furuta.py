"""A Furuta pendulum: a motor turns an arm, from whose end a rod hangs at theta = 0.

The parameters are a Quanser Qube's, as Pyrado gives them (Muratore; famura/SimuRLacra). The angles'
noise is one step of the Qube's encoders.
"""

from functools import partial
from math import cos, pi, radians, sin

import numpy as np

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems import Simulation
from fewtries.tasks.task import Hold, Task, chain

ARM_MASS, ARM_LENGTH, ARM_FRICTION = 0.095, 0.085, 5e-6  # SI units
MASS, LENGTH, FRICTION = 0.024, 0.129, 1e-6
RESISTANCE, MOTOR, GRAVITY = 8.4, 0.042, 9.81
TARGET = {"arm": 0.0, "theta": pi}

PROBLEM = Problem(
    state=Space(
        ["arm", "arm_dot", "theta", "theta_dot"],
        angles=["arm", "theta"],
        rates={"arm": "arm_dot", "theta": "theta_dot"},
    ),
    action=Space(["voltage"], low=-4.5, high=4.5),
    dt=0.025,
    duration=2.5,
    cost=Saturating(TARGET, width=1.0),
)


def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
    _, turn, angle, spin = state.tolist()
    s, c, lever = sin(angle), cos(angle), MASS * LENGTH / 2
    rod, coupling = MASS * LENGTH**2 / 3, lever * ARM_LENGTH * c
    arm = (ARM_MASS / 12 + MASS) * ARM_LENGTH**2 + rod * s**2
    motor = MOTOR * (float(action[0]) - MOTOR * turn) / RESISTANCE - ARM_FRICTION * turn
    on_arm = motor - 2 * rod * s * c * turn * spin + lever * ARM_LENGTH * s * spin**2
    on_rod = rod * s * c * turn**2 - lever * GRAVITY * s - FRICTION * spin
    determinant = arm * rod - coupling**2
    turning, spinning = rod * on_arm - coupling * on_rod, arm * on_rod - coupling * on_arm
    return [turn, turning / determinant, spin, spinning / determinant]


TASK = Task(
    PROBLEM,
    partial(Simulation, derivative=derivative, start=0, start_sd=0.01, noise=[0.003, 0.05] * 2),
    Hold(TARGET, within={"arm": radians(15), "theta": radians(10)}, seconds=1.0),
    sketch=lambda state: [[(0, 0), *chain(ARM_LENGTH * sin(state[0]), LENGTH, state[2])]],
)
