"""The learned step from a state and an action to the next state."""

from dataclasses import replace
from typing import Self

import jax
import numpy as np

from fewtries.core import Array, Encoder, namespace, times
from fewtries.gp import Posterior
from fewtries.trees import cast, take, tree


@tree
class Noise:
    """All that is random in a batch of rollouts. Particles are the last axis.

    A particle either keeps one function drawn from each GP, or draws anew at every step.
    """

    functions: Array  # (outputs, functions, particles), or None
    marginals: Array  # (steps, outputs, particles), in sds from the GP's mean; or None
    process: Array  # (steps, states, particles), added to the state
    sensor: Array  # (steps, states, particles), added to what the policy sees


@tree
class Dynamics:
    """change = drift @ state + bias + mixing @ gp(features, effort).

    In a full-state model each GP gives one state's change, and `drift` is zero. Under speed
    integration the GPs give the speeds' changes, and the positions follow from the speeds.
    """

    encoder: Encoder
    posterior: Posterior  # with a first axis of outputs
    drift: Array  # (states, states)
    bias: Array  # (states, 1)
    mixing: Array  # (states, outputs)
    process_sd: Array  # (states, 1)
    sensor_sd: Array  # (states, 1)

    @property
    def dtype(self) -> np.dtype:
        """What the GPs compute in. States stay float64, as they may lie far from zero."""
        return self.posterior.mean.dtype

    def astype(self, dtype: np.dtype) -> Self:
        return replace(self, posterior=cast(self.posterior, dtype))

    def step(self, states: Array, efforts: Array, noise: Noise) -> tuple[Array, Array]:
        """The next states under one step's `noise`, and the slopes of the GPs by the state or
        effort behind each of their inputs."""
        inputs, lasting = self._inputs(states, efforts), noise.functions is not None
        sample = jax.vmap(Posterior.along if lasting else Posterior.beside, (0, None, 0))
        outputs, slopes = sample(
            self.posterior, inputs, noise.functions if lasting else noise.marginals
        )
        xp, features = namespace(states), inputs[: -len(efforts)]
        slopes *= xp.concatenate([self.encoder.slopes(features), xp.ones_like(efforts)])
        return self._advance(states, outputs) + noise.process, slopes

    def noise(
        self, rng: np.random.Generator, steps: int, particles: int, dtype: np.dtype, lasting: bool
    ) -> Noise:
        """Draws for rollouts in `dtype`. If `lasting`, each particle keeps one function."""
        states, outputs = self.mixing.shape

        def normal(*shape: int) -> np.ndarray:
            return rng.standard_normal((*shape, particles), np.float32).astype(dtype, copy=False)

        rank = self.posterior.root.shape[-1]
        return Noise(
            self.posterior.draw(normal(outputs, rank)).astype(dtype) if lasting else None,
            None if lasting else normal(steps, outputs),
            normal(steps, states) * self.process_sd.astype(dtype),
            normal(steps, states) * self.sensor_sd.astype(dtype),
        )

    def forecast(
        self, state: np.ndarray, efforts: np.ndarray, rng: np.random.Generator, particles: int = 256
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of the readings that follow `state` under `efforts` (actions, steps)."""
        posteriors = [take(self.posterior, i) for i in range(self.mixing.shape[1])]

        def normal(rows: int) -> np.ndarray:
            half = rng.standard_normal((rows, particles // 2))
            return np.hstack([half, -half])  # Mirrored draws keep the mean steady.

        functions = [posterior.draw(normal(posterior.root.shape[1])) for posterior in posteriors]
        remainders = normal(len(posteriors))
        states = state[:, None] + self.sensor_sd * normal(len(state))
        mean, variance = [state], [np.zeros_like(state)]
        for effort in efforts.T:
            inputs = self._inputs(states, np.tile(effort[:, None], particles))
            outputs = [
                posterior.along(inputs, weights)[0] + np.sqrt(posterior.remainder(inputs)) * draws
                for posterior, weights, draws in zip(posteriors, functions, remainders, strict=True)
            ]
            states = self._advance(states, np.array(outputs)) + self.process_sd * normal(len(state))
            mean.append(states.mean(axis=1))
            variance.append(states.var(axis=1) + self.sensor_sd[:, 0] ** 2)
        return np.array(mean), np.sqrt(variance)

    def _inputs(self, states: Array, efforts: Array) -> Array:
        parts = [self.encoder(states), efforts]
        return namespace(states).concatenate([part.astype(self.dtype) for part in parts])

    def _advance(self, states: Array, outputs: Array) -> Array:
        return states + self.bias + times(self.drift, states) + times(self.mixing, outputs)
