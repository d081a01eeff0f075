"""Joints by name, from a ROS topic of JointState that may carry other joints too, in any order."""

from collections import deque
from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from fewtries.core import InputError, wrap
from fewtries.drivers.ros import Node, awaited

FIELDS = "position", "velocity", "effort"
KEPT = 200  # readings of each joint


class Reading(NamedTuple):
    arrived: float  # on this process's clock
    stamp: float  # on the robot's, which may be a simulation's
    position: float
    velocity: float
    effort: float


class Joints:
    """The latest readings of every joint that has shown on `topic`. What a message lacks is NaN."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node, self.topic = node, topic
        self._readings: dict[str, deque[Reading]] = {}
        node.subscribe(topic, "sensor_msgs/JointState", self._receive)

    def _receive(self, message: Any) -> None:
        times = perf_counter(), self._node.seconds(message.header.stamp)
        arrays = [getattr(message, field) for field in FIELDS]
        for i, name in enumerate(message.name or map(str, range(max(map(len, arrays))))):
            reading = Reading(*times, *(a[i] if i < len(a) else np.nan for a in arrays))
            self._readings.setdefault(name, deque([reading], KEPT)).append(reading)

    @property
    def names(self) -> list[str]:
        return list(self._readings)

    def require(self, names: Sequence[str]) -> None:
        if not awaited(lambda: set(names) <= set(self.names)):
            missing = [name for name in names if name not in self.names]
            raise InputError(
                f"{self.topic} does not tell of {', '.join(missing)}. Its joints are: "
                f"{', '.join(self.names) or 'none'}. Give their names as joints, or name the topic."
            )

    def newest(self, names: Sequence[str]) -> Reading:
        """With an array in each field."""
        return Reading(*np.transpose([self._readings[name][-1] for name in names]))

    def velocity(self, name: str, seconds: float) -> float:
        """As it is published, or else the position's change over about the last `seconds`."""
        *earlier, last = self._readings[name].copy()
        if np.isfinite(last.velocity):
            return last.velocity
        first = next((r for r in earlier if last.arrived - r.arrived < seconds), earlier[-1])
        span = last.stamp - first.stamp if last.stamp else last.arrived - first.arrived
        return wrap(np.float64(last.position - first.position)) / span if span > 0 else np.nan

    def clock(self, name: str) -> float:
        """The robot's time now: the last stamp, carried on at the pace of the stamps before it.
        So it follows a slow simulation, and stops with a paused one."""
        readings = self._readings[name].copy()
        first, last = readings[0], readings[-1]
        span = last.arrived - first.arrived
        since = min(perf_counter() - last.arrived, 2 * span / len(readings))
        return last.stamp + (since * (last.stamp - first.stamp) / span if span else 0)
