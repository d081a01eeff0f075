"""The go-ahead that each trial on hardware needs, and taking it back."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fewtries.core import InputError
from fewtries.interrupts import Interrupts

Go = bool | Callable[[str], bool] | None
"""True allows every move. A function is asked each time, and None asks at the terminal."""


def permit(go: Go, what: str) -> None:
    if go is None:
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError(
                "Moving the robot needs a go-ahead, and there is no terminal to ask at. Pass "
                "go=True."
            )
        go = input(f"{what} Type yes to go on: ").strip().lower() == "yes"
    if (go(what) if callable(go) else go) is not True:
        raise InputError("There was no go-ahead, so the robot has not moved.")


@contextmanager
def cancellable(cancel: Callable[[], object]) -> Iterator[None]:
    """A motion that any exception or signal ends at once. No signal interrupts `cancel`."""
    with Interrupts() as interrupts:
        try:
            with interrupts.allowed():
                yield
            return
        except BaseException:
            cancel()
            raise
    raise InputError("A signal cancelled the motion. Run the trial again.")
