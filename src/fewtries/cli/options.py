"""Options that several commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

FACTOR = re.compile(r"(.*)\*\s*([-+.\d][^*]*)")  # A unit such as N*m holds none.


@dataclass(frozen=True)
class Reading:
    """How to read the logs, where the task's [log] table does not say.

    Args:
        columns: NAME=COLUMN, or NAME=COLUMN*FACTOR, for each name that the log spells otherwise.
            Without a header, columns are numbered from 1.
        time: The column of times.
        time_unit: Its unit: s, ms, us, ns, min, h or days.
        rate: The rows in a second, for a log without times.
        episode: The column that numbers the episodes.
    """

    columns: tuple[str, ...] = ()
    time: str | None = None
    time_unit: str | None = None
    rate: float | None = None
    episode: str | None = None

    def trials(self, task: Any, path: Path) -> list:
        columns = {
            name: found.groups() if (found := FACTOR.fullmatch(text)) else text
            for name, text in pairs(self.columns, "--columns").items()
        }
        return task.trials_in(
            path,
            **{key: value for key, value in {**vars(self), "columns": columns}.items() if value},
        )


Logs = Annotated[Reading, tyro.conf.arg(name="")]


def pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    from fewtries.core import InputError

    if wrong := [text for text in texts if "=" not in text]:
        raise InputError(f"{option} takes NAME=VALUE; got {wrong[0]!r}.")
    return dict(text.rsplit("=", 1) for text in texts)
