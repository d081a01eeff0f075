"""Where a table in text has its names, its units and its numbers."""

import csv
import re
from dataclasses import dataclass
from typing import Self

from fewtries.core import InputError
from fewtries.logs.names import is_time
from fewtries.logs.units import BRACKETS, SECONDS, is_unit, split

VALUE = re.compile(
    r"[-+\u2212]?[.,]?\d[\d.,:/ TZ+-]*(e[-+]?\d+)?|[-+]?(nan|inf)|true|false|\d+ days? [\d:.]+",
    re.I,
)
Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str | None  # None for spaces
    decimal: str
    first: int  # the line of the first numbers, from 0
    width: int  # the most fields in a line
    names: list[str]
    rate: float | None = None  # of frames, where a file states one
    remark: str = ""

    @classmethod
    def of(cls, lines: list[str]) -> Self:
        """From a file's first lines. Columns that no header names are numbered from 1."""
        separator = _separator(lines)
        rows = [_cells(line.lstrip("#%").strip("\n"), separator) for line in lines]
        first = _first_data(rows)
        data = [row for row in rows[first:] if _is_data(row)]
        names, rate = _header([row for row in rows[:first] if any(row)])
        fields, filled = max(map(len, data)), max(len(_trimmed(row)) for row in data)
        remark, top = "", [cell for cell in rows[0] if cell]
        if not names and len(top) > 2 and top == [str(place) for place in range(len(top))]:
            names, first = rows[0], 1  # So pandas heads columns that have no names.
        if not filled <= len(names) <= fields:
            remark = (
                f"The header has {len(names)} names but the rows have {fields} fields, so it is "
                f"not clear which is which. Edit the header so that it names each field once"
                if names
                else "There is no row of column names. Add one"
            )
            remark += ", or give the columns by their numbers. "
            if names and separator == "," and filled > len(names):
                remark += "A decimal comma needs another separator. "
            names = [str(place + 1) for place in range(filled)]
        width = max(len(row) for row in rows[first:])
        return cls(separator, _decimal(data, separator), first, width, names, rate, remark)


def _separator(lines: list[str]) -> str | None:
    """The first that most lines with digits hold. A comma comes last, as it may be decimal."""
    lines = [line for line in lines if re.search(r"\d", line)][-50:]
    return next((s for s in "\t;|," if 2 * sum(s in line for line in lines) > len(lines)), None)


def _decimal(data: list[Row], separator: str | None) -> str:
    cells = [c for row in data for c in row if re.fullmatch(r"[-+]?\d*,\d+(e[-+]?\d+)?", c, re.I)]
    thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in cells)
    return "," if cells and (separator == ";" or not thousands) else "."


def _cells(line: str, separator: str | None) -> Row:
    if not separator:  # A unit in brackets belongs to the name before it.
        return re.findall(r"[^\s(\[]+\s+[(\[][^)\]]*[)\]]|\S+", line)
    cells = next(csv.reader([line[:131_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _trimmed(row: Row) -> Row:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)]


def _is_data(row: Row) -> bool:
    values = {cell for cell in row if VALUE.fullmatch(cell)}
    return bool(values) and not (values == {"1"} and _is_units(row))  # 1 is a ratio's unit.


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    units = sum(is_unit(cell) or bool(BRACKETS.fullmatch(cell)) for cell in cells)
    named = any(is_time(cell) and cell.casefold() not in SECONDS for cell in cells)
    return 2 * units >= len(cells) and not named


def _first_data(rows: list[Row]) -> int:
    """The line after the first row of names that several rows with numbers follow; or, without
    one, the first line with over half as many numbers as the last."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    for place, i in enumerate(filled[:-1]):
        following = [rows[k] for k in filled[place + 1 : place + 4]]
        if not _is_data(rows[i]) and sum(map(bool, rows[i])) > 1 and all(map(_is_data, following)):
            return filled[place + 1]
    data = [i for i in filled if _is_data(rows[i])]
    if len(data) < 2:
        raise InputError("There is no row of column names with rows of numbers under it.")
    numeric = [sum(bool(VALUE.fullmatch(cell)) for cell in rows[i]) for i in data]
    return next(i for i, n in zip(data, numeric, strict=True) if 2 * n > min(numeric[-3:]))


def _header(rows: list[Row]) -> tuple[list[str], float | None]:
    """The columns' names, from one row or several; and the rate, if a row above holds it alone."""
    block = []
    while rows and not _is_data(rows[-1]):
        block.append(_trimmed(rows.pop()))
    units = []
    if len(block) > 1 and len(block[1]) >= max(len(block[0]), 2) and _is_units(block[0]):
        units = block.pop(0)
    if not block or sum(map(bool, block[0])) < 2:
        return [], None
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
    for i, cell in enumerate(units):
        unit = cell.strip("()[]-")
        if is_unit(unit) and split(f"({unit})")[1] != split(names[i])[1]:
            names[i] += f" ({unit})"
    alone = _trimmed(rows[-1]) if rows else []
    return names, float(alone[0]) if len(alone) == 1 and alone[0].isdecimal() else None
