"""Rolling particles through the model, and a cost's gradient back along their paths.

This is the reparameterised estimate of Turcato (2022), equations 1.29 to 1.43. Several policies run
side by side, each on its own block of the particles: their arrays have a first axis of members.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Encoder, times
from fewtries.dynamics import Dynamics, Noise
from fewtries.policies import Network, Policy
from fewtries.trees import tree


@tree
class Rollout:
    """Each array is (steps, ..., particles). Step t takes `before[t]` to `states[t]`."""

    before: Array
    states: Array
    efforts: Array
    seen: Array  # the policy's features, (steps, members, features, block)
    slopes: Array  # of each GP by each of its inputs


def rollout(dynamics: Dynamics, policies: Policy, first: Array, noise: Noise) -> Rollout:
    """The paths from `first`, (states, particles)."""
    encoder, laws = _encoder(policies, first), _bind(policies.network)

    def step(states: Array, drawn: Noise) -> tuple[Array, tuple[Array, ...]]:
        seen = encoder(states + drawn.sensor).astype(dynamics.dtype)
        seen = seen.reshape(len(seen), len(policies.encoder.gain), -1).swapaxes(0, 1)
        efforts = _act(laws, seen).swapaxes(0, 1).reshape(-1, states.shape[1])
        states, slopes = dynamics.step(states, efforts, replace(drawn, functions=noise.functions))
        return states, (states, efforts, seen, slopes)

    _, (states, *rest) = jax.lax.scan(step, first, replace(noise, functions=None))
    return Rollout(jnp.concatenate([first[None], states[:-1]]), states, *rest)


def pull_back(
    dynamics: Dynamics,
    policies: Policy,
    noise: Noise,
    paths: Rollout,
    slopes: tuple[Array, Array],
    limit: Array = jnp.inf,
    discount: Array = 1.0,
) -> Network:
    """The gradient by the networks' parameters, given a cost's `slopes` by states and efforts.

    Autodiff would repeat the network's and the GPs' work at each step. Here the loop holds only a
    few small products, and the network is differentiated for all steps at once.

    A few chaotic particles would own the gradient. So at each step a particle's gradient is clipped
    to `limit`, in units of the states' scales, and multiplied by `discount`.
    """
    dtype, (steps, actions, particles) = dynamics.dtype, paths.efforts.shape
    size, (members, features) = paths.states.shape[1], paths.seen.shape[1:3]

    def by_member(array: Array) -> Array:
        blocks = array.reshape(steps, -1, members, particles // members).transpose(2, 1, 0, 3)
        return blocks.reshape(members, array.shape[1], -1)

    def by_step(array: Array) -> Array:
        blocks = array.reshape(members, -1, steps, particles // members).transpose(2, 1, 0, 3)
        return blocks.reshape(steps, -1, particles)

    seen = paths.seen.transpose(1, 2, 0, 3).reshape(members, features, -1)
    efforts, through_network = jax.vjp(lambda n, x: _act(_bind(n), x), policies.network, seen)
    units = [
        jnp.broadcast_to(unit[:, None], efforts.shape) for unit in np.eye(actions, dtype=dtype)
    ]
    gains = jnp.stack([by_step(through_network(unit)[1]) for unit in units], axis=2)
    gains *= _slope(_encoder(policies, paths.states), paths.before + noise.sensor, dtype)[
        :, :, None
    ]
    sources = np.eye(size)[:, [*range(size), *dynamics.encoder.angles]]  # of the features
    to_earlier = jnp.concatenate([np.eye(size) + dynamics.drift.T, sources], axis=1).astype(dtype)
    to_outputs = dynamics.mixing.T.astype(dtype)
    scale = (dynamics.encoder.scale / limit).astype(dtype)

    def step(later: Array, at: tuple[Array, ...]) -> tuple[Array, Array]:
        by_state, by_effort, model, encoding, gains = at
        later = later * jnp.asarray(discount, dtype) + by_state
        later *= jax.lax.rsqrt(jnp.maximum(sum((later[i] * scale[i]) ** 2 for i in range(size)), 1))
        by_input = times(model.swapaxes(0, 1), to_outputs @ later)
        by_effort += by_input[features:]
        by_feature = by_input[:features] * encoding + times(gains, by_effort)
        return to_earlier @ jnp.concatenate([later, by_feature]), by_effort

    encoding = _slope(dynamics.encoder, paths.before, dtype)
    inputs = (*[slope.astype(dtype) for slope in slopes], paths.slopes, encoding, gains)
    _, by_effort = jax.lax.scan(step, jnp.zeros((size, particles), dtype), inputs, reverse=True)
    return through_network(by_member(by_effort))[0]


_bind = jax.vmap(lambda network: network.bind())
_act = jax.vmap(lambda law, features: jnp.tanh(law(features)))


def _encoder(policies: Policy, states: Array) -> Encoder:
    """One encoder with each member's scales in its particles' columns."""
    block = states.shape[-1] // len(policies.encoder.gain)
    return jax.tree.map(lambda array: array[..., 0].T.repeat(block, axis=1), policies.encoder)


def _slope(encoder: Encoder, states: Array, dtype: np.dtype) -> Array:
    """The slope of each feature by the one state that it comes from."""
    return jax.jvp(jax.vmap(encoder), (states,), (jnp.ones_like(states),))[1].astype(dtype)
