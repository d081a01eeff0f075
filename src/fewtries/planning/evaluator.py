"""Trying a policy on the model, with all that the model is unsure of, and judging how it went."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.planning.setting import Setting
from fewtries.search.objective import Forecast


@dataclass(frozen=True, eq=False)
class Particles:
    """All that is random in a batch of trials, which are the last axis."""

    model: Any  # with a draw from the posterior for each
    states: np.ndarray
    context: np.ndarray  # (steps + 1, rows, n)
    process: np.ndarray  # (steps, states, n)
    sensor: np.ndarray  # (steps, readings, n)

    @classmethod
    def draw(cls, setting: Setting, n: int, copies: int = 1, starts: tuple | None = None, loads: np.ndarray | None = None) -> Self:
        """The same `n` trials `copies` times, so that policies are compared on equal terms."""
        model, rng, steps = setting.model, setting.rng, setting.problem.steps

        def normal(*shape: int) -> np.ndarray:
            half = rng.standard_normal((*shape[:-1], (n + 1) // 2))
            return np.tile(np.concatenate([half, -half], axis=-1)[..., :n], copies)

        if starts is None:
            readings, context = setting.draw(n)
            states = model.start(readings, context[0, : model.parts.plant.disturbances])
            starts = np.tile(states, copies), np.tile(context, copies)
        process = model.process_sd * normal(steps, model.size, n)
        if loads is not None:
            process += 0.01 * loads @ normal(loads.shape[1], n)
        sensor = model.sensor_sd * normal(steps, setting.readings, n)
        return cls(model.sample(lambda rows, _: 1.5 * normal(rows, n), n * copies), *starts, process, sensor)


def step(setting: Setting, model: Any, policy: Any, carry: tuple[Array, Array], now: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array], Array]:
    """One step of the closed loop: from the state and the policy's memory, to the next, and the action."""
    (state, memory), (context, process, sensor), xp = carry, now, namespace(carry[0])
    seen = setting.states(xp.concatenate([state[: len(sensor)] + sensor, context]))
    action, memory = policy.act(memory, seen.T)
    action = xp.minimum(xp.maximum(action.T, -1), 1)
    state = model.step(state, xp.concatenate([context[: model.parts.plant.disturbances], action])) + process
    return (xp.minimum(xp.maximum(state, -1e4), 1e4), memory), action


@dataclass(frozen=True, eq=False)
class Outcome:
    states: np.ndarray  # (steps, states, n): after each step
    actions: np.ndarray
    costs: np.ndarray  # (steps, n)
    excess: np.ndarray  # (n,): above 0 for a trial that passed a limit or entered an obstacle

    @classmethod
    def of(cls, setting: Setting, policy: Any, particles: Particles, memory: np.ndarray | None = None) -> Self:
        n, p, states, actions = particles.states.shape[1], setting.readings, [], []
        carry = particles.states, np.zeros((n, policy.size)) if memory is None else memory
        for now in zip(particles.context, particles.process, particles.sensor, strict=False):
            carry, action = step(setting, particles.model, policy, carry, now)
            states.append(carry[0])
            actions.append(action)
        states, actions = np.nan_to_num(states, nan=1e4), np.nan_to_num(actions)
        seen = setting.states(np.concatenate([states[:, :p], particles.context[1:]], axis=1))
        low, high = setting.limits[..., None]
        passed = np.maximum(low - states[:, :p], states[:, :p] - high).max(axis=1)
        points = np.concatenate([states[:, :p], particles.context[1:], actions], axis=1).swapaxes(0, 1)
        costs = setting.values(points)
        costs = np.where(np.maximum.accumulate(passed) > 0, np.maximum(setting.worst, costs.max()), costs)
        depths = setting.intrusions(points.reshape(len(points), -1)).reshape(-1, n)
        return cls(states, actions, costs, np.vstack([passed, depths]).max(axis=0))

    @property
    def forecast(self) -> Forecast:
        return Forecast.of(self.costs.mean(axis=0), self.excess > 0)

    @property
    def ending(self) -> np.ndarray:
        """The mean cost over the last third."""
        return self.costs[-len(self.costs) // 3 :].mean(axis=0)

    @property
    def chatter(self) -> np.ndarray:
        """The action's mean change in a step at the end, as a share of its range."""
        return np.abs(np.diff(self.actions[-len(self.costs) // 4 - 1 :], axis=0)).mean(axis=0).max(axis=0) / 2
