"""The actuator: a dead band, a delay and a first-order lag. Time is in steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np

from fewtries.banded import Recursion
from fewtries.core import Array, namespace
from fewtries.core.problem import MAX_DELAY

ECHOES = 6
TAPS = MAX_DELAY + ECHOES + 3


@dataclass(frozen=True, eq=False)
class Actuator:
    """Turns normalised actions into the plant's `drive`.

    A delay or a lag makes an action vary within a step. The drive describes that curve by a line
    with the same mean and first moment: it holds each action's mean, and then each one's slope.

    The state is a queue of the last actions, newest first, and then the level of each lag.
    """

    values: np.ndarray  # (entries, 1 or particles): delay, priming, lags, dead bands, echoes
    zero: np.ndarray  # (actions, 1): the action nearest to zero

    @classmethod
    def ideal(cls, zero: np.ndarray) -> Self:
        return cls(np.zeros((2 + (2 + ECHOES) * len(zero), 1)), zero)

    @property
    def delay(self) -> np.ndarray:
        return self.values[0]

    @property
    def priming(self) -> np.ndarray:
        """What acted before a trial: 0 for no action, and 1 for its first action."""
        return self.values[1]

    @property
    def lag(self) -> np.ndarray:
        return self.values[2 : 2 + len(self.zero)]

    @property
    def dead_band(self) -> np.ndarray:
        """Half the width of the dead band, which is centred on zero."""
        return self.values[2 + len(self.zero) : self.unsigned]

    @property
    def echoes(self) -> np.ndarray:
        """(steps, actions, particles): the share of an action that acts that many steps later.

        These FIR taps model a plant's zeros, or a signal that is not held between its samples.
        """
        echoes = self.values[self.unsigned :].reshape(ECHOES, len(self.zero), -1)
        return echoes[: np.flatnonzero(echoes.any(axis=(1, 2))).max(initial=-1) + 1]

    @property
    def unsigned(self) -> int:
        """How many of the values, from the first, cannot be negative."""
        return 2 + 2 * len(self.zero)

    def replaced(self, values: np.ndarray) -> Self:
        signed = np.arange(len(values))[:, None] >= self.unsigned
        values = np.where(signed, values, np.maximum(values, 0))
        values[0] = np.minimum(values[0], MAX_DELAY + 1)
        return replace(self, values=values)

    @cached_property
    def depth(self) -> int:
        """How many past actions are kept. The last one always is, since its change has a cost."""
        return max(ceil(self.delay.max()) + len(self.echoes), 1)

    @cached_property
    def lagged(self) -> bool:
        return bool(self.lag.any())

    @property
    def size(self) -> int:
        return (self.depth + self.lagged) * len(self.zero)

    def start(self, before: Array) -> Array:
        """The steady state under the constant action `before`."""
        queue = [before] * self.depth
        levels = [self.passed(before)] if self.lagged else []
        return namespace(before).concatenate(queue + levels)

    def before(self, first: np.ndarray) -> np.ndarray:
        """The action that is taken to precede a trial's `first` one."""
        return self.zero + self.priming * (first - self.zero)

    def step(self, state: Array, action: Array) -> tuple[Array, Array]:
        """The next state, and the drive."""
        xp = namespace(state)
        m = len(self.zero)
        queued = self.depth * m
        taps = self.passed(xp.concatenate([action, state[:queued]]).reshape(self.depth + 1, m, -1))
        of_taps, of_level = self._responses
        outputs = (of_taps * taps).sum(axis=1)
        parts = [action, state[: queued - m]]
        if self.lagged:
            outputs = outputs + of_level * state[queued:]
            parts.append(outputs[2])
        return xp.concatenate(parts), outputs[:2].reshape(2 * m, -1)

    def run(
        self, history: np.ndarray, opening: np.ndarray, first: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The state before each step of a recording, and the drive during it.

        `history` (taps, actions, steps) has each step's action and those before it, with NaN before
        its trial, whose `opening` action is given. Segments begin at `first`.
        """
        before = self.before(opening)
        past = np.where(np.isnan(history[: self.depth + 1]), before, history[: self.depth + 1])
        of_taps, of_level = self._responses
        outputs = (of_taps * self.passed(past)).sum(axis=1)
        state = list(past[1:])
        if self.lagged:
            decay = np.diag(of_level[2, :, 0])[..., None] * ~np.roll(first, -1)
            pushes = np.where(first, self.passed(past[-1]), np.roll(outputs[2], 1, axis=1))
            level = Recursion(decay).forward(pushes[None])[0]
            outputs = outputs + of_level * level
            state.append(level)
        return np.vstack(state), np.vstack([outputs[0], outputs[1]])

    def passed(self, actions: Array) -> Array:
        """What gets through the dead band."""
        if not self.dead_band.any():
            return actions
        xp = namespace(actions)
        return actions - xp.minimum(
            xp.maximum(actions - self.zero, -self.dead_band), self.dead_band
        )

    def coarse(self, factor: float) -> Self:
        """An approximation for steps that are `factor` times as long."""
        echo_delay = np.arange(1, len(self.echoes) + 1) @ self.echoes.mean(axis=1)
        values = 0 * self.values
        values[0] = (self.delay + echo_delay) / factor
        values[2 : 2 + len(self.zero)] = self.lag / factor
        return self.replaced(values)

    @cached_property
    def _responses(self) -> tuple[np.ndarray, np.ndarray]:
        """How the mean, slope and final level respond to each tap and to the initial level."""
        lag = np.maximum(self.lag, 1e-9)

        def rise(span: np.ndarray) -> np.ndarray:
            """The responses to a unit action that lasts for the final `span` of a step."""
            level = -np.expm1(-span / lag)
            mean = span - lag * level
            return np.array([mean, 6 * mean - 12 * (span**2 / 2 - lag * mean), level])

        spans = np.clip(np.arange(self.depth + 2)[:, None, None] - self.delay, 0, 1)
        direct = np.diff(rise(spans), axis=1)
        taps = direct + sum(
            share * (np.roll(direct, k, axis=1) - direct) for k, share in enumerate(self.echoes, 1)
        )
        return taps, np.array([1, 0, 1])[:, None, None] - rise(np.ones(1))
