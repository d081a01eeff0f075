"""ROS 1 and ROS 2, through the rospy or the rclpy of your own ROS installation."""

import os
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from threading import Thread
from time import perf_counter, sleep
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem
from fewtries.drivers.consent import Go, permit
from fewtries.drivers.runner import Runner
from fewtries.robots.panda import STEP
from fewtries.robots.throws import Throw

ARRAY = "std_msgs/Float64MultiArray"
LEAD, EVERY, CONNECTING = 4.0, 10, 5.0
"""Seconds to reach a throw's start; samples between its points; seconds to await a listener."""


def _module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            f"ROS's {name} is missing. Install ROS, and source its setup file."
        ) from None


def message(kind: str) -> Any:
    """The class of a type such as "sensor_msgs/JointState"."""
    package, *_, name = kind.split("/")
    return getattr(_module(f"{package}.msg"), name)


class Node:
    """This process's node. `version` is 1 or 2; by default, that of ROS_VERSION."""

    def __init__(self, version: int | None = None, name: str = "fewtries") -> None:
        self.version = version or int(os.environ.get("ROS_VERSION", 1))
        self._ros = _module("rospy" if self.version == 1 else "rclpy")
        if self.version == 1:
            if not _module("rosgraph").is_master_online():  # rospy would wait for ever.
                raise InputError("No ROS master answers. Start roscore, or set ROS_MASTER_URI.")
            self._ros.init_node(name, argv=[], anonymous=True, disable_signals=True)
        else:
            if not self._ros.ok():  # Ctrl-C must leave the node up, to send the safe action.
                self._ros.init(
                    signal_handler_options=_module("rclpy.signals").SignalHandlerOptions.NO
                )
            self._node = self._ros.create_node(name)
            Thread(target=self._ros.spin, args=[self._node], daemon=True).start()

    def subscribe(self, topic: str, kind: str, callback: Callable[[Any], Any]) -> None:
        if self.version == 1:
            self._ros.Subscriber(topic, message(kind), callback, queue_size=1, tcp_nodelay=True)
        else:
            quality = _module("rclpy.qos").qos_profile_sensor_data
            self._node.create_subscription(message(kind), topic, callback, quality)

    def publisher(self, topic: str, kind: str) -> Callable[[Any], Any]:
        """It waits for a listener, since messages before that would be lost."""
        if self.version == 1:
            made = self._ros.Publisher(topic, message(kind), queue_size=10, tcp_nodelay=True)
        else:
            made = self._node.create_publisher(message(kind), topic, 10)
        listeners = made.get_num_connections if self.version == 1 else made.get_subscription_count
        began = perf_counter()
        while not listeners():
            if perf_counter() - began > CONNECTING:
                raise InputError(
                    f"Nothing listens on {topic}. Start the robot's node, or name its topic."
                )
            sleep(0.01)
        return made.publish

    def duration(self, seconds: float) -> Any:
        whole, part = divmod(round(seconds * 1e9), 10**9)
        if self.version == 1:
            return self._ros.Duration(whole, part)
        return message("builtin_interfaces/Duration")(sec=whole, nanosec=part)


class Topics(Runner):
    """States arrive on one topic, and actions leave on another as a Float64MultiArray.

    `fields` says where the state lies in a message of type `kind`: the arrays or numbers to join,
    as in ["position", "velocity"]. `Runner` takes the other options.
    """

    def __init__(
        self,
        problem: Problem,
        node: Node,
        states: str,
        actions: str,
        kind: str = ARRAY,
        fields: tuple[str, ...] = ("data",),
        **options: Any,
    ) -> None:
        newest: dict[str, Any] = {}

        def read() -> np.ndarray | None:
            arrived, found = newest.pop("message", (0, None))
            if found is None or perf_counter() - arrived > problem.dt:
                return None
            return np.hstack([reduce(getattr, field.split("."), found) for field in fields])

        node.subscribe(states, kind, lambda found: newest.update(message=(perf_counter(), found)))
        publish, array = node.publisher(actions, ARRAY), message(ARRAY)
        super().__init__(
            problem, read, lambda action: publish(array(data=action.tolist())), **options
        )


class Trajectories:
    """An arm for `tasks.toss.Tossing`, behind a joint trajectory controller's `topic`.

    At the moment of release it calls `let_go()`, and then returns what `watch()` does: the ball's
    positions from then on. The ball must be in the hand when the go-ahead is given.
    `free_below` is how much room there is under the plane of the arm's base, in metres.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        let_go: Callable[[], Any],
        watch: Callable[[], Any],
        joints: str = "panda_joint",
        free_below: float = 0.0,
        go: Go = None,
    ) -> None:
        self._node = node
        self._let_go = let_go
        self._watch = watch
        self._joints = joints
        self._go = go
        self._free_below = free_below
        self._publish = node.publisher(topic, "trajectory_msgs/JointTrajectory")

    def __call__(self, throw: Throw, target: np.ndarray) -> Any:
        throw.check_room(self._free_below)
        permit(self._go, "The arm will move to its start and throw.")
        angles, point = throw.angles, message("trajectory_msgs/JointTrajectoryPoint")
        speeds = np.gradient(angles, STEP, axis=0)
        speeds[[0, -1]] = 0
        points = [
            point(
                positions=angles[i].tolist(),
                velocities=speeds[i].tolist(),
                time_from_start=self._node.duration(LEAD + i * STEP),
            )
            for i in [*range(0, len(angles) - 1, EVERY), len(angles) - 1]
        ]
        names = [f"{self._joints}{i}" for i in range(1, 8)]
        self._publish(message("trajectory_msgs/JointTrajectory")(joint_names=names, points=points))
        sleep(LEAD + throw.release * STEP)
        self._let_go()
        return self._watch()
