"""Adam on several policies at once, inside one compiled loop."""

import jax
import jax.numpy as jnp
import optax

from fewtries.core import Array
from fewtries.dynamics import Dynamics, Noise
from fewtries.policies import Policy
from fewtries.search.objective import Objective
from fewtries.search.particles import pull_back, rollout
from fewtries.trees import tree, unflatten

ADAM = optax.scale_by_adam(b2=0.99)

CLIP = 0.7
"""A particle's gradient may reach this share of what the steepest slope adds up to in a trial."""

STRIDE = 61
"""How far the window of scenarios moves at each step. A prime, so that windows seldom repeat."""


@tree
class Scenarios:
    """Random draws made ahead, one to a column: JAX's own generator is slow to compile."""

    starts: Array
    noise: Noise


@tree
class Stage:
    """A stretch of descent. All of it is data, so that one compiled program serves every stage."""

    first_step: Array
    last_step: Array
    rate: Array
    decay: Array  # of the rate, at each step
    forgetting: Array  # how many times a gradient falls by 1/e on its way back through a trial
    guided: Array  # (particles,): which descend the cost's guide in place of the cost
    resumes: Array  # (particles,): which go on from where their neighbour's last rollout ended
    sharing: Array  # (members, members): copies of one policy pool their gradients


@tree
class Progress:
    parameters: Array  # (members, parameters)
    adam: optax.OptState
    ends: Array  # (states, particles)
    costs: Array  # (particles,): a mean over the last few steps


@jax.jit
def descend(
    dynamics: Dynamics,
    objective: Objective,
    scenarios: Scenarios,
    like: Policy,
    stage: Stage,
    progress: Progress,
) -> Progress:
    """`like` holds each member's encoder, and one network of the right shape."""
    members, particles = len(progress.parameters), len(progress.costs)
    steps, pool = len(scenarios.noise.process), scenarios.starts.shape[-1]

    def update(step: Array, progress: Progress) -> Progress:
        offset, done = step * STRIDE % (pool - particles), step - stage.first_step
        drawn = jax.tree.map(
            lambda x: jax.lax.dynamic_slice_in_dim(x, offset, particles, -1), scenarios
        )
        first = jnp.where(stage.resumes, jnp.roll(progress.ends, 1, axis=1), drawn.starts)
        networks = jax.vmap(lambda row: unflatten(row, like.network))(progress.parameters)
        policies = Policy(like.encoder, networks)

        paths = rollout(dynamics, policies, first, drawn.noise)
        slopes, costs = jax.grad(objective.__call__, (0, 1), has_aux=True)(
            paths.states, paths.efforts.astype(float), first, stage.guided
        )
        slopes = _normalised(slopes, dynamics.encoder.scale, members)
        discount = jnp.exp(-stage.forgetting / steps)
        gradient = pull_back(dynamics, policies, paths, slopes, CLIP * steps, discount)

        rows = [leaf.reshape(members, -1) for leaf in jax.tree.leaves(gradient)]
        pooled = stage.sharing @ jnp.concatenate(rows, axis=1)
        pooled *= jax.lax.rsqrt((pooled**2).sum(axis=1, keepdims=True) + 1e-30)
        direction, adam = ADAM.update(jnp.where(jnp.isfinite(pooled), pooled, 0), progress.adam)
        rate = (stage.rate * stage.decay**done).astype(dynamics.dtype)
        costs = progress.costs + (costs - progress.costs) / jnp.minimum(done + 1, 8)
        return Progress(progress.parameters - rate * direction, adam, paths.states[-1], costs)

    return jax.lax.fori_loop(stage.first_step, stage.last_step, update, progress)


def _normalised(slopes: tuple[Array, Array], scale: Array, members: int) -> tuple[Array, Array]:
    """Slopes whose steepest is 1 for each member, so that a cost's units do not matter, and the
    far tail of a narrow cost still leads somewhere."""
    by_state, by_effort = (jnp.where(jnp.isfinite(s), s, 0) for s in slopes)
    sizes = sum(jnp.abs(by_state[:, i] * scale[i]) for i in range(len(scale)))
    steepest = (sizes + jnp.abs(by_effort).sum(axis=1)).max(axis=0).reshape(members, -1)
    steepest = steepest.max(axis=1).repeat(steepest.shape[1]) + 1e-300
    return by_state / steepest, by_effort / steepest
