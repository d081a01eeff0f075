"""The cart-pole swing-up as MC-PILCO's authors define it. The pole hangs at theta = 0."""

from functools import partial
from math import cos, pi, radians, sin

import numpy as np

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems import Simulation
from fewtries.tasks.task import Hold, Task, chain

CART, POLE, LENGTH, FRICTION, GRAVITY = 0.5, 0.5, 0.5, 0.1, 9.81  # SI units
TARGET = {"x": 0.0, "theta": pi}

PROBLEM = Problem(
    state=Space(
        ["x", "x_dot", "theta", "theta_dot"],
        angles=["theta"],
        rates={"x": "x_dot", "theta": "theta_dot"},
    ),
    action=Space(["force"], low=-10, high=10),
    dt=0.05,
    duration=3.0,
    cost=Saturating(TARGET, width={"x": 0.7, "theta": 1.0}),
)


def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
    _, speed, angle, spin = state.tolist()
    s, c, force = sin(angle), cos(angle), float(action[0]) - FRICTION * speed
    whirl, inertia = POLE * LENGTH * spin**2 * s, 4 * (CART + POLE) - 3 * POLE * c**2
    cart = 2 * whirl + 3 * POLE * GRAVITY * s * c + 4 * force
    pole = -3 * whirl * c - 6 * (CART + POLE) * GRAVITY * s - 6 * force * c
    return [speed, cart / inertia, spin, pole / (LENGTH * inertia)]


TASK = Task(
    PROBLEM,
    partial(Simulation, derivative=derivative, start=0, start_sd=0.01, noise=0.01),
    Hold(TARGET, within={"x": 0.1, "theta": radians(10)}, seconds=1.0),
    sketch=lambda state: [
        [(state[0] - 0.1, 0), (state[0] + 0.1, 0)],
        chain(state[0], LENGTH, state[2]),
    ],
)
