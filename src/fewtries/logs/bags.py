"""ROS 1, ROS 2 and MCAP bags, read without ROS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, extra
from fewtries.logs.signals import Clock, Signal

LONGEST = 64
"""Longer arrays, such as images and scans, give no columns."""


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".bag", ".mcap", ".db3") or (path / "metadata.yaml").is_file()


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A rosbags reader. Its errors become the user's."""
    highlevel, types = (extra(f"rosbags.{name}", "bags") for name in ("highlevel", "typesys"))
    damage = [highlevel.AnyReaderError, extra("rosbags.serde", "bags").SerdeError]
    damage += [extra(f"rosbags.rosbag{version}", "bags").ReaderError for version in (1, 2)]
    try:
        store = types.get_typestore(types.Stores.LATEST)  # for bags that hold no definitions
        with highlevel.AnyReader([path], default_typestore=store) as reader:
            yield reader
    except (*damage,) as error:
        raise InputError(
            f"The bag cannot be read ({error}) Reindex it, or record it again."
        ) from None


def messages(reader: Any, *topics: str) -> Iterator[tuple[Any, int, bytes]]:
    """Each one's connection, time of recording and bytes. To rosbags, no topics would mean all."""
    chosen = [connection for connection in reader.connections if connection.topic in topics]
    return reader.messages(chosen) if chosen else iter(())


def stamp(message: Any) -> int:
    """The header's time in nanoseconds, or 0."""
    time = getattr(getattr(message, "header", None), "stamp", None)
    return time.sec * 10**9 + time.nanosec if time else 0


class Bag:
    """Each number in a message is a column, such as /odom.pose.pose.position.x."""

    def __init__(self, path: Path) -> None:
        self._path, self._topics = path, {}
        with opened(path) as reader:
            for connection in reader.connections:
                if (
                    "Image" not in connection.msgtype
                    and connection.msgtype in reader.typestore.types
                ):
                    for _, _, raw in reader.messages([connection]):
                        fields = _fields(
                            reader.deserialize(raw, connection.msgtype), connection.topic
                        )
                        self._topics |= dict.fromkeys(dict(fields), connection.topic)
                        break
        self.names = list(self._topics)

    def takes(self, columns: Sequence[str], clock: Clock) -> list[list[Signal]]:
        """Times are the headers' if every message has one, and else those of recording."""
        topics, rows = {self._topics[c] for c in columns}, {column: [] for column in columns}
        with opened(self._path) as reader:
            for connection, recorded, raw in messages(reader, *topics):
                message = reader.deserialize(raw, connection.msgtype)
                for name, value in _fields(message, connection.topic, columns):
                    rows[name].append((stamp(message), recorded, value))
        which = 0 if all(row[0] for column in rows.values() for row in column) else 1
        origin = min(column[0][which] for column in rows.values())
        tables = [
            np.array([((row[which] - origin) / 1e9, row[2]) for row in rows[c]]) for c in columns
        ]
        return [[Signal.of(*table.T) for table in tables]]


def _fields(
    value: Any, name: str, only: Sequence[str] | None = None
) -> Iterator[tuple[str, float]]:
    if only is not None and not any(column.startswith(name) for column in only):
        return
    if isinstance(value, int | float | np.number):
        if only is None or name in only:
            yield name, float(value)
    elif isinstance(value, np.ndarray | list) and len(value) <= LONGEST:
        for i, item in enumerate(value):
            yield from _fields(item, f"{name}[{i}]", only)
    elif is_dataclass(value):
        labels = getattr(value, "name", None)
        for key, item in vars(value).items():
            if key in ("header", "layout") or key.isupper() or key.endswith("covariance"):
                continue
            # A JointState's order may vary.
            if isinstance(labels, list) and isinstance(item, np.ndarray):
                for label, number in zip(labels, item, strict=False):
                    yield from _fields(number, f"{name}.{key}.{label}", only)
            else:
                yield from _fields(item, name if key == "data" else f"{name}.{key}", only)
