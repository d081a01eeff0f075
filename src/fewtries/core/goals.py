"""Entries of the state that say what is wanted, and that the system does not move."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from fewtries.core.checks import InputError, number, numbers


@dataclass(frozen=True)
class Range:
    """A goal that lies anywhere from `low` to `high`, and stays there through a trial."""

    low: float
    high: float

    def __post_init__(self) -> None:
        low = number(self.low, "A range's low")
        vars(self).update(low=low, high=number(self.high, "A range's high", above=low))


Goal = Range | tuple[float, ...]


def checked_goal(name: str, goal: Any, steps: int, dt: float) -> Goal:
    """A `Range`, or a reference's value at each step: given as those, or as a function of time."""
    if isinstance(goal, Range):
        return goal
    path = numbers([goal(t * dt) for t in range(steps + 1)] if callable(goal) else goal, name)
    if path.shape != (steps + 1,) or not np.isfinite(path).all():
        raise InputError(
            f"The goal {name!r} must be a Range(low, high), a function of the time in seconds, or "
            f"{steps + 1} finite numbers, one for each state of a trial."
        )
    return tuple(path.tolist())


def draw_goals(
    goals: Iterable[Goal], steps: int, rng: np.random.Generator, n: int
) -> list[np.ndarray]:
    """Each goal's values through `n` trials, (steps + 1, n).

    Any few successive trials cover the ranges evenly, so that policies scored on different ones can
    be compared. Steps of the square roots of primes do that, from a random phase.
    """
    primes = (k for k in count(2) if all(k % j for j in range(2, k)))
    drawn = []
    for goal, prime in zip(goals, primes, strict=False):
        if isinstance(goal, Range):
            shares = (rng.random() + np.sqrt(prime) * np.arange(n)) % 1
            drawn.append(goal.low + (goal.high - goal.low) * shares)
        else:
            drawn.append(np.c_[list(goal)])
    return [np.broadcast_to(values, (steps + 1, n)) for values in drawn]
