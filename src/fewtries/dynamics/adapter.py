"""The baselines' model behind the interface that prediction, diagnosis and the report use."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.dynamics.model import Dynamics
from fewtries.gp import Posterior
from fewtries.models.interface import Normal, Units
from fewtries.trees import take


@dataclass(frozen=True, eq=False)
class OneStep:
    """The state is the readings, the hidden speeds, and the actions that are on their way. See
    `Model` for the methods."""

    dynamics: Dynamics
    rows: list[int]  # of the dynamics' state: all but the goals
    units: Units
    functions: list[np.ndarray] | None = None  # for each GP, the weights of each column's draw
    remainders: np.ndarray | None = None  # (GPs, columns): for what the inducing points miss

    given = Units(np.zeros((0, 1)), np.ones((0, 1)))

    @cached_property
    def _all(self) -> Units:
        """Of all these rows."""
        speeds = self.dynamics.encoder.scale[self.dynamics.readings :] + 1e-12
        return Units(
            np.vstack([self.units.offset, 0 * speeds]), np.vstack([self.units.scale, speeds])
        )

    @cached_property
    def _posteriors(self) -> list[Posterior]:
        return [take(self.dynamics.posterior, i) for i in range(self.dynamics.mixing.shape[1])]

    @property
    def size(self) -> int:
        return len(self.rows) + self.dynamics.memory.delay * len(self.dynamics.memory.rest)

    @property
    def delay(self) -> float:
        return self.dynamics.memory.delay

    @property
    def unseen(self) -> list[int]:
        return [self.rows.index(row) for row in self.dynamics.memory.positions]

    @property
    def stops(self) -> np.ndarray:
        return np.array([-np.inf, np.inf])[:, None, None] + 0 * self.sensor_sd

    @property
    def loads(self) -> np.ndarray:
        return np.zeros((self.size, len(self.sensor_sd)))

    @property
    def process_sd(self) -> np.ndarray:
        sd = self.dynamics.process_sd[self.rows] / self._all.scale + 1e-9
        return np.pad(sd, [(0, self.size - len(sd)), (0, 0)])

    @property
    def sensor_sd(self) -> np.ndarray:
        return self.dynamics.sensor_sd[self.rows[: len(self.units.scale)]] / self.units.scale

    def start(
        self, readings: np.ndarray, given: np.ndarray, action: np.ndarray | None = None
    ) -> np.ndarray:
        memory, count = self.dynamics.memory, readings.shape[1]
        return np.vstack(
            [
                readings,
                np.zeros((len(memory.positions), count)),
                np.tile(memory.rest, (memory.delay, count)),
            ]
        )

    def step(self, state: Array, inputs: Array) -> Array:
        xp, dynamics, n = namespace(state), self.dynamics, len(self.rows)
        queue = xp.concatenate([inputs, state[n:]])
        places = np.eye(len(dynamics.drift))[:, self.rows]
        states = places @ self._all.physical(state[:n])
        features, means = dynamics.inputs(states, queue[-len(inputs) :])
        functions = self.functions or [p.mean.T + 0 * state[:1] for p in self._posteriors]
        outputs = xp.stack(
            [
                p.along(features, weights)[0]
                for p, weights in zip(self._posteriors, functions, strict=True)
            ]
        )
        if self.remainders is not None:
            outputs += self.remainders * xp.sqrt(
                xp.stack([p.remainder(features) for p in self._posteriors])
            )
        following = self._all.normalised(places.T @ dynamics.advance(states, outputs + means))
        return xp.concatenate([following, queue[: -len(inputs)]])

    def observe(self, state: Array) -> Array:
        return self.units.physical(state[: len(self.sensor_sd)])

    def sample(self, normal: Normal, n: int) -> Self:
        functions = [
            posterior.draw(normal(posterior.root.shape[1], n)) for posterior in self._posteriors
        ]
        return replace(self, functions=functions, remainders=normal(len(functions), n))
