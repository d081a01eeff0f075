"""The double pendulum of DFKI's RealAIGym (Wiebe and others, 2024), with one motor.

The plant is their design C.1 without friction or rotor inertia. `q1` is 0 when the first link
hangs, and `q2` is the second link's angle to it. The margins span the tests of their robustness
board.
"""

from dataclasses import replace
from functools import partial
from math import cos, pi, sin

import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Margins, Problem, Space, Start, namespace
from fewtries.costs import Change, Quadratic
from fewtries.systems import Simulation
from fewtries.tasks.task import Task

MASSES, LENGTHS, CENTRES = (0.5234602, 0.6255677), (0.2, 0.3), (0.2, 0.2556931)
INERTIAS, GRAVITY = (0.0318872, 0.0508698), 9.81  # about the joints; SI units
STEP, UP = 0.002, 0.45
"""The step of their simulation, and the height above which the tip is up."""

SPEED = 38.0
"""That of the motors without a load, in rad/s. Their simulation has no limit, and our trials do."""

STATE = Space(
    ["q1", "q2", "v1", "v2"],
    low={"v1": -SPEED, "v2": -SPEED},
    high={"v1": SPEED, "v2": SPEED},
    angles=["q1", "q2"],
    rates={"q1": "v1", "q2": "v2"},
)
ACTION = Space(["torque"], low=-6, high=6)
ANYWHERE = {"q1": pi, "q2": pi, "v1": 6.0, "v2": 7.0}
JOINTS = {"pendubot": 0, "acrobot": 1}
"""Which joint has the motor."""


def derivative(joint: int, state: np.ndarray, action: np.ndarray) -> list[float]:
    q1, q2, v1, v2 = state.tolist()
    link = MASSES[1] * LENGTHS[0] * CENTRES[1]
    coupling = INERTIAS[1] + link * cos(q2)
    inner = INERTIAS[0] + MASSES[1] * LENGTHS[0] ** 2 + 2 * coupling - INERTIAS[1]
    weight = GRAVITY * MASSES[1] * CENTRES[1] * sin(q1 + q2)
    torques = [
        link * sin(q2) * v2 * (2 * v1 + v2)
        - GRAVITY * (MASSES[0] * CENTRES[0] + MASSES[1] * LENGTHS[0]) * sin(q1)
        - weight,
        -link * sin(q2) * v1**2 - weight,
    ]
    torques[joint] += float(action[0])
    determinant = inner * INERTIAS[1] - coupling**2
    first = (INERTIAS[1] * torques[0] - coupling * torques[1]) / determinant
    return [v1, v2, first, (inner * torques[1] - coupling * torques[0]) / determinant]


def height(q1: Array, q2: Array) -> Array:
    """Of the tip."""
    xp = namespace(q1)
    return -LENGTHS[0] * xp.cos(q1) - LENGTHS[1] * xp.cos(q1 + q2)


def down(state: Array, action: Array) -> Array:
    """From 0 at the top to 1 well below it."""
    depth = (sum(LENGTHS) - height(state[0], state[1])) / (sum(LENGTHS) - UP)
    return depth / jnp.sqrt(1 + depth**2)


def work(joint: int, state: Array, action: Array) -> Array:
    """The size of the motor's power, rounded near zero."""
    return jnp.hypot(state[2 + joint] * action[0], 0.5) - 0.5


def stays_up(problem: Problem, states: np.ndarray) -> bool:
    """Through the last half second."""
    return bool((height(*states[-round(0.5 / problem.dt) :, :2].T) > UP).all())


def sketch(state: np.ndarray) -> list[np.ndarray]:
    angles = np.cumsum(state[:2])
    links = np.transpose([np.sin(angles), -np.cos(angles)]) * np.c_[list(LENGTHS)]
    return [np.cumsum([(0, 0), *links], axis=0)]


def _simulation(joint: int, problem: Problem) -> Simulation:
    start = problem.start or Start(0)
    substeps = max(round(problem.dt / STEP), 1)
    return Simulation(problem, partial(derivative, joint), start.mean, start.sd, substeps=substeps)


def _swing_up(joint: int, dt: float = 0.004) -> Task:
    """The weights are the slopes of the performance score at a good swing-up, with 1 for a second
    spent down."""
    effort = Quadratic({"v1": 0, "v2": 0, "torque": 0}, {"v1": 4.9, "v2": 4.9, "torque": 1})
    cost = effort + Change({"torque": (0.35 * dt) ** 0.5}) + down
    cost += lambda state, action: 0.29 * work(joint, state, action)
    margins = Margins(delay=0.04, noise={"v1": 0.5, "v2": 0.5}, model=0.2, knocks=ANYWHERE)
    problem = Problem(STATE, ACTION, dt, 3.0, cost, Start(0), margins=margins)
    return Task(problem, partial(_simulation, joint), stays_up, trials=10, sketch=sketch)


def _from_anywhere(joint: int) -> Task:
    cost = Quadratic({"v1": 0, "v2": 0, "torque": 0}, {"v1": 40, "v2": 40, "torque": 20}) + down
    problem = Problem(
        STATE, ACTION, 0.01, 3.0, cost, Start(0, ANYWHERE), margins=Margins(knocks=ANYWHERE)
    )
    return replace(_swing_up(joint), problem=problem, trials=20)


TASKS = {
    **{f"realai-{name}": _swing_up(joint) for name, joint in JOINTS.items()},
    **{f"realai-{name}-global": _from_anywhere(joint) for name, joint in JOINTS.items()},
}
