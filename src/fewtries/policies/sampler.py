"""Model-predictive control by sampling (Williams and others, 2017), on an ensemble."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.models.ensemble import Ensemble, Perceptron
from fewtries.policies.tracker import any_of

HORIZON, SAMPLES, ITERATIONS, DRAWS = 20, 64, 2, 7


@dataclass(frozen=True, eq=False)
class Sampler:
    """The memory is the step, and the plan. Its first action is the one that is held."""

    model: Ensemble
    value: Perceptron  # of the state in which a plan ends
    noise: np.ndarray  # (draws, horizon, samples, actions): taken in turn, so that a call is pure
    kept: np.ndarray  # (samples, 1): the share of the plan that each sample adds its noise to
    # (1 + states, samples, actions): a regulator's actions, which some samples add their noise to.
    # Without feedback, no plan would keep an unstable system up for long.
    feedback: np.ndarray
    curiosity: float  # the worth of the members' disagreement, beside a reward's sd

    @classmethod
    def of(
        cls, model: Ensemble, value: Perceptron, regulator: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """The samples stray from the plan by much or by little, and quickly or slowly. The first
        is the plan itself. The last few owe nothing to it, and nor do those that follow the
        `regulator`, which is (1 + states, actions)."""
        actions = len(model.linear) - len(model.offset) - 1
        noise = rng.standard_normal((DRAWS, HORIZON, SAMPLES, actions))
        memory = np.resize([0.5, 0.8, 0.93], SAMPLES)[:, None]
        for step in range(1, HORIZON):
            noise[:, step] = memory * noise[:, step - 1] + np.sqrt(1 - memory**2) * noise[:, step]
        sizes = np.append(0, np.geomspace(0.05, 1.5, SAMPLES - 1))[:, None]
        fed = np.isin(np.arange(SAMPLES), [1, 11, 21, 31])[:, None]
        sizes[1] = 0
        tables = sizes * noise, (sizes < 1) & ~fed, fed * regulator[:, None]
        noise, kept, feedback = (table.astype(np.float32) for table in tables)
        return cls(model, value, noise, kept, feedback, curiosity=0.0)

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
        samples = plan[:, None] * self.kept + noise + self.feedback[0]
        zeros = np.zeros((len(model.changes.first), len(self.kept), 1), np.float32)
        states, alive, total = start + zeros, 1 + zeros[..., 0], 0
        gains, taken = self.feedback[1:].swapaxes(0, 1), []
        for k in range(len(samples)):
            actions = xp.clip(samples[k] + xp.vecmat(states, gains), -1, 1)
            taken.append(actions)
            before, states = states, model.step(states, actions)
            worth, going = model.worth(before, actions, states)
            total, alive = total + alive * worth, alive * going
            if self.curiosity:
                doubt = abs((states - before) - (states - before).mean(axis=0)) / model.pace
                total = total + self.curiosity * doubt.mean(axis=-1)
                states = states.mean(axis=0) + zeros
        scores = (total + alive * self.value(states)[..., 0]).mean(axis=0)
        scores = scores - scores.max()
        weights = xp.exp(scores / (0.05 * abs(scores).mean() + 1e-12))
        return weights @ xp.stack(taken).mean(axis=1) / weights.sum()
