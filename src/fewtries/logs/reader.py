"""From a file to trials at a problem's step."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from fewtries.core import InputError, Problem, Trial, number
from fewtries.logs import resampling
from fewtries.logs.bags import Bag, is_bag
from fewtries.logs.checks import check_numbers
from fewtries.logs.columns import Column, MissingColumn, choose, optional
from fewtries.logs.signals import Signal
from fewtries.logs.source import Clock, Source

MAX_BYTES = 500_000_000
"""Of a file, unpacked. A bag is read message by message, and may be of any size."""

SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_log(
    path: str | PathLike[str],
    problem: Problem,
    columns: Mapping[str, Any] | None = None,
    time: str | int | None = None,
    time_unit: str | None = None,
    rate: float | None = None,
    episode: str | int | None = None,
) -> list[Trial]:
    """A recording, resampled to the problem's step, with a trial for each episode.

    `columns` maps the problem's names to the file's, where they differ: to a column, or to a column
    and a factor. `time` names the column of times and `time_unit` its unit; a table without one
    needs its `rate` in Hz. `episode` names a column that numbers the episodes. Without a header,
    columns are numbered from 1. A speed in `rates` that was not logged is estimated.
    """
    path, trials, missing = Path(path).expanduser(), [], []
    time, episode = (None if name in (None, "") else str(name) for name in (time, episode))
    clock = Clock(time, time_unit, rate and number(rate, "rate", above=0), episode)
    with _named(path):
        for source in _open(path):
            try:
                trials += _trials(problem, source, choose(problem, source, columns or {}), clock)
            except MissingColumn as error:  # A workbook may hold other tables too.
                missing.append(error)
        if not trials:
            raise max(missing, key=lambda error: len(str(error)))
    return trials


def columns_of(path: str | PathLike[str]) -> list[str]:
    """The names of a recording's columns."""
    with _named(path := Path(path).expanduser()):
        return [name for source in _open(path) for name in source.names]


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path) -> Sequence[Source]:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if path.is_file() and not size:
        raise InputError("It is empty: it has no row of column names or numbers. Save it again.")
    if is_bag(path):
        return [Bag(path)]
    from fewtries.logs import arrays, parquet, text, ulog  # pandas is slow to import.

    if parquet.is_parquet(path):
        return [parquet.read_parquet(path)]
    if path.is_dir():
        raise InputError(
            f"This folder has neither a bag's metadata.yaml nor a LeRobot data set's "
            f"{parquet.INFO}. Name the logs inside it."
        )
    with suppress(BadZipFile), ZipFile(path) as packed:
        size = sum(member.file_size for member in packed.infolist())
    if size > MAX_BYTES:
        raise InputError(
            f"It holds {size / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:.0f} MB. Split it."
        )
    if suffix in SHEETS:
        return text.read_sheets(path)
    if suffix in (".ulg", ".ulog"):
        return [ulog.ULog(path)]
    return [arrays.read_arrays(path) if suffix in (".npz", ".mat") else text.read_text(path)]


def _trials(
    problem: Problem, source: Source, chosen: dict[str, Column], clock: Clock
) -> list[Trial]:
    readings, actions = (
        [chosen[name].label for name in space.names if name in chosen]
        for space in (problem.state, problem.action)
    )
    found = source.takes(readings, actions, clock)
    takes: list[dict[str, Signal]] = [{} for _ in found]
    for (name, column), *parts in zip(chosen.items(), *found, strict=True):
        if any(len(part.known.times) for part in parts):
            for take, part in zip(takes, parts, strict=True):
                take[name] = part
        elif name not in optional(problem):
            raise InputError(f"The column {column.label!r} is empty. Fill it, or name another.")
    chosen = {name: chosen[name] for name in takes[0]}
    scaled = [{n: signal.scaled(chosen[n].scale) for n, signal in t.items()} for t in takes]
    trials = [trial for take in scaled for trial in resampling.trials(problem, take)]
    if not trials:
        raise InputError(
            f"It holds no whole step of {problem.dt:g} s. Give its times' unit in `time_unit`."
        )
    check_numbers(problem, chosen, takes)
    lost = [np.isnan(column).all() for column in np.vstack([t.actions for t in trials]).T]
    if not problem.shot and (unseen := list(compress(problem.action.names, lost))):
        raise InputError(
            f"The action {unseen[0]!r} has no value while the states are logged. Log both on one "
            f"clock."
        )
    return trials
