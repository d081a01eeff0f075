"""Healthy runs, and runs with one thing wrong each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.learning import TASKS
from benchmarks.rigs import TUNED
from fewtries import Controller, Learner, Problem, Space, Trial
from fewtries.costs import Quadratic, Saturating
from fewtries.systems import Rig
from fewtries.tasks import Hold, Task, cartpole, heater, load, pendulum
from fewtries.tasks.job import Judged


@dataclass(frozen=True)
class Case:
    task: Task
    fault: str = ""  # the kind of finding that is true of it
    trials: int = 3
    garble: Callable[[np.ndarray], np.ndarray] | None = None  # what the log does to the actions
    garbled: tuple[int, ...] = (1, 2, 3)  # in these trials
    later: Task | None = None  # the system from the third trial on
    exploring: bool = False  # whether all trials explore, as in logs from elsewhere
    judged: bool = True  # whether trials note their success

    def run(self, seed: int, **options: Any) -> Learner:
        learner = Learner(self.task.problem, seed, **options)
        for _ in range(self.trials):
            self.step(learner)
        return learner

    def step(self, learner: Learner) -> None:
        """Run one more trial, and tell it."""
        number, task = len(learner.trials) + 1, self.now(len(learner.trials) + 1)
        system, seed = Judged(task, task.system()), 100 * learner.seed + number
        system.reseed(seed)
        trial = system.run((Learner(task.problem, seed) if self.exploring else learner).ask())
        if self.garble and number in self.garbled:
            trial = replace(trial, actions=self.garble(trial.actions))
        learner.tell(trial if self.judged else replace(trial, notes={}))

    def now(self, trials: int) -> Task:
        """The true system, after so many trials."""
        return self.later if self.later and trials > 2 else self.task


def puck(push: Callable[[list, float], list] = lambda s, u: [u], **hardware: Any) -> Task:
    """It slides to a target. `push` gives its force, and then the rates of its hidden states."""

    def derivative(state: list, drive: list) -> list:
        force, *rates = push(state, drive[0])
        return [state[1], force - 0.5 * state[1], *rates]

    state, action = Space(["x", "v"], rates={"x": "v"}), Space(["u"], low=-2, high=2)
    problem = Problem(state, action, 0.1, 4.0, Saturating({"x": 1}, 0.5))
    hardware = {"start_sd": {"x": 0.002}, "noise": 0.002, **hardware}
    return Task(
        problem, partial(Rig, derivative=derivative, **hardware), Hold({"x": 1}, {"x": 0.1}, 1)
    )


def altered(task: Task, system: dict[str, Any] | None = None, **problem: Any) -> Task:
    make_system = partial(task.make_system, **system or {})
    return replace(task, problem=replace(task.problem, **problem), make_system=make_system)


def shifted(rows: int) -> Callable[[np.ndarray], np.ndarray]:
    """Late by so many rows."""
    return lambda actions: actions[np.clip(np.arange(len(actions)) - rows, 0, len(actions) - 1)]


class Buffeted:
    """Something that is not measured adds random pushes to the actions."""

    def __init__(self, task: Task, size: float, problem: Problem) -> None:
        self.system, self.size = task.make_system(problem), size

    def reseed(self, seed: int) -> None:
        self.system.reseed(seed)
        self.rng = np.random.default_rng(seed)

    def run(self, controller: Controller) -> Trial:
        controller.reset()
        pushes = self.rng.normal(0, self.size, self.system.problem.steps).repeat(4)
        actions = []

        def pushed(state: np.ndarray) -> np.ndarray:
            actions.append(controller(state))
            return actions[-1] + pushes[len(actions)]

        return replace(self.system.run(pushed), actions=actions)


def buffeted(task: Task, size: float) -> Task:
    return replace(task, make_system=partial(Buffeted, task, size))


PUCK, CART, PENDULUM = puck(), cartpole.TASK, pendulum.TASK
SWAP, COARSE = np.fliplr, {"substeps": 50}
QUADRATIC = Quadratic(cartpole.TARGET, {"x": 0.7, "theta": 1.0})

CASES = {
    "puck": Case(PUCK, judged=False),
    **{name: Case(TASKS[name]) for name in ("cartpole", "pendulum", "tanks", "rover", "delayed")},
    **{name: Case(TUNED[name]) for name in ("heater", "ball-beam", "lab-cartpole", "maglev")},
    "pendubot": Case(load("pendubot")),
    "quadratic": Case(altered(CART, cost=QUADRATIC), judged=False),
    "logs": Case(TASKS["arm"], exploring=True),
    "hidden-motor": Case(puck(lag=0.5)),
    "hidden-swing": Case(
        puck(lambda s, u: [u + 9 * (s[2] - s[0]), s[3], 9 * (s[0] - s[2])], hidden=["y", "w"])
    ),
    "changed-puck": Case(PUCK, trials=4, later=puck(lambda s, u: [0.4 * u])),
    "changed-cartpole": Case(
        CART,
        trials=4,
        later=altered(CART, {"derivative": lambda s, a: cartpole.derivative(s, 0.6 * a)}),
    ),
    "weak-puck": Case(puck(lambda s, u: [0.1 * u], noise=0.0002), "weak"),
    "weak-pendulum": Case(altered(PENDULUM, action=Space(["torque"], low=-0.3, high=0.3)), "weak"),
    "weak-heater": Case(altered(heater.TASK, action=Space(["power"], low=0, high=30)), "weak"),
    "wall": Case(puck(stops={"x": (-9, 0.4)})),
    "unplugged": Case(puck(lambda s, u: [0]), "idle"),
    "buffeted-cartpole": Case(buffeted(CART, 8), "unexplained"),
    "buffeted-pendulum": Case(buffeted(PENDULUM, 3), "unexplained", judged=False),
    "step-cartpole": Case(altered(CART, COARSE, dt=0.5, duration=15), "step"),
    "step-pendulum": Case(altered(PENDULUM, COARSE, dt=1.0, duration=30), "step"),
    "log-all-late": Case(PUCK, "log", 2, shifted(1), exploring=True),
    "log-all-late-cartpole": Case(CART, "log", 3, shifted(2), exploring=True),
    "log-one-early": Case(PUCK, "log", 3, shifted(-2), (2,), exploring=True),
    "log-first-late": Case(PENDULUM, "log", 3, shifted(2), (1,)),
    "log-one-swapped": Case(TASKS["rover"], "log", 3, SWAP, (3,), exploring=True),
    "log-all-swapped": Case(TASKS["arm"], "log", 2, SWAP),
    "log-of-a-policy": Case(PUCK, "log", 2, shifted(-1), (2,)),
}
