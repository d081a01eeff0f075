"""Rolling particles through the model, and a cost's gradient back along their paths.

This is the reparameterised estimate of Turcato (2022), equations 1.29 to 1.43. Several policies run
side by side, each on its own block of the particles: their arrays have a first axis of members.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, times
from fewtries.dynamics import Dynamics, Noise
from fewtries.policies import Network, Policy
from fewtries.trees import cast, tree


@tree
class Rollout:
    """Each array is (steps, ..., particles). Slopes are by what lies behind each input."""

    states: Array  # after the step
    efforts: Array
    seen: Array  # the policy's features
    gains: Array  # the slopes of the policy's outputs
    slopes: Array  # of the GPs


def rollout(dynamics: Dynamics, policies: Policy, first: Array, noise: Noise) -> Rollout:
    """The paths from `first`, (states, particles)."""
    members = len(policies.encoder.gain)
    block = first.shape[1] // members
    encoder = jax.tree.map(lambda array: array[..., 0].T.repeat(block, axis=1), policies.encoder)
    laws = jax.vmap(lambda network: network.bind())(policies.network)

    def step(states: Array, drawn: Noise) -> tuple[Array, Rollout]:
        seen = encoder(states + drawn.sensor).astype(dynamics.dtype)
        blocks = seen.reshape(len(seen), members, block)
        acted = jax.vmap(lambda law, features: law(features), (0, 1), -2)(laws, blocks)
        outputs, gains = (array.reshape(*array.shape[:-2], -1) for array in acted)
        efforts = jnp.tanh(outputs)
        states, slopes = dynamics.step(states, efforts, replace(drawn, functions=noise.functions))
        return states, Rollout(states, efforts, seen, gains * encoder.slopes(seen), slopes)

    return jax.lax.scan(step, first, replace(noise, functions=None))[1]


def pull_back(
    dynamics: Dynamics,
    policies: Policy,
    paths: Rollout,
    slopes: tuple[Array, Array],
    limit: Array = jnp.inf,
    discount: Array = 1.0,
) -> Network:
    """The gradient by the networks' parameters, given a cost's `slopes` by states and efforts.

    Autodiff would go back through the network and the GPs at each step. Here the loop holds only a
    few small products, and the network is differentiated for all steps at once.

    A few chaotic particles would own the gradient. So at each step a particle's gradient is clipped
    to `limit`, in units of the states' scales, and multiplied by `discount`.
    """
    dtype, size, features = dynamics.dtype, paths.states.shape[1], paths.seen.shape[1]
    sources = np.eye(size)[:, [*range(size), *dynamics.encoder.angles]]  # of the features
    to_earlier = jnp.concatenate([np.eye(size) + dynamics.drift.T, sources], axis=1).astype(dtype)
    to_outputs = dynamics.mixing.T.astype(dtype)
    scale = (dynamics.encoder.scale / limit).astype(dtype)

    def step(later: Array, inputs: tuple[Rollout, Array, Array]) -> tuple[Array, Array]:
        at, by_state, by_effort = inputs
        later = later * jnp.asarray(discount, dtype) + by_state
        later *= jax.lax.rsqrt(jnp.maximum(sum((later[i] * scale[i]) ** 2 for i in range(size)), 1))
        by_input = times(at.slopes.swapaxes(0, 1), to_outputs @ later)
        by_output = (by_effort + by_input[features:]) * (1 - at.efforts**2)
        by_feature = by_input[:features] + times(at.gains.swapaxes(0, 1), by_output)
        return to_earlier @ jnp.concatenate([later, by_feature]), by_output

    def by_member(array: Array) -> Array:
        blocks = array.reshape(*array.shape[:2], len(policies.encoder.gain), -1)
        return blocks.transpose(2, 1, 0, 3).reshape(blocks.shape[2], array.shape[1], -1)

    last = jnp.zeros(paths.states.shape[1:], dtype)
    _, by_output = jax.lax.scan(step, last, (paths, *cast(slopes, dtype)), reverse=True)
    gradient = jax.vmap(type(policies.network).gradient)
    return gradient(policies.network, by_member(paths.seen), by_member(by_output))
