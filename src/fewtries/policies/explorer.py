"""A first trial that starts gently, and keeps within the limits by feedback.

It plays random doublets of growing size. Meanwhile it fits each limited reading's acceleration by
recursive least squares, and leaves the doublets as far as is needed to stop short of the limits.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Array, Problem, namespace

ROOM = 0.6
"""The share of the way from the start to a limit that is used."""


def doublets(
    problem: Problem, rng: np.random.Generator, gently: bool = True, longest: float = 1 / 7
) -> np.ndarray:
    """(steps, actions): pushes and pulls, some brief and some held, to stir fast and slow motions."""
    steps, tracks = problem.steps, []
    for _ in problem.action.names:
        holds = np.exp(
            rng.uniform(np.log(max(1, steps / 80)), np.log(max(2, steps * longest)), steps)
        ).astype(int)
        holds = np.minimum(holds, 1 + steps // 60 + np.cumsum(holds)).repeat(2)
        levels = rng.choice([-1, 1], steps) * np.sin(rng.uniform(0.4, np.pi / 2, steps))
        tracks.append(np.repeat(np.outer(levels, [1, -1]).ravel()[:steps], holds[:steps])[:steps])
    zero = problem.action.normalise(np.zeros((len(problem.action), 1))).T
    rest, share = (
        np.where(np.abs(zero) <= 1, zero, 0),
        np.minimum((0.25 if gently else 1) + 2 * np.arange(steps) / steps, 1),
    )
    return rest + share[:, None] * (np.transpose(tracks) - rest)


@dataclass(frozen=True, eq=False)
class Exploration:
    """The memory is the step, and for each limited reading: its first value, its filter's state,
    and its regression's weights and covariance. Then comes the actions' filter."""

    actions: np.ndarray  # (steps, actions): what it would play without limits
    rows: np.ndarray  # of the limited readings
    limits: np.ndarray  # (2, limited)
    turns: np.ndarray  # (limited,): 1 / (2 pi) for an angle
    rest: np.ndarray  # (actions,)

    @classmethod
    def of(cls, problem: Problem, actions: np.ndarray) -> Self:
        space = problem.state
        limits = np.array([space.low, space.high])
        rows = np.array(
            [i for i in space.indices(problem.moved) if np.isfinite(limits[:, i]).any()], int
        )
        zero = problem.action.normalise(np.zeros((len(problem.action), 1)))[:, 0]
        return cls(
            actions,
            rows,
            np.clip(limits[:, rows], -1e30, 1e30),
            np.isin(rows, space.angle_indices) / (2 * np.pi),
            np.where(np.abs(zero) <= 1, zero, 0),
        )

    @property
    def _terms(self) -> int:
        return 3 + len(self.rest)

    @property
    def size(self) -> int:
        return (
            1
            + len(self.rows) * (4 + self._terms * (1 + self._terms))
            + 3 * len(self.rest) * bool(len(self.rows))
        )

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        xp, step, k = namespace(state), memory[..., :1], self._terms
        wanted = xp.asarray(self.actions)[step[..., 0].astype(int) % len(self.actions)]
        if not len(self.rows):
            return wanted, step + 1
        m, lead = len(self.rest), memory.shape[:-1]
        own = memory[..., 1 : -3 * m].reshape(*lead, len(self.rows), -1)
        pushes = memory[..., -3 * m :].reshape(*lead, 3, m)
        first = xp.where(step == 0, state[..., self.rows], own[..., 0])
        room = xp.maximum(
            xp.stack([first - self.limits[0], self.limits[1] - first], axis=-1), 1e-30
        )
        unit = xp.where(
            room.min(axis=-1) > 0.2 * room.max(axis=-1),
            room.min(axis=-1),
            xp.minimum(room.max(axis=-1), 5 * room.min(axis=-1)),
        )
        unit = xp.where(room.max(axis=-1) > 1e29, room.min(axis=-1), unit)
        travel = state[..., self.rows] - first
        travel = travel - 2 * np.pi * xp.rint((travel - own[..., 1] * unit) * self.turns)

        # Three lags in a row give smooth derivatives, in units of the lag's time.
        pace = min(40 / len(self.actions), 0.6)
        levels, reading = [own[..., i] for i in (1, 2, 3)], travel / unit
        a = levels[0] + pace * (reading - levels[0])
        b = levels[1] + pace * (a - levels[1])
        c = levels[2] + pace * (b - levels[2])
        speed, acceleration = (
            (c - levels[2]) / pace,
            ((b - levels[1]) - (c - levels[2])) / pace / (1 - pace),
        )
        drive = pushes[..., 2:, :] + 0 * speed[..., None]
        terms = xp.concatenate([xp.stack([1 + 0 * c, levels[2], speed], axis=-1), drive], axis=-1)

        prior = np.diag([0.003, 0.3, 1.0, *[0.3] * m]) ** 2
        weights, covariance = (
            own[..., 4 : 4 + k],
            prior + own[..., 4 + k :].reshape(*own.shape[:-1], k, k),
        )
        spread = xp.matvec(covariance, terms)
        gain = spread / (xp.vecdot(spread, terms) + 1e-6 + (0.2 * acceleration) ** 2)[..., None]
        weights = weights + gain * (acceleration - xp.vecdot(weights, terms))[..., None]
        covariance = (covariance - gain[..., None] * spread[..., None, :]) * (
            1 + 3 / len(self.actions)
        )

        # Where each would be after a while, if the action were held: x'' = w . (1, x, x', action).
        x, v = (
            xp.stack([reading, 0 * c], axis=-1),
            xp.stack([(a - levels[0]) / pace + acceleration, 0 * c], axis=-1),
        )
        stiffness, damping = xp.clip(weights[..., 1:2], -4, 0.3), xp.clip(weights[..., 2:3], -3, 0)
        force, action = xp.stack([weights[..., 0], 1 + 0 * c], axis=-1), wanted - self.rest
        authority = weights[..., 3:]
        for h in (0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.75, 0.75, 0.75, 0.75):
            v = (v + h * (force + stiffness * x)) / (
                1 - h * damping - h * h * stiffness * (stiffness < 0) / 4
            )
            x = x + h * v
            slopes = x[..., 1:] * authority
            ahead = x[..., 0] + xp.matvec(slopes, action)
            reach = ROOM * room / unit[..., None]
            excess = xp.maximum(ahead - reach[..., 1], 0) + xp.minimum(ahead + reach[..., 0], 0)
            correction = xp.vecmat(excess / (xp.vecdot(slopes, slopes) + 1e-3), slopes)
            action = xp.clip(action - correction, -1 - self.rest, 1 - self.rest)

        one = pushes[..., 0, :] + pace * (action - pushes[..., 0, :])
        two = pushes[..., 1, :] + pace * (one - pushes[..., 1, :])
        three = pushes[..., 2, :] + pace * (two - pushes[..., 2, :])
        own = xp.concatenate(
            [
                xp.stack([first, a, b, c], axis=-1),
                weights,
                (covariance - prior).reshape(*own.shape[:-1], -1),
            ],
            axis=-1,
        )
        return self.rest + action, xp.concatenate(
            [step + 1, own.reshape(*lead, -1), one, two, three], axis=-1
        )
