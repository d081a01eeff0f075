"""Joint trajectories that take a Panda's grip through the release point at 45 degrees."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, pi, sqrt

import numpy as np

from fewtries.core import lookup, number
from fewtries.robots import panda
from fewtries.robots.panda import STEP

RADIUS, HEIGHT, LAUNCH = 0.478, 0.0, pi / 4
"""The release point's distance from the base's axis and its height there, and the launch angle."""

TOP_SPEED = 1.45
"""In m/s. The release point, the tilt and the ramps were chosen to make this greatest."""

TILT = np.polynomial.Polynomial([-0.636, 1.052, 2.597, -1.159])
"""The hand's tilt along the line. With a fixed one, the elbow's speed limit allows 0.95 m/s."""

SPEEDING, BRAKING, SMOOTHING = 3.795, 6.277, 31  # m/s^2, m/s^2, samples

CRUISE = 0.085
"""Seconds of steady speed after the signal to let go, so that a late gripper costs no speed."""


@dataclass(frozen=True)
class Throw:
    """From rest to rest, a row of `angles` every millisecond. The fingers open at `release`."""

    angles: np.ndarray
    release: int


def plan(speed: float, yaw: float, path: str = "cartesian") -> Throw:
    """A throw at `speed` towards `yaw`, checked against every limit of the Panda."""
    speed, yaw = number(speed, "The speed"), number(yaw, "The yaw")
    what, remedy = (
        f"A throw at {speed:g} m/s",
        f"Keep it within {TOP_SPEED} m/s, and the yaw small.",
    )
    if abs(speed) > panda.HAND_LIMITS["speed"]:
        panda.check(np.full(7, np.nan), what, remedy)
    ramp, angles_at = lookup(PATHS, path, "path")
    rise = ramp(abs(speed))
    fall = np.linspace(1, 0, 2 + ceil(abs(speed) / BRAKING / STEP))
    shares = np.concatenate([rise, np.ones(SMOOTHING + round(CRUISE / STEP)), fall])
    # A moving mean turns each step of the acceleration into a ramp of bounded jerk.
    travel = speed * STEP * np.cumsum(np.convolve(shares, np.ones(SMOOTHING) / SMOOTHING))
    release = len(rise) + SMOOTHING
    return Throw(panda.check(angles_at(travel - travel[release], yaw), what, remedy), release)


def move(start: np.ndarray, end: np.ndarray, pace: float = 0.6) -> np.ndarray:
    """A minimum-jerk move between two poses, at the share `pace` of the joints' limits."""
    way, limits = np.abs(end - start), panda.JOINT_LIMITS
    seconds = max(
        0.25, *(1.875 * way / limits["speed"]), *np.sqrt(5.8 * way / limits["acceleration"])
    )
    t = np.linspace(0, 1, ceil(seconds / pace / STEP))[:, None]
    angles = start + (end - start) * t**3 * (10 - 15 * t + 6 * t**2)
    return panda.check(angles, "The move", "Choose other poses, or a slower pace.")


def _line(travel: np.ndarray, yaw: float) -> np.ndarray:
    """The grip keeps to a straight line: Turcato (2022), equation 2.32."""
    radius, height = RADIUS + travel * np.cos(LAUNCH), HEIGHT + travel * np.sin(LAUNCH)
    return panda.reach(radius, height, TILT(travel), yaw)


def _tangent(travel: np.ndarray, yaw: float) -> np.ndarray:
    """The joints keep the ratios of their speeds at the release: equation 2.8."""
    before, release, after = _line(np.array([-1e-6, 0, 1e-6]), yaw)
    return release + travel[:, None] * (after - before) / 2e-6


def _steady(speed: float) -> np.ndarray:
    return np.linspace(0, 1, 2 + ceil(speed / SPEEDING / STEP))


def _cubic(speed: float) -> np.ndarray:
    """The speed of equation 2.12, as shares of its last value."""
    t = np.linspace(0, 1, 2 + ceil(sqrt(2) * speed / SPEEDING / STEP))
    return t + t**2 - t**3


PATHS: dict[
    str, tuple[Callable[[float], np.ndarray], Callable[[np.ndarray, float], np.ndarray]]
] = {
    "cartesian": (_steady, _line),
    "joint": (_cubic, _tangent),
}
