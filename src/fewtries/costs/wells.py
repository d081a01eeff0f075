"""The named costs as functions of batches: states and actions are (..., rows, particles)."""

from math import inf, pi

import numpy as np

from fewtries.core import Array, namespace, sin
from fewtries.trees import static, tree


@tree
class Well:
    target: Array
    width: Array
    weight: Array
    rows: tuple[int, ...] = static()  # of the state and the action, stacked
    goals: tuple[int | None, ...] = static()  # for each, a row that holds its target, if any
    angles: tuple[int, ...] = static()
    shape: str = static()

    def __call__(self, states: Array, actions: Array) -> Array:
        distance = self.distance(states, actions)
        if self.shape == "quadratic":
            return self.weight * distance
        drop = namespace(states).expm1(-distance / 2)
        return self.weight * (1 + drop if self.shape == "obstacle" else -drop)

    def distance(self, states: Array, actions: Array) -> Array:
        """The squared distance from the target, in widths."""
        errors = zip(self.rows, self.errors(states, actions), strict=True)
        chords = [2 * sin(error / 2) if row in self.angles else error for row, error in errors]
        return sum((chord / self.width[i]) ** 2 for i, chord in enumerate(chords))

    def errors(self, states: Array, actions: Array) -> list[Array]:
        def pick(row: int) -> Array:
            size = states.shape[-2]
            return states[..., row, :] if row < size else actions[..., row - size, :]

        pairs = enumerate(zip(self.rows, self.goals, strict=True))
        return [
            pick(row) - (self.target[i] if goal is None else pick(goal)) for i, (row, goal) in pairs
        ]

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        """A cost with the same minimum that is easier to descend.

        It slopes at any distance, however narrow the cost. And it measures an angle to the copies
        of its target on either side of the `first` state, so that spinning through them never pays.
        """
        if self.shape == "obstacle":
            return self(states, actions)
        distance = self._unwound(states, actions, first)
        return self.weight * (
            distance if self.shape == "quadratic" else namespace(states).sqrt(1 + distance)
        )

    def _unwound(self, states: Array, actions: Array, first: Array) -> Array:
        xp, distance, at_first = namespace(states), 0, self.errors(first, actions)
        for i, (row, error) in enumerate(zip(self.rows, self.errors(states, actions), strict=True)):
            if row in self.angles:
                error = xp.abs(error - 2 * pi * xp.floor(at_first[i] / (2 * pi)) - pi) - pi
            distance += (error / self.width[i]) ** 2
        return distance


@tree
class Mixture:
    wells: tuple[Well, ...]

    @property
    def ceiling(self) -> float:
        return sum(inf if well.shape == "quadratic" else float(well.weight) for well in self.wells)

    def __call__(self, states: Array, actions: Array) -> Array:
        return sum(well(states, actions) for well in self.wells)

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        return sum(well.guide(states, actions, first) for well in self.wells)

    def surrogate(self, states: Array, actions: Array) -> Array:
        xp, wanted = namespace(states), [well for well in self.wells if well.shape != "obstacle"]
        return sum(
            (w.weight * xp.sqrt(1 + w.distance(states, actions)) for w in wanted),
            0 * states[..., 0, :],
        )

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        xp, obstacles = namespace(states), [w for w in self.wells if w.shape == "obstacle"]
        return [2 - 2 * xp.sqrt(well.distance(states, actions) + 1e-12) for well in obstacles]
