"""Ctrl-C, `kill` and a closed terminal, put off until the robot is safe and its trial is stored."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import Any, Self

STOPPING = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK", "SIGTSTP"
"""These ask a program to stop. Its own handler, if it has one, runs afterwards."""

FATAL = "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU"
"""These stop only a program that has no handler for them."""


class Interrupted(BaseException):
    """Leaves an `Interrupts` block, and goes no further."""


class Interrupts:
    """In this block the first signal is only noted, as `caught`, and later ones are dropped.

    It takes effect when the block ends. One that would kill the process raises `SystemExit`, so
    that callers can clean up. Python gives signals to the main thread alone.
    """

    def __enter__(self) -> Self:
        self.caught: int | None = None
        self._allowed = self._forcing = False
        self._handlers: dict[int, Any] = {}
        for name in STOPPING + FATAL if current_thread() is main_thread() else ():
            if number := getattr(signal, name, None):
                handler = signal.getsignal(number)
                if handler is signal.SIG_DFL or (callable(handler) and name in STOPPING):
                    self._handlers[number] = signal.signal(number, self._catch)
        return self

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """In here a signal ends the block at once, and so does one that came before."""
        try:
            self._allowed = True
            if self.caught:
                raise Interrupted
            yield
        finally:
            self._allowed = False

    def force(self) -> None:
        """From another thread: break off the call in which the main thread hangs."""
        if self._handlers:
            self._forcing = True
            signal.pthread_kill(main_thread().ident or 0, next(iter(self._handlers)))

    def _catch(self, number: int, frame: Any) -> None:
        if not self._forcing:
            self.caught = self.caught or number
        if self._allowed or self._forcing:
            self._allowed = self._forcing = False
            raise Interrupted

    def __exit__(self, kind: Any, *_: object) -> bool | None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self.caught:
            pauses = signal.Signals(self.caught).name == "SIGTSTP"
            if self._handlers[self.caught] is signal.SIG_DFL and not pauses:
                raise SystemExit(128 + self.caught)
            signal.raise_signal(self.caught)
        return kind is Interrupted
