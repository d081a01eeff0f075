"""The third stage, for a policy that is a network: MC-PILCO's step, with the observer in the loop.

The network first imitates the regulator along the planned paths. Adam then descends the cost of
particles, each of which keeps its own draw of the model.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fewtries.core import Array, Encoder, Memory
from fewtries.planning.collocation import Collocation
from fewtries.planning.evaluator import Outcome, Particles, Starts, closed_loop, rollouts
from fewtries.planning.makers import tracking
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets
from fewtries.policies import Law, Policy
from fewtries.policies.refined import Refined
from fewtries.search import Objective
from fewtries.trees import flatten, unflatten

PARTICLES, ROUNDS, STEPS = 32, 4, 100

Networks = Callable[[np.random.Generator, np.ndarray, int], Any]
"""Gives a random network for some features and a number of actions."""


def refined(
    networks: Networks, setting: Setting, solver: Collocation, start: Starts, targets: Targets
) -> tuple[Law, str]:
    tracker, _ = tracking(setting, solver, start, targets, pushed=False)
    particles = Particles.draw(setting, setting.starts(PARTICLES))
    # Pushed about, the regulator shows what it does beside its path too.
    pushes = 0.1 * setting.model.loads @ setting.rng.standard_normal(particles.sensor.shape)
    states, actions = rollouts(
        setting, [tracker], replace(particles, process=particles.process + pushes)
    )
    seen = np.hstack(
        list(
            np.concatenate(
                [np.vstack([particles.states[None], states[:-1]]), particles.context[:-1]], axis=1
            )
        )
    )
    examples = setting.rng.permutation(seen.shape[1])[:2000]
    seen, actions = seen[:, examples], np.hstack(list(actions))[:, examples]
    encoder = Encoder.fit(seen, tuple(np.flatnonzero(setting.angles).tolist()))
    network = networks(setting.rng, encoder(seen), len(actions))
    policy = Policy(encoder, network, Memory.of(setting.problem)).imitating(seen, actions)

    def made(parameters: Array) -> Refined:
        return Refined(tracker, replace(policy, network=unflatten(parameters, network)))

    descend, field = _descent(setting, particles, made), [flatten(policy.network)]
    for rate in np.geomspace(0.02, 0.003, ROUNDS):
        field.append(np.array(descend(field[-1], rate)))
    judged = Particles.draw(setting, setting.starts(PARTICLES), len(field))
    outcomes = Outcome.of(
        setting, targets, [made(parameters) for parameters in field], judged
    ).split(len(field))
    for outcome in outcomes:
        setting.note(outcome.forecast.cost)
    best = field[int(np.argmin([outcome.loss for outcome in outcomes]))]
    return made(best), "The policy is a network on an observer, refined on particles."


def _descent(setting: Setting, particles: Particles, made: Callable[[Array], Refined]) -> Callable:
    problem, p = setting.problem, setting.readings
    objective = Objective.of(
        problem, setting.cost, setting.worst, setting.units.scale[np.argsort(setting.order)]
    )
    noise = (particles.context[:-1], particles.process, particles.sensor)
    discount = np.exp(-1 / problem.steps)

    def loss(parameters: Array) -> Array:
        policy = made(parameters)

        def step(carry: Any, now: Any) -> tuple[Any, tuple[Array, Array]]:
            (state, memories), action = closed_loop(setting, particles.model, [policy], carry, now)
            state, memory = _clipped(state, discount), _clipped(memories[0].T, discount).T
            return (state, [memory]), (state[:p], action)

        readings, actions = jax.lax.scan(
            step, (particles.states, [np.zeros((PARTICLES, policy.size))]), noise
        )[1]
        states = setting.states(jnp.concatenate([readings, particles.context[1:]], axis=1))
        total = objective(states, actions, states[0], jnp.ones(PARTICLES, bool))[0]
        return (
            total
            / jax.lax.stop_gradient(jnp.abs(total) / (PARTICLES * problem.steps) + 1e-300)
            / problem.steps
        )

    @jax.jit
    def descend(parameters: Array, rate: Array) -> Array:
        adam = optax.scale_by_adam(b2=0.99)

        def update(_: Array, carried: Any) -> Any:
            gradient = jnp.nan_to_num(jax.grad(loss)(carried[0]), posinf=0, neginf=0)
            direction, moments = adam.update(
                gradient / (jnp.linalg.norm(gradient) + 1e-300), carried[1]
            )
            return carried[0] - rate * direction, moments

        return jax.lax.fori_loop(0, STEPS, update, (parameters, adam.init(parameters)))[0]

    return descend


@jax.custom_vjp
def _clipped(columns: Array, discount: float) -> Array:
    """The identity. On the way back, it keeps a few chaotic particles from owning the gradient."""
    return columns


_clipped.defvjp(
    lambda columns, discount: (columns, discount),
    lambda discount, slopes: (
        discount * slopes / jnp.maximum(jnp.linalg.norm(slopes, axis=0) / 3, 1),
        None,
    ),
)
