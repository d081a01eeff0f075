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
    visited: np.ndarray  # (states, points): as the filter estimated them

    @property
    def process_sd(self) -> np.ndarray:
        return np.pad(self.plant_sd, [(0, self.parts.actuator.size), (0, 0)])

    @property
    def size(self) -> int:
        return self.parts.plant.size + self.parts.actuator.size

    def step(self, state: Array, inputs: Array) -> Array:
        xp, (actuator, plant) = namespace(state), (self.parts.actuator, self.parts.plant)
        held, drive = actuator.step(state[plant.size :], inputs[plant.disturbances :])
        if plant.disturbances:
            drive = xp.concatenate([inputs[: plant.disturbances], drive])
        return xp.concatenate([plant.step(state[: plant.size], drive), held])

    def observe(self, state: Array) -> Array:
        return self.units.physical(state[: len(self.sensor_sd)])

    def start(self, readings: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Hidden speeds are zero, and other hidden states are as near to rest as they can be."""
        actuator, plant = self.parts.actuator, self.parts.plant
        given, action = inputs[: plant.disturbances], inputs[plant.disturbances :]
        state = np.pad(readings, [(0, plant.size - len(readings)), (0, 0)])
        if len(self.hidden):
            point = np.vstack([state, given, action, 0 * action])
            free = np.append(self.hidden, plant.size + len(given) + np.arange(len(action)))
            for _ in range(3):
                moved, slopes = jacobian(lambda x: self._unstopped.step(x[: plant.size], x[plant.size :]) - x[: plant.size], point, free)
                point[free] -= (np.linalg.pinv(slopes.transpose(2, 0, 1), rcond=1e-4) @ moved.T[..., None])[..., 0].T
            seen = self.visited[self.hidden]
            state[self.hidden] = np.clip(point[self.hidden], *np.quantile(seen, [0, 1], axis=1)[..., None])
        return np.vstack([state, actuator.start(actuator.before(action))])

    def sample(self, normal: Normal, n: int) -> Self:
        values = self.parts.values + self.root @ normal(self.root.shape[1], n)
        # The queue keeps its length.
        actuator = self.parts.actuator
        values[0] = np.clip(values[0], np.ceil(actuator.delay) - 1, np.ceil(actuator.delay))
        values[0, 0] = actuator.delay[0]
        return replace(self, parts=self.parts.replaced(values))

    @cached_property
    def hidden(self) -> np.ndarray:
        """The plant's rows that are neither read nor speeds."""
        plant = self.parts.plant
        speeds = plant.mechanics.speeds if plant.mechanics else []
        return np.setdiff1d(np.arange(len(self.sensor_sd), plant.size), speeds).astype(int)

    @cached_property
    def _unstopped(self):
        return self.parts.plant.without_stops()
