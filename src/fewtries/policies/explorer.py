"""A first trial that starts gently, and keeps within the limits by feedback.

It plays random doublets of growing size. Meanwhile it fits each limited reading's acceleration by
recursive least squares, and leaves the doublets as far as is needed to stop short of the limits.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Array, Problem, namespace
from fewtries.policies.laws import greatest_change

ROOM = 0.5
"""The share of the way from the start to a limit that is used."""

FAR = 1e30


def rest_of(problem: Problem) -> np.ndarray:
    """The normalised action to stir about: zero, or where that is out of bounds the middle."""
    zero = problem.action.normalise(np.zeros((len(problem.action), 1)))[:, 0]
    return np.where(np.abs(zero) <= 1, zero, 0)


def doublets(
    problem: Problem, rng: np.random.Generator, gently: bool = True, longest: float = 1 / 7
) -> np.ndarray:
    """(steps, actions): pushes and pulls, brief and held, to stir fast and slow motions."""
    steps, tracks = problem.steps, []
    for _ in problem.action.names:
        holds = np.exp(
            rng.uniform(np.log(max(1, steps / 80)), np.log(max(2, steps * longest)), steps)
        ).astype(int)
        holds = np.minimum(holds, 1 + steps // 20 + np.cumsum(holds) - holds).repeat(2)
        levels = rng.choice([-1, 1], steps) * np.sin(rng.uniform(0.4, np.pi / 2, steps))
        tracks.append(np.repeat(np.outer(levels, [1, -1]).ravel()[:steps], holds[:steps])[:steps])
    rest = rest_of(problem)
    share = np.minimum((0.15 if gently else 1) + 2 * np.arange(steps) / steps, 1)
    return rest + share[:, None] * (np.transpose(tracks) - rest)


@dataclass(frozen=True, eq=False)
class Exploration:
    """Readings are in units of their room, and time in those of the lags that smooth them.

    The memory is the step, the caution, the last action and four lags of it; and then for each
    limited reading: its first value, its three lags, the mean square of its acceleration, and the
    regression's weights and covariance. Last come three lags of each angle's sine.
    """

    actions: np.ndarray  # (steps, actions): what it would play without limits
    rows: np.ndarray  # of the limited readings
    limits: np.ndarray  # (2, limited)
    obstacles: np.ndarray  # (obstacles, 2, limited): a box around each
    turns: np.ndarray  # (limited,): 1 / (2 pi) for an angle
    angles: np.ndarray  # the rows of all angles, whose swinging may push the others about
    rest: np.ndarray  # (actions,)
    rate: np.ndarray  # (actions,): the greatest change in a step

    @classmethod
    def of(cls, problem: Problem, actions: np.ndarray) -> Self:
        space, moved = problem.state, set(problem.moved)
        boxes = [box for box in getattr(problem.cost, "obstacles", ()) if set(box) <= moved]
        limits, fenced = np.array([space.low, space.high]), {name for box in boxes for name in box}
        names = [
            name
            for name, row in zip(problem.moved, space.indices(problem.moved), strict=True)
            if name in fenced or np.isfinite(limits[:, row]).any()
        ]
        rows = np.array(space.indices(names), int)
        obstacles = [[box.get(name, (-FAR, FAR)) for name in names] for box in boxes]
        return cls(
            actions,
            rows,
            np.clip(limits[:, rows], -FAR, FAR),
            np.reshape(obstacles, (len(boxes), len(rows), 2)).mT,
            np.isin(rows, space.angle_indices) / (2 * np.pi),
            np.array([row for row in space.angle_indices if space.names[row] in moved], int),
            rest_of(problem),
            greatest_change(problem),
        )

    @property
    def size(self) -> int:
        m, swings = len(self.rest), len(self.angles)
        own = 5 + (3 + swings + m) * (4 + swings + m)
        return 2 + 5 * m + len(self.rows) * own + 3 * swings if len(self.rows) else 1

    @property
    def _coupled(self) -> np.ndarray:
        """(limited, angles and actions): 0 where the angle is the reading itself."""
        return (
            np.pad(
                self.rows[:, None] != self.angles,
                [(0, 0), (0, len(self.rest))],
                constant_values=True,
            )
            * 1.0
        )

    @property
    def _pace(self) -> float:
        return min(60 / len(self.actions), 0.4)

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        steps = memory[..., 0].astype(int) % len(self.actions)
        wanted = namespace(state).asarray(self.actions)[steps]
        return self._restrained(memory, state, wanted) if len(self.rows) else (wanted, memory + 1)

    def _restrained(self, memory: Array, state: Array, wanted: Array) -> tuple[Array, Array]:
        xp, step, m, pace = namespace(state), memory[..., :1], len(self.rest), self._pace
        lead, swung = memory.shape[:-1], memory.shape[-1] - 3 * len(self.angles)
        last, *pushes = (memory[..., 2 + k * m : 2 + (k + 1) * m] for k in range(5))
        own = memory[..., 2 + 5 * m : swung].reshape(*lead, len(self.rows), -1)
        first = xp.where(step == 0, state[..., self.rows], own[..., 0])
        room, unit = self._room(first)
        travel = state[..., self.rows] - first
        reading = (travel - 2 * np.pi * xp.rint((travel - own[..., 1] * unit) * self.turns)) / unit

        # Three lags in a row give smooth derivatives.
        before = [own[..., k] for k in (1, 2, 3)]
        lags = _lagged(before, reading, pace)
        quick, middle, slow = ((new - old) / pace for new, old in zip(lags, before, strict=True))
        acceleration = (middle - slow) / (1 - pace)
        terms = xp.stack([1 + 0 * slow, before[2], slow], axis=-1)
        swings = xp.split(memory[..., swung:], 3, axis=-1)
        sines = xp.sin(state[..., self.angles])
        swings = [xp.where(step == 0, sines, level) for level in swings]
        # The action has one lag more than the readings, since a real one acts late.
        others = xp.concatenate([swings[2], 0.2 * pushes[2] + 0.8 * pushes[3]], axis=-1)[
            ..., None, :
        ]
        terms = xp.concatenate([terms, others * self._coupled], axis=-1)
        weights, variance, regression = self._regressed(own[..., 4:], terms, acceleration)

        # The nearer it would come to a limit as it goes, the less it dares.
        ahead = _foreseen(weights[..., :3], weights[..., -m:], reading, quick + acceleration)
        nearness = 0 * step
        for free, _ in ahead[:6]:
            share = free[..., None] * np.array([-1, 1]) / room
            nearness = xp.maximum(nearness, share.max(axis=(-2, -1))[..., None])
        alarm = xp.clip((nearness - 0.3) / 0.3, 0, 1)
        caution = xp.maximum(memory[..., 1:2] * (1 - 0.15 * pace), alarm)
        action = (wanted - self.rest) * (1 - caution)
        low, high = -1 - self.rest, 1 - self.rest
        strength = xp.vecdot(weights[..., -m:], weights[..., -m:])
        trust = strength / (strength + 5 * variance + 1 / FAR)
        for free, slopes in ahead:
            there = free + xp.matvec(slopes, action)
            excess = there - xp.clip(there, -ROOM * room[..., 0], ROOM * room[..., 1])
            action = action - xp.vecmat(trust * excess / (xp.vecdot(slopes, slopes) + 1e-3), slopes)
            action = xp.clip(action, low, high)
        action = xp.clip(action, last - self.rate, last + self.rate)

        own = xp.concatenate([xp.stack([first, *lags], axis=-1), regression], axis=-1)
        kept = step + 1, caution, action, *_lagged(pushes, action, pace), own.reshape(*lead, -1)
        return self.rest + action, xp.concatenate([*kept, *_lagged(swings, sines, pace)], axis=-1)

    def _room(self, first: Array) -> tuple[Array, Array]:
        """From the first readings down and up to their limits, and the unit of that. An obstacle is
        a limit on the reading that is farthest from it."""
        xp = namespace(first)
        room = xp.stack([first - self.limits[0], self.limits[1] - first], axis=-1)
        for low, high in self.obstacles:
            gaps = xp.stack([first - high, low - first], axis=-1)
            widest = (gaps == gaps.max(axis=(-2, -1), keepdims=True)) & (gaps > 0)
            room = xp.minimum(room, xp.where(widest, gaps, FAR))
        room = xp.maximum(room, 1 / FAR)
        least, most = room.min(axis=-1), room.max(axis=-1)
        unit = xp.where(
            (least > 0.2 * most) | (most > FAR / 10), least, xp.minimum(most, 5 * least)
        )
        return xp.minimum(room / unit[..., None], 1e6), unit

    def _regressed(self, kept: Array, terms: Array, acceleration: Array) -> tuple[Array, ...]:
        """A step of recursive least squares, for errors that grow with the acceleration. It gives
        the weights, the variance of the actions' weights, and what is kept."""
        xp, k = namespace(kept), terms.shape[-1]
        prior = (
            np.diag([0.003, 0.01, 0.02, *[0.3] * len(self.angles), *[0.3] * len(self.rest)]) ** 2
        )
        weights, covariance = kept[..., 1 : 1 + k], kept[..., 1 + k :].reshape(*terms.shape, k)
        power = kept[..., 0] + 0.2 * self._pace * (acceleration**2 - kept[..., 0])
        size = xp.maximum(power, acceleration**2)
        covariance = prior + covariance
        spread = xp.matvec(covariance, terms)
        gain = spread / (xp.vecdot(spread, terms) + 1e-5 + 0.3 * size)[..., None]
        weights = weights + gain * (acceleration - xp.vecdot(weights, terms))[..., None]
        covariance = covariance - gain[..., None] * spread[..., None, :]
        variance = sum(covariance[..., i, i] for i in range(k - len(self.rest), k))
        covariance = covariance * (1 + 1.5 / len(self.actions)) - prior
        flat = covariance.reshape(*terms.shape[:-1], -1)
        return weights, variance, xp.concatenate([power[..., None], weights, flat], axis=-1)


def _lagged(levels: list[Array], value: Array, pace: float) -> list[Array]:
    return [value := level + pace * (value - level) for level in levels]


def _foreseen(
    weights: Array, authority: Array, reading: Array, speed: Array
) -> list[tuple[Array, Array]]:
    """Where each reading will be at a few times ahead, and the slopes of that by an action that is
    held, if x'' = weights . (1, x, x') + authority . action."""
    xp, found = namespace(weights), []
    x, v = (xp.stack([start, 0 * start], axis=-1) for start in (reading, speed))
    stiffness, damping = xp.clip(weights[..., 1:2], -4, 0.3), xp.clip(weights[..., 2:3], -3, 0)
    force = xp.stack([weights[..., 0], 1 + 0 * speed], axis=-1)
    for h in (0.5,) * 6 + (0.75,) * 4:
        v = (v + h * (force + stiffness * x)) / (
            1 - h * damping - h * h * xp.minimum(stiffness, 0) / 4
        )
        x = x + h * v
        slopes = x[..., 1:] * authority
        # What the action could mend many times over until then is no worry yet.
        worry = 1.0 if not found else xp.vecdot(slopes, slopes) < 1.3**2
        found.append((x[..., 0] * worry, slopes * xp.expand_dims(worry + 0 * speed, -1)))
    return found
