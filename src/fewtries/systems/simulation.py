"""A system given by its differential equation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewtries.core import Problem, Trial, count


class Simulation:
    """Integrates `derivative(state, action)` by Runge-Kutta, holding each action for one step.

    `start` is a state with the sd `start_sd`, or a function from a random generator to a state.
    `noise` is the sensors' sd.
    Passing a bound of the problem's state ends the trial as a failure.
    """

    def __init__(
        self,
        problem: Problem,
        derivative: Callable[[np.ndarray, np.ndarray], Any],
        start: Any,
        start_sd: Any = 0.0,
        noise: Any = 0.0,
        substeps: int = 5,
        seed: int = 0,
    ) -> None:
        self.problem, self.derivative = problem, derivative
        self.start = start if callable(start) else problem.state.vector(start, "start")
        self.start_sd = problem.state.vector(start_sd, "start_sd", default=0.0)
        self.noise = problem.state.vector(noise, "noise", default=0.0)
        self.substeps = count(substeps, "substeps")
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def run(self, controller: Callable[[np.ndarray], np.ndarray]) -> Trial:
        """One trial. `truth` then holds its states without the sensors' noise."""
        getattr(controller, "reset", lambda: None)()
        space = self.problem.state
        start = self.start(self._rng) if callable(self.start) else self.start
        start = self._rng.normal(space.vector(start, "start"), self.start_sd)
        states, actions, failed = [start], [], False
        errors = self.noise * self._rng.standard_normal((self.problem.steps + 1, len(space)))
        while len(actions) < self.problem.steps and not failed:
            actions.append(controller(states[-1] + errors[len(actions)]))
            states.append(self._step(states[-1], actions[-1]))
            failed = not np.all((space.low <= states[-1]) & (states[-1] <= space.high))
        self.truth = np.array(states)
        return Trial(self.truth + errors[: len(states)], actions, failed)

    def _step(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        h = self.problem.dt / self.substeps
        for _ in range(self.substeps):
            k1 = np.asarray(self.derivative(state, action))
            k2 = np.asarray(self.derivative(state + h / 2 * k1, action))
            k3 = np.asarray(self.derivative(state + h / 2 * k2, action))
            k4 = np.asarray(self.derivative(state + h * k3, action))
            state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return state
