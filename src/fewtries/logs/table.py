"""Named columns that share a clock."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewtries.core import InputError, lookup
from fewtries.logs.names import find, listed, unit, words
from fewtries.logs.signals import Clock, Signal

TIMES = {"t", "time", "times", "timestamp", "stamp", "datetime", "date", "elapsed"}
TIMES |= {"secs", "seconds"}
SECONDS = dict.fromkeys(["s", "sec", "secs", "seconds"], 1.0)
SECONDS |= {"min": 60, "h": 3600, "days": 86400, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}


@dataclass(frozen=True)
class Table:
    names: list[str]
    frame: pd.DataFrame  # by the columns' places, and the lines' numbers
    rate: float | None = None  # of frames, where a file states one in place of times
    decimal: str = "."

    def takes(self, columns: Sequence[str], clock: Clock) -> list[list[Signal]]:
        """The columns' signals, for each time that the clock starts over."""
        times = self._times(clock)
        known = np.isfinite(times)  # Other rows are notes, totals, or the header again.
        if not known.any():
            raise InputError("No row has a time that can be read. Give seconds, or ISO 8601 dates.")
        times = times[known]
        values = [self._numbers(self._column(c).loc[known], c) for c in columns]
        return [
            [Signal.of(times[part], column[part]) for column in values] for part in _takes(times)
        ]

    def _column(self, name: str) -> pd.Series:
        return self.frame.iloc[:, self.names.index(name)]

    def _parsed(self, column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        text = column.astype(str).str.strip().str.casefold().str.replace("\N{MINUS SIGN}", "-")
        if self.decimal == ",":  # A point is then a thousands mark, and is refused as unclear.
            text = text.str.translate(str.maketrans(",.", ".,"))
        return pd.to_numeric(text.replace({"true": "1", "false": "0"}), errors="coerce")  # pyright: ignore[reportReturnType]

    def _numbers(self, column: pd.Series, name: str) -> np.ndarray:
        parsed = self._parsed(column)
        wrong = column.loc[parsed.isna() & column.notna()]
        if len(wrong := wrong.loc[wrong.astype(str).str.strip() != ""]):
            raise InputError(
                f"Line {wrong.index[0]} has {wrong.iloc[0]!r} under {name!r}, which is not a plain "
                f"number with {self.decimal!r} as its decimal mark. Mend it, or leave it empty."
            )
        return parsed.to_numpy(float)

    def _times(self, clock: Clock) -> np.ndarray:
        """Seconds from some origin."""
        if clock.column:
            found = [name] if (name := find(clock.column, self.names, partly=True)) else []
        else:
            found = [n for n in self.names if is_time(n) and not clock.rate]
        if not found and not clock.column and (rate := clock.rate or self.rate):
            frames = find("frame", self.names)
            return (
                self._parsed(self._column(frames)).to_numpy(float)
                if frames
                else np.arange(len(self.frame))
            ) / rate
        if not found:
            raise InputError(
                f"There is no column of times. The columns are {listed(self.names)}. Name it with "
                f"`time`, or give the rows' `rate` in Hz."
            )
        column = self._column(name := min(found, key=lambda n: words(n)[0] == "date"))
        if self._parsed(column.dropna().iloc[:20]).notna().mean() < 0.5:
            days = [
                self._column(n).astype(str) + " "
                for n in found
                if n != name and words(n) == ["date"]
            ]
            seconds = _dates(days[0] + column.astype(str) if days else column.astype(str))
            return self._checked(seconds, column)
        values = self._parsed(column)
        stated = (
            clock.unit
            or unit(name).strip("-")
            or next((w for w in words(name) if w in SECONDS), None)
        )
        # Seconds since 1970 have 10 digits, and each finer unit has three more.
        guess = 1e-3 ** int(np.searchsorted([1e11, 1e14, 1e17], values.median()))
        scale = lookup(SECONDS, stated, "unit of time") if stated else guess
        return self._checked((values - values.min()).to_numpy(float) * scale, column)

    def _checked(self, seconds: np.ndarray, column: pd.Series) -> np.ndarray:
        """A garbled time must not pass for a note, since its row's readings would be lost."""
        cells = column.loc[np.isnan(seconds)].dropna().astype(str)
        suspects = self.frame.loc[cells.loc[cells.str.contains(r"\d")].index[:100]]
        for line, row in suspects.iterrows():
            if self._parsed(row).notna().sum() >= max(row.notna().sum() / 2, 1):
                raise InputError(
                    f"Line {line} has {column[line]!r} as its time, which cannot be read. Mend it, "
                    f"or delete that line."
                )
        return seconds


def is_time(name: str) -> bool:
    parts = words(name)
    return (
        bool(parts)
        and parts[0] in TIMES
        and set(parts[1:]) <= {*TIMES, *SECONDS, "utc", *words(unit(name))}
    )


def _dates(text: pd.Series) -> np.ndarray:
    def parsed(**options: object) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # pandas warns of the order that it is told.
            dates = pd.to_datetime(text, utc=True, errors="coerce", **options)  # pyright: ignore
        return (dates - dates.min()).dt.total_seconds().to_numpy(float)

    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True) if "," in text.iloc[0] else text
    if np.isfinite(seconds := parsed(format="ISO8601")).mean() > 0.5:
        return seconds
    first, second = (parsed(format="mixed", dayfirst=order) for order in (False, True))
    if not np.allclose(first, second, rtol=0, equal_nan=True):
        raise InputError(
            f"The dates, such as {text.iloc[0]!r}, could have the day or the month first, and that "
            f"changes the times. Save them as year-month-day."
        )
    return first


def _takes(times: np.ndarray) -> list[np.ndarray]:
    """A step back starts a new take if the rows on both sides cover the same times. Otherwise the
    rows are only out of order."""
    runs, cuts = np.split(times, backs := np.flatnonzero(np.diff(times) < 0) + 1), []
    for back, before, after in zip(backs, runs, runs[1:], strict=False):
        if min(len(before), len(after)) >= 5:
            middle = min(np.median(before), np.median(after))
            cuts += [back] if max(before[1], after[1]) <= middle else []
    return np.split(np.arange(len(times)), cuts if len(cuts) * 10 > len(backs) else [])
