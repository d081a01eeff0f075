"""A Franka arm as the thrower, through franky."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import Any

import numpy as np

from fewtries.core import InputError, extra
from fewtries.drivers.consent import Go, permit
from fewtries.robots import panda
from fewtries.robots.throws import CRUISE, Throw

GENTLE, FINGER_SPEED, FORCE = 0.15, 0.1, 10.0  # share of the limits on the way to the start; m/s; N


class Franka:
    """An arm for `tasks.toss.Tossing`. The ball must lie between the fingers at the go-ahead.

    `watch()` is called at the signal to let go, and returns the ball's positions from then on.
    `free_below` is how much room there is under the plane of the arm's base, in metres.
    franky takes waypoints, not samples. So it gets the throw's start, its release and its end, and
    plans between those within the joints' limits. Without a `realtime` kernel, an arm may abort.
    """

    def __init__(
        self,
        host: str,
        watch: Callable[[], Any],
        diameter: float = 0.0427,
        free_below: float = 0.0,
        go: Go = None,
        realtime: bool = True,
    ) -> None:
        franky = self._franky = extra("franky", "franka")
        self._watch, self._diameter, self._go = watch, diameter, go
        self._free_below = free_below
        self._opening: Any = None  # The future of the fingers' move, kept alive.
        kernel = franky.RealtimeConfig.Enforce if realtime else franky.RealtimeConfig.Ignore
        try:
            with _scheduled(*_schedule()):
                self.robot = franky.Robot(host, realtime_config=kernel)
                self._urgent = _schedule()
            self.gripper = franky.Gripper(host)
        except franky.RealtimeException:
            raise InputError(
                "A Franka needs a real-time kernel. Boot one, or pass realtime=False."
            ) from None
        except (franky.NetworkException, franky.IncompatibleVersionException) as error:
            cause = " ".join(str(error).split())
            raise InputError(
                f"No usable Franka answers at {host} ({cause}). Activate FCI in Desk, or start "
                "franky-sim."
            ) from None
        for name, ours in zip(
            ("velocity", "acceleration", "jerk"), panda.JOINT_LIMITS.values(), strict=True
        ):
            limit = getattr(self.robot, f"joint_{name}_limit")
            limit.set(np.minimum(ours, limit.max))

    def __call__(self, throw: Throw, target: np.ndarray) -> Any:
        franky, angles, released = self._franky, throw.angles, Event()
        throw.check_room(self._free_below)
        permit(self._go, "The fingers will close on the ball, and the arm will throw it.")
        if not self.gripper.grasp(self._diameter, FINGER_SPEED, FORCE):
            raise InputError(
                f"The fingers found no ball {self._diameter:g} m across. Put it between them."
            )
        release = angles[throw.release]
        speeds = (angles[throw.release + 1] - angles[throw.release - 1]) / (2 * panda.STEP)

        def through(pose: np.ndarray, seconds: float) -> Any:
            least = franky.Duration(round(1000 * seconds))
            return franky.JointWaypoint(franky.JointState(pose, speeds), minimum_time=least)

        def tick(state: Any, step: Any, elapsed: Any, total: Any, command: Any) -> None:
            if not released.is_set() and (np.array(command.q) - release) @ speeds >= 0:
                self._opening = self.gripper.open_async(FINGER_SPEED)
                released.set()

        points = [
            through(release, throw.release * panda.STEP),
            through(release + CRUISE * speeds, CRUISE),
        ]
        motion = franky.JointWaypointMotion([*points, franky.JointWaypoint(angles[-1])])
        motion.register_callback(tick)
        try:
            with _scheduled(*self._urgent):  # franky's control thread inherits this.
                first = franky.JointWaypointMotion([franky.JointWaypoint(angles[0])], GENTLE)
                self.robot.move(first)
                self.robot.move(motion, asynchronous=True)
            positions = self._watch() if released.wait(5) else np.full((2, 3), np.nan)
            self.robot.join_motion()
        except BaseException as error:
            with suppress(Exception):
                self.robot.stop()
            if isinstance(error, franky.ControlException):
                raise InputError(
                    f"The arm aborted ({str(error).splitlines()[0]}). Clear its error, and go on."
                ) from None
            raise
        return positions


def _schedule() -> tuple[int, Any]:
    return os.sched_getscheduler(0), os.sched_getparam(0)


@contextmanager
def _scheduled(policy: int, priority: Any) -> Iterator[None]:
    """libfranka gives the thread that connects real-time priority for good. An update that ran at
    that priority would starve the machine."""
    usual = _schedule()
    os.sched_setscheduler(0, policy, priority)
    try:
        yield
    finally:
        os.sched_setscheduler(0, *usual)
