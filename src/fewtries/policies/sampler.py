"""Model-predictive control by sampling (Williams and others, 2017), on an ensemble."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.models.ensemble import Ensemble
from fewtries.policies.tracker import any_of

HORIZON, SAMPLES, ITERATIONS, DRAWS = 28, 64, 2, 7

TAIL = 6
"""The last step's reward counts so many times, as if it lasted."""


@dataclass(frozen=True, eq=False)
class Sampler:
    """The memory is the step, and the plan. Its first action is the one that is held."""

    model: Ensemble
    noise: np.ndarray  # (draws, horizon, samples, actions): taken in turn, so that a call is pure
    kept: np.ndarray  # (samples, 1): the share of the plan that each sample adds its noise to
    curiosity: float  # the worth of the members' disagreement, beside a reward's sd

    @classmethod
    def of(cls, model: Ensemble, rng: np.random.Generator, curiosity: float = 0.0) -> Self:
        """The samples stray from the plan by much or by little, and quickly or slowly. The first
        is the plan itself, and the last few owe nothing to it."""
        actions = len(model.linear) - len(model.offset) - 1
        noise = rng.standard_normal((DRAWS, HORIZON, SAMPLES, actions))
        memory = np.resize([0.5, 0.8, 0.93], SAMPLES)[:, None]
        for step in range(1, HORIZON):
            noise[:, step] = memory * noise[:, step - 1] + np.sqrt(1 - memory**2) * noise[:, step]
        sizes = np.append(0, np.geomspace(0.05, 1.5, SAMPLES - 1))[:, None]
        return cls(model, (sizes * noise).astype(np.float32), np.float32(sizes < 1), curiosity)  # pyright: ignore[reportArgumentType]

    @property
    def size(self) -> int:
        return 1 + self.noise[0, :, 0].size

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        xp, model = namespace(state), self.model
        if state.ndim > 1:
            return tuple(map(xp.stack, zip(*map(self.act, memory, state), strict=True)))
        step, plan = memory[0], memory[1:].reshape(len(self.noise[0]), -1)
        if any_of(due := step % model.repeat == 0):
            new = xp.concatenate([plan[1:], plan[-1:]]).astype(np.float32)
            start = ((state - model.offset) / model.scale).astype(np.float32)
            for k in range(ITERATIONS):
                draw = ((ITERATIONS * xp.rint(step / model.repeat) + k) % len(self.noise)).astype(
                    int
                )
                new = self._improved(new, start, xp.asarray(self.noise)[draw])
            plan = xp.where(due, new, plan)
        return plan[0], xp.concatenate([memory[:1] + 1, plan.ravel()])

    def _improved(self, plan: Array, start: Array, noise: Array) -> Array:
        xp, model = namespace(start), self.model
        samples = xp.clip(plan[:, None] * self.kept + noise, -1, 1)
        zeros = np.zeros((len(model.changes.first), len(self.kept), 1), np.float32)
        states, alive, total = start + zeros, 1 + zeros[..., 0], 0
        for k in range(len(samples)):
            actions = samples[k] + zeros
            before, states = states, model.step(states, actions)
            reward, failing = model.judged(before, actions, states)
            # Staying alive must be worth something, whatever the sign of the usual reward.
            reward = reward - min(model.rewards[0] - model.rewards[1], 0) * (
                model.rewards[2] < model.rewards[0]
            )
            total = total + alive * failing * min(model.rewards[2], 0)
            alive = alive * (1 - failing)
            total = total + alive * reward * (TAIL if k == len(samples) - 1 else 1)
            if self.curiosity:
                doubt = abs((states - before) - (states - before).mean(axis=0)) / model.pace
                total = total + self.curiosity * model.rewards[1] * doubt.mean(axis=-1)
                states = states.mean(axis=0) + zeros
        scores = total.mean(axis=0)
        scores = scores - scores.max()
        weights = xp.exp(scores / (0.05 * abs(scores).mean() + 1e-12))
        return weights @ samples / weights.sum()
