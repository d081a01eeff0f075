"""ROS 1, ROS 2 and MCAP bags, read without ROS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, extra
from fewtries.logs.signals import Signal
from fewtries.logs.source import Clock

LONGEST = 64
"""Longer arrays, such as images and scans, give no columns."""

BULKY = 20_000
"""Bytes. A topic whose first message is larger is not searched for more columns."""

LATENCY = 0.25
"""Seconds. Topics whose messages differ more in age when recorded are on different clocks."""


def is_bag(path: Path) -> bool:
    files = [path, *path.glob("*.mcap"), *path.glob("*.db3")]
    suffixes = {file.suffix.lower() for file in files}
    return bool(suffixes & {".bag", ".mcap", ".db3"}) or (path / "metadata.yaml").is_file()


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A rosbags reader. Its errors become the user's."""
    if path.is_dir() and not (path / "metadata.yaml").is_file():
        raise InputError(
            "This bag has no metadata.yaml, as when its recording was cut off. Run `ros2 bag "
            "reindex` on it, or name a .db3 or .mcap file inside it."
        )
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
        self._path, self._topics, unknown = path, {}, set()
        with opened(path) as reader:
            for connection in reader.connections:
                if connection.msgtype not in reader.typestore.types:
                    unknown.add(f"{connection.topic} ({connection.msgtype})")
                elif "Image" not in connection.msgtype:
                    for message in _distinct(reader, connection):
                        fields = dict(_fields(message, connection.topic))
                        self._topics |= dict.fromkeys(fields, connection.topic)
        self.names = list(self._topics)
        self.remark = bool(unknown) * (
            f"The bag holds no type definitions for {', '.join(sorted(unknown))}, so those topics "
            f"give no columns. Record with `--storage mcap`, or convert it with `ros2 bag convert` "
            f"where the types are installed. "
        )

    def takes(
        self, readings: Sequence[str], actions: Sequence[str], clock: Clock
    ) -> list[list[Signal]]:
        columns = [*readings, *actions]
        topics, rows = {self._topics[c] for c in columns}, {column: [] for column in columns}
        with opened(self._path) as reader:
            for connection, recorded, raw in messages(reader, *topics):
                message = reader.deserialize(raw, connection.msgtype)
                for name, value in _fields(message, connection.topic, columns):
                    rows[name].append((stamp(message), recorded, value))
        stamps, recorded, values = (
            [np.array([r[k] for r in rows[c]]) for c in columns] for k in range(3)
        )
        times = _aligned(stamps, recorded)
        origin = min(each[0] for each in times)
        return [[Signal.of((t - origin) / 1e9, v) for t, v in zip(times, values, strict=True)]]


def _distinct(reader: Any, connection: Any) -> Iterator[Any]:
    """A message for each set of columns: of each length, and with each list of joints."""
    seen = {}
    for _, _, raw in reader.messages([connection]):
        if seen.get(len(raw)) != {()}:
            message = reader.deserialize(raw, connection.msgtype)
            labels = tuple(_labels(message))
            if labels not in seen.setdefault(len(raw), set()):
                seen[len(raw)].add(labels)
                yield message
        if len(raw) > BULKY and len(seen) == 1:
            return


def _aligned(stamps: list[np.ndarray], recorded: list[np.ndarray]) -> list[np.ndarray]:
    """Each signal's times in nanoseconds: its headers', moved onto the first signal's clock. They
    are those of recording if a header has none, or a clock stands, restarts or has another pace."""
    reach, times = LATENCY * 1e9, []
    for own, received in zip(stamps, recorded, strict=True):
        steps = np.diff(own)
        if not own.all() or (steps < -4 * reach).any() or (len(steps) and not steps.any()):
            return recorded
        skew = received - own - np.interp(received, recorded[0], recorded[0] - stamps[0])
        shift = round(np.median(skew))
        if np.median(np.abs(skew - shift)) > reach / 5 and np.median(np.abs(skew)) > reach:
            return recorded
        times.append(own + shift * (abs(shift) > reach))
    return times


def _labels(message: Any) -> list[str]:
    """A JointState's joints, whose order may vary."""
    names = getattr(message, "name", None)
    return names if isinstance(names, list) else []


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
        labels = _labels(value)
        for key, item in vars(value).items():
            if key in ("header", "layout") or key.isupper() or key.endswith("covariance"):
                continue
            if labels and isinstance(item, np.ndarray):
                for label, number in zip(labels, item, strict=False):
                    yield from _fields(number, f"{name}.{key}.{label}", only)
            else:
                yield from _fields(item, name if key == "data" else f"{name}.{key}", only)
