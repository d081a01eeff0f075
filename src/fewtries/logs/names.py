"""Matching a problem's names to a file's columns."""

import re
from collections.abc import Sequence

from fewtries.core import InputError

UNIT = re.compile(r"\s*[(\[]([^()\[\]]*[^()\[\]\d][^()\[\]]*)[)\]]\s*$")


def unit(column: str) -> str:
    """What stands in brackets at the name's end. An index, as in q[0], is no unit."""
    return found[1].strip().casefold() if (found := UNIT.search(column)) else ""


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def find(wanted: str, columns: Sequence[str], partly: bool = False) -> str | None:
    """The column of that name, whatever its case, punctuation and unit; or, if `partly`, the one
    whose name ends so."""
    key = words(wanted)
    tests = [
        lambda column: wanted in (column, column.removeprefix("'")),
        lambda column: UNIT.sub("", column) == wanted,
        lambda column: key and key in (words(column), words(UNIT.sub("", column))),
        lambda column: key and partly and words(UNIT.sub("", column))[-len(key) :] == key,
    ]
    found = next((some for test in tests if (some := list(filter(test, columns)))), [None])
    if len(found) > 1:
        raise InputError(
            f"{wanted!r} could be any of the columns {listed(found)}. Give each column its own "
            f"name, or name one in full in `columns`."
        )
    return found[0]


def listed(columns: Sequence[str | None], most: int = 100) -> str:
    more = f", and {len(columns) - most} more" if len(columns) > most else ""
    return ", ".join(map(repr, columns[:most])) + more
