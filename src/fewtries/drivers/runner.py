"""Running a controller in real time, between any two functions that read and write."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter, sleep
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Space, Trial, complete, number, numbers
from fewtries.drivers.consent import Go, permit
from fewtries.drivers.lerobot import Reader, Writer
from fewtries.drivers.watchdog import Watchdog
from fewtries.interrupts import Interrupts

logger = logging.getLogger("fewtries")

SPIN = 0.001
"""A sleep may wake late, so the last millisecond before a step is spent awake."""

FIRST_READING = 2.0  # seconds to wait for it


class Runner:
    """`read()` gives the newest state, or None if none came since the last call. `write(action)`
    sends an action. `prepare()`, if given, brings the robot to its start.

    The `safe` action goes out when a trial ends in any way: on time, at a bound of the state, on an
    exception or a signal, or when the sensor is stale or a call hangs for `patience` seconds, by
    default two steps and at least 20 ms. By default an action is safe at zero, or where zero is
    outside its bounds, at its last value. With "hold", each keeps its last value.

    `last` holds what was run. Its notes count the `overruns`: steps that took too long.
    """

    def __init__(
        self,
        problem: Problem,
        read: Callable[[], Any],
        write: Callable[[np.ndarray], Any],
        safe: Any = None,
        prepare: Callable[[], Any] | None = None,
        patience: float | None = None,
        go: Go = None,
    ) -> None:
        if problem.shot:
            raise InputError(
                "A Runner is for stepwise problems. For one shot, write a system's run."
            )
        self.problem, self._prepare, self._go = problem, prepare, go
        self._read = read.bind(problem.state) if isinstance(read, Reader) else read
        self._write = write.bind(problem.action) if isinstance(write, Writer) else write
        holds = isinstance(self._write, Writer) and self._write.holds
        self.safe = _safe_action(problem.action, safe, holds)
        self.patience = (
            max(2 * problem.dt, 0.02) if patience is None else number(patience, "patience", above=0)
        )
        self.last: Trial | None = None

    def run(self, controller: Callable[[np.ndarray], Any]) -> Trial:
        permit(self._go, f"The robot will run a trial of {self.problem.duration:g} s.")
        getattr(controller, "reset", lambda: None)()
        if isinstance(self._write, Writer):
            self._write.reset()
        self._states, self._actions, self._notes = [], [], {"overruns": 0, "stale": 0}
        self.last = None
        try:
            with Interrupts() as self._interrupts, self._guarded() as watchdog:
                self._loop(controller, watchdog)
        except BaseException as error:
            vars(error)["trial"] = self.last
            raise
        if not (trial := self.last):
            raise InputError(
                "No step was run: the sensor is silent, read and write take longer than dt, or the "
                "state is past a bound. See to that."
            )
        if self._notes["stale"]:
            logger.warning(
                "The sensor went stale or a call hung, so the trial ended after %d steps.",
                len(trial),
            )
        if (overruns := self._notes["overruns"]) > len(trial) / 100:
            logger.warning("%d of %d steps took too long. Use a longer dt.", overruns, len(trial))
        return trial

    @contextmanager
    def _guarded(self) -> Iterator[Watchdog]:
        patience = max(self.patience, 1.5 * self.problem.dt)
        watchdog = Watchdog(self._write, self.safe, patience, self._interrupts)
        collecting = gc.isenabled()
        try:
            with watchdog:
                with self._interrupts.allowed():
                    if self._prepare:
                        self._prepare()
                gc.disable()  # A collection can take many steps.
                yield watchdog
        finally:
            if collecting:
                gc.enable()
            self._notes["stale"] |= watchdog.tripped
            if len(states := self._states) > 1:
                actions = self._actions[: len(states) - 1]
                self.last = Trial(states, actions, self._outside(states[-1]), self._notes)

    def _loop(self, controller: Callable, watchdog: Watchdog) -> None:
        """Signals wait while `read` and `write` run: half a packet would jam the bus."""
        states = self._states
        actions = self._actions
        dt = self.problem.dt
        steps = self.problem.steps
        deadline = perf_counter() + max(FIRST_READING, self.patience)
        while not complete(state := self._state()):
            if perf_counter() > deadline:
                return
            self._wait(perf_counter() + 2 * SPIN)
        began, silent = perf_counter(), 0
        while not watchdog.tripped:  # A reading that came after the safe action is not kept.
            silent = 0 if complete(state) else silent + 1
            if silent * dt >= 0.999 * self.patience:
                self._notes["stale"] = 1
                return
            states.append(state)
            if len(actions) >= steps or self._outside(state):
                return
            action = actions[-1] if silent else self._action(controller, state)
            if not watchdog.send(action):
                return
            actions.append(action)
            self._notes["overruns"] += perf_counter() > began + len(actions) * dt
            # The readings of steps that have passed are lost, so that the rest stay on time.
            while perf_counter() > began + (len(actions) + 0.5) * dt and len(actions) < steps:
                states.append(state * np.nan)
                actions.append(action)
            self._wait(began + len(actions) * dt)
            state = self._state()

    def _wait(self, until: float) -> None:
        with self._interrupts.allowed():
            sleep(max(until - perf_counter() - SPIN, 0))
            while perf_counter() < until:
                sleep(0)

    def _action(self, controller: Callable, state: np.ndarray) -> np.ndarray:
        space = self.problem.action
        with self._interrupts.allowed():
            action = space.vector(controller(state.copy()), "The controller's action")
        if not np.isfinite(action).all():
            raise InputError("The controller gave an action that is not finite.")
        return np.clip(action, space.low, space.high)

    def _state(self) -> np.ndarray:
        names, reading = self.problem.state.names, self._read()
        if reading is None:
            return np.full(len(names), np.nan)
        state = np.atleast_1d(numbers(reading, "A reading"))
        if state.shape != (len(names),):
            raise InputError(
                f"read must give one number for each of {', '.join(names)}; got {reading!r}."
            )
        return np.where(complete(state[None]), state, np.nan)

    def _outside(self, state: np.ndarray) -> bool:
        space = self.problem.state
        return bool(np.any((state < space.low) | (state > space.high)))


def _safe_action(space: Space, safe: Any, holds: Any) -> np.ndarray:
    """NaN stands for an action's last value."""
    if safe is None:
        return np.where(holds | (np.clip(0.0, space.low, space.high) != 0), np.nan, 0.0)
    if isinstance(safe, str) and safe == "hold":
        return np.full(len(space), np.nan)
    return space.inside(safe, "safe")
