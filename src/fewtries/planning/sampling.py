"""The policy for an ensemble. It plans while it runs, so there is next to nothing to search."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewtries.core import Trial
from fewtries.identification.networks import Networks
from fewtries.planning.pipeline import Found
from fewtries.policies.sampler import Sampler
from fewtries.search.objective import Forecast

CURIOSITY = 3.0

FORESEEN = 50
"""A forecast follows so many decisions, and takes the last of them to go on."""


def sampling(networks: Networks, trials: Sequence[Trial], rng: np.random.Generator) -> Found:
    policy = Sampler.of(networks.ensemble, rng)
    forecast = _foreseen(policy, networks.problem.steps, trials)
    curious = (
        (replace(policy, curiosity=CURIOSITY), replace(forecast, sd=2 * forecast.sd))
        if networks.sparse
        else None
    )
    return Found(policy, forecast, "The policy samples plans on that model as it runs.", curious)


def _foreseen(policy: Sampler, steps: int, trials: Sequence[Trial]) -> Forecast:
    """From the last trial's start. One rollout says nothing of the spread, so that is the rewards'."""
    model, memory, rewards, alive = policy.model, np.zeros(policy.size), [], 1.0
    state = np.nan_to_num((trials[-1].states[0] - model.offset) / model.scale)
    members = np.zeros((len(model.changes.first), 1, 1))
    for _ in range(min(FORESEEN, count := -(-steps // model.repeat))):
        action, memory = policy.act(memory, model.offset + model.scale * state)
        memory[0] += model.repeat - 1
        before, state = state, model.step(state + members, action + members).mean(axis=(0, 1))
        reward, failing = model.judged(before[None], action[None], state[None])
        rewards.append(reward[0] / model.repeat)
        alive *= 1 - float(failing[0])
    total = np.sum(rewards) + (count - len(rewards)) * np.mean(rewards[-10:])
    return Forecast(-float(total) / count, float(model.rewards[1]) / model.repeat, 1 - alive)
