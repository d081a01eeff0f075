"""Costs of the distance from a point, as functions of batches: (..., rows, particles)."""

from math import inf, pi

from fewtries.core import Array, namespace, sin
from fewtries.costs.points import Point
from fewtries.trees import static, tree


@tree
class Well:
    target: Point
    width: Array
    shape: str = static()

    @property
    def ceiling(self) -> float:
        return inf if self.shape == "quadratic" else 1

    def __call__(self, states: Array, actions: Array) -> Array:
        distance = self.distance(states, actions)
        if self.shape == "quadratic":
            return distance
        drop = namespace(states).expm1(-distance / 2)
        return 1 + drop if self.shape == "obstacle" else -drop

    def distance(self, states: Array, actions: Array) -> Array:
        """The squared distance from the target, in widths."""
        errors = zip(self.target.angles, self.target.errors(states, actions), strict=True)
        chords = [2 * sin(error / 2) if angle else error for angle, error in errors]
        return sum((chord / self.width[i]) ** 2 for i, chord in enumerate(chords))

    def surrogate(self, states: Array, actions: Array) -> Array:
        if self.shape == "obstacle":
            return 0 * states[..., 0, :]
        return namespace(states).sqrt(1 + self.distance(states, actions))

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        """A cost with the same minimum that is easier to descend.

        It slopes at any distance, however narrow the cost. And it measures an angle to the copies
        of its target on either side of the `first` state, so that spinning through them never pays.
        """
        if self.shape == "obstacle":
            return self(states, actions)
        distance = self._unwound(states, actions, first)
        return distance if self.shape == "quadratic" else namespace(states).sqrt(1 + distance)

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        if self.shape != "obstacle":
            return []
        return [2 - 2 * namespace(states).sqrt(self.distance(states, actions) + 1e-12)]

    def _unwound(self, states: Array, actions: Array, first: Array) -> Array:
        xp, distance, at_first = namespace(states), 0, self.target.errors(first, actions)
        for i, error in enumerate(self.target.errors(states, actions)):
            if self.target.angles[i]:
                error = xp.abs(error - 2 * pi * xp.floor(at_first[i] / (2 * pi)) - pi) - pi
            distance += (error / self.width[i]) ** 2
        return distance
