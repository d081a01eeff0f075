"""ROS 1 and ROS 2, through the rospy or the rclpy of your own ROS installation."""

import atexit
import os
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from threading import Thread
from time import perf_counter, sleep
from typing import Any

from fewtries.core import InputError

ARRAY = "std_msgs/Float64MultiArray"
CONNECTING, FLUSHING = 5.0, 0.2
"""Seconds to await the other end of a topic, and for the last messages to leave."""


def _module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            f"ROS's {name} is missing. Install ROS, and source its setup file. A ROS that is built "
            "for another Python cannot be imported: use `fewtries ask` and `fewtries tell` there."
        ) from None


def message(kind: str) -> Any:
    """The class of a type such as "sensor_msgs/JointState"."""
    package, *_, name = kind.split("/")
    return getattr(_module(f"{package}.msg"), name)


def awaited(ready: Callable[[], Any]) -> Any:
    """What `ready()` gives, once that is true or the time to connect is up."""
    deadline = perf_counter() + CONNECTING
    while not (answer := ready()) and perf_counter() < deadline:
        sleep(0.01)
    return answer


class Node(ExitStack):
    """A ROS node. `version` is 1 or 2; by default, that of ROS_VERSION.

    It is closed by `close()`, a `with` block or the program's end. In ROS 2 it has its own context
    and executor, so the rest of the program may use rclpy as it likes.
    """

    def __init__(self, version: int | None = None, name: str = "fewtries") -> None:
        super().__init__()
        self.version = version or int(os.environ.get("ROS_VERSION", 1))
        self._ros = _module("rospy" if self.version == 1 else "rclpy")
        if self.version == 1:
            if not _module("rosgraph").is_master_online():  # rospy would wait for ever.
                raise InputError("No ROS master answers. Start roscore, or set ROS_MASTER_URI.")
            if not self._ros.core.is_initialized():  # A process has only one.
                self._ros.init_node(name, argv=[], anonymous=True, disable_signals=True)
        else:
            self._spin(name)
        atexit.register(self.close)

    def _spin(self, name: str) -> None:
        context = self._ros.Context()
        # Ctrl-C must leave the node up, to send the safe action.
        untouched = _module("rclpy.signals").SignalHandlerOptions.NO
        self._ros.init(context=context, signal_handler_options=untouched)
        self.callback(context.try_shutdown)
        self._node = self._ros.create_node(name, context=context)
        self.callback(self._node.destroy_node)
        executor = _module("rclpy.executors").SingleThreadedExecutor(context=context)
        executor.add_node(self._node)
        (thread := Thread(target=executor.spin, daemon=True)).start()
        self.callback(thread.join, CONNECTING)
        self.callback(executor.shutdown)

    def subscribe(self, topic: str, kind: str, callback: Callable[[Any], Any]) -> None:
        if self.version == 1:
            made = self._ros.Subscriber(topic, message(kind), callback, tcp_nodelay=True)
            self.callback(made.unregister)
        else:
            quality = _module("rclpy.qos").qos_profile_sensor_data
            self._node.create_subscription(message(kind), topic, callback, quality)

    def publisher(self, topic: str, kind: str) -> Callable[[Any], Any]:
        """It waits for a listener, since messages before that would be lost."""
        if self.version == 1:
            made = self._ros.Publisher(topic, message(kind), queue_size=10, tcp_nodelay=True)
            self.callback(made.unregister)
        else:
            made = self._node.create_publisher(message(kind), topic, 10)
        self.callback(sleep, FLUSHING)  # The last message may be the safe action.
        listeners = made.get_num_connections if self.version == 1 else made.get_subscription_count
        if not awaited(listeners):
            raise InputError(
                f"Nothing listens on {topic}. Start the robot's node, or name its topic."
            )
        return made.publish

    def duration(self, seconds: float, kind: str = "Duration") -> Any:
        """Seconds as a message's "Duration", or its "Time"."""
        whole, part = divmod(round(seconds * 1e9), 10**9)
        if self.version == 1:
            return getattr(self._ros, kind)(whole, part)
        return message(f"builtin_interfaces/{kind}")(sec=whole, nanosec=part)

    def seconds(self, stamp: Any) -> float:
        return stamp.to_sec() if self.version == 1 else stamp.sec + 1e-9 * stamp.nanosec
