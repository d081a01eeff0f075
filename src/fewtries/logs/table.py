"""Named columns that share a clock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewtries.core import InputError
from fewtries.logs import rows, times
from fewtries.logs.names import find, is_episode, is_time, listed, words
from fewtries.logs.signals import Signal
from fewtries.logs.source import Clock

TYPESET = str.maketrans("\N{MINUS SIGN}", "-", "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")


@dataclass(frozen=True)
class Table:
    names: list[str]
    frame: pd.DataFrame  # by the columns' places, and the lines' numbers
    rate: float | None = None  # of frames, where a file states one in place of times
    decimal: str = "."
    remark: str = ""
    fields: np.ndarray | None = None  # how many each row has, where some may lack one

    def takes(
        self, readings: Sequence[str], actions: Sequence[str], clock: Clock
    ) -> list[list[Signal]]:
        columns, filled = [*readings, *actions], self.frame.notna().to_numpy()
        places = [self.names.index(column) for column in columns]
        seconds = self._seconds(clock, columns, np.asarray(filled.any(axis=1)))
        kept = np.isfinite(seconds)  # Other rows are notes, totals, or the header again.
        if not kept.any():
            raise InputError(
                "No row has a time that can be read. Give plain numbers, or ISO 8601 dates."
            )
        labels = self._labels(clock, columns)
        kept &= ~self._shifted(kept, seconds, labels, max(places[: len(readings)]))
        kept[kept] = ~rows.strays(seconds[kept])
        seconds, filled = seconds[kept], filled[kept]
        values = [self._numbers(self._column(column).loc[kept], column) for column in columns]
        own = [rows.spoken_for(~np.isnan(column), filled) for column in values]
        return [
            [
                Signal.of(seconds[chosen := part[mine[part]]], column[chosen])
                for column, mine in zip(values, own, strict=True)
            ]
            for part in rows.episodes(seconds, labels[kept], filled[:, places])
        ]

    def _column(self, name: str) -> pd.Series:
        return self.frame.iloc[:, self.names.index(name)]

    def _named(self, wanted: str | None, what: str, option: str) -> str:
        if wanted is None or not (name := find(wanted, self.names, partly=True)):
            raise InputError(
                f"There is no column of {what}. {self.remark}The columns are "
                f"{listed(self.names)}. Name it with {option}."
            )
        return name

    def _parsed(self, column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        text = column.astype(str).str.strip().str.casefold()
        # Beside a decimal comma, a point is a thousands mark, and is refused as unclear.
        marks = str.maketrans(",.", ".,") if self.decimal == "," else {}
        text = text.str.translate(TYPESET | marks)
        return pd.to_numeric(text.replace({"true": "1", "false": "0"}), errors="coerce")  # pyright: ignore[reportReturnType]

    def _is_numeric(self, column: pd.Series) -> bool:
        return bool(self._parsed(column.dropna().iloc[:20]).notna().mean() >= 0.5)

    def _numbers(self, column: pd.Series, name: str) -> np.ndarray:
        parsed = self._parsed(column)
        wrong = column.loc[parsed.isna() & column.notna()]
        if len(wrong := wrong.loc[wrong.astype(str).str.strip() != ""]):
            raise InputError(
                f"Line {wrong.index[0]} has {wrong.iloc[0]!r} under {name!r}, which is not a plain "
                f"number with {self.decimal!r} as its decimal mark. Mend it, or leave it empty."
            )
        return parsed.to_numpy(float)

    def _labels(self, clock: Clock, used: Sequence[str]) -> np.ndarray:
        """A number for each row's episode. An empty cell continues the one above."""
        found = [name for name in self.names if is_episode(name) and name not in used]
        if clock.episode is not None:
            found = [self._named(clock.episode, "episodes", "`episode`")]
        labels = np.zeros(len(self.frame), int)
        for name in found:
            codes, kinds = pd.factorize(self._column(name).ffill().bfill())
            if 2 * len(kinds) <= len(codes):  # Otherwise it numbers the rows.
                labels = pd.factorize(labels * len(codes) + codes)[0]
        return labels

    def _shifted(
        self, kept: np.ndarray, seconds: np.ndarray, labels: np.ndarray, last_reading: int
    ) -> np.ndarray:
        """Rows that lack a field, so that any of their numbers may be under the wrong name."""
        if self.fields is None:
            return np.zeros_like(kept)
        fields, short = self.fields[kept], np.zeros_like(kept)
        numeric = [i + 1 for i in range(len(self.names)) if self._is_numeric(self.frame.iloc[:, i])]
        # Remarks and rare columns at the end may be left off, as may an episode's last action.
        needed = min(max(numeric, default=0), np.median(fields))
        goes_on = (np.diff(seconds[kept]) >= 0) & (np.diff(labels[kept]) == 0)
        short[kept] = (fields < needed) & (np.append(goes_on, False) | (fields <= last_reading))
        if 4 * short.sum() > len(fields):
            raise InputError(
                f"Line {self.frame.index[short][0]} and {short.sum() - 1} more have fewer than "
                f"{needed:.0f} fields, so it is not clear which they lack. Write the separators "
                f"of empty cells too."
            )
        return short

    def _seconds(self, clock: Clock, used: Sequence[str], written: np.ndarray) -> np.ndarray:
        """Each row's time from some origin, or NaN."""
        found = [name for name in self.names if is_time(name) and not clock.rate]
        if clock.column is None and not found and (rate := clock.rate or self.rate):
            if frames := find("frame", self.names):
                return self._parsed(self._column(frames)).to_numpy(float) / rate
            return np.where(written, np.cumsum(written) - 1, np.nan) / rate
        if clock.column is not None or not (found := found or self._dated()):
            found = [self._named(clock.column, "times", "`time`, or give the rows' `rate` in Hz")]
        name = min(found, key=lambda n: (n in used, words(n)[:1] in (["date"], ["duration"])))
        column = self._column(name)
        if not column.count():
            raise InputError(f"The column of times, {name!r}, is empty. Name another with `time`.")
        if column.dtype.kind in "mM":
            return times.from_dates(column)
        if self._is_numeric(column):
            seconds = times.from_numbers(self._parsed(column), name, clock.unit)
            # ROS gives a time in two columns.
            fine = re.sub(r"secs$", "nsecs", re.sub(r"sec$", "nanosec", name))
            if fine != name and fine in self.names:
                seconds = seconds + self._parsed(self._column(fine)).to_numpy(float) / 1e9
            return self._checked(seconds, column)
        text = column.dropna().astype(str)
        for day in [n for n in found if n != name and words(n) == ["date"]][:1]:
            text = (
                self._column(day).loc[text.index].astype(str).str.removesuffix(" 00:00:00")
                + " "
                + text
            )
        seconds = np.full(len(column), np.nan)
        seconds[column.notna()] = times.from_text(text)
        return self._checked(seconds, column)

    def _dated(self) -> list[str]:
        """Columns whose cells are dates or durations, whatever their names."""
        cells = self.frame.iloc[:20, : len(self.names)].astype(str)
        timed = cells.apply(lambda column: column.str.contains(r"\d:\d\d:\d\d").mean() > 0.5)
        return [name for name, is_timed in zip(self.names, timed, strict=True) if is_timed]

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
