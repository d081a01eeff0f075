"""Runs with one thing wrong each, and what the diagnosis should call it."""

from dataclasses import replace

import numpy as np
from toys import PUCK, explored, puck, slide, told

import fewtries as ft
from benchmarks.learning import TASKS
from fewtries.systems import Simulation
from fewtries.tasks import cartpole, pendulum


def learned(problem, system, seed, trials=3):
    learner = ft.Learner(problem, seed)
    learner.learn(system, trials)
    return learner


def weak_puck(seed):
    return learned(PUCK, puck(derivative=lambda s, a: slide(s, 0.02 * a)), seed)


def weak_pendulum(seed):
    problem = replace(pendulum.PROBLEM, action=ft.Space(["torque"], low=-0.3, high=0.3))
    return learned(problem, pendulum.TASK.make_system(problem), seed)


class Partly:
    """Only the first states of a larger system are read."""

    def __init__(self, problem, more, derivative):
        whole = replace(problem, state=ft.Space([*problem.state.names, *more]))
        self.size, self.system = len(problem.state), Simulation(whole, derivative, 0, noise=0.002)
        self.reseed = self.system.reseed

    def run(self, controller):
        controller.reset()
        trial = self.system.run(lambda state: controller(state[: self.size]))
        return ft.Trial(trial.states[:, : self.size], trial.actions)


def hidden_motor(seed):
    system = Partly(PUCK, ["pull"], lambda s, a: [*slide(s, s[2:]), (a[0] - s[2]) / 0.5])
    return learned(PUCK, system, seed)


def hidden_swing(seed):
    def derivative(s, a):
        spring = 9 * (s[2] - s[0])
        return [s[1], a[0] - 0.5 * s[1] + spring, s[3], -spring]

    return learned(PUCK, Partly(PUCK, ["load", "load_dot"], derivative), seed)


def step_cartpole(seed):
    problem = replace(cartpole.PROBLEM, dt=0.5, duration=15)
    return learned(
        problem, Simulation(problem, cartpole.derivative, 0, noise=0.01, substeps=50), seed
    )


def step_pendulum(seed):
    problem = replace(pendulum.PROBLEM, dt=1.0, duration=30)
    return learned(
        problem, Simulation(problem, pendulum.derivative, 0, noise=0.01, substeps=50), seed
    )


def _shifted(trial, rows):
    return ft.Trial(trial.states, np.roll(trial.actions, rows, axis=0))


def log_all_late(seed):
    return told(*[_shifted(explored(seed=seed + k), 1) for k in range(2)])


def log_one_early(seed):
    return told(explored(seed=seed), _shifted(explored(seed=seed + 1), -2), explored(seed=seed + 2))


def log_swapped(seed):
    task = TASKS["rover"]
    trials = [explored(task.problem, task.system(), seed + k) for k in range(3)]
    trials[2] = ft.Trial(trials[2].states, trials[2].actions[:, ::-1])
    return told(*trials, problem=task.problem)


def log_of_a_policy(seed, rows=-1):
    learner = told(explored(seed=seed))
    learner.tell(_shifted(puck().run(learner.ask()), rows))
    return learner


def changed_puck(seed):
    learner = learned(PUCK, puck(), seed, 2)
    learner.learn(puck(derivative=lambda s, a: slide(s, 0.4 * a)), 4)
    return learner


def changed_cartpole(seed):
    learner = learned(cartpole.PROBLEM, cartpole.TASK.system(), seed, 2)
    weaker = lambda s, a: cartpole.derivative(s, 0.5 * a)  # noqa: E731
    learner.learn(Simulation(cartpole.PROBLEM, weaker, 0, 0.01, 0.01), 4)
    return learner


SPOILED = {
    name: make
    for name, make in dict(globals()).items()
    if name.partition("_")[0] in ("weak", "hidden", "step", "log", "changed")
}
