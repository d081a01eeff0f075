"""Unlike systems, on which the one set of defaults is tuned and tested."""

from collections.abc import Callable
from functools import partial
from math import cos, sin, sqrt, tanh
from typing import Any

import numpy as np

from fewtries import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems import Simulation
from fewtries.tasks import Hold, Task

GRAVITY = 9.81


def _task(
    problem: Problem, derivative: Callable, within: dict, seconds: float, **sensing: Any
) -> Task:
    system = partial(Simulation, derivative=derivative, **sensing)
    return Task(problem, system, Hold(problem.cost.target, within, seconds))


def crane() -> Task:
    """Underactuated: a 100 kg trolley moves 5 m and stills the 100 kg load on its 3 m rope."""

    def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
        _, speed, sway, rate = state
        pull = 100 * sin(sway) * (3 * rate**2 + GRAVITY * cos(sway))
        push = (action[0] - 20 * speed + pull) / (100 + 100 * sin(sway) ** 2)
        return [speed, push, rate, -(push * cos(sway) + GRAVITY * sin(sway)) / 3]

    state = Space(["x", "v", "sway", "rate"], angles=["sway"], rates={"x": "v", "sway": "rate"})
    cost = Saturating({"x": 5, "sway": 0}, {"x": 1, "sway": 0.2})
    problem = Problem(state, Space(["force"], low=-300, high=300), 0.2, 12, cost)
    sensing = {"start": 0, "start_sd": 0.01, "noise": [0.005, 0.01, 0.002, 0.004]}
    return _task(problem, derivative, {"x": 0.1, "sway": 0.03}, 3, **sensing)


def tanks() -> Task:
    """First order: a pump fills the upper tank, which drains through the lower one."""

    def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
        upper, lower = 0.012 * sqrt(max(state[0], 0)), 0.01 * sqrt(max(state[1], 0))
        return [0.012 * action[0] ** 1.5 - upper, upper - lower]

    state, cost = Space(["upper", "lower"]), Saturating({"lower": 0.3}, 0.1)
    problem = Problem(state, Space(["pump"], low=0, high=1), 5, 300, cost)
    return _task(problem, derivative, {"lower": 0.01}, 100, start=0.05, start_sd=0.005, noise=0.002)


def arm_derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
    """Two rods of 1 kg and 0.5 m under gravity, hanging at zero."""
    shoulder, elbow, first, second = state
    inner, across, outer = 0.42 + 0.25 * cos(elbow), 0.085 + 0.125 * cos(elbow), 0.085
    coupling, weight = 0.125 * sin(elbow), 2.45 * sin(shoulder + elbow)
    upper = action[0] + coupling * second * (2 * first + second) - 7.36 * sin(shoulder)
    upper = upper - weight - 0.3 * first
    lower = action[1] - coupling * first**2 - weight - 0.3 * second
    det = inner * outer - across**2
    return [
        first,
        second,
        (outer * upper - across * lower) / det,
        (inner * lower - across * upper) / det,
    ]


def arm() -> Task:
    """Two inputs: a two-link arm holds a pose above the horizontal."""
    state = Space(["q1", "q2", "v1", "v2"], angles=["q1", "q2"], rates={"q1": "v1", "q2": "v2"})
    action = Space(["torque1", "torque2"], low=[-12, -5], high=[12, 5])
    problem = Problem(state, action, 0.04, 2, Saturating({"q1": 2.2, "q2": -1}, 0.7))
    sensing = {"start": 0, "start_sd": 0.02, "noise": [0.002, 0.002, 0.02, 0.02]}
    return _task(problem, arm_derivative, {"q1": 0.07, "q2": 0.07}, 0.6, **sensing)


def servo() -> Task:
    """Odd units: a sprung motor with dry friction, in ticks near a million, rpm and 1e-4 A."""

    def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
        ticks, rpm, current = state
        spin_up = 6e6 * current - 2 * rpm - 100 * tanh(rpm / 10) - 0.05 * (ticks - 1e6)
        return [
            rpm * 4096 / 60,
            spin_up,
            (2e-4 * (action[0] / 128 - 1) - current - 2e-7 * rpm) / 0.03,
        ]

    state = Space(["ticks", "rpm", "current"], rates={"ticks": "rpm"})
    cost = Saturating({"ticks": 1_003_000}, 1000)
    problem = Problem(state, Space(["pwm"], low=0, high=255), 0.02, 1, cost)
    sensing = {"start": [1e6, 0, 0], "start_sd": [20, 0, 0], "noise": [1, 0.5, 1e-6]}
    return _task(problem, derivative, {"ticks": 50}, 0.3, **sensing)


def oven() -> Task:
    """Slow: an hour's trial, in which a coil radiates heat to a load. Kelvin and watts."""

    def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
        coil, load = state
        flow = 4e-9 * (coil**4 - load**4) + 3 * (coil - load)
        return [(action[0] - flow) / 900, (flow - 4 * (load - 293)) / 5000]

    state, cost = Space(["coil", "load"]), Saturating({"load": 450}, 30)
    problem = Problem(state, Space(["power"], low=0, high=2000), 60, 3600, cost)
    return _task(problem, derivative, {"load": 3}, 1200, start=293, start_sd=1, noise=0.3)


def rover() -> Task:
    """Nonholonomic: two unequal wheels, slow in reverse, park at a point off to the side."""

    def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
        left, right = action[0], 0.9 * action[1]
        speed = (left + right) / 2
        return [speed * cos(state[2]), speed * sin(state[2]), (right - left) / 0.4]

    state = Space(["x", "y", "heading"], angles=["heading"])
    cost = Saturating({"x": 1, "y": 1.5}, 0.5)
    problem = Problem(state, Space(["left", "right"], low=-0.3, high=1), 0.1, 5, cost)
    return _task(problem, derivative, {"x": 0.1, "y": 0.1}, 1, start=0, start_sd=0.05, noise=0.005)


def drone() -> Task:
    """Unstable, with six states: a planar 0.5 kg drone flies to a point and hovers."""

    def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
        _, _, tilt, vx, vz, spin = state
        lift, turn = (action[0] + action[1]) / 0.5, 5 * (action[1] - action[0]) - 0.5 * spin
        return [
            vx,
            vz,
            spin,
            -lift * sin(tilt) - 0.3 * vx,
            lift * cos(tilt) - GRAVITY - 0.3 * vz,
            turn,
        ]

    rates = {"x": "vx", "z": "vz", "tilt": "spin"}
    state = Space([*rates, *rates.values()], angles=["tilt"], rates=rates)
    cost = Saturating({"x": 1, "z": 1, "tilt": 0}, 0.7)
    problem = Problem(state, Space(["left", "right"], low=0, high=5), 0.05, 3, cost)
    return _task(problem, derivative, {"x": 0.1, "z": 0.1}, 1, start=0, start_sd=0.02, noise=0.005)


SYSTEMS = {make.__name__: make() for make in (crane, tanks, arm, servo, oven, rover, drone)}
