"""A Franka arm as the thrower, behind a ROS joint trajectory controller."""

from collections.abc import Callable, Sequence
from time import perf_counter, sleep
from typing import Any

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from fewtries.core import InputError, lookup
from fewtries.drivers.consent import Go, cancellable, permit
from fewtries.drivers.joints import Joints, Reading
from fewtries.drivers.ros import Node, awaited, message
from fewtries.robots import panda, strokes
from fewtries.robots.panda import STEP
from fewtries.robots.throws import CRUISE, Throw

TRAJECTORY = "trajectory_msgs/JointTrajectory"
MODELS = {"panda": (panda.PANDA,), "fr3": (panda.FR3,)}
EVERY = 5  # samples from one point to the next

LEAD, PAUSE, BRAKING, SILENCE = 0.5, 0.3, 0.3, 2.0
"""Seconds: for the message to arrive; at the throw's start; to stop; without news of the joints."""

ASTRAY, LAG = 0.05, 0.1
"""An arm follows while it is within so many radians of where it should be, or so many seconds."""


class Trajectories:
    """An arm for `tasks.toss.Tossing`, behind a joint trajectory controller's `topic`.

    At the moment of release it calls `let_go()`, and then returns what `watch()` does: the ball's
    positions from then on. The ball must be in the hand when the go-ahead is given.
    `free_below` is how much room there is under the plane of the arm's base, in metres.

    `joints` are the seven names from the base, or what comes before their numbers. The topic
    `states` tells where they are, and its stamps are the clock. `model` is "panda" or "fr3". By
    default joints named after a Panda are one, and any others keep to the limits of both.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        let_go: Callable[[], Any],
        watch: Callable[[], Any],
        joints: str | Sequence[str] = "panda_joint",
        free_below: float = 0.0,
        go: Go = None,
        states: str = "/joint_states",
        model: str | None = None,
    ) -> None:
        self._node, self._topic, self._let_go, self._watch = node, topic, let_go, watch
        self._free_below, self._go = free_below, go
        self._names = (
            [f"{joints}{i}" for i in range(1, 8)] if isinstance(joints, str) else [*joints]
        )
        if len(set(self._names)) != 7:
            raise InputError(f"joints must be the arm's seven names, from the base; got {joints}.")
        model = model or ("panda" if "panda" in self._names[0] else None)
        self._arms = lookup(MODELS, model, "model") if model else panda.BOTH
        self._joints = Joints(node, states)
        self._publish = node.publisher(topic, TRAJECTORY)

    def __call__(self, throw: Throw, target: np.ndarray) -> Any:
        if panda.FR3 in self._arms:  # A throw's own path is too brisk for its joints.
            throw = strokes.throwing(throw, self._arms)[1]
        throw.check_room(self._free_below)
        self._joints.require(self._names)
        permit(self._go, "The arm will move to its start and throw.")
        path, release = self._path(throw)
        began = self._clock() + LEAD
        with cancellable(lambda: self._stop(path, began)):
            self._send(path.x, path(path.x), path(path.x, 1), began)
            self._await(path, began, release)
            self._let_go()
            positions = self._watch()
        return positions

    def _path(self, throw: Throw) -> tuple[CubicHermiteSpline, float]:
        """The checked spline that the controller will draw through the points, from the arm's pose
        on, and the time of the release on it."""
        asked = perf_counter()
        fresh = awaited(lambda: np.min(self._newest.arrived) > asked)
        if not (fresh and np.all(self._newest.stamp)):
            raise self._silent()
        pose, start = np.array(self._newest.position), throw.angles[0]
        approach = strokes.approach(pose, start, self._free_below, self._arms).angles
        before = np.vstack([approach, [start] * round(PAUSE / STEP)])
        angles = np.pad(np.vstack([before, throw.angles]), [(EVERY, 2 * EVERY), (0, 0)], "edge")
        times, speeds = STEP * np.arange(len(angles)), np.gradient(angles, STEP, axis=0)
        path = CubicHermiteSpline(times[::EVERY], angles[::EVERY], speeds[::EVERY], axis=0)
        samples = path(times[times <= path.x[-1]])
        panda.check(samples, "This throw", "Lower its speed, or its yaw.", self._arms)
        return path, times[EVERY + len(before) + throw.release]

    @property
    def _newest(self) -> Reading:
        return self._joints.newest(self._names)

    def _clock(self) -> float:
        return self._joints.clock(self._names[0])

    def _follows(self, path: CubicHermiteSpline, began: float) -> bool:
        newest = self._newest
        recent = np.clip(np.min(newest.stamp) - began - np.linspace(0, LAG, 21), 0, path.x[-1])
        return bool(np.abs(path(recent) - newest.position).max(axis=1).min() < ASTRAY)

    def _await(self, path: CubicHermiteSpline, began: float, release: float) -> None:
        """Return at the release, if the arm follows. A controller drops a message that it cannot
        run without a word to the sender."""
        while (left := began + release - self._clock()) > 0 and self._follows(path, began):
            if perf_counter() - np.min(self._newest.arrived) > SILENCE:
                raise self._silent()
            sleep(min(left / 2, 0.002))
        newest = self._newest
        planned = path(np.min(newest.stamp) - began)
        moved, wanted = np.abs([newest.position, planned] - path(0)).max(axis=1)
        if left > 0 or moved < wanted / 4 - 0.001:
            raise InputError(
                f"The arm does not follow {self._topic}, so the ball was kept. Activate its "
                "controller for just these joints, at full speed."
            )
        if -left > CRUISE:
            raise InputError("The moment to let go was missed. Lighten this computer's load.")

    def _silent(self) -> InputError:
        return InputError(
            f"{self._joints.topic} gives no stamped readings of the arm now. Start the robot, or "
            "resume its simulation."
        )

    def _stop(self, path: CubicHermiteSpline, began: float) -> None:
        """Brake evenly. ROS 2 rejects the empty trajectory that stops ROS 1's controller."""
        pose, seconds = np.array(self._newest.position), BRAKING
        if self._follows(path, began):
            now = np.clip(self._clock() - began, 0, path.x[-1])
            seconds = np.clip(path.x[-1] - now, 0.05, BRAKING)
            pose = path(now) + path(now, 1) * seconds / 2
        self._send([seconds], [pose], np.zeros((1, 7)), 0)

    def _send(self, times: Any, angles: Any, speeds: Any, stamp: float) -> None:
        """The `times` count from `stamp`, or if that is 0 from when the message arrives."""
        point, duration = message(f"{TRAJECTORY}Point"), self._node.duration
        points = [
            point(positions=q.tolist(), velocities=v.tolist(), time_from_start=duration(t))
            for t, q, v in zip(times, angles, speeds, strict=True)
        ]
        trajectory = message(TRAJECTORY)(joint_names=self._names, points=points)
        trajectory.header.stamp = duration(stamp, "Time")
        self._publish(trajectory)
