"""An ensemble of networks for a step, and a network for its reward and for whether it fails.

A step here holds an action for `repeat` of the system's. Arrays are rows, in float32.
"""

from dataclasses import dataclass

import numpy as np

from fewtries.core import Array, namespace
from fewtries.trees import tree


@tree
class Perceptron:
    """Two hidden layers. Each table may have a first axis for the members."""

    first: Array  # (1 + inputs, units): a bias, and then the weights
    second: Array
    last: Array

    def __call__(self, inputs: Array) -> Array:
        xp, hidden = namespace(inputs), inputs
        for table in (self.first, self.second):
            hidden = hidden @ table[..., 1:, :] + table[..., :1, :]
            hidden = hidden * (1 + xp.tanh(hidden))  # the SiLU, with both axes halved
        return hidden @ self.last[..., 1:, :] + self.last[..., :1, :]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """States are in sds from their mean, and actions have their bounds at -1 and 1."""

    offset: np.ndarray  # (states,)
    scale: np.ndarray
    reach: np.ndarray  # (2, states): no prediction goes beyond these
    circles: np.ndarray  # (states, states): 1 for a sine and a cosine of one angle, and each itself
    linear: np.ndarray  # (1 + states + actions, states): a regression of the changes
    spread: np.ndarray  # (states,): the sd of what that leaves
    changes: Perceptron  # for the rest, in those sds; and then the log of each one's variance
    pace: np.ndarray  # (states,): the sd of the changes
    outcome: Perceptron  # from the next state, the change and the action
    rewards: np.ndarray  # their mean and sd; that of a step that fails; the least and the greatest
    repeat: int

    def step(self, states: Array, actions: Array) -> Array:
        """(members, points, states), each by its own member."""
        xp, n = namespace(states), len(self.offset)
        inputs = xp.concatenate([states, actions], axis=-1)
        change = (
            self.linear[0] + inputs @ self.linear[1:] + self.spread * self.changes(inputs)[..., :n]
        )
        states = xp.minimum(xp.maximum(states + change, self.reach[0]), self.reach[1])
        if self.circles.any():
            read = self.offset + self.scale * states
            squares = (read * read) @ self.circles + ~self.circles.any(axis=0)
            states = (read / xp.sqrt(squares + 1e-9) - self.offset) / self.scale
        return states

    def features(self, before: Array, actions: Array, after: Array) -> Array:
        return namespace(after).concatenate([after, (after - before) / self.pace, actions], axis=-1)

    def judged(self, before: Array, actions: Array, after: Array) -> tuple[Array, Array]:
        """A step's reward if it does not fail, and the chance that it does."""
        outputs = self.outcome(self.features(before, actions, after))
        failing = (1 + namespace(after).tanh(outputs[..., 1] / 2)) / 2
        reward = self.rewards[0] + self.rewards[1] * outputs[..., 0]
        # Rewards may be somewhat greater than any yet, but a network's guess runs away.
        low, high = self.rewards[3], self.rewards[4] + self.rewards[1]
        return namespace(after).clip(reward, low, high), failing

    def worth(self, before: Array, actions: Array, after: Array) -> tuple[Array, Array]:
        """What a step is expected to bring, in the rewards' sds, and the chance of going on.

        Where trials fail, going on must be worth something, whatever the sign of the usual reward.
        """
        (mean, sd, failure, *_), (reward, failing) = (
            self.rewards,
            self.judged(before, actions, after),
        )
        reward = reward - min(mean - sd, 0) * (failure < mean)
        return ((1 - failing) * reward + failing * min(failure, 0)) / sd, 1 - failing
