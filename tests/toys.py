"""A puck that slides to a target: the smallest system worth learning."""

from dataclasses import replace

import numpy as np

import fewtries as ft
from fewtries.systems import Simulation

PUCK = ft.Problem(
    state=ft.Space(["x", "v"], rates={"x": "v"}),
    action=ft.Space(["u"], low=-2, high=2),
    dt=0.1,
    duration=4.0,
    cost=ft.costs.Saturating({"x": 1}, 0.5),
)


def slide(state, action):
    return [state[1], action[0] - 0.5 * state[1]]


def puck(problem=PUCK, noise=0.002, derivative=slide):
    return Simulation(problem, derivative, start=0, start_sd=noise, noise=noise)


def explored(problem=PUCK, system=None, seed=0):
    return (system or puck(problem)).run(ft.Learner(problem, seed).ask())


def told(*trials, problem=PUCK, **options):
    learner = ft.Learner(problem, **options)
    for trial in trials:
        learner.tell(trial)
    return learner


def miss(controller, system=None):
    """The puck's greatest distance from the target in the last second."""
    system = system or puck()
    system.run(controller)
    return np.abs(system.truth[-10:, 0] - 1).max()


class Seen:
    """The puck through other sensors: `forward` maps its readings to the problem's states."""

    def __init__(self, forward, **changes):
        self.problem, self.forward, self.puck = replace(PUCK, **changes), forward, puck()

    def run(self, controller):
        trial = self.puck.run(lambda state: controller(self.forward(state)))
        self.truth = self.puck.truth
        return ft.Trial([self.forward(state) for state in trial.states], trial.actions)
