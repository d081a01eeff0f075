"""Fitting an ensemble to trials with rewards (Chua and others, 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.lib.stride_tricks import sliding_window_view

from fewtries.core import Array, Problem, Trial, complete
from fewtries.identification.summary import listed
from fewtries.identification.survey import ridge, rms
from fewtries.identification.training import BATCH, ROUND, Rounds, trained, untrained
from fewtries.models.ensemble import Ensemble, Perceptron

MEMBERS, UNITS, OUTCOME_UNITS = 3, 128, 48

STIR, MOST_REPEATS = 0.35, 8
"""An action is repeated until a usual state changes by this share of its sd."""

LONG = 500
"""In a trial of so many steps, a plan of single ones would see too little of it."""


@dataclass(frozen=True, eq=False)
class Steps:
    """Every stretch of the trials that is as long as an action is held."""

    before: np.ndarray
    actions: np.ndarray  # their mean
    trends: np.ndarray  # and their first moment, so that a stretch may span a change of action
    after: np.ndarray
    rewards: np.ndarray  # summed
    failed: np.ndarray

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial], repeat: int) -> Self:
        rows, ramp = [], (2 * np.arange(repeat) + 1 - repeat) / repeat**2
        for trial in [trial for trial in trials if len(trial) >= repeat]:
            actions = sliding_window_view(problem.action.normalise(trial.actions.T).T, repeat, 0)
            rewards = sliding_window_view(trial.rewards, repeat).sum(axis=1)
            failed = (np.arange(len(rewards)) == len(rewards) - 1) & trial.failed
            before, after = trial.states[:-repeat], trial.states[repeat:]
            tables = before, actions.mean(axis=2), actions @ ramp, after, rewards, failed
            kept = complete(np.column_stack(tables).T)
            rows.append([table[kept] for table in tables])
        return cls(*map(np.concatenate, zip(*rows, strict=True)))

    @property
    def rounds(self) -> int:
        """Of training."""
        return int(np.clip(len(self.rewards) ** 0.5 / 2, 6, 50))


@dataclass(frozen=True, eq=False)
class Networks:
    """An ensemble, with what was found on the way."""

    ensemble: Ensemble
    problem: Problem
    fixed: np.ndarray  # which states never change within a trial
    sparse: bool  # whether next to no reward has been seen yet

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial]) -> Self:
        steps, rng = Steps.of(problem, trials, repeat := _repeat(trials)), np.random.default_rng(0)
        fixed, rewards = (steps.before == steps.after).all(axis=0), steps.rewards
        ensemble = _with_outcome(_of_changes(steps, fixed, repeat, rng), steps, rng)
        rare = np.sum(rewards > rewards.min()) < min(30 * repeat, len(rewards) / 10)
        return cls(ensemble, problem, fixed, bool(rare and not steps.failed.any()))

    def summary(self) -> list[str]:
        names, ensemble = self.problem.state.names, self.ensemble
        pairs = [
            f"{names[i]} with {names[j]}" for i, j in np.argwhere(np.triu(ensemble.circles, 1))
        ]
        fixed = [name for name, same in zip(names, self.fixed, strict=True) if same]
        return [
            "An ensemble of networks predicts each step, and another network its reward.",
            *[f"Each action is held for {ensemble.repeat} steps."] * (ensemble.repeat > 1),
            *([f"An angle's sine and cosine are {listed(pairs)}."] if pairs else []),
            *([f"A trial does not change {listed(fixed)}."] if fixed else []),
            *["Next to no reward has been seen, so trials seek what the model does not know."]
            * self.sparse,
        ]

    def forecast(self, state: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' mean and sd under normalised `actions`, at each of the system's steps."""
        ensemble = self.ensemble
        path = [np.tile((state - ensemble.offset) / ensemble.scale, (MEMBERS, 1, 1))]
        times = range(0, len(actions) + ensemble.repeat, ensemble.repeat)
        for first, last in pairwise(times):
            path.append(
                ensemble.step(path[-1], np.tile(actions[first:last].mean(axis=0), (MEMBERS, 1, 1)))
            )
        states = ensemble.offset + ensemble.scale * np.array(path)[:, :, 0]
        shares = np.array(
            [np.interp(range(len(actions) + 1), times, row) for row in np.eye(len(times))]
        )
        return shares.T @ states.mean(axis=1), shares.T @ states.std(axis=1, ddof=1)


def _of_changes(steps: Steps, fixed: np.ndarray, repeat: int, rng: np.random.Generator) -> Ensemble:
    """Without its outcome yet."""
    states = np.vstack([steps.before, steps.after])
    offset, scale = states.mean(axis=0), states.std(axis=0)
    scale = np.where(scale > 1e-9, scale, 1)
    before, changes = (steps.before - offset) / scale, (steps.after - steps.before) / scale
    inputs = np.hstack([before, steps.actions, steps.trends])
    linear = ridge(np.c_[np.ones(len(inputs)), inputs].T, changes.T, 1e-4).T
    rest = changes - linear[0] - inputs @ linear[1:]
    draw = _drawn(rng, inputs, rest / (rms(rest.T) + 1e-12), members=(MEMBERS,))
    network = untrained(rng, [inputs.shape[1], UNITS, UNITS, 2 * len(scale)], MEMBERS)
    network = trained(_likelihood, network, draw, steps.rounds)
    held = 1 + before.shape[1] + steps.actions.shape[1]  # A plan's actions have no trend.
    tables = {
        "offset": offset,
        "scale": scale,
        "reach": (np.quantile(states, [0, 1], axis=0) - offset) / scale + [[-1], [1]],
        "circles": _circles(states, fixed),
        "linear": linear[:held],
        "spread": rms(rest.T),
        "pace": np.where(fixed, 1, rms(changes.T)),
        "rewards": np.zeros(5),
    }
    arrays = {name: table.astype(np.float32) for name, table in tables.items()}
    network = replace(network, first=network.first[:, :held])
    return Ensemble(**arrays, changes=network, outcome=network, repeat=repeat)


def _with_outcome(ensemble: Ensemble, steps: Steps, rng: np.random.Generator) -> Ensemble:
    """Rare rewards and failures fill a part of each batch."""
    usual = steps.rewards if steps.failed.all() else steps.rewards[~steps.failed]
    failure = steps.rewards[steps.failed].mean() if steps.failed.any() else usual.mean()
    rewards = np.array([usual.mean(), usual.std() + 1e-6, failure, usual.min(), usual.max()])
    before, after = ((s - ensemble.offset) / ensemble.scale for s in (steps.before, steps.after))
    features = ensemble.features(before, steps.actions, after)
    best = steps.rewards > np.quantile(steps.rewards, 0.9)
    chances = 1 / len(best) + 0.3 * best / max(best.sum(), 1)
    chances += 0.1 * steps.failed / max(steps.failed.sum(), 1)
    targets = np.c_[(steps.rewards - rewards[0]) / rewards[1], steps.failed]
    network = untrained(rng, [features.shape[1], OUTCOME_UNITS, OUTCOME_UNITS, 2])
    network.last[0, 1] = -6
    draw = _drawn(rng, features, targets, chances / chances.sum())
    network = trained(_outcome_loss, network, draw, steps.rounds + 10)
    return replace(ensemble, outcome=network, rewards=rewards.astype(np.float32))


def _drawn(
    rng: np.random.Generator,
    inputs: np.ndarray,
    targets: np.ndarray,
    chances: np.ndarray | None = None,
    members: tuple[int, ...] = (),
) -> Rounds:
    def draw(_: Perceptron) -> tuple[np.ndarray, np.ndarray]:
        rows = rng.choice(len(inputs), (ROUND, *members, BATCH), p=chances)
        return inputs[rows], targets[rows]

    return draw


def _repeat(trials: Sequence[Trial]) -> int:
    """From the first hundred steps or so, so that later trials all hold their actions alike."""
    first = trials[: 1 + int(np.sum(np.cumsum(list(map(len, trials))) < 100))]
    sd = np.nanstd(np.vstack([trial.states for trial in first]), axis=0)
    for repeat in range(min(MOST_REPEATS, max(map(len, first)) // 25), 1, -1):
        moves = rms(
            np.nan_to_num(np.vstack([t.states[repeat:] - t.states[:-repeat] for t in first]).T)
        )
        if moves.any() and np.median(moves[moves > 0] / sd[moves > 0]) < STIR:
            return repeat
    return 1 + (len(first[0]) >= LONG)


def _circles(states: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    circles, squares = np.zeros((len(fixed), len(fixed))), states[:: len(states) // 500 + 1] ** 2
    for i, j in np.argwhere(
        np.triu(np.abs(squares[..., None] + squares[:, None] - 1).max(axis=0) < 1e-4, 1)
    ):
        if not (fixed[[i, j]].any() or circles[[i, j]].any()):
            circles[np.ix_([i, j], [i, j])] = 1
    return circles


def _likelihood(network: Perceptron, inputs: Array, targets: Array) -> Array:
    """Gaussian, with each error weighted by its sd (Seitzer and others, 2022). So a contact that
    cannot be predicted does not spoil the rest."""
    mean, raw = jnp.split(network(inputs), 2, axis=-1)
    log_variance = jax.nn.softplus(raw + 8) - 8
    losses = (mean - targets) ** 2 * jnp.exp(-log_variance) + log_variance
    return jnp.mean(losses * jax.lax.stop_gradient(jnp.exp(log_variance / 2)))


def _outcome_loss(network: Perceptron, inputs: Array, targets: Array) -> Array:
    """A reward seldom depends on all inputs, so a group lasso drops the others."""
    (reward, failing), (rewards, failed) = network(inputs).T, targets.T
    errors = jnp.hypot(reward - rewards, 0.05) * (1 - failed)
    lasso = jnp.sqrt(jnp.sum(network.first[1:] ** 2, axis=1) + 1e-8).sum()
    return jnp.mean(errors + optax.sigmoid_binary_cross_entropy(failing, failed)) + 2e-3 * lasso
