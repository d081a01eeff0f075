"""PX4's flight logs."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import pyulog

from fewtries.core import InputError
from fewtries.logs.signals import Signal
from fewtries.logs.source import Clock


class ULog:
    """Each field of a topic is a column, such as vehicle_attitude.q[0]. A topic's further instances
    have their numbers, as in sensor_gyro.1.x."""

    remark = ""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file, redirect_stdout(sys.stderr):  # It prints its warnings.
                topics = pyulog.ULog(file).data_list
        except Exception as error:  # Each version of pyulog raises other kinds.
            raise InputError(f"The flight log cannot be read ({error}). Copy it again.") from None
        self._columns = {
            f"{topic.name}{f'.{topic.multi_id}' if topic.multi_id else ''}.{field}": (
                topic.data["timestamp"],
                values,
            )
            for topic in topics
            for field, values in topic.data.items()
            if field != "timestamp" and "_padding" not in field
        }
        self.names = list(self._columns)

    def takes(
        self, readings: Sequence[str], actions: Sequence[str], clock: Clock
    ) -> list[list[Signal]]:
        chosen = [self._columns[column] for column in (*readings, *actions)]
        return [[Signal.of(micros / 1e6, values.astype(float)) for micros, values in chosen]]
