"""What real systems add: missing speeds, late actions, many targets and moving ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import cos, pi, sin
from typing import Any

import jax.numpy as jnp
import numpy as np

from benchmarks.systems import SYSTEMS, arm_derivative
from fewtries import Problem, Range, Space, Trial
from fewtries.systems import Simulation
from fewtries.tasks import Task, cartpole


class Encoders:
    """The cart-pole seen through its two position sensors alone."""

    def __init__(self, problem: Problem) -> None:
        whole = replace(cartpole.PROBLEM, dt=problem.dt)
        self._system = Simulation(whole, cartpole.derivative, start=0, start_sd=0.01, noise=0.003)
        self.reseed = self._system.reseed

    def run(self, controller: Callable) -> Trial:
        trial = self._system.run(lambda state: controller(state[::2]))
        self.truth = self._system.truth[:, ::2]
        return Trial(trial.states[:, ::2], trial.actions)


def positions_only() -> Task:
    problem = replace(cartpole.PROBLEM, state=Space(["x", "theta"], angles=["theta"]), dt=1 / 30)
    return replace(cartpole.TASK, problem=problem, make_system=Encoders)


def delayed() -> Task:
    return replace(cartpole.TASK, make_system=partial(cartpole.TASK.make_system, delay=2))


def miss(state: Any, xp: Any = jnp) -> Any:
    """The squared distance from the arm's tip to the goal. The arm reaches 1 m."""
    angles = xp.stack([state[0], state[0] + state[1]])
    x, y = xp.sin(angles).sum(axis=0) / 2, -xp.cos(angles).sum(axis=0) / 2
    return (x - state[4]) ** 2 + (y - state[5]) ** 2


def _distance(state: Any, action: Any) -> Any:
    return jnp.sqrt(miss(state) + 0.01**2)


def _near(seconds: float, problem: Problem, states: np.ndarray) -> bool:
    return bool(miss(states[-round(seconds / problem.dt) - 1 :].T, np).max() < 0.02**2)


def _arm(goals: dict, duration: float, judged: float) -> Task:
    """Success: the tip is within 2 cm of the goal through the last `judged` seconds."""
    arm = SYSTEMS["arm"].problem
    state = Space([*arm.state.names, *goals], angles=arm.state.angles, rates=arm.state.rates)
    problem = replace(arm, state=state, duration=duration, cost=_distance, goals=goals)
    sensing = {"start": [0, 0.8, 0, 0], "start_sd": 0.02, "noise": [0.002, 0.002, 0.02, 0.02]}
    return Task(
        problem, partial(Simulation, derivative=arm_derivative, **sensing), partial(_near, judged)
    )


def reach() -> Task:
    """One policy for any goal in a box 0.4 m wide and 0.8 m high, beside the shoulder."""
    return _arm({"goal_x": Range(0.4, 0.8), "goal_y": Range(-0.4, 0.4)}, duration=2, judged=0.2)


def circle() -> Task:
    """Two laps of a circle 0.4 m across, in 2 s each. The whole second lap is judged."""
    goals = {"goal_x": lambda t: 0.6 + 0.2 * sin(pi * t), "goal_y": lambda t: -0.2 * cos(pi * t)}
    return _arm(goals, duration=4, judged=2)


REALISTIC = {make.__name__: make() for make in (positions_only, delayed, reach, circle)}
