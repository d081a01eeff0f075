"""A column of times, as seconds."""

import warnings

import numpy as np
import pandas as pd

from fewtries.core import InputError
from fewtries.logs.names import words
from fewtries.logs.units import BRACKETS, SECONDS, split

DAY = 86400.0
DURATION = r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?|\d+:\d\d\.\d+|\d+ days?"


def from_numbers(values: pd.Series, column: str, unit: str | None) -> np.ndarray:
    """Seconds from the first time. Without `unit`, the column's name may give one."""
    said = [word for word in words(column, humps=True) if word in SECONDS]
    other = found[1] if (found := BRACKETS.search(column)) else ""
    if not words(other) or set(words(other)) & {"utc", "unix", "epoch"} or other.isdecimal():
        other = ""
    stated = unit or (said[-1] if said else split(column)[1].strip("-") or other)
    if stated and str(stated) not in SECONDS:
        raise InputError(
            f"{stated!r} is no known unit of time. Give s, ms, us, ns, min, h or days in "
            f"`time_unit`."
        )
    values = (values * 1).where(values.abs() < 1e38)  # Whole nanoseconds stay exact.
    # Seconds since 1970 have 10 digits, and each finer unit has three more.
    guess = 1e-3 ** int(np.searchsorted([1e11, 1e14, 1e17], values.median()))
    return (values - values.min()).to_numpy(float) * (SECONDS[stated] if stated else guess)


def from_text(text: pd.Series) -> np.ndarray:
    """Seconds from the first time, for durations, times of day and dates."""
    text = text.str.strip()
    if text.iloc[:20].str.contains(",").any():
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    if text.iloc[:20].str.fullmatch(DURATION).mean() > 0.5:
        return _durations(text)

    def parsed(**options: object) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # pandas warns of the order that it is told.
            dates = pd.to_datetime(text, utc=True, errors="coerce", **options)  # pyright: ignore
        return from_dates(dates)

    if np.isfinite(seconds := parsed(format="ISO8601")).mean() > 0.5:
        return seconds
    first, second = (parsed(format="mixed", dayfirst=order) for order in (False, True))
    if not np.allclose(first, second, rtol=0, equal_nan=True):
        raise InputError(
            f"The dates, such as {text.iloc[0]!r}, could have the day or the month first, and that "
            f"changes the times. Save them as year-month-day."
        )
    return first


def from_dates(dates: pd.Series) -> np.ndarray:
    """Seconds from the first time, for pandas' own dates and durations."""
    return (dates - dates.min()).dt.total_seconds().to_numpy(float, copy=True)


def _durations(text: pd.Series) -> np.ndarray:
    text = text.where(text.str.fullmatch(DURATION)).str.replace(
        r"^(?=\d+:\d\d\.)", "0:", regex=True
    )
    seconds = from_dates(pd.to_timedelta(text, errors="coerce"))  # pyright: ignore
    known = np.isfinite(seconds)
    # A time of day starts over at midnight.
    steps = np.diff(seconds[known], prepend=0)
    seconds[known] += DAY * np.cumsum((steps > -DAY) & (steps < 600 - DAY))
    return seconds
