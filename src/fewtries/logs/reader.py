"""From a file to trials at a problem's step."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial, check_names, number
from fewtries.logs.bags import Bag, is_bag
from fewtries.logs.names import find, listed, unit
from fewtries.logs.signals import Clock, Signal

MAX_BYTES = 500_000_000
"""Of a table. A bag is read message by message, and may be of any size."""

GAP = 5
"""A pause of more than this many steps ends a trial."""


def read_log(
    path: str | PathLike[str],
    problem: Problem,
    columns: Mapping[str, Any] | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    rate: float | None = None,
) -> list[Trial]:
    """A recording, resampled to the problem's step and split at its gaps.

    `columns` maps the problem's names to the file's, where they differ: to a column, or to a column
    and a factor. `time` names the column of times and `time_unit` its unit; a table without one
    needs its `rate` in Hz. A speed in `rates` that was not logged is estimated.
    """
    path = Path(path).expanduser()
    clock = Clock(time, time_unit, rate and number(rate, "rate", above=0))
    with _named(path):
        source = _open(path)
        chosen = _choose(problem, source.names, columns or {})
        takes = source.takes([column for column, _ in chosen.values()], clock)
        named: list[dict[str, Signal]] = [{} for _ in takes]
        for (name, (column, factor)), *parts in zip(chosen.items(), *takes, strict=True):
            if any(len(part.known.times) for part in parts):
                for signals, part in zip(named, parts, strict=True):
                    signals[name] = Signal(part.times, part.values * factor)
            elif name not in _optional(problem):
                raise InputError(f"The column {column!r} is empty. Fill it, or name another.")
        trials = [trial for signals in named for trial in _trials(problem, signals)]
        if not trials:
            raise InputError(
                f"It holds no whole step of {problem.dt:g} s. Give its times' unit in `time_unit`."
            )
    return trials


def columns_of(path: str | PathLike[str]) -> list[str]:
    """The names of a recording's columns."""
    with _named(path := Path(path).expanduser()):
        return _open(path).names


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path) -> Any:
    size = path.stat().st_size
    if is_bag(path):
        return Bag(path)
    if size > MAX_BYTES:
        raise InputError(
            f"It has {size / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:.0f} MB. Split it."
        )
    from fewtries.logs import arrays, text  # pandas is slow to import.

    return (
        arrays.read_arrays(path)
        if path.suffix.lower() in (".npz", ".mat")
        else text.read_text(path)
    )


def _optional(problem: Problem) -> list[str]:
    unaimed = [*problem.goals, *problem.action.names] if problem.shot else []
    return [*problem.state.rates.values(), *unaimed]


def _choose(problem: Problem, found: list[str], columns: Any) -> dict[str, tuple[str, float]]:
    """For each name that the file has: its column, and a factor."""
    space, chosen = problem.state, {}
    names = [*space.names, *problem.action.names]
    if not isinstance(columns, Mapping):
        raise InputError("columns must map names to columns, as in {'theta': 'position'}.")
    check_names(columns, names, "name in columns")
    turning = {*space.angles, *[space.rates.get(angle) for angle in space.angles]}
    for name in names:
        given = columns.get(name, name)
        wanted, factor = (
            given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
        )
        if column := find(str(wanted), found, partly=name in columns):
            degrees = name in turning and unit(column).startswith(("deg", "°"))
            usual = np.pi / 180 if degrees else 1.0
            chosen[name] = column, usual if factor is None else number(factor, "A column's factor")
        elif name in columns or name not in _optional(problem):
            raise InputError(
                f"There is no column {wanted!r}. The columns are {listed(found)}. Say which one "
                f"holds {name!r} in `columns`, or with --columns {name}=COLUMN."
            )
    return chosen


def _trials(problem: Problem, signals: dict[str, Signal]) -> list[Trial]:
    dt = problem.dt
    sensed = [name for name in problem.physical if name in signals]
    for name in sensed:
        signal = signals[name]
        known = signal.known
        if 1.5 * dt < known.spacing < np.inf:
            raise InputError(
                f"The readings of {name!r} are {known.spacing:.3g} s apart, and dt is {dt:g} s. If "
                f"the times are not in seconds, give `time_unit`. Otherwise use a longer dt."
            )
        if name in problem.state.angles:
            values = signal.values.copy()
            values[np.isfinite(values)] = np.unwrap(known.values)
            signals[name] = Signal(signal.times, values)
    times = signals[sensed[0]].times
    first = max(signals[n].times[0] for n in sensed)
    last = min(signals[n].times[-1] for n in sensed)
    times = times[(first <= times) & (times <= last)]
    trials = []
    for part in np.split(times, np.flatnonzero(np.diff(times) > GAP * dt) + 1):
        if len(part) and len(grid := _grid(part, dt)) > 1:
            near = {
                name: signal.within(part[0] - dt, part[-1] + dt) for name, signal in signals.items()
            }
            trials.append(_resampled(problem, near, grid))
    return trials


def _grid(rows: np.ndarray, dt: float) -> np.ndarray:
    """The times of the steps. Where there is a row for each, those rows are taken as they are."""
    places = (rows - rows[0]) / dt
    steps = np.rint(places).astype(int)
    if not (np.all(np.diff(steps) > 0) and np.abs(places - steps).max() < 0.1):
        return rows[0] + dt * np.arange(int(places[-1] + 1e-4) + 1)
    return np.interp(np.arange(steps[-1] + 1), steps, rows)


def _resampled(problem: Problem, signals: dict[str, Signal], grid: np.ndarray) -> Trial:
    space, dt = problem.state, problem.dt
    table = {name: np.full(len(grid), np.nan) for name in (*space.names, *problem.action.names)}
    for name, signal in signals.items():
        if name in problem.action.names:
            table[name][:-1] = signal.held(grid)
        elif name in problem.goals:
            table[name] = signal.held(np.append(grid, grid[-1] + dt))
        else:
            table[name], slopes = signal.sampled(grid, dt)
            if name in space.rates and space.rates[name] not in signals:
                table[space.rates[name]] = slopes
    states, actions = (
        np.column_stack([table[n] for n in s.names]) for s in (space, problem.action)
    )
    return Trial(states, actions[:-1])
