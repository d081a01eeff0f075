"""A cart-pole swing-up on a short rail, from two encoders. The pole hangs at theta = 0.

The cart, motor, rail, encoders and medium pole are a Quanser IP02's, as Quanser's set-up scripts
give them, with the pole's damping from Pyrado (Muratore; famura/SimuRLacra). The rate, lag,
latency, dead band and dry friction are our own choice. `load` is a force on the cart, in newtons.
"""

from functools import partial
from math import cos, pi, radians, sin

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems.rig import Rig, dry_friction
from fewtries.tasks.task import Hold, Task, chain

CART, DAMPING, GRAVITY = 0.70, 4.3, 9.81  # SI units; the cart's mass includes the rotor's inertia
POLE, LENGTH, CENTRE, INERTIA, POLE_DAMPING = 0.127, 0.3365, 0.1778, 1.2e-3, 0.0024
RESISTANCE, MOTOR = 2.6, 0.00767 * 3.71 / 6.35e-3  # newtons per ampere, through gearbox and pinion
TARGET = {"x": 0.0, "theta": pi}

PROBLEM = Problem(
    state=Space(["x", "theta"], angles=["theta"], low={"x": -0.4}, high={"x": 0.4}),
    action=Space(["voltage"], low=-6, high=6),
    dt=0.02,
    duration=6.0,
    cost=Saturating(TARGET, width={"x": 0.3, "theta": 1.0}),
)


def derivative(state: list[float], drive: list[float], friction: float = 0.8) -> list[float]:
    _, angle, speed, spin, load = state
    lever, pole = POLE * CENTRE, INERTIA + POLE * CENTRE**2
    coupling = lever * cos(angle)
    torque = -lever * GRAVITY * sin(angle) - POLE_DAMPING * spin
    force = MOTOR * (drive[0] - MOTOR * speed) / RESISTANCE - DAMPING * speed + load
    force += lever * sin(angle) * spin**2 - coupling * torque / pole
    mass = CART + POLE - coupling**2 / pole
    acceleration = (force - dry_friction(force, mass * speed, friction)) / mass
    return [speed, spin, acceleration, (torque - coupling * acceleration) / pole, 0]


TASK = Task(
    PROBLEM,
    partial(
        Rig,
        derivative=derivative,
        hidden=["x_dot", "theta_dot", "load"],
        start_sd={"x": 0.005, "theta": 0.01},
        dead_band=0.1,
        latency=0.007,
        lag=0.03,
        resolution={"x": 22.75e-6, "theta": 2 * pi / 4096},
        substeps=3,
    ),
    Hold(TARGET, within={"x": 0.1, "theta": radians(10)}, seconds=1.0),
    sketch=lambda state: [
        [(state[0] - 0.05, 0), (state[0] + 0.05, 0)],
        chain(state[0], LENGTH, state[1]),
    ],
)
