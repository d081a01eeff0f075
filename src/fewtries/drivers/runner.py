"""Running a controller in real time, between any two functions that read and write."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, RLock, Thread
from time import perf_counter, sleep
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial, complete, number, numbers
from fewtries.drivers.consent import Go, permit

logger = logging.getLogger("fewtries")

SPIN = 0.001
"""A sleep may wake late, so the last millisecond before a step is spent awake."""


class Runner:
    """`read()` gives the newest state, or None if none came since the last call. `write(action)`
    sends an action. `prepare()`, if given, brings the robot to its start.

    The `safe` action, by default the one nearest to zero, goes out when a trial ends in any way:
    on time, at a bound of the state, on an exception or Ctrl-C, or when the sensor has been stale
    for `patience` seconds, by default two steps and at least 20 ms. A watchdog sends it if `read`
    hangs. `last` holds what was run. Its notes count the `overruns`: steps that took too long.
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
        action = problem.action
        self.problem = problem
        self._read = read
        self._write = write
        self._prepare = prepare
        self._go = go
        self.safe = (
            np.clip(0.0, action.low, action.high) if safe is None else action.vector(safe, "safe")
        )
        if np.any((self.safe < action.low) | (self.safe > action.high)):
            raise InputError(
                "The safe action lies outside the actions' bounds. Give one inside them."
            )
        self.patience = (
            max(2 * problem.dt, 0.02) if patience is None else number(patience, "patience", above=0)
        )
        self.last: Trial | None = None

    def run(self, controller: Callable[[np.ndarray], Any]) -> Trial:
        permit(self._go, f"The robot will run a trial of {self.problem.duration:g} s.")
        getattr(controller, "reset", lambda: None)()
        states, actions, notes, self.last = [], [], {"overruns": 0, "stale": 0}, None
        try:
            with self._guarded() as send:
                self._loop(controller, send, states, actions, notes)
        except BaseException as error:
            error.trial = self._keep(states, actions, notes)  # pyright: ignore[reportAttributeAccessIssue]
            raise
        if not (trial := self._keep(states, actions, notes)):
            raise InputError(
                "No step was run: the sensor is silent, or the state is past a bound. See to that."
            )
        if notes["stale"]:
            logger.warning("The sensor went stale, so the trial ended after %d steps.", len(trial))
        if notes["overruns"] > len(trial) / 100:
            logger.warning(
                "%d of %d steps took too long. Use a longer dt.", notes["overruns"], len(trial)
            )
        return trial

    def _loop(
        self, controller: Callable, send: Callable, states: list, actions: list, notes: dict
    ) -> None:
        dt, began = self.problem.dt, perf_counter()
        while not complete(state := self._state()) and perf_counter() - began < max(
            2, self.patience
        ):
            sleep(SPIN)
        began, silent = perf_counter(), 0
        while complete(state) or (states and (silent := silent + 1) * dt < 0.999 * self.patience):
            states.append(state)
            if len(actions) >= self.problem.steps or self._outside(state):
                return
            if complete(state):
                silent = 0
                action = np.clip(
                    controller(state), self.problem.action.low, self.problem.action.high
                )
            if not send(action):  # pyright: ignore[reportPossiblyUnboundVariable]
                break
            actions.append(action)  # pyright: ignore[reportPossiblyUnboundVariable]
            notes["overruns"] += perf_counter() > began + len(actions) * dt
            # The readings of steps that have passed are lost, so that the rest stay on time.
            while (
                perf_counter() > began + (len(actions) + 0.5) * dt
                and len(actions) < self.problem.steps
            ):
                states.append(state * np.nan)
                actions.append(actions[-1])
            sleep(max(began + len(actions) * dt - perf_counter() - SPIN, 0))
            while perf_counter() < began + len(actions) * dt:
                sleep(0)
            state = self._state()
        notes["stale"] = 1

    @contextmanager
    def _guarded(self) -> Iterator[Callable[[np.ndarray], bool]]:
        """A function that writes an action and says if it could: not once the safe one is out."""
        lock, over, sent = RLock(), Event(), [np.inf]

        def send(action: np.ndarray) -> bool:
            if not np.isfinite(action).all():
                raise InputError("The controller gave an action that is not finite.")
            with lock:
                if allowed := not over.is_set():
                    self._write(action)
                    sent[0] = perf_counter()
            return allowed

        def stop() -> None:
            with lock:
                over.set()
                self._write(self.safe.copy())

        def watch() -> None:
            while not over.wait(self.patience / 8):
                if perf_counter() - sent[0] > max(self.patience, 1.5 * self.problem.dt):
                    stop()

        collecting = gc.isenabled()
        try:
            if self._prepare:
                self._prepare()
            gc.disable()  # A collection can take many steps.
            Thread(target=watch, daemon=True).start()
            yield send
        finally:
            if collecting:
                gc.enable()
            stop()

    def _state(self) -> np.ndarray:
        names, reading = self.problem.state.names, self._read()
        state = (
            np.full(len(names), np.nan)
            if reading is None
            else np.atleast_1d(numbers(reading, "A reading"))
        )
        if state.shape != (len(names),):
            raise InputError(
                f"read must give one number for each of {', '.join(names)}; got {reading!r}."
            )
        return state

    def _outside(self, state: np.ndarray) -> bool:
        space = self.problem.state
        return bool(np.any((state < space.low) | (state > space.high)))

    def _keep(self, states: list, actions: list, notes: dict) -> Trial | None:
        if len(states) > 1:
            self.last = Trial(states, actions[: len(states) - 1], self._outside(states[-1]), notes)
        return self.last
