"""Adam on several policies at once, inside one compiled loop."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import optax

from fewtries.core import Array
from fewtries.policies import Policy
from fewtries.search.brief import Scenarios
from fewtries.search.episodes import Episode, Manner
from fewtries.trees import WIDE, tree, unflatten

STRIDE = 61
"""How far the window of scenarios moves at each step. A prime, so that windows seldom repeat."""


@tree
class Stage:
    """A stretch of descent. All of it is data, so that one compiled program serves every stage."""

    first_step: Array
    last_step: Array
    rate: Array  # for each parameter
    decay: Array  # of the rate, at each step
    manner: Manner
    resumes: Array  # (particles,): which go on from where their neighbour's last rollout ended
    sharing: Array  # (members, members): copies of one policy pool their gradients


@tree
class Progress:
    parameters: Array  # (members, parameters)
    adam: optax.OptState
    ends: Array  # (states, particles)
    outcomes: Array  # (2, particles): the cost and the violations, as means over a few steps


@partial(jax.jit, compiler_options=WIDE)
def descend(
    episode: Episode,
    scenarios: Scenarios,
    like: Policy,
    stage: Stage,
    progress: Progress,
) -> Progress:
    """`like` holds each member's encoder, and one network of the right shape."""
    members, particles = len(progress.parameters), progress.ends.shape[1]
    pool, dtype, tamed = scenarios.starts.shape[-1], progress.parameters.dtype, stage.manner.tamed

    def update(step: Array, progress: Progress) -> Progress:
        offset, done = step * STRIDE % (pool - particles), step - stage.first_step
        drawn = jax.tree.map(
            lambda x: jax.lax.dynamic_slice_in_dim(x, offset, particles, -1), scenarios
        )
        first = jnp.where(stage.resumes, jnp.roll(progress.ends, 1, axis=1), drawn.starts)
        networks = jax.vmap(lambda row: unflatten(row, like.network))(progress.parameters)
        policies = replace(like, network=networks)

        gradient, outcomes, ends = episode(policies, first, drawn.noise, stage.manner)
        rows = [leaf.reshape(members, -1) for leaf in jax.tree.leaves(gradient)]
        pooled = stage.sharing @ jnp.concatenate(rows, axis=1)
        norms = (pooled**2).sum(axis=1, keepdims=True) + 1e-30
        pooled = jnp.where(norms < jnp.inf, pooled * jnp.where(tamed, jax.lax.rsqrt(norms), 1), 0)
        b2 = jnp.where(tamed, 0.99, 0.999).astype(dtype)
        direction, adam = optax.scale_by_adam(b2=b2).update(pooled, progress.adam)
        rate = (stage.rate * stage.decay**done).astype(dtype)
        outcomes = progress.outcomes + (outcomes - progress.outcomes) / jnp.minimum(done + 1, 8)
        return Progress(progress.parameters - rate * direction, adam, ends, outcomes)

    return jax.lax.fori_loop(stage.first_step, stage.last_step, update, progress)
