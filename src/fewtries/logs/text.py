"""Tables in text, as people and instruments save them."""

import csv
import re
from itertools import islice
from pathlib import Path

import pandas as pd

from fewtries.core import InputError
from fewtries.logs.table import Table, is_time

SAMPLE, WIDEST = 300, 1_000_000  # lines that show the layout; characters in one of them
VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:/ TZ+-]*(e[-+]?\d+)?|[-+]?(nan|inf)|true|false", re.I)
UNITS = re.compile(r"[(\[].*[)\]]|([mcunµk]?[msgNVA]|N.?m|rad|deg|°|sec)(/s(\^?2|²)?)?|-")
MISSING = ["NAN", "-NAN", "-", "--", "?", "none"]


def read_text(path: Path) -> Table:
    with path.open(encoding="utf-8-sig", errors="replace", newline=None) as file:
        lines = list(islice(iter(lambda: file.readline(WIDEST), ""), SAMPLE))
    if any("\0" in line or len(line) == WIDEST for line in lines):
        raise InputError("This is not a table in UTF-8 text. Save it as CSV, in UTF-8.")
    separator = _separator(lines)
    rows = [_cells(line.lstrip("#%").strip("\n"), separator) for line in lines]
    first = _first_data(rows)
    data = [row for row in rows[first:] if _is_data(row)]
    names, rate = _header([row for row in rows[:first] if any(row)])
    fields = max(len(row) for row in data)
    if fields < len(names) or max(len(_trimmed(row)) for row in data) > len(names):
        raise InputError(
            f"The header has {len(names)} names but the rows have {fields} fields, so it is not "
            f"clear which is which. Edit the header so that it names each field once."
            + " A decimal comma needs another separator."
            * (fields > len(names))
        )
    commas = any(
        re.fullmatch(r"[-+]?\d*,\d+(e[-+]?\d+)?", cell, re.I) for row in data for cell in row
    )
    try:
        frame = pd.read_csv(
            path,
            sep=separator or r"\s+",
            decimal="," if commas else ".",
            header=None,
            names=range(max(len(row) for row in rows[first:])),
            skiprows=first,
            skip_blank_lines=False,
            skipinitialspace=True,
            na_values=MISSING,
            encoding="utf-8-sig",
            encoding_errors="replace",
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition(": ")[2].strip()
        raise InputError(f"{cause}. Mend or delete that line.") from None
    frame.index += first + 1  # The lines' numbers, for messages.
    return Table(names, frame.dropna(how="all"), rate, "," if commas else ".")


def _separator(lines: list[str]) -> str | None:
    """The first that most lines with digits hold. A comma comes last, as it may be decimal."""
    lines = [line for line in lines if re.search(r"\d", line)][-50:]
    return next((s for s in "\t;|," if 2 * sum(s in line for line in lines) > len(lines)), None)


def _cells(line: str, separator: str | None) -> list[str]:
    if not separator:
        return line.split()
    cells = next(csv.reader([line[:131_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)]


def _is_data(row: list[str]) -> bool:
    return any(map(VALUE.fullmatch, row))


def _first_data(rows: list[list[str]]) -> int:
    """The line after the first row of names that several rows with numbers follow."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    for place, i in enumerate(filled[:-1]):
        following = [rows[k] for k in filled[place + 1 : place + 4]]
        if not _is_data(rows[i]) and sum(map(bool, rows[i])) > 1 and all(map(_is_data, following)):
            return filled[place + 1]
    raise InputError("There is no row of column names with rows of numbers under it. Add one.")


def _header(rows: list[list[str]]) -> tuple[list[str], float | None]:
    """The columns' names, from one row or several; and the rate, if a row above holds it alone."""
    block = []
    while rows and not _is_data(rows[-1]):
        block.append(_trimmed(rows.pop()))
    units = []
    if len(block) > 1 and len(block[1]) > 1 and all(UNITS.fullmatch(c) for c in block[0] if c):
        units = block.pop(0)
    names = block[0] + [""] * (
        max(len(row) for row in block if not row[0] or row is block[0]) - len(block[0])
    )
    repeated = [len(set(names)) < len(names) and not is_time(name) for name in names]
    for row in block[1:]:  # Motion capture names a marker above its X, Y and Z.
        group = ""
        for i, cell in enumerate((row + [""] * len(names))[: len(names)]):
            group = cell or group
            serial = re.fullmatch(r"[0-9A-F]{16,}", group)
            if repeated[i] and not row[0] and not serial and not names[i].startswith(group):
                names[i] = f"{group} {names[i]}".strip()
    for i, cell in enumerate(units[: len(names)]):
        names[i] += f" ({cell.strip('()[]')})" if cell else ""
    alone = _trimmed(rows[-1]) if rows else []
    return names, float(alone[0]) if len(alone) == 1 and alone[0].isdecimal() else None
