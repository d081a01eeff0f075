"""The default model: an actuator, a plant and sensors, with a Gaussian posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.models.interface import Normal, Units
from fewtries.models.parts import Parts
from fewtries.models.plant import jacobian


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The state is the plant's, and then the actuator's. See `Model` for the methods."""

    parts: Parts
    root: np.ndarray  # (parameters, rank): of their covariance
    units: Units
    given: Units
    plant_sd: np.ndarray  # (plant's states, 1)
    sensor_sd: np.ndarray
    changes: np.ndarray  # (states,): the usual size of each one's change in a step
    visited: np.ndarray  # (states, points): as the filter estimated them

    @property
    def process_sd(self) -> np.ndarray:
        return np.pad(self.plant_sd, [(0, self.parts.actuator.size), (0, 0)])

    @property
    def size(self) -> int:
        return self.parts.plant.size + self.parts.actuator.size

    @property
    def delay(self) -> float:
        return float(self.parts.actuator.delay[0])

    @property
    def unseen(self) -> list[int]:
        return np.flatnonzero(self.loaded != np.arange(len(self.loaded))).tolist()

    @property
    def stops(self) -> np.ndarray:
        return self.parts.plant.stops[:, : len(self.sensor_sd)]

    def step(self, state: Array, inputs: Array) -> Array:
        xp, (actuator, plant) = namespace(state), (self.parts.actuator, self.parts.plant)
        held, drive = actuator.step(state[plant.size :], inputs[plant.disturbances :])
        if plant.disturbances:
            drive = xp.concatenate([inputs[: plant.disturbances], drive])
        return xp.concatenate([plant.step(state[: plant.size], drive), held])

    def observe(self, state: Array) -> Array:
        return self.units.physical(state[: len(self.sensor_sd)])

    def start(
        self, readings: np.ndarray, given: np.ndarray, action: np.ndarray | None = None
    ) -> np.ndarray:
        """Hidden speeds are zero, and other hidden states are as near to rest as they can be.
        Without a first `action`, a plant that was running before its trials has had the one that
        best keeps them so."""
        actuator, plant, n = (
            self.parts.actuator,
            self.parts.plant.without_stops(),
            self.parts.plant.size,
        )
        zero = actuator.zero + 0 * readings[:1]
        point = np.vstack(
            [np.pad(readings, [(0, n - len(readings)), (0, 0)]), given, zero, 0 * zero]
        )
        rows = n + len(given) + np.arange(len(zero))
        for _ in range(3 if len(self.hidden) or (action is None and actuator.priming.any()) else 0):
            free = np.append(self.hidden, rows)
            moved, slopes = jacobian(lambda x: plant.step(x[:n], x[n:]) - x[:n], point, free)
            point[free] -= np.matvec(
                np.linalg.pinv(slopes.transpose(2, 0, 1), rcond=1e-4), moved.T
            ).T
            point[rows] = np.clip(point[rows], -1, 1)
        seen = self.visited[self.hidden]
        point[self.hidden] = np.clip(
            point[self.hidden], seen.min(axis=1)[:, None], seen.max(axis=1)[:, None]
        )
        resting = np.where(actuator.priming > 0.25, point[rows], zero)
        before = resting if action is None else actuator.before(action)
        return np.vstack([point[:n], actuator.start(before)])

    @property
    def last_action(self) -> np.ndarray:
        """The rows that hold it."""
        return self.parts.plant.size + np.arange(len(self.parts.actuator.zero))

    @cached_property
    def loaded(self) -> np.ndarray:
        """(readings,): the row on which each one's steady load acts. For a joint it is a force."""
        rows, mechanics = np.arange(len(self.sensor_sd)), self.parts.plant.mechanics
        if mechanics:
            hidden = mechanics.speeds >= len(rows)
            rows[mechanics.positions[hidden]] = mechanics.speeds[hidden]
        return rows

    @cached_property
    def loads(self) -> np.ndarray:
        """(states, readings): how each load enters in a step. Its unit is its row's usual change."""
        loads, mechanics = np.eye(self.size)[:, self.loaded], self.parts.plant.mechanics
        if mechanics:
            loads[mechanics.positions] += mechanics.rates / 2 * loads[mechanics.speeds]
        return loads * self.changes[self.loaded]

    def smoothed(self, steps: float) -> Self:
        """For planning: with no dead band, which a controller undoes, and with dry
        friction that takes so many times as long to turn over."""
        actuator, plant = self.parts.actuator, self.parts.plant
        actuator = replace(actuator, values=actuator.values.copy())
        actuator.dead_band[:] = 0
        mechanics = plant.mechanics and replace(
            plant.mechanics, creep=plant.mechanics.creep * steps
        )
        return replace(self, parts=Parts(actuator, replace(plant, mechanics=mechanics)))

    def sample(self, normal: Normal, n: int) -> Self:
        values = self.parts.values + self.root @ normal(self.root.shape[1], n)
        # The queue keeps its length.
        actuator = self.parts.actuator
        values[0] = np.clip(values[0], np.ceil(actuator.delay) - 1, np.ceil(actuator.delay))
        return replace(self, parts=self.parts.replaced(values))

    @cached_property
    def hidden(self) -> np.ndarray:
        """The plant's rows that are neither read nor speeds."""
        plant = self.parts.plant
        speeds = plant.mechanics.speeds if plant.mechanics else []
        return np.setdiff1d(np.arange(len(self.sensor_sd), plant.size), speeds).astype(int)
