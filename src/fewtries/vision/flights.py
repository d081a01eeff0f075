"""Free flights among a ball's sightings: Turcato (2022), section 2.3.1."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

GRAVITY = np.array([0, 0, -9.81])
SHORTEST, PAUSE, TOLERANCE = 0.25, 0.1, 0.04  # seconds, seconds, metres


@dataclass(frozen=True)
class Flight:
    """In the ground frame. `raw` is NaN where the ball was not seen, or was seen wrongly."""

    times: np.ndarray
    smooth: np.ndarray
    raw: np.ndarray


def find_flights(times: np.ndarray, points: np.ndarray) -> list[Flight]:
    """From rows of (x, y, z), NaN where the ball was not seen. The rest of the time it is held."""
    seen, flights, first = np.flatnonzero(np.isfinite(points).all(axis=1)), [], 0
    clock, places = times[seen], points[seen]
    while first < len(seen):
        kept = _falling(clock, places, first)
        if len(kept) and (flight := _flight(times, points, seen[kept])):
            flights.append(flight)
            first = kept[-1]
        first += 1
    return flights


def _flight(times: np.ndarray, points: np.ndarray, kept: np.ndarray) -> Flight | None:
    """A cubic through the sightings, without outliers or the hands' touches at the ends."""
    kept = kept[_in_plane(points[kept])][2:-2]
    used, weights = kept, np.zeros(4)
    for _ in range(4):
        if len(used := kept) < 8:
            return None
        ages = times[used] - times[used].mean()
        weights = polynomial.polyfit(ages, points[used], 3)
        errors = np.abs(polynomial.polyval(ages, weights).T - points[used])
        kept = used[(errors < 5 * np.median(errors, axis=0) + 1e-3).all(axis=1)]
    if np.linalg.norm(2 * weights[2] - GRAVITY) > 5:  # More than any drag: it was held.
        return None
    span = np.arange(used[0], used[-1] + 1)
    smooth = polynomial.polyval(times[span] - times[used].mean(), weights).T
    return Flight(times[span], smooth, np.where(np.isin(span, used)[:, None], points[span], np.nan))


def _falling(times: np.ndarray, points: np.ndarray, first: int) -> np.ndarray:
    """The sightings on a parabola that begins at `first`, if there is one."""
    near = np.arange(first, np.searchsorted(times, times[first] + SHORTEST))
    if len(near) < 6 or times[near[-1]] - times[first] < 0.7 * SHORTEST:
        return near[:0]
    ages = times[near, None] - times[first]
    coasted = points[near] - points[first] - GRAVITY * ages**2 / 2
    speeds = coasted[-4:] / ages[-4:]  # Each of the last few sightings proposes a first speed.
    agree = np.linalg.norm(coasted - speeds[:, None] * ages, axis=2) < TOLERANCE
    kept = near[agree[agree.sum(axis=1).argmax()]]
    if len(kept) < 0.75 * len(near):
        return near[:0]
    while True:
        ahead = np.arange(kept[-1] + 1, times.searchsorted(float(times[kept[-1]]) + PAUSE))
        weights = polynomial.polyfit(times[kept[-40:]] - times[first], points[kept[-40:]], 2)
        errors = polynomial.polyval(times[ahead] - times[first], weights).T - points[ahead]
        if not len(more := ahead[np.linalg.norm(errors, axis=1) < TOLERANCE]):
            return kept
        kept = np.append(kept, more)


def _in_plane(points: np.ndarray) -> np.ndarray:
    """RANSAC for the upright plane that the flight lies in."""
    pairs = points[np.random.default_rng(0).integers(len(points), size=(2, 64)), :2]
    normals = (pairs[1] - pairs[0]) @ [[0, 1], [-1, 0]]
    offsets = np.abs(normals @ points[:, :2].T - np.sum(normals * pairs[0], axis=1, keepdims=True))
    agree = offsets < 0.75 * TOLERANCE * np.linalg.norm(normals, axis=1, keepdims=True)
    best = agree[agree.sum(axis=1).argmax()]
    return best if best.sum() >= 6 else best | True
