"""Tables in text and in spreadsheets, as people and instruments save them."""

import csv
import re
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from fewtries.core import InputError
from fewtries.logs.layout import Layout
from fewtries.logs.source import check_cells
from fewtries.logs.table import Table

SAMPLE, WIDEST = 300, 1_000_000  # lines that show the layout; characters in one of them
MISSING = ["NAN", "-NAN", "-", "--", "?", "none"]
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
"""In order, after a byte-order mark's. A log has too few words for a guess from statistics."""


def read_text(path: Path) -> Table:
    text = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS).unicode_markup or ""
    if "\0" in text:  # Zeros stand where a loss of power took the data, or pad a field.
        text = re.sub("\0{16,}", "\n", text).replace("\0", "")
    return _table(text.encode())


def read_sheets(path: Path) -> list[Table]:
    """The sheets that hold tables, laid out as they would be in text."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, engine="calamine")
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read ({error}). Save it again.") from None
    tables = []
    for sheet in sheets.values():
        check_cells(sheet.size)
        with suppress(InputError):  # It holds notes.
            tables.append(_table(sheet.to_csv(sep="\t", header=False, index=False).encode()))
    if not tables:
        raise InputError("No sheet has rows of numbers.")
    return tables


def _lines(data: bytes) -> TextIOWrapper:
    return TextIOWrapper(BytesIO(data), "utf-8")


def _table(data: bytes) -> Table:
    file = _lines(data)
    lines = list(islice(iter(lambda: file.readline(WIDEST), ""), SAMPLE))
    if re.search("[\1-\7]", "".join(lines[:5])) or WIDEST in map(len, lines):
        raise InputError("This is not a table in text. Unpack it, or save it as CSV in UTF-8.")
    layout = Layout.of(lines)
    check_cells(layout.width * (data.count(b"\n") or data.count(b"\r")))
    try:
        frame = pd.read_csv(
            _lines(data),
            sep=layout.separator or r"\s+",
            decimal=layout.decimal,
            header=None,
            names=range(layout.width),
            skiprows=layout.first,
            skip_blank_lines=False,
            skipinitialspace=True,
            na_values=MISSING,
            low_memory=False,
        )
        fields = _fields(data, layout, frame)
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition(": ")[2].strip()
        raise InputError(f"{cause}. Mend or delete that line.") from None
    frame.index += layout.first + 1  # The lines' numbers, for messages.
    return Table(layout.names, frame, layout.rate, layout.decimal, layout.remark, fields)


def _fields(data: bytes, layout: Layout, frame: pd.DataFrame) -> np.ndarray | None:
    """How many fields each row has, if one may lack some. pandas pads such a row in silence."""
    if frame[len(layout.names) - 1].notna().to_numpy().all():
        return None
    lines = islice(_lines(data), layout.first, None)
    if not layout.separator:
        counts = (len(line.split()) for line in lines)
    elif b'"' in data:
        counts = map(len, csv.reader(lines, delimiter=layout.separator, skipinitialspace=True))
    else:  # Several times as fast.
        counts = (line.count(layout.separator) + 1 for line in lines)
    return np.fromiter(counts, int)[: len(frame)]
