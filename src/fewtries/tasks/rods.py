"""Two rods in a chain, swung up by one motor: the pendubot, and the double pendulum on a cart.

Masses, lengths, bounds, steps, durations and noise are those of the PILCO software (Deisenroth,
McHutchon, Hall and Rasmussen; UCL-SML/pilco-matlab). Each rod's angle is 0 when it hangs.
"""

from functools import partial
from math import cos, pi, radians, sin

import numpy as np

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems import Simulation
from fewtries.tasks.task import Hold, Task, chain

MASS, FRICTION, GRAVITY = 0.5, 0.1, 9.82  # of each rod and of the cart; SI units
UPRIGHT, NEAR = {"inner": pi, "outer": pi}, {"inner": radians(10), "outer": radians(10)}
RATES = {"inner": "inner_dot", "outer": "outer_dot"}


def _equations(length: float, rods: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """The mass matrix and the passive forces, for the cart's position and the two angles."""
    inner, inner_dot, outer, outer_dot = rods
    first, second, joint = 1.5 * MASS * length, 0.5 * MASS * length, MASS * length**2
    a, b, c = first * cos(inner), second * cos(outer), joint / 2 * cos(inner - outer)
    bend = joint / 2 * sin(inner - outer)
    forces = [
        first * sin(inner) * inner_dot**2 + second * sin(outer) * outer_dot**2,
        -bend * outer_dot**2 - GRAVITY * first * sin(inner),
        bend * inner_dot**2 - GRAVITY * second * sin(outer),
    ]
    return np.array([[3 * MASS, a, b], [a, 4 * joint / 3, c], [b, c, joint / 3]]), np.array(forces)


def pendubot(state: np.ndarray, action: np.ndarray) -> list[float]:
    mass, forces = _equations(0.5, state.tolist())
    forces[1] += action[0]
    inner, outer = np.linalg.solve(mass[1:, 1:], forces[1:])
    return [state[1], inner, state[3], outer]


def double_cartpole(state: np.ndarray, action: np.ndarray) -> list[float]:
    mass, forces = _equations(0.6, state[2:].tolist())
    forces[0] += action[0] - FRICTION * state[1]
    cart, inner, outer = np.linalg.solve(mass, forces)
    return [state[1], cart, state[3], inner, state[5], outer]


def _state(rates: dict[str, str]) -> Space:
    return Space([name for pair in rates.items() for name in pair], angles=[*RATES], rates=rates)


PENDUBOT = Task(
    Problem(
        _state(RATES), Space(["torque"], low=-3.5, high=3.5), 0.05, 3.0, Saturating(UPRIGHT, 1)
    ),
    partial(Simulation, derivative=pendubot, start=0, start_sd=[0.01, 0.1] * 2, noise=0.01),
    Hold(UPRIGHT, NEAR, seconds=1.0),
    sketch=lambda state: [chain(0, 0.5, *state[::2])],
)

DOUBLE_CARTPOLE = Task(
    Problem(
        _state({"x": "x_dot", **RATES}),
        Space(["force"], low=-20, high=20),
        dt=0.05,
        duration=5.0,
        cost=Saturating({"x": 0, **UPRIGHT}, 1),
    ),
    partial(Simulation, derivative=double_cartpole, start=0, start_sd=[0.01, 0.1] * 3, noise=0.01),
    Hold({"x": 0, **UPRIGHT}, {"x": 0.2, **NEAR}, seconds=1.0),
    sketch=lambda state: [chain(state[0], 0.6, *state[2::2])],
    trials=10,
)
