"""What each format's reader gives, and what it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from fewtries.core import InputError
from fewtries.logs.signals import Signal

MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Clock:
    """What the user says of a table's times."""

    column: str | None = None
    unit: str | None = None
    rate: float | None = None
    episode: str | None = None


class Source(Protocol):
    @property
    def names(self) -> list[str]: ...

    @property
    def remark(self) -> str:
        """Why a column may be missing: sentences for a message, or nothing."""
        ...

    def takes(
        self, readings: Sequence[str], actions: Sequence[str], clock: Clock
    ) -> list[list[Signal]]:
        """For each episode, a signal for each of those columns."""
        ...


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"It has {cells:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
