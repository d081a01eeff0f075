"""Rolling particles through the model, and a cost's gradient back along their paths.

This is the reparameterised estimate of Turcato (2022), equations 1.29 to 1.43. Several policies run
side by side, each on its own block of the particles: encoders and networks have a first axis of
members. A particle's rows are the model's state, and then what its controller's memory holds.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, times
from fewtries.dynamics import Dynamics, Noise
from fewtries.policies import Dropout, Network, Policy
from fewtries.trees import cast, tree


@tree
class Rollout:
    """Each array is (steps, ..., particles). Slopes are by what lies behind each input."""

    states: Array  # after the step
    efforts: Array
    features: Array  # of the policy
    gains: Array  # the slopes of the policy's outputs
    slopes: Array  # of the GPs


def rollout(
    dynamics: Dynamics, policies: Policy, first: Array, noise: Noise, dropout: Array = 0.0
) -> Rollout:
    """The paths from `first`, (rows, particles). `dropout` is its rate, if `noise` has its keys."""
    members, memory, size = len(policies.encoder.gain), dynamics.memory, len(dynamics.drift)
    block = first.shape[1] // members
    encoder = jax.tree.map(lambda array: array[..., 0].T.repeat(block, axis=1), policies.encoder)
    laws = jax.vmap(lambda network: network.bind())(policies.network)

    def step(rows: Array, drawn: Noise) -> tuple[Array, Rollout]:
        states, held = rows[:size], rows[size:]
        seen = memory.see((states + drawn.sensor)[: dynamics.readings], held)
        features = encoder(seen).astype(dynamics.dtype)
        blocks = features.reshape(len(features), members, block)
        keys = None if drawn.dropout is None else drawn.dropout.reshape(members, block)
        acted = jax.vmap(
            lambda law, x, keys: law(x, _dropout(keys, dropout, x.dtype)), (0, 1, 0), -2
        )(laws, blocks, keys)
        outputs, gains = (array.reshape(*array.shape[:-2], -1) for array in acted)
        efforts = jnp.tanh(outputs)
        drawn = replace(drawn, functions=noise.functions)
        outputs, slopes = dynamics.outputs(states, memory.applied(held, efforts), drawn)
        states = dynamics.advance(states, outputs) + drawn.process
        rows = jnp.concatenate([states, memory.keep(seen, efforts)])
        return rows, Rollout(rows, efforts, features, gains * encoder.slopes(features), slopes)

    return jax.lax.scan(step, first, replace(noise, functions=None))[1]


@tree
class Wiring:
    """The transposes of a step's linear parts, for the way back. Made once, outside the loop."""

    to_outputs: Array  # from the next rows
    to_efforts: Array  # from the next rows and the GPs' inputs
    to_rows: Array  # from those and the policy's features
    scale: Array  # how much each row varies; zero for the memory's

    @classmethod
    def of(cls, dynamics: Dynamics) -> "Wiring":
        memory, angles, size = dynamics.memory, list(dynamics.encoder.angles), len(dynamics.drift)
        cuts = np.cumsum([size, memory.size, len(memory.rest)])
        states, held, efforts, outputs = np.split(np.eye(cuts[-1] + dynamics.mixing.shape[1]), cuts)
        seen = memory.see(states[: dynamics.readings], held)
        following = [dynamics.advance(states, outputs) - dynamics.bias, memory.keep(seen, efforts)]
        inputs = [states, states[angles], memory.applied(held, efforts)]
        back = np.vstack([*following, *inputs, seen, seen[angles]]).T.astype(dynamics.dtype)
        return cls(
            to_outputs=back[cuts[2] :, : cuts[1]],
            to_efforts=back[cuts[1] : cuts[2], : -len(seen) - len(angles)],
            to_rows=back[: cuts[1]],
            scale=np.pad(dynamics.encoder.scale, [(0, memory.size), (0, 0)]),
        )


def pull_back(
    wiring: Wiring,
    policies: Policy,
    paths: Rollout,
    slopes: tuple[Array, Array],
    limit: Array = jnp.inf,
    discount: Array = 1.0,
    dropout: tuple[Array, Array] = (None, 0.0),
) -> Network:
    """The gradient by the networks' parameters, given a cost's `slopes` by rows and efforts.

    Autodiff would go back through the network and the GPs at each step. Here the loop holds only a
    few small products, and the network is differentiated for all steps at once.

    A few chaotic particles would own the gradient. So at each step a particle's gradient is clipped
    to `limit`, in units of the states' scales, and multiplied by `discount`. `dropout` is the
    rollout's keys and rate.
    """
    dtype = paths.efforts.dtype
    scale = (wiring.scale / limit).astype(dtype)

    def step(later: Array, inputs: tuple[Rollout, Array, Array]) -> tuple[Array, Array]:
        at, by_row, by_effort = inputs
        later = later * jnp.asarray(discount, dtype) + by_row
        size = sum((later[i] * scale[i]) ** 2 for i in range(len(scale)))
        later *= jax.lax.rsqrt(jnp.maximum(size, 1))
        known = jnp.concatenate([later, times(at.slopes.swapaxes(0, 1), wiring.to_outputs @ later)])
        by_output = (by_effort + times(wiring.to_efforts, known)) * (1 - at.efforts**2)
        by_feature = times(at.gains.swapaxes(0, 1), by_output)
        return wiring.to_rows @ jnp.concatenate([known, by_feature]), by_output

    last = jnp.zeros(paths.states.shape[1:], dtype)
    _, by_output = jax.lax.scan(step, last, (paths, *cast(slopes, dtype)), reverse=True)
    return _to_parameters(policies, paths.features, by_output, *dropout)


def _to_parameters(
    policies: Policy, features: Array, by_output: Array, keys: Array, rate: Array
) -> Network:
    """All steps at once, unless one step's particles already fill the cache."""
    steps, _, particles = features.shape
    batches, members = steps if particles > 256 else 1, len(policies.encoder.gain)

    def arranged(array: Array) -> Array:
        """(steps, rows, particles) to (batches, members, rows, columns)."""
        blocks = array.reshape(batches, steps // batches, -1, members, particles // members)
        return blocks.transpose(0, 3, 2, 1, 4).reshape(batches, members, blocks.shape[2], -1)

    def one(network: Network, features: Array, by_output: Array, keys: Array) -> Network:
        keys = None if keys is None else keys[0]
        return network.gradient(features, _dropout(keys, rate, features.dtype), by_output)

    batched = jax.tree.map(arranged, (features, by_output, keys))
    gradients = jax.lax.map(lambda batch: jax.vmap(one)(policies.network, *batch), batched)
    return jax.tree.map(lambda gradient: gradient.sum(axis=0), gradients)


def _dropout(keys: Array, rate: Array, dtype: np.dtype) -> Dropout | None:
    return None if keys is None else Dropout(keys, jnp.asarray(rate, dtype))
