"""The way out to the actuators, which always ends with the safe action."""

import atexit
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from time import perf_counter
from typing import Any, Self

import numpy as np

from fewtries.core import InputError
from fewtries.interrupts import Interrupted, Interrupts

POLL, NOTICE, GRACE = 0.005, 0.2, 2.0
"""Seconds between looks; for the loop to notice a signal; until a call that hangs is broken off."""


class Watchdog:
    """Sends `safe` when its block ends. A NaN in `safe` holds that action's last value.

    If `patience` seconds pass without an action, its own thread sends `safe`, even while a `write`
    hangs, and it has `tripped`.
    """

    def __init__(
        self,
        write: Callable[[np.ndarray], Any],
        safe: np.ndarray,
        patience: float,
        interrupts: Interrupts,
    ) -> None:
        self._write, self._safe = write, safe
        self._patience, self._interrupts = patience, interrupts
        self._last: np.ndarray | None = None
        self._due, self._done = np.inf, Event()
        self._thread = Thread(target=self._watch, daemon=True)
        self.tripped = self._ending = False

    def __enter__(self) -> Self:
        atexit.register(self._rescue)  # A daemon thread's block never ends.
        self._thread.start()
        return self

    def send(self, action: np.ndarray) -> bool:
        """Write an action, and say whether it stands: it does not once the safe one is out."""
        if self._last is None:
            self._last, self._due = action, perf_counter() + self._patience
        if not self.tripped:
            self._write(action.copy())
        if not self.tripped:
            self._last, self._due = action, perf_counter() + self._patience
        return not self.tripped

    def __exit__(self, *_: object) -> None:
        """Also after a rescue, which a late action may have overtaken."""
        self._ending = True
        self._due = perf_counter() + max(GRACE, self._patience)
        try:
            try:
                self._send_safe()
            except BaseException:  # A busy bus may take it at the second attempt.
                self._send_safe()
        except Interrupted:
            raise InputError(
                "write hangs, so the safe action is not out. Stop the robot."
            ) from None
        finally:
            self._done.set()
            self._thread.join()
            atexit.unregister(self._rescue)

    def _watch(self) -> None:
        while not self._done.wait(POLL):
            over = self.tripped or self._ending
            if self._interrupts.caught and not over:
                self._due = min(self._due, perf_counter() + NOTICE)
            if perf_counter() > self._due:
                self._due = perf_counter() + GRACE
                if over:
                    self._interrupts.force()
                else:
                    self.tripped = True
                    Thread(target=self._rescue, daemon=True).start()

    def _rescue(self) -> None:
        self.tripped = True
        with suppress(Exception):  # The block's end tries again, and reports it.
            self._send_safe()

    def _send_safe(self) -> None:
        """Before the first action there is none to hold, and nothing to stop."""
        held = np.nan if self._last is None else self._last
        if not np.isnan(safe := np.where(np.isnan(self._safe), held, self._safe)).any():
            self._write(safe)
