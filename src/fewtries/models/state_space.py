"""The default model: an actuator, a plant and sensors, with a Gaussian posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.models.interface import Normal, Units
from fewtries.models.multibody import Multibody
from fewtries.models.parts import Parts
from fewtries.models.plant import Plant, jacobian
from fewtries.models.residual import BEYOND


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The state is the plant's, and then the actuator's. See `Model` for the methods."""

    parts: Parts
    root: np.ndarray  # (parameters, rank): a square root of their covariance
    units: Units
    given: Units
    plant_sd: np.ndarray  # (plant's states, 1)
    sensor_sd: np.ndarray
    changes: np.ndarray  # (states,): the usual size of each one's change in a step
    visited: np.ndarray  # (states, points): as the filter estimated them
    bias: np.ndarray | None = None  # of a sample, (plant's states, n): see `sample`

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
        xp = namespace(state)
        actuator, plant = self.parts.actuator, self.parts.plant
        held, drive = actuator.step(state[plant.size :], inputs[plant.disturbances :])
        if plant.disturbances:
            drive = xp.concatenate([inputs[: plant.disturbances], drive])
        state, forcing = state[: plant.size], 0.0
        if self.bias is not None:
            beyond = abs(self._known.normalised(state)).max(axis=0) - 1
            forcing = self.bias * xp.minimum(xp.maximum(beyond, 0), 3)
        return xp.concatenate([plant.step(state, drive, forcing), held])

    @cached_property
    def _known(self) -> Units:
        """Units in which the visited states reach from -1 to 1. An angle has no range."""
        plant = self.parts.plant
        visited = self.visited[: plant.size]
        low, high = visited.min(axis=1, keepdims=True), visited.max(axis=1, keepdims=True)
        half = (high - low) / 2 + 1e-9
        half[list(plant.residual.encoder.angles)] = 1e30
        return Units((low + high) / 2, half)

    def observe(self, state: Array) -> Array:
        return self.units.physical(state[: len(self.sensor_sd)])

    def start(
        self, readings: np.ndarray, given: np.ndarray, action: np.ndarray | None = None
    ) -> np.ndarray:
        """Hidden speeds are zero, and other hidden states are as near to equilibrium as possible.

        If the plant was running before its trials and there is no first `action`, the action
        before the start is the one that best holds that equilibrium.
        """
        actuator, plant = self.parts.actuator, self.parts.plant.without_stops()
        n = plant.size
        zero = actuator.zero + 0 * readings[:1]
        state = np.pad(readings, [(0, n - len(readings)), (0, 0)])
        point = np.vstack([state, given, zero, 0 * zero])
        actions = n + len(given) + np.arange(len(zero))
        if len(self.hidden) or (action is None and actuator.priming.any()):
            free = np.append(self.hidden, actions)
            for _ in range(3):  # Gauss-Newton steps
                change, slopes = jacobian(lambda x: plant.step(x[:n], x[n:]) - x[:n], point, free)
                inverses = np.linalg.pinv(slopes.transpose(2, 0, 1), rcond=1e-4)
                point[free] -= np.matvec(inverses, change.T).T
                point[actions] = np.clip(point[actions], -1, 1)
        visited = self.visited[self.hidden]
        low, high = visited.min(axis=1, keepdims=True), visited.max(axis=1, keepdims=True)
        point[self.hidden] = np.clip(point[self.hidden], low, high)
        resting = np.where(actuator.priming > 0.25, point[actions], zero)
        before = resting if action is None else actuator.before(action)
        return np.vstack([point[:n], actuator.start(before)])

    @property
    def last_action(self) -> np.ndarray:
        """The rows of the state that hold the previous action."""
        return self.parts.plant.size + np.arange(len(self.parts.actuator.zero))

    @cached_property
    def loaded(self) -> np.ndarray:
        """(readings,): the row on which each one's steady load acts. For a joint it is a force."""
        rows, mechanics = np.arange(len(self.sensor_sd)), self.parts.plant.mechanics
        if mechanics:
            hidden = mechanics.speeds >= len(rows)
            rows[mechanics.positions[hidden]] = mechanics.speeds[hidden]
        return rows

    @property
    def loads(self) -> np.ndarray:
        """(states, readings): how each load enters in a step, in its row's usual change."""
        loads = np.eye(self.size)[:, self.loaded]
        mechanics = self.parts.plant.mechanics
        if mechanics:
            loads[mechanics.positions] += mechanics.rates / 2 * loads[mechanics.speeds]
        return loads * self.changes[self.loaded]

    def with_plant(self, plant: Plant) -> Self:
        return replace(self, parts=replace(self.parts, plant=plant))

    def smoothed(self, steps: float) -> Self:
        """The model for planning. It has no dead band, since the controller compensates that, and
        its dry friction reverses over a range of speeds that is `steps` times as wide."""
        actuator, plant = self.parts.actuator, self.parts.plant
        actuator = replace(actuator, values=actuator.values.copy())
        actuator.dead_band[:] = 0
        mechanics = plant.mechanics and replace(
            plant.mechanics, creep=plant.mechanics.creep * steps
        )
        return replace(self, parts=Parts(actuator, replace(plant, mechanics=mechanics)))

    def within_data(self) -> Self:
        """With monomials that stop growing at the edge of the data, and not somewhat beyond."""
        plant = self.parts.plant
        low, high = plant.residual.reach
        inward = np.nan_to_num(high - low, posinf=0) * (BEYOND - 0.03) / (1 + 2 * BEYOND)
        residual = replace(plant.residual, reach=np.array([low + inward, high - inward]))
        return self.with_plant(replace(plant, residual=residual))

    def sample(self, normal: Normal, n: int) -> Self:
        """Within the range of the data, the model's error is process noise. Beyond that range it
        may be a term that the data were too narrow to show, so there it grows into a bias."""
        values = self.parts.values + self.root @ normal(self.root.shape[1], n)
        # A drawn delay stays within the same whole step, so that the state keeps its size.
        actuator = self.parts.actuator
        values[0] = np.clip(values[0], np.ceil(actuator.delay) - 1, np.ceil(actuator.delay))
        bias = self.plant_sd * normal(len(self.plant_sd), n)
        bias[self.parts.plant.joints] = 0
        bias *= not isinstance(self.parts.plant.mechanics, Multibody)  # A file holds anywhere.
        return replace(self, parts=self.parts.replaced(values), bias=bias)

    @cached_property
    def hidden(self) -> np.ndarray:
        """The plant's rows that are neither read nor speeds."""
        plant = self.parts.plant
        speeds = plant.mechanics.speeds if plant.mechanics else []
        return np.setdiff1d(np.arange(len(self.sensor_sd), plant.size), speeds).astype(int)
