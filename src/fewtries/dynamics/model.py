"""The learned step from a state and an action to the next state."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Encoder, Memory, namespace, times
from fewtries.dynamics.priors import Physics
from fewtries.gp import Posterior
from fewtries.trees import cast, tree


@tree
class Noise:
    """All that is random in a batch of rollouts. Particles are the last axis.

    A particle either keeps one function drawn from each GP, or draws anew at every step.
    """

    functions: Array  # (outputs, functions, particles), or None
    marginals: Array  # (steps, outputs, particles), in sds from the GP's mean; or None
    process: Array  # (steps, states, particles), added to the state
    sensor: Array  # (steps, states, particles), added to what the policy sees
    dropout: Array = None  # (steps, particles): keys that say which units drop out


@tree
class Known:
    """A user's physics, in the GPs' units."""

    physics: Physics
    encoder: Encoder  # of the basis functions' values
    selection: Array  # (outputs, states): from a nominal change to the GPs' prior means

    def __call__(self, states: Array, efforts: Array) -> Array:
        """More inputs for the GPs, and then the GPs' prior means."""
        basis, changes = self.physics(states, efforts)
        return jnp.concatenate([self.encoder(basis), times(self.selection, changes)])


@tree
class Dynamics:
    """change = drift @ state + bias + mixing @ gp(features, effort).

    In a full-state model each GP gives one state's change, and `drift` is zero. Under speed
    integration the GPs give the speeds' changes, and the positions follow from the speeds. The
    state is the readings and then any hidden speeds; the effort is the one that has arrived.
    """

    encoder: Encoder
    posterior: Posterior  # with a first axis of outputs
    drift: Array  # (states, states)
    bias: Array  # (states, 1)
    mixing: Array  # (states, outputs)
    process_sd: Array  # (states, 1)
    sensor_sd: Array  # (states, 1)
    memory: Memory  # what a controller needs for this system
    known: Known | None

    @property
    def dtype(self) -> np.dtype:
        """What the GPs compute in. States stay float64, as they may lie far from zero."""
        return self.posterior.mean.dtype

    @property
    def readings(self) -> int:
        """How many of the states are measured."""
        return len(self.drift) - len(self.memory.positions)

    def astype(self, dtype: np.dtype) -> Self:
        return replace(self, posterior=cast(self.posterior, dtype))

    def outputs(self, states: Array, efforts: Array, noise: Noise) -> tuple[Array, Array]:
        """The GPs' values under one step's `noise`, and their slopes by the state or effort behind
        each feature and each effort."""
        inputs, means = self.inputs(states, efforts)
        lasting, features = noise.functions is not None, len(self.encoder.gain)
        sample = jax.vmap(Posterior.along if lasting else Posterior.beside, (0, None, 0))
        values, raw = sample(
            self.posterior, inputs, noise.functions if lasting else noise.marginals
        )
        chain = [self.encoder.slopes(inputs[:features]), jnp.ones(efforts.shape, self.dtype)]
        slopes = raw[:, : features + len(efforts)] * jnp.concatenate(chain)
        if self.known:
            identity = jnp.eye(len(values))[..., None] * jnp.ones(values.shape[1])
            weights = jnp.concatenate([raw[:, slopes.shape[1] :], identity], axis=1)
            by_state, by_effort = jax.vmap(jax.vjp(self.known, states, efforts)[1])(weights)
            slopes = slopes.at[:, : len(states)].add(by_state.astype(self.dtype))
            slopes = slopes.at[:, features:].add(by_effort.astype(self.dtype))
        return values + means, slopes

    def advance(self, states: Array, outputs: Array) -> Array:
        return states + self.bias + times(self.drift, states) + times(self.mixing, outputs)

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

    def inputs(self, states: Array, efforts: Array) -> tuple[Array, Array]:
        """The GPs' inputs and prior means."""
        xp, parts, means = namespace(states), [self.encoder(states), efforts], 0
        if self.known:
            more, means = xp.split(
                xp.asarray(self.known(states, efforts)), [len(self.known.encoder.gain)]
            )
            parts.append(more)
        return xp.concatenate([part.astype(self.dtype) for part in parts]), means
