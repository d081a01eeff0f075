"""Shows that each lab rig can be solved from its sensors, given its true model.

python -m benchmarks.solvable [--names NAME ...] [--seeds N]

One method serves all: a trajectory optimised by multiple shooting, tracked by time-varying LQG.
Both are designed without dry friction, which the Kalman filter's prediction then includes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import tyro
from scipy import sparse
from scipy.sparse.linalg import spsolve

from benchmarks.rigs import SWINGUPS, TUNED
from benchmarks.unseen_rigs import UNSEEN
from fewtries.tasks import Task, tries

RIGS: dict[str, Any] = {**TUNED, **SWINGUPS, **UNSEEN}
INPUT_NOISE = 0.02
"""The Kalman filter's process noise, in halves of an action's range."""


@dataclass(frozen=True)
class Design:
    """What an engineer would choose for one rig."""

    arrival: float  # seconds
    control_weight: float = 1.0  # on half an action's range, against an error of one tolerance
    friction: float = 0.0  # added to each action's size, to make up for dry friction
    ramp: float = 0.0  # the plan's weight on a straight path to the target
    load_drift: float = 0.0  # how far the filter expects the load to move in a step
    start: Mapping[str, float] = field(default_factory=dict)  # a plan's, once clear of its stops


DESIGNS = {
    "lab-cartpole": Design(3.6, friction=0.46),
    "ball-beam": Design(2.5),
    "heater": Design(250, load_drift=0.05),
    "rotary": Design(1.2),
    "elastic-joint": Design(0.5),
    "maglev": Design(0.6, ramp=1, start={"current": 2.0, "set_point": 2.0}),
    "tanks": Design(60, start={"level": 0.5, "upper": 2}),
    "pendubot": Design(2.0),
    "double-cartpole": Design(2.5),
    "ball-in-tube": Design(5, start={"fan": 75, "pwm": 160}),
    "helicopter": Design(4),
    "balancer": Design(2),
    "building": Design(1.0, control_weight=300, friction=0.28),
}


class Model:
    """A rig whose state ends with the actions under way, and whose dead band is made up for."""

    def __init__(self, task: Task, ideal: bool) -> None:
        options: dict[str, Any] = {"dead_band": 0}
        derivative = task.make_system.keywords["derivative"]
        if ideal:
            options["stops"] = None
        if ideal and "friction" in signature(derivative).parameters:
            options["derivative"] = partial(derivative, friction=0)
        self.rig = rig = task.make_system(task.problem, **options)
        self.true, self.inputs = len(rig.names), len(task.problem.action)
        self.size = self.true + rig.delay * self.inputs

    def state(self, values: Mapping[str, float]) -> np.ndarray:
        true = [values.get(name, 0.0) for name in self.rig.names]
        return np.array(true + true[-self.inputs :] * self.rig.delay, float)

    def __call__(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        queue = np.append(state[self.true :], action).reshape(-1, self.inputs)
        return np.append(self.rig.step(state[: self.true], queue[0], queue[1]), queue[1:])

    def linearise(self, plan: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of state and action, the next state and its Jacobian."""
        moved = plan[:, None] + 1e-6 * np.eye(plan.shape[1] + 1, plan.shape[1], -1)
        images = np.apply_along_axis(lambda row: self(row[: self.size], row[self.size :]), 2, moved)
        return images[:, 0], (images[:, 1:] - images[:, :1]).mT / 1e-6


def optimise(task: Task, design: Design, model: Model) -> np.ndarray:
    """Rows of state and action, by damped Newton steps with the dynamics as constraints.

    The plan spends little action, keeps clear of the limits, and is at the target from `arrival`.
    """
    problem, hold, size = task.problem, task.success, model.size
    steps, arrival = problem.steps, round(design.arrival / problem.dt)
    start = model.state({**(model.rig.start or {}), **design.start})
    middle, half = (column[:, 0] for column in problem.action.box)
    plan = np.tile(np.append(start, middle), (steps, 1))
    wanted, weight, room = np.zeros_like(plan), np.zeros_like(plan), np.full(len(plan.T), np.inf)
    wanted[:, size:], weight[:, size:], room[size:] = middle, half**-2, 0.8 * half
    room[: len(problem.state)] = 0.35 * np.subtract(problem.state.high, problem.state.low)
    centre, damping = wanted[0].copy(), 0.3 * weight[0] + 1e-6
    for name, column in zip(hold.within, problem.state.indices(hold.within), strict=True):
        plan[:, column] = np.interp(range(steps), [0, arrival], [start[column], hold.target[name]])
        wanted[:, column] = plan[:, column]
        weight[:arrival, column] = design.ramp / hold.within[name] ** 2
        weight[arrival:, column] = 10 / hold.within[name] ** 2
    states = sparse.kron(sparse.eye(steps), np.eye(size, len(room)))
    for _ in range(60):
        images, jacobians = model.linearise(plan[:-1])
        defects = np.vstack([start, images]) - plan[:, :size]
        blocks = [np.zeros((size, 0)), *jacobians, np.zeros((0, len(room)))]
        constraints = states - sparse.block_diag(blocks)
        used = (plan - centre) / room  # Its tenth power is the barrier.
        gradient = weight * (plan - wanted) + used**9 / room
        hessian = sparse.diags((weight + 9 * used**8 / room**2 + damping).ravel())
        system = sparse.bmat([[hessian, constraints.T], [constraints, None]], "csc")
        change = spsolve(system, np.append(-gradient, defects))[: plan.size].reshape(plan.shape)
        largest = np.abs(change[:, size:] / half).max()
        plan += change * min(1, 0.3 / largest)
        damping *= 1.2  # In the end, the steps only close the defects.
        if largest < 0.01:
            break
    return plan


class Tracker:
    """Time-varying LQG about a plan. The load is a state, so its estimate is fed forward."""

    def __init__(self, task: Task, design: Design, plan: np.ndarray) -> None:
        problem, ideal = task.problem, Model(task, ideal=True)
        self.problem, self.plan, self.model = problem, plan, Model(task, ideal=False)
        rig, size, read = task.system(), ideal.size, len(problem.state)
        self.start, self.dead_band = ideal.state(rig.start or {}), rig.dead_band
        self.offset = rig.dead_band + design.friction
        systems = [np.hsplit(jacobian, [size]) for jacobian in ideal.linearise(plan)[1]]
        half, within = problem.action.box[1][:, 0], task.success.within

        state_weight = np.diag([within.get(name, np.inf) ** -2.0 for name in rig.names])
        state_weight = np.pad(state_weight, (0, size - ideal.true))
        control_weight, value = np.diag(design.control_weight / half**2), state_weight
        self.feedback = []
        for a, b in reversed(systems):
            gain = np.linalg.solve(control_weight + b.T @ value @ b, b.T @ value @ a)
            closed = a - b @ gain
            value = state_weight + gain.T @ control_weight @ gain + closed.T @ value @ closed
            self.feedback.insert(0, gain)

        noise = np.diag(rig.noise**2 + rig.resolution**2 / 12)
        drift = np.diag(ideal.state({"load": design.load_drift}) ** 2)
        covariance = np.diag(np.pad(rig.start_sd, (0, size - ideal.true)) ** 2)
        self.corrections = []
        for a, b in systems:
            gain = np.linalg.solve(covariance[:read, :read] + noise, covariance[:read]).T
            kept, shaken = a - a @ gain @ np.eye(read, size), b * INPUT_NOISE * half
            covariance = kept @ covariance @ kept.T + a @ gain @ noise @ gain.T @ a.T
            covariance += shaken @ shaken.T + drift
            self.corrections.append(gain)

    def reset(self) -> None:
        self.estimate, self.step = self.start, 0

    def __call__(self, reading: np.ndarray) -> np.ndarray:
        step, bounds = self.step, self.problem.action
        state = self.estimate + self.corrections[step] @ (reading - self.estimate[: len(reading)])
        planned, action = np.split(self.plan[step], [len(state)])
        action = action - self.feedback[step] @ (state - planned)
        action = np.clip(action + self.offset * np.sign(action), bounds.low, bounds.high)
        delivered = action - np.clip(action, -self.dead_band, self.dead_band)
        self.estimate, self.step = self.model(state, delivered), step + 1
        return action


def main(names: tuple[str, ...] = tuple(RIGS), seeds: int = 10) -> None:
    for name in names:
        task, design = RIGS[name], DESIGNS[name]
        tracker = Tracker(task, design, optimise(task, design, Model(task, ideal=True)))
        trials = list(tries(task, tracker, task.system(), seeds))
        solved, failed = sum(t.notes["success"] for t in trials), sum(t.failed for t in trials)
        print(f"{name}: {solved:.0f} of {seeds} solved, {failed} past a limit", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
