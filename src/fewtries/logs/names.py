"""Matching a problem's names to a file's columns."""

import re
import unicodedata
from collections.abc import Sequence

from fewtries.core import InputError
from fewtries.logs.units import BRACKETS, SECONDS, split

TIMES = {"t", "time", "times", "timestamp", "stamp", "datetime", "date", "elapsed", "duration"}
TIMES |= {"secs", "seconds", "millis", "micros", "timedelta"}
EPISODE = re.compile(
    r"(episode|ep|trial|run|rollout|trajectory|traj|take|experiment|flight|throw|shot)"
    r"( (index|idx|id|number|num|no|nr))?"
)


def words(name: str, humps: bool = False) -> list[str]:
    """With `humps`, a capital begins a word too, as in timeMs."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name) if humps else name
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold())


def is_time(column: str) -> bool:
    name, unit = split(column)
    parts = words(BRACKETS.sub("", name), humps=True)
    return (
        bool(parts)
        and parts[0] in TIMES
        and set(parts[1:]) <= {*TIMES, *SECONDS, "utc", "in"}
        and (unit in SECONDS or not unit.strip("-"))
    )


def is_episode(column: str) -> bool:
    return bool(EPISODE.fullmatch(" ".join(words(split(column)[0], humps=True))))


def find(wanted: str, columns: Sequence[str], partly: bool = False) -> str | None:
    """The column of that name, whatever its case, punctuation and unit; or, if `partly`, the one
    whose name ends so."""
    key = words(wanted)

    def forms(column: str) -> list[list[str]]:
        return [words(column), words(split(column)[0])] if key else []

    tests = [
        lambda column: wanted in (column, column.removeprefix("'")),
        lambda column: split(column)[0] == wanted and BRACKETS.search(column),
        lambda column: key in forms(column)[:1],
        lambda column: key in forms(column),
        lambda column: partly and any(form[-len(key) :] == key for form in forms(column)),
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
