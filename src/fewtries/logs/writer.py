"""Tables for spreadsheets."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A CSV file. An apostrophe keeps text that looks like a formula from being run as one."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_inert(cell) for cell in row] for row in (header, *rows))


def _inert(cell: Any) -> Any:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
