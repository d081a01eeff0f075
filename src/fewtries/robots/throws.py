"""Joint trajectories that take a Panda's grip through the release point at 45 degrees."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, pi

import numpy as np
from numpy.polynomial.polynomial import polyval

from fewtries.core import InputError, lookup, number
from fewtries.robots import panda
from fewtries.robots.panda import STEP

RADIUS, LAUNCH = 0.478, pi / 4
"""The release point's distance from the base's axis, and the launch angle."""

CRUISE = 0.085
"""Seconds of steady speed after the signal to let go, so that a late gripper costs no speed."""


@dataclass(frozen=True)
class Mount:
    """A throw's shape, searched for the greatest `top_speed` that the limits allow.

    The hand tilts along the way. With a fixed tilt, the elbow's speed limit allows 0.95 m/s.
    """

    top_speed: float
    height: float  # of the release point, above the base
    speeding: float  # m/s^2
    braking: float
    tilt: tuple[float, ...]  # a polynomial in the metres past the release point


MOUNTS = {
    "pedestal": Mount(1.45, 0.0, 3.795, 6.277, (-0.636, 1.052, 2.597, -1.159)),
    "table": Mount(1.2, 0.156, 4.762, 5.899, (-0.101, 1.47, 2.154, -2.622)),
}
"""On a pedestal, the run-up dips 0.24 m below the base. On a table it stays above."""


@dataclass(frozen=True)
class Throw:
    """From rest to rest, a row of `angles` every millisecond. The fingers open at `release`."""

    angles: np.ndarray
    release: int

    @property
    def dip(self) -> float:
        return dip(self.angles)

    def check_room(self, free_below: float) -> None:
        if self.dip > free_below:
            raise InputError(
                f"This throw dips {self.dip:.2f} m below the arm's base. On a pedestal, give the "
                f"room there as free_below. On a table, use Toss(mount='table')."
            )


def dip(angles: np.ndarray) -> float:
    """How far the fingers go below the base's plane, with a margin of 3 cm."""
    return 0.03 - panda.grip(angles)[:, 2].min()


def plan(speed: float, yaw: float, path: str = "cartesian", mount: str = "pedestal") -> Throw:
    """A throw at `speed` towards `yaw`, checked against every limit of the Panda."""
    speed = number(speed, "The speed")
    yaw = number(yaw, "The yaw")
    shape = lookup(MOUNTS, mount, "mount")
    what = f"A throw at {speed:g} m/s"
    remedy = f"Keep it within {shape.top_speed} m/s, and the yaw small."
    if abs(speed) > panda.HAND_LIMITS["speed"]:
        raise InputError(f"{what} would pass the hand's speed limit. {remedy}")
    ramp, smoothing, angles_at = lookup(PATHS, path, "path")
    rise = ramp(abs(speed) / shape.speeding / STEP)
    fall = np.linspace(1, 0, 2 + ceil(abs(speed) / shape.braking / STEP))
    shares = np.concatenate([rise, np.ones(smoothing + round(CRUISE / STEP)), fall])
    # A moving mean turns each step of the acceleration into a ramp of bounded jerk.
    travel = speed * STEP * np.cumsum(np.convolve(shares, np.ones(smoothing) / smoothing))
    release = len(rise) + smoothing
    return Throw(
        panda.check(angles_at(travel - travel[release], yaw, shape), what, remedy), release
    )


def move(start: np.ndarray, end: np.ndarray, pace: float = 0.6) -> np.ndarray:
    """A minimum-jerk move between two poses, at the share `pace` of the joints' limits."""
    way, limits = np.abs(end - start), panda.JOINT_LIMITS
    seconds = max(
        0.25, *(1.875 * way / limits["speed"]), *np.sqrt(5.8 * way / limits["acceleration"])
    )
    t = np.linspace(0, 1, ceil(seconds / pace / STEP))[:, None]
    angles = start + (end - start) * t**3 * (10 - 15 * t + 6 * t**2)
    return panda.check(angles, "The move", "Choose other poses, or a slower pace.")


def _line(travel: np.ndarray, yaw: float, shape: Mount) -> np.ndarray:
    """The grip keeps to a straight line: Turcato (2022), equation 2.32."""
    radius, height = RADIUS + travel * np.cos(LAUNCH), shape.height + travel * np.sin(LAUNCH)
    return panda.reach(radius, height, polyval(travel, shape.tilt), yaw)


def _tangent(travel: np.ndarray, yaw: float, shape: Mount) -> np.ndarray:
    """The joints keep the ratios of their speeds at the release: equation 2.8."""
    before, release, after = _line(np.array([-1e-6, 0, 1e-6]), yaw, shape)
    return release + travel[:, None] * (after - before) / 2e-6


def _steady(samples: float) -> np.ndarray:
    return np.linspace(0, 1, 2 + ceil(samples))


def _cubic(samples: float) -> np.ndarray:
    """The speed of equation 2.12, as shares of its last value."""
    t = _steady(0.9 * samples)
    return t + t**2 - t**3


PATHS: dict[str, tuple[Callable, int, Callable]] = {
    "cartesian": (_steady, 31, _line),
    "joint": (_cubic, 55, _tangent),
}
"""The run-up's speeds, the samples that each change of acceleration takes, and the way."""
