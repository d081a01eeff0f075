"""Straight moves in joint space that a time-optimal planner repeats exactly.

Such a planner, as franky's is, takes a goal and each joint's limits. With limits in proportion to
each joint's way there is one fastest motion: the same S-curve in every joint. So the motion is
known here, and can be checked, before it runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np

from fewtries.core import InputError
from fewtries.robots import panda
from fewtries.robots.panda import BOTH, STEP, Limits
from fewtries.robots.throws import CRUISE, Throw, dip

SMOOTHING, EFFORT = 0.055, 0.9
"""Seconds that a change of acceleration takes; a throw's share of the greatest acceleration."""

GENTLE_SPEED, GENTLE_RAMP = 0.5, 0.4  # rad/s and seconds, on the way to a throw's start


@dataclass(frozen=True)
class Stroke:
    """From rest at `start` to rest at `end`. The way would take `seconds` at the top speed, and the
    top speed would take `ramp` seconds at the top acceleration."""

    start: np.ndarray
    end: np.ndarray
    seconds: float
    ramp: float

    @property
    def limits(self) -> np.ndarray:
        """The joints' top speeds, accelerations and jerks, (3, 7)."""
        way = np.abs(self.end - self.start)
        return way / np.cumprod([self.seconds, self.ramp, SMOOTHING])[:, None]

    @property
    def angles(self) -> np.ndarray:
        """A row for each millisecond. The jerk steps at each sum of some of the three spans."""
        spans = np.array([self.seconds, self.ramp, SMOOTHING])
        times = STEP * np.arange(ceil(spans.sum() / STEP) + 1)[:, None]
        steps = np.array(list(product([0, 1], repeat=3)))
        cubes = np.maximum(times - steps @ spans, 0) ** 3 @ (-1) ** steps.sum(axis=1)
        return self.start + np.outer(cubes / (6 * spans.prod()), self.end - self.start)


def throwing(throw: Throw, arms: Sequence[Limits] = BOTH) -> tuple[Stroke, Throw]:
    """The stroke that lets go where `throw` does and as fast, and its own checked samples."""
    pose = throw.angles[throw.release]
    speeds = (throw.angles[throw.release + 1] - throw.angles[throw.release - 1]) / (2 * STEP)
    least = max(np.max(np.abs(speeds) / arm.joints["acceleration"]) for arm in arms) / EFFORT
    ramp = STEP * ceil(max(least, 2 * SMOOTHING) / STEP)
    run_up = ramp + SMOOTHING
    start, seconds = pose - speeds * run_up / 2, run_up + CRUISE
    stroke = Stroke(start, start + speeds * seconds, seconds, ramp)
    angles = panda.check(stroke.angles, "This throw", "Lower its speed, or its yaw.", arms)
    return stroke, Throw(angles, round(run_up / STEP))


def approach(
    pose: np.ndarray, start: np.ndarray, free_below: float, arms: Sequence[Limits] = BOTH
) -> Stroke:
    """A gentle, checked stroke from the arm's `pose` to a throw's `start`."""
    seconds = max(np.abs(start - pose).max() / GENTLE_SPEED, GENTLE_RAMP + 2 * SMOOTHING)
    stroke = Stroke(pose, start, seconds, GENTLE_RAMP)
    what, remedy = "The way to the throw's start", "Guide the arm nearer to it by hand."
    angles = panda.check(stroke.angles, what, remedy, arms)
    if dip(angles) > max(free_below, dip(angles[:1]) + 0.001):
        raise InputError(f"{what} dips {dip(angles):.2f} m below the arm's base. {remedy}")
    return stroke
