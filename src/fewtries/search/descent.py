"""Adam on several policies at once, inside one compiled loop."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import optax

from fewtries.core import Array
from fewtries.dynamics import Dynamics
from fewtries.policies import Policy
from fewtries.search.brief import Scenarios
from fewtries.search.objective import Objective
from fewtries.search.particles import Wiring, pull_back, rollout
from fewtries.trees import WIDE, tree, unflatten

CLIP = 0.7
"""A particle's gradient may reach this share of what the steepest slope adds up to in a trial."""

STRIDE = 61
"""How far the window of scenarios moves at each step. A prime, so that windows seldom repeat."""


@tree
class Stage:
    """A stretch of descent. All of it is data, so that one compiled program serves every stage."""

    first_step: Array
    last_step: Array
    rate: Array
    decay: Array  # of the rate, at each step
    dropout: Array
    tamed: Array  # whether gradients are clipped and normalised
    forgetting: Array  # how many times a gradient falls by 1/e on its way back through a trial
    guided: Array  # (particles,): which descend the cost's guide in place of the cost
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
    dynamics: Dynamics,
    wiring: Wiring,
    objective: Objective,
    scenarios: Scenarios,
    like: Policy,
    stage: Stage,
    progress: Progress,
) -> Progress:
    """`like` holds each member's encoder, and one network of the right shape."""
    members, particles = len(progress.parameters), progress.ends.shape[1]
    steps, pool = len(scenarios.noise.process), scenarios.starts.shape[-1]

    def update(step: Array, progress: Progress) -> Progress:
        offset, done = step * STRIDE % (pool - particles), step - stage.first_step
        drawn = jax.tree.map(
            lambda x: jax.lax.dynamic_slice_in_dim(x, offset, particles, -1), scenarios
        )
        first = jnp.where(stage.resumes, jnp.roll(progress.ends, 1, axis=1), drawn.starts)
        networks = jax.vmap(lambda row: unflatten(row, like.network))(progress.parameters)
        policies = replace(like, network=networks)

        paths = rollout(dynamics, policies, first, drawn.noise, stage.dropout)
        slopes, outcomes = jax.grad(objective.__call__, (0, 1), has_aux=True)(
            paths.states, paths.efforts.astype(float), first, stage.guided
        )
        slopes = _normalised(slopes, wiring.scale, members, stage.tamed)
        taming = jnp.where(stage.tamed, CLIP * steps, jnp.inf), jnp.exp(-stage.forgetting / steps)
        dropout = drawn.noise.dropout, stage.dropout
        gradient = pull_back(wiring, policies, paths, slopes, *taming, dropout)

        rows = [leaf.reshape(members, -1) for leaf in jax.tree.leaves(gradient)]
        pooled = stage.sharing @ jnp.concatenate(rows, axis=1)
        norms = (pooled**2).sum(axis=1, keepdims=True) + 1e-30
        pooled = jnp.where(
            norms < jnp.inf, pooled * jnp.where(stage.tamed, jax.lax.rsqrt(norms), 1), 0
        )
        b2 = jnp.where(stage.tamed, 0.99, 0.999).astype(dynamics.dtype)
        direction, adam = optax.scale_by_adam(b2=b2).update(pooled, progress.adam)
        rate = (stage.rate * stage.decay**done).astype(dynamics.dtype)
        outcomes = progress.outcomes + (outcomes - progress.outcomes) / jnp.minimum(done + 1, 8)
        return Progress(progress.parameters - rate * direction, adam, paths.states[-1], outcomes)

    return jax.lax.fori_loop(stage.first_step, stage.last_step, update, progress)


def _normalised(
    slopes: tuple[Array, Array], scale: Array, members: int, wanted: Array
) -> tuple[Array, Array]:
    """Slopes whose steepest is 1 for each member, so that a cost's units do not matter, and the
    far tail of a narrow cost still leads somewhere."""
    by_state, by_effort = (jnp.where(jnp.isfinite(s), s, 0) for s in slopes)
    sizes = sum(jnp.abs(by_state[:, i] * scale[i]) for i in range(len(scale)))
    steepest = (sizes + jnp.abs(by_effort).sum(axis=1)).max(axis=0).reshape(members, -1)
    steepest = jnp.where(wanted, steepest.max(axis=1).repeat(steepest.shape[1]) + 1e-300, 1)
    return by_state / steepest, by_effort / steepest
