"""What descent asks of a model: a gradient for several policies, each on its block of particles."""

from typing import Protocol

import jax
import jax.numpy as jnp

from fewtries.core import Array, Event
from fewtries.dynamics import Dynamics, Flight, Launch, Luck, Slips
from fewtries.policies import Dropout, Network, Policy
from fewtries.search.objective import Objective
from fewtries.search.particles import Wiring, pull_back, rollout
from fewtries.trees import static, tree

CLIP = 0.7
"""A particle's gradient may reach this share of what the steepest slope adds up to in a trial."""


@tree
class Manner:
    """How a gradient is taken. All of it is data, so that one compiled program serves every way."""

    dropout: Array
    tamed: Array  # whether gradients are clipped and normalised
    forgetting: Array  # how many times a gradient falls by 1/e on its way back through a trial
    guided: Array  # (particles,): which descend the cost's guide in place of the cost


class Episode(Protocol):
    def __call__(
        self, policies: Policy, first: Array, noise: Array, manner: Manner
    ) -> tuple[Network, Array, Array]:
        """The gradient, each particle's cost and violation, and its last state."""
        ...


@tree
class Stepwise:
    """Feedback at every step."""

    dynamics: Dynamics
    wiring: Wiring
    objective: Objective

    def __call__(
        self, policies: Policy, first: Array, noise: Array, manner: Manner
    ) -> tuple[Network, Array, Array]:
        members, steps = len(policies.encoder.gain), len(noise.process)
        paths = rollout(self.dynamics, policies, first, noise, manner.dropout)
        slopes, outcomes = jax.grad(self.objective.__call__, (0, 1), has_aux=True)(
            paths.states, paths.efforts.astype(float), first, manner.guided
        )
        slopes = _normalised(slopes, self.wiring.scale, members, manner.tamed)
        taming = jnp.where(manner.tamed, CLIP * steps, jnp.inf), jnp.exp(-manner.forgetting / steps)
        dropout = noise.dropout, manner.dropout
        gradient = pull_back(self.wiring, policies, paths, slopes, *taming, dropout)
        return gradient, outcomes, paths.states[-1]


@tree
class ShotNoise:
    slips: Slips
    luck: Luck
    dropout: Array = None  # (steps, particles), of which a shot uses the first row


@tree
class OneShot:
    """One action, a flight, and the cost at its event: Turcato (2022), equations 2.17 and 2.23."""

    launch: Launch
    flight: Flight
    event: Event
    objective: Objective
    steps: int = static()

    def __call__(
        self, policies: Policy, first: Array, noise: ShotNoise, manner: Manner
    ) -> tuple[Network, Array, Array]:
        members, dtype = len(policies.encoder.gain), noise.luck.functions.dtype

        def act(encoder: Array, network: Network, goals: Array, keys: Array) -> Array:
            dropout = None if keys is None else Dropout(keys, jnp.asarray(manner.dropout, dtype))
            outputs = network.bind()(encoder(goals).astype(dtype), dropout)[0]
            return jnp.tanh(outputs) + jnp.zeros(goals.shape[1])

        def loss(networks: Network) -> tuple[Array, Array]:
            goals = first[jnp.array(self.launch.goals, int)]
            goals = goals.reshape(len(goals), members, first.shape[1] // members)
            keys = None if noise.dropout is None else noise.dropout[0].reshape(members, -1)
            efforts = jax.vmap(act, (0, 0, 1, 0), 1)(policies.encoder, networks, goals, keys)
            efforts = efforts.reshape(len(efforts), -1)
            launched = self.launch(first, efforts, noise.slips)
            ends = self.event.state(self.flight.fly(launched, noise.luck, self.steps))
            total, outcomes = self.objective(ends[None], efforts[None], launched, manner.guided)
            return total, outcomes

        gradient, outcomes = jax.grad(loss, has_aux=True)(policies.network)
        return gradient, outcomes, first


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
