"""Functions from states to efforts: actions with the bounds at -1 and 1."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, Self

import numpy as np
from jax.tree_util import Partial

from fewtries.core import Array, Encoder, namespace, times
from fewtries.gp.bases import Bumps, powers
from fewtries.trees import tree

Law = Callable[[Array], tuple[Array, Array]]
"""From features (features, n) to outputs (actions, n) and their slopes (actions, features, n)."""


class Network(Protocol):
    """The part of a policy that is trained."""

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        """A network that is active where `features` (features, points) lie."""
        ...

    def bind(self) -> Law:
        """The network as a function, with all work on the parameters alone done first."""
        ...

    def gradient(self, features: Array, by_output: Array) -> Self:
        """The gradient of sum(by_output * outputs) by the parameters."""
        ...


@tree
class Linear:
    gains: Array  # (actions, 1 + features); the bias comes first

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        return cls(rng.normal(0, len(features) ** -0.5, (actions, 1 + len(features))))

    def bind(self) -> Law:
        return Partial(_linear, self.gains)

    def gradient(self, features: Array, by_output: Array) -> Self:
        return type(self)(by_output @ powers(features, 1).T)


@tree
class RBF:
    """Gaussian bumps, Turcato (2022), equation 1.28, on a linear term that acts between them."""

    centres: Array  # (units, features)
    log_lengthscales: Array  # (features,)
    weights: Array  # (actions, units)
    gains: Array  # (actions, 1 + features)

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        size = len(features)
        return cls(
            centres=rng.choice(features.T, units) + rng.normal(0, 0.25, (units, size)),
            log_lengthscales=np.full(size, np.log(0.35 * np.sqrt(size))),
            weights=rng.normal(0, 1, (actions, units)),
            gains=Linear.random(rng, features, actions, units).gains,
        )

    def bind(self) -> Law:
        bumps = self._bumps()
        moments = (self.weights[:, None] * bumps.moments).reshape(-1, len(bumps))
        return Partial(_radial, replace(bumps, moments=moments), self.gains)

    def gradient(self, features: Array, by_output: Array) -> Self:
        xp, bumps, lifted = namespace(features), self._bumps(), powers(features, 2)
        # All parts of the gradient follow from each bump's weighted sums of 1, x and x^2.
        weighted = (by_output[:, None] * lifted).reshape(-1, lifted.shape[1])
        sums = weighted @ xp.exp(lifted.T @ bumps.exponents.T)
        sums, centres = sums.reshape(len(by_output), len(lifted), -1), self.centres.T
        total = (sums * self.weights[:, None]).sum(axis=0)
        first, second = total[1 : 1 + len(centres)], total[1 + len(centres) :]
        shift = first - centres * total[0]
        spread = second - centres * (first + shift)
        return type(self)(
            centres=(bumps.precision * shift).T,
            log_lengthscales=(bumps.precision * spread).sum(axis=1),
            weights=sums[:, 0],
            gains=Linear(self.gains).gradient(features, by_output).gains,
        )

    def _bumps(self) -> Bumps:
        return Bumps.at(self.centres, namespace(self.centres).exp(self.log_lengthscales))


def _linear(gains: Array, features: Array) -> tuple[Array, Array]:
    slopes = gains[:, 1:, None] * namespace(features).ones_like(features)
    return gains[:, :1] + times(gains[:, 1:], features), slopes


def _radial(bumps: Bumps, gains: Array, features: Array) -> tuple[Array, Array]:
    sums = (bumps.moments @ bumps(features)).reshape(len(gains), 1 + len(features), -1)
    outputs, slopes = _linear(gains, features)
    return outputs + sums[:, 0], slopes + sums[:, 1:] - bumps.precision * features * sums[:, :1]


NETWORKS: dict[str, type[Network]] = {"rbf": RBF, "linear": Linear}


@tree
class Policy:
    """efforts = tanh(network(encoder(states))).

    It keeps the scales that it was born with, so that new data do not shift its inputs.
    """

    encoder: Encoder
    network: Network
