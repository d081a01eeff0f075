"""A system given by its differential equation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Space, Trial, count


class Simulation:
    """Integrates `derivative(state, action)` by Runge-Kutta, holding each action for one step.

    `start` is a state with the sd `start_sd`, or a function from a random generator to a state.
    `noise` is the sensors' sd, and `delay` how many steps an action takes to arrive. All of these
    leave out the problem's goals, which the simulation sets itself.
    Passing a bound of the problem's state ends the trial as a failure.

    For a one-shot problem, `start` is a function from the goals and the action to the first state,
    and `derivative` gets that action throughout.
    """

    _hidden: Sequence[str] = ()  # what the true state holds after the problem's own states

    def __init__(
        self,
        problem: Problem,
        derivative: Callable[[np.ndarray, np.ndarray], Any],
        start: Any,
        start_sd: Any = 0.0,
        noise: Any = 0.0,
        delay: int = 0,
        substeps: int = 5,
        seed: int = 0,
    ) -> None:
        self.problem, self.derivative = problem, derivative
        self._space = Space([*problem.physical, *self._hidden])
        self.delay = count(delay, "delay", least=0)
        self.start = start if callable(start) else self._space.vector(start, "start")
        if problem.shot and not callable(start):
            raise InputError("For a one-shot problem, start must be a function(goals, action).")
        self.start_sd = self._space.vector(start_sd, "start_sd", default=0.0)
        self.noise = Space(problem.physical).vector(noise, "noise", default=0.0)
        self.substeps = count(substeps, "substeps")
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def run(self, controller: Callable[[np.ndarray], np.ndarray]) -> Trial:
        """One trial. `truth` then holds its states without the sensors' noise."""
        getattr(controller, "reset", lambda: None)()
        problem, space, rng = self.problem, self.problem.state, self._rng
        moving = list(space.indices(problem.physical))
        start = self.start(rng) if callable(self.start) and not problem.shot else self.start
        states, errors = np.zeros((2, problem.steps + 1, len(space)))
        scatter = rng.normal(0, self.start_sd)
        errors[:, moving] = self.noise * rng.standard_normal((len(states), len(moving)))
        for row, paths in problem.draw_goals(rng, 1).items():
            states[:, row] = paths[:, 0]
        if problem.shot and callable(start):
            action = controller(goals := np.delete(states[0], moving))
            start, controller = start(goals, action), lambda _: action
        state = self._begin(start, scatter)
        states[0, moving] = state[: len(moving)]
        actions = [np.clip(0.0, problem.action.low, problem.action.high)] * self.delay
        steps, failed = 0, False
        while steps < problem.steps and not failed:
            actions.append(controller(self._read(states[steps] + errors[steps])))
            state = self._advance(state, actions, steps)
            steps += 1
            states[steps, moving] = state[: len(moving)]
            failed = not np.all((space.low <= states[steps]) & (states[steps] <= space.high))
        self.truth = states[: steps + 1]
        return Trial(self._read(self.truth + errors[: steps + 1]), actions[self.delay :], failed)

    def _begin(self, start: Any, scatter: np.ndarray) -> np.ndarray:
        return self._space.vector(start, "start") + scatter

    def _read(self, signals: np.ndarray) -> np.ndarray:
        return signals

    def _advance(self, state: np.ndarray, actions: list, step: int) -> np.ndarray:
        """The next true state. `actions` begins with `delay` idle ones."""
        return self._step(state, actions[step])

    def _step(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        for _ in range(self.substeps):
            state = runge_kutta(self.derivative, state, action, self.problem.dt / self.substeps)
        return state


def runge_kutta(derivative: Callable, state: np.ndarray, action: Any, h: float) -> np.ndarray:
    """One step of `h` seconds by the classical fourth-order method."""
    k1 = np.asarray(derivative(state, action))
    k2 = np.asarray(derivative(state + h / 2 * k1, action))
    k3 = np.asarray(derivative(state + h / 2 * k2, action))
    k4 = np.asarray(derivative(state + h * k3, action))
    return state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
