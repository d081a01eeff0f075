"""Checks on what users hand over, with messages that name the cause and the remedy."""

import reprlib
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class InputError(ValueError):
    """An error that the user can mend."""


def check_names(names: Iterable[str], valid: Collection[str], kind: str) -> None:
    """Refuse a name that is not among the valid ones, and list those."""
    for name in names:
        if not isinstance(name, str) or name not in valid:
            close = get_close_matches(str(name), list(valid), n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise InputError(f"Unknown {kind} {name!r}.{hint} Valid names: {', '.join(valid)}.")


def lookup(table: Mapping[str, T], name: str, kind: str) -> T:
    check_names([name], table, kind)
    return table[name]


def numbers(value: Any, what: str) -> np.ndarray:
    """A float64 copy of `value`."""
    try:
        return np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"{what} must hold only numbers, in rows of equal length; got {reprlib.repr(value)}."
        ) from None


def number(value: Any, what: str, above: float = -np.inf) -> float:
    """`value` as one finite number."""
    array = numbers(value, what)
    if array.ndim or not above < array < np.inf:
        bound = f" above {above:g}" if np.isfinite(above) else ""
        raise InputError(f"{what} must be one finite number{bound}; got {reprlib.repr(value)}.")
    return float(array)


def count(value: Any, what: str, least: int = 1) -> int:
    """`value` as a whole number."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number, {least} or more; got {value!r}.")
    return int(value)
