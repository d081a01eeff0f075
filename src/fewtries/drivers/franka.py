"""A Franka arm as the thrower, through franky."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import Any

import numpy as np

from fewtries.core import InputError, extra
from fewtries.drivers.consent import Go, cancellable, permit
from fewtries.robots import panda, strokes
from fewtries.robots.throws import Throw

FINGER_SPEED, FORCE = 0.1, 10.0  # m/s; N
CAPS = 0.99 * np.min([list(arm.joints.values()) for arm in panda.BOTH], axis=0)

SETTLING, HOLD, NEAR = (0.1, 0.1, 0.01), 300, 0.01
"""On the way onto a stroke's start: shares of the greatest speed, acceleration and jerk. Then
milliseconds at rest at each of its ends, and the radians that a joint may cover by settling."""


class Franka:
    """An arm for `tasks.toss.Tossing`. The ball must lie between the fingers at the go-ahead.

    `watch()` is called at the signal to let go, and returns the ball's positions from then on.
    `free_below` is how much room there is under the plane of the arm's base, in metres.
    Without a `realtime` kernel, an arm may abort.

    franky takes goals, not samples, so the throw runs as a stroke with the same release. That keeps
    to the limits of both the Panda and the FR3: franky 2.0 caps each arm at the other's figures.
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

    def __call__(self, throw: Throw, target: np.ndarray) -> Any:
        stroke, throw = strokes.throwing(throw)
        throw.check_room(self._free_below)
        permit(self._go, "The fingers will close on the ball, and the arm will throw it.")
        pose = np.array(self.robot.current_joint_positions)
        pose = np.where(np.abs(pose - stroke.start) < NEAR, stroke.start, pose)
        approach = strokes.approach(pose, stroke.start, self._free_below)
        self._grasp()
        settled, released, cancelled = Event(), Event(), Event()
        release, way = throw.angles[throw.release], stroke.end - stroke.start

        def tick(state: Any, step: Any, elapsed: Any, total: Any, command: Any) -> None:
            if not settled.is_set() and np.abs(command.q - stroke.start).max() < 1e-6:
                settled.set()
            due = settled.is_set() and (command.q - release) @ way >= 0
            if due and not (released.is_set() or cancelled.is_set()):
                self._opening = self.gripper.open_async(FINGER_SPEED)
                released.set()

        def cancel() -> None:
            cancelled.set()
            for halt in (self.robot.stop, self.robot.join_motion):
                with suppress(Exception):  # A motion that was stopped counts as an error.
                    halt()

        try:
            with cancellable(cancel):
                self._start(approach)
                self.robot.join_motion()
                self._start(stroke, tick)
                while not (released.wait(0.01) or self.robot.join_motion(0)):
                    pass
                if not released.wait(1):  # franky calls `tick` from a queue.
                    raise InputError("The arm stopped before the release. Check it in Desk.")
                positions = self._watch()
                self.robot.join_motion()
        except self._franky.ControlException as error:
            raise InputError(
                f"The arm aborted ({str(error).splitlines()[0]}). Clear its error, and go on."
            ) from None
        return positions

    def _grasp(self) -> None:
        with suppress(self._franky.CommandException):
            if self.gripper.grasp(self._diameter, FINGER_SPEED, FORCE):
                return
        raise InputError(
            f"The fingers found no ball {self._diameter:g} m across. Put it between them."
        )

    def _start(self, stroke: strokes.Stroke, tick: Callable | None = None) -> None:
        """Under the stroke's own limits, the fastest way to its end is the stroke. That holds only
        from rest at its very start, so the arm first settles there."""
        franky, self.robot.relative_dynamics_factor = self._franky, 1.0
        shares = np.maximum(np.max(stroke.limits / CAPS, axis=1), 1e-9)
        limits = np.where(stroke.limits > 1e-9, stroke.limits / shares[:, None], CAPS)
        for name, limit in zip(("velocity", "acceleration", "jerk"), limits, strict=True):
            getattr(self.robot, f"joint_{name}_limit").set(limit)
        motion = franky.JointWaypointMotion(
            [
                franky.JointWaypoint(
                    pose,
                    relative_dynamics_factor=franky.RelativeDynamicsFactor(*factors),
                    hold_target_duration=franky.Duration(HOLD),
                )
                for pose, factors in [(stroke.start, SETTLING), (stroke.end, shares)]
            ]
        )
        if tick:
            motion.register_callback(tick)
        with _scheduled(*self._urgent):  # franky's control thread inherits this.
            self.robot.move(motion, asynchronous=True)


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
