"""A network with all that it needs to act."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np
from scipy.optimize import minimize

from fewtries.core import Array, Encoder, Memory, namespace
from fewtries.policies.networks import Network
from fewtries.trees import flatten, static, tree, unflatten

HARMONICS, SHARES = np.array([1.0, 3.0]), np.array([9 / 8, 1 / 8])
"""PILCO's squashing, (9 sin(x) + sin(3 x)) / 8: unlike tanh, it has Gaussian moments."""

SQUASHES: dict[str, Callable[[Array], Array]] = {
    "tanh": lambda outputs: namespace(outputs).tanh(outputs),
    "clip": lambda outputs: namespace(outputs).clip(outputs, -1, 1),
    "sine": lambda outputs: namespace(outputs).sin(outputs[..., None] * HARMONICS) @ SHARES,
}


@tree
class Policy:
    """efforts = squash(network(encoder(memory.see(readings)))), with the bounds at -1 and 1.

    It keeps the scales that it was born with, so that new data do not shift its inputs.
    """

    encoder: Encoder
    network: Network
    memory: Memory
    squash: str = static(default="tanh")

    @property
    def size(self) -> int:
        return 1 + self.memory.size

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        """The memory is 1 once begun, and then what `Memory` holds."""
        xp, lead, count = namespace(state), state.shape[:-1], int(np.prod(state.shape[:-1]))
        seen, held = state.reshape(count, state.shape[-1]).T, memory.reshape(count, self.size).T
        if self.memory.size:
            seen = self.memory.see(seen, xp.where(held[0] > 0, held[1:], self.memory.start(seen)))
        actions = SQUASHES[self.squash](self._law(self.encoder(seen), None)[0]) + 0 * held[0]
        kept = (
            xp.concatenate([1 + 0 * held[:1], self.memory.keep(seen, actions)])
            if self.memory.size
            else held
        )
        return actions.T.reshape(*lead, -1), kept.T.reshape(*lead, -1)

    @cached_property
    def _law(self) -> Any:
        return self.network.bind()

    def resembles(self, other: "Policy") -> bool:
        """Whether the two differ in their numbers alone."""
        shapes = [[np.shape(leaf) for leaf in jax.tree.leaves(each)] for each in (self, other)]
        return jax.tree.structure(self) == jax.tree.structure(other) and shapes[0] == shapes[1]

    def imitating(self, seen: Array, efforts: Array) -> Self:
        """This policy, fitted to give `efforts` for what is `seen`: a column for each example."""
        features, squash = self.encoder(seen), SQUASHES[self.squash]

        def misfit(vector: np.ndarray) -> tuple[float, np.ndarray]:
            network = unflatten(vector, self.network)
            outputs = network.bind()(features, None)[0]
            errors = outputs - wanted
            gradient = flatten(network.gradient(features, None, errors))
            return (np.sum(errors**2) + vector @ vector) / 2, gradient + vector

        grid = np.linspace(-1.5, 1.5, 101)  # where both squashes rise
        wanted = np.interp(efforts, squash(grid), grid)
        best = minimize(
            misfit, flatten(self.network), jac=True, method="L-BFGS-B", options={"maxiter": 100}
        )
        return replace(self, network=unflatten(best.x, self.network))
