"""One step of all that lies between the actuator and the sensors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.models.attitude import Attitude
from fewtries.models.mechanics import Mechanics
from fewtries.models.residual import Residual

NUDGE = 1e-6
"""The step of the forward differences that give Jacobians."""


@dataclass(frozen=True, eq=False)
class Plant:
    """The state is normalised: the readings, and then any hidden states.

    Its inputs are the measured disturbances, and then the actuator's drive. The residual gives a
    forcing for each row, which is a force for a joint's speed, and else the row's change.
    """

    residual: Residual
    mechanics: Mechanics | None
    stops: np.ndarray  # (2, states, 1): the lower and the upper end stops
    disturbances: int
    known: Callable[[Array, Array], Array] | None = None  # a user's terms, of a state and a drive
    attitudes: tuple[Attitude, ...] = ()

    @property
    def size(self) -> int:
        return self.stops.shape[1]

    @property
    def joints(self) -> np.ndarray:
        """The rows of the joints' positions."""
        return self.mechanics.positions if self.mechanics else np.zeros(0, int)

    def arguments(self, state: Array, inputs: Array) -> tuple[Array, Array, Array]:
        """What the residual is a function of."""
        drive = inputs[self.disturbances :]
        if self.disturbances:
            state = namespace(state).concatenate([state, inputs[: self.disturbances]])
        return state, drive, self.known(state, drive) if self.known else state[:0]

    def step(self, state: Array, inputs: Array, forcing: Array = 0.0) -> Array:
        xp = namespace(state)
        mechanics = self.mechanics
        if self.residual:
            forcing = forcing + self.residual(*self.arguments(state, inputs))
        change = forcing = forcing + 0 * state
        if mechanics:
            moves = mechanics.change(state, inputs[self.disturbances :], forcing[mechanics.speeds])
            change = self._unforced * change + self._joints @ moves
        free = state + change
        for attitude in self.attitudes:
            free = attitude.turned(state, free)
        if not self._stopped:
            return free
        held = xp.minimum(xp.maximum(free, self.stops[0]), self.stops[1])
        if mechanics:  # A joint that hits its stop does not bounce.
            n = len(mechanics.speeds)
            held = held * (1 - self._joints[:, n:] @ (held != free)[mechanics.positions])
        return held

    def linearised(self, state: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """The next state, and its Jacobians by the state, the inputs and the forcing."""
        n, k = len(state), len(inputs)
        forced = self.mechanics.speeds if self.mechanics else np.zeros(0, int)
        point = np.vstack([state, inputs, 0 * state])
        following, slopes = jacobian(
            lambda x: self.step(x[:n], x[n : n + k], x[n + k :]),
            point,
            np.append(range(n + k), n + k + forced),
            self.mechanics.batch if self.mechanics else Mechanics.batch,
        )
        free = (self.stops[0] < following) & (following < self.stops[1])
        by_forcing = np.eye(n)[..., None] * free
        by_forcing[:, forced] = slopes[:, n + k :]
        return following, slopes[:, :n], slopes[:, n : n + k], by_forcing

    def without_stops(self) -> Self:
        return replace(self, stops=unbounded(self.size))

    @cached_property
    def _stopped(self) -> bool:
        return bool(np.isfinite(self.stops).any())

    @cached_property
    def _joints(self) -> np.ndarray:
        assert self.mechanics
        return np.eye(self.size)[:, np.append(self.mechanics.positions, self.mechanics.speeds)]

    @cached_property
    def _unforced(self) -> np.ndarray:
        assert self.mechanics
        return 1.0 - np.isin(range(self.size), self.mechanics.speeds)[:, None]


def unbounded(rows: int) -> np.ndarray:
    """(2, rows, 1): lower and upper bounds at infinity."""
    return np.array([-np.inf, np.inf])[:, None, None] + np.zeros((rows, 1))


def jacobian(
    function: Callable[[np.ndarray], np.ndarray],
    points: np.ndarray,
    rows: np.ndarray,
    batch: int = Mechanics.batch,
) -> tuple[np.ndarray, np.ndarray]:
    """The function's values at the columns `points`, and its Jacobian (outputs, rows, points)."""
    nudges = NUDGE * np.eye(len(points) + 1, len(points), -1)[np.append(0, rows + 1)].T[..., None]
    batches = np.array_split(points, points.shape[1] * nudges.shape[1] // batch + 1, axis=1)
    values = [function((part[:, None] + nudges).reshape(len(points), -1)) for part in batches]
    values = np.concatenate([v.reshape(len(v), nudges.shape[1], -1) for v in values], axis=2)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / NUDGE
