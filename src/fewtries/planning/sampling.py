"""The policy for an ensemble. It plans as it runs, with a value and a regulator made here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewtries.core import Array, Trial
from fewtries.identification.ensembles import Networks, Steps
from fewtries.identification.training import BATCH, ROUND, trained, untrained
from fewtries.models.ensemble import Ensemble, Perceptron
from fewtries.models.plant import jacobian
from fewtries.planning.pipeline import Found
from fewtries.planning.riccati import riccati
from fewtries.policies.sampler import Sampler
from fewtries.search.objective import Forecast

CURIOSITY = 3.0

STATES, CHOICES, HELD = 2400, 8, 3
"""The value is fitted on so many states. Each has a choice of actions, which last so many steps."""

SWEEPS, DISCOUNT = 40, 0.92

FORESEEN = 50
"""A forecast follows so many decisions, and takes the last of them to go on."""


def sampling(networks: Networks, trials: Sequence[Trial], rng: np.random.Generator) -> Found:
    model = networks.ensemble
    steps = Steps.of(networks.problem, trials, model.repeat)
    policy = Sampler.of(model, _value(model, steps, rng), _regulator(networks, steps), rng)
    forecast = _foreseen(policy, networks.problem.steps, trials)
    curious = (
        (replace(policy, curiosity=CURIOSITY), replace(forecast, sd=2 * forecast.sd))
        if networks.sparse
        else None
    )
    return Found(policy, forecast, "The policy samples plans on that model as it runs.", curious)


def _value(model: Ensemble, steps: Steps, rng: np.random.Generator) -> Perceptron:
    """By fitted value iteration, on the states of the trials and those that lie a little beyond."""
    members, count = np.zeros((len(model.changes.first), 1, 1), np.float32), steps.actions.shape[1]

    def held(states: np.ndarray) -> tuple[np.ndarray, ...]:
        """The state after a random action has been held, its worth, and the chance of going on."""
        actions = np.sin(rng.uniform(-np.pi, np.pi, (len(states), count))).astype(np.float32)
        parts = [table.reshape(len(members), -1, table.shape[1]) for table in (states, actions)]
        total, alive = 0.0, 1.0
        for _ in range(HELD):
            before, parts[0] = parts[0], model.step(*parts)
            worth, going = model.worth(before, parts[1], parts[0])
            total, alive = total + alive * worth / HELD, alive * going
        return parts[0].reshape(states.shape), np.ravel(total), np.ravel(alive)

    best = 1 + 10 * (steps.rewards > np.quantile(steps.rewards, 0.97))
    seen = (rng.choice(steps.after, STATES // 2, p=best / best.sum()) - model.offset) / model.scale
    states = np.vstack([seen, held(held(seen.astype(np.float32))[0])[0]]).astype(np.float32)
    after, worths, alive = held(states.repeat(CHOICES, axis=0))
    # The network gives a step's mean worth from now on, between the least and the greatest.
    low, span = min(worths.min(), 0), max(worths.max(), 0) - min(worths.min(), 0) + 1e-6
    least = (worths.min() - low) / span * alive.min()

    def draw(network: Perceptron) -> tuple[np.ndarray, np.ndarray]:
        later = low + span * np.clip(network(after)[:, 0], least, 1)
        targets = ((1 - DISCOUNT) * worths + DISCOUNT * alive * later - low) / span
        rows = rng.integers(STATES, size=(ROUND, BATCH))
        return states[rows], targets.reshape(STATES, -1).max(axis=1)[rows]

    network = untrained(rng, [states.shape[1], 64, 64, 1])
    network.last[0] = (worths.mean() - low) / span
    network = trained(_squared_error, network, draw, SWEEPS)
    last = span * network.last + low * (np.arange(len(network.last)) == 0)[:, None]
    return replace(network, last=(HELD / (1 - DISCOUNT) * last).astype(np.float32))


def _squared_error(network: Perceptron, inputs: Array, targets: Array) -> Array:
    return ((network(inputs)[:, 0] - targets) ** 2).mean()


def _regulator(networks: Networks, steps: Steps) -> np.ndarray:
    """(1 + states, actions): the LQR at the rest that lies nearest to the best step so far."""
    model = networks.ensemble
    n, members = len(model.offset), np.zeros((len(model.changes.first), 1, 1))
    moves = np.linalg.norm((steps.after - steps.before) / model.scale / model.pace, axis=1)
    best = np.argmax(steps.rewards / model.rewards[1] - 0.1 * moves - 1e9 * steps.failed)
    point = np.append((steps.after[best] - model.offset) / model.scale, 0 * steps.actions[best])

    def change(points: np.ndarray) -> np.ndarray:
        rows = points.T + members
        return model.step(rows[..., :n], rows[..., n:]).mean(axis=0).T - points[:n]

    slopes = np.zeros((n, len(point)))
    for _ in range(6):  # Damped steps of Gauss and Newton
        drift, slopes = (
            table[..., 0] for table in jacobian(change, point[:, None], np.arange(len(point)))
        )
        point -= slopes.T @ np.linalg.solve(
            slopes @ slopes.T + np.diag(0.01 * model.pace**2), drift
        )
    a, b, q = np.eye(n) + slopes[:, :n], slopes[:, n:], np.diag(1.0 * ~networks.fixed)
    gains = -(riccati([a], [b], [q], 3 * np.eye(b.shape[1]), [60])[0][0] @ a).T
    return np.nan_to_num(np.vstack([point[n:] - point[:n] @ gains, gains]))


def _foreseen(policy: Sampler, steps: int, trials: Sequence[Trial]) -> Forecast:
    """From the last trial's start. One rollout has no spread, so the sd is the rewards'."""
    model, memory, rewards, alive = policy.model, np.zeros(policy.size), [], 1.0
    state = np.nan_to_num((trials[-1].states[0] - model.offset) / model.scale)
    members = np.zeros((len(model.changes.first), 1, 1))
    for _ in range(min(FORESEEN, count := -(-steps // model.repeat))):
        action, memory = policy.act(memory, model.offset + model.scale * state)
        memory[0] += model.repeat - 1
        before, state = state, model.step(state + members, action + members).mean(axis=(0, 1))
        reward, failing = model.judged(before[None], action[None], state[None])
        rewards.append(alive * reward[0] / model.repeat)
        alive *= 1 - float(failing[0])
    total = np.sum(rewards) + (count - len(rewards)) * np.mean(rewards[-10:])
    return Forecast(-float(total) / count, float(model.rewards[1]) / model.repeat, 1 - alive)
