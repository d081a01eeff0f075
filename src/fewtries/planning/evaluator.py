"""Trying policies on the model, with all that the model is unsure of, and judging how they did."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from fewtries.core import Array, namespace
from fewtries.costs import change_costs
from fewtries.models.state_space import StateSpace
from fewtries.planning.setting import Setting
from fewtries.planning.stress import Stress
from fewtries.planning.targets import Targets
from fewtries.policies import Law, rate_limited
from fewtries.search.objective import Forecast

INFLATION = 1.5
"""Of the posterior's sds. Laplace's approximation is too sure of a model that is a little wrong."""

LOAD = 0.01
"""The sd of a trial's steady loads, as a share of each state's usual change. It is less where the
model's errors show that there are none."""

ARRIVED = 0.1
"""A trial has arrived if it ends at under this share of a start's cost."""

QUIET = 0.006
"""The most that an action may change in a step at rest for free, as a share of its range."""

Starts = tuple[np.ndarray, np.ndarray]
"""States (states, n), and the context at each step (steps + 1, rows, n)."""


def repeated(start: Starts, n: int) -> Starts:
    return start[0].repeat(n, axis=-1), start[1].repeat(n, axis=-1)


@dataclass(frozen=True, eq=False)
class Particles:
    """All that is random in a batch of trials, which are the last axis."""

    model: Any  # with a draw from the posterior for each
    states: np.ndarray
    context: np.ndarray  # (steps + 1, rows, n)
    process: np.ndarray  # (steps, states, n)
    sensor: np.ndarray  # (steps, readings, n)
    stress: Stress | None = None

    @classmethod
    def draw(
        cls,
        setting: Setting,
        starts: Starts,
        copies: int = 1,
        stressed: bool = False,
        loaded: Any = False,
    ) -> Self:
        """The same trials `copies` times, so that policies are compared on equal terms. `stressed`
        ones meet the problem's margins. The `loaded` ones bear loads, whatever the data show."""
        model, steps, n = setting.model, setting.problem.steps, starts[0].shape[1]

        def normal(*shape: int) -> np.ndarray:
            half = setting.rng.standard_normal((*shape[:-1], (n + 1) // 2))
            return np.tile(np.concatenate([half, -half], axis=-1)[..., :n], copies)

        process = model.process_sd * normal(steps, model.size, n)
        loads = np.full((setting.readings, n), LOAD)
        if isinstance(model, StateSpace):
            shown = 3 * model.process_sd[model.loaded] / model.changes[model.loaded, None]
            loads = np.where(np.resize(loaded, n), LOAD, np.minimum(shown, LOAD))
            loads *= setting.pushed[:, None]
        process += model.loads @ (np.tile(loads, copies) * normal(setting.readings, n))
        stress = Stress.draw(setting, n, copies) if stressed else None
        noise = np.hypot(model.sensor_sd, stress.noise) if stress else model.sensor_sd
        sensor = noise * normal(steps, setting.readings, n)
        drawn = model.sample(lambda rows, _: INFLATION * normal(rows, n), n * copies)
        states, context = (np.tile(table, copies) for table in starts)
        return cls(drawn, states, context, process, sensor, stress)


def closed_loop(
    setting: Setting,
    model: Any,
    policies: Sequence[Law],
    carry: tuple[Array, list[Array]],
    now: tuple[Array, Array, Array],
) -> tuple[tuple[Array, list[Array]], Array]:
    """One step, from the state and each policy's memory to the next, with the action. The policies
    share the particles out evenly."""
    (state, memories), (context, process, sensor), xp = carry, now, namespace(carry[0])
    seen = setting.states(xp.concatenate([state[: len(sensor)] + sensor, context])).T
    shares = seen.reshape(len(policies), -1, seen.shape[1])
    actions, memories = zip(
        *[p.act(m, s) for p, m, s in zip(policies, memories, shares, strict=True)], strict=True
    )
    action = xp.minimum(xp.maximum(xp.concatenate(actions).T, -1), 1)
    state = model.step(state, xp.concatenate([context[: len(model.given.scale)], action])) + process
    return (xp.minimum(xp.maximum(state, -1e4), 1e4), list(memories)), action


def rollouts(
    setting: Setting,
    policies: Sequence[Law],
    particles: Particles,
    memory: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The state after each step, and the action in it, as (steps, rows, n)."""
    policies = [rate_limited(setting.problem, p) for p in policies] if memory is None else policies
    share, stress, actions = particles.states.shape[1] // len(policies), particles.stress, []
    states = np.tile(particles.states, (len(particles.process) + 1, 1, 1))
    carry = (
        particles.states,
        [np.zeros((share, p.size)) if memory is None else memory for p in policies],
    )
    for k, sensor in enumerate(particles.sensor):
        late = stress.lateness(states[: k + 1, : len(sensor)]) if stress else 0
        now = particles.context[k], particles.process[k], sensor + late
        (state, memories), action = closed_loop(setting, particles.model, policies, carry, now)
        states[k + 1] = state + stress.errors * (state - states[k]) if stress else state
        carry = states[k + 1], memories
        actions.append(action)
    return np.nan_to_num(states[1:], nan=1e4), np.nan_to_num(actions)


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of trials, which are the last axis. Costs are means over steps."""

    cost: np.ndarray
    excess: np.ndarray  # the cost above the least, in the targets' unit
    ending: np.ndarray  # the same, in the last third
    middle: np.ndarray  # and in the third before that
    remaining: np.ndarray  # the share of the way that is left, which a saturated cost hides
    violated: np.ndarray  # whether it passed a limit or entered an obstacle
    chatter: np.ndarray  # the action's change in a step at the end, as a share of its range

    @classmethod
    def of(
        cls,
        setting: Setting,
        targets: Targets,
        policies: Sequence[Law],
        particles: Particles,
        memory: np.ndarray | None = None,
    ) -> Self:
        trials = rollouts(setting, policies, particles, memory)
        return cls.of_trials(setting, targets, particles, *trials)

    @classmethod
    def of_trials(
        cls,
        setting: Setting,
        targets: Targets,
        particles: Particles,
        states: np.ndarray,
        actions: np.ndarray,
    ) -> Self:
        p = setting.readings
        points = np.concatenate([states[:, :p], particles.context[1:], actions], axis=1).swapaxes(
            0, 1
        )
        low, high = setting.limits[..., None]
        failed = np.maximum.accumulate(((states[:, :p] < low) | (states[:, :p] > high)).any(axis=1))
        costs = setting.values(points) + change_costs(setting.cost, setting.actions(actions))
        costs = np.where(
            failed, max(setting.worst, np.max(costs, where=~failed, initial=-np.inf)), costs
        )
        depths = setting.intrusions(points.reshape(len(points), -1)).reshape(-1, states.shape[2])
        excess = (costs - targets.least[:, -1].mean()) / targets.unit
        third = max(len(costs) // 3, 1)
        # The trend of a moving reference is no chatter.
        wiggles = np.abs(
            np.diff(actions[-third // 2 - 2 :], 1 if setting.problem.steady else 2, axis=0)
        )
        chatter = wiggles.mean(axis=0).max(axis=0) / 2 if len(wiggles) else 0 * excess[0]
        return cls(
            costs.mean(axis=0),
            excess.mean(axis=0),
            excess[-third:].mean(axis=0),
            excess[-2 * third :][:third].mean(axis=0),
            _remaining(setting, targets, points),
            failed[-1] | (depths > 0).any(axis=0),
            chatter,
        )

    def __getitem__(self, trials: Any) -> Self:
        return type(self)(*[getattr(self, field.name)[trials] for field in fields(self)])

    def __str__(self) -> str:
        return (
            f"loss {self.loss:.3f}, cost {self.cost.mean():.3f}, {self.arrived.mean():.0%} arrive, "
            f"{self.violated.mean():.0%} violate, chatter {self.chatter.mean():.2%}"
        )

    def split(self, parts: int) -> list[Self]:
        return [self[trials] for trials in np.split(np.arange(len(self.cost)), parts)]

    @property
    def forecast(self) -> Forecast:
        return Forecast.of(self.cost, self.violated)

    @property
    def arrived(self) -> np.ndarray:
        return (self.ending < ARRIVED) & ~self.violated

    @property
    def loss(self) -> float:
        """What policies are ranked by."""
        return float(self.losses.mean())

    @cached_property
    def losses(self) -> np.ndarray:
        """The ending counts as if it lasted, and by its distance from the target, which a cost's
        flat bottom would hide."""
        chatter = 0.12 * np.log(np.maximum(self.chatter / QUIET, 1))
        middle, ending = np.sqrt(np.clip([self.middle, self.ending], 0, 4) + 1e-5)
        # Without a ceiling, one trial that runs away would outweigh all others.
        excess = np.minimum(self.excess, 2 + np.log(np.maximum(self.excess - 1, 1)))
        distance = 0.3 * middle + ending + 0.5 * self.remaining
        return excess + distance + 2 * self.violated + chatter


def judged(
    setting: Setting, targets: Targets, policies: Sequence[Law], trials: int
) -> list[Outcome]:
    """How each policy does in the same trials, from the usual starts."""
    particles = Particles.draw(setting, setting.starts(trials), len(policies))
    return Outcome.of(setting, targets, policies, particles).split(len(policies))


def anywhere(setting: Setting, targets: Targets, n: int) -> Starts:
    """The usual starts, of which three in four give way to the target after one of the margins'
    knocks."""
    states, context = setting.starts(n)
    if knocks := setting.problem.margins.knocks:
        p, (low, high) = setting.readings, setting.limits[..., None]
        knocked = targets.points[:p, :1, -1] + setting.in_readings(
            knocks
        ) * setting.rng.standard_normal((p, n))
        chosen = ((low < knocked) & (knocked < high)).all(axis=0) & (np.arange(n) % 4 > 0)
        knocked = setting.model.start(knocked, context[0, : len(setting.model.given.scale)])
        states = np.where(chosen, knocked, states)
    return states, context


def at_margins(setting: Setting, targets: Targets, policies: Sequence[Law]) -> list[Outcome]:
    """How each policy does in the same trials, which meet the problem's margins."""
    particles = Particles.draw(setting, anywhere(setting, targets, 80), len(policies), True)
    return Outcome.of(setting, targets, policies, particles).split(len(policies))


def _remaining(setting: Setting, targets: Targets, points: np.ndarray) -> np.ndarray:
    """By the cost's surrogate, at the last of `points` (rows, steps, n)."""
    ends = np.hstack([targets.points[:, :1, -1], points[:, 0], points[:, -1]])
    values = setting.costs(ends, surrogate=True)[0]
    first, last = np.split(values[1:] - values[0], 2)
    return np.clip(last / max(first.mean(), targets.unit), 0, 2)
