"""Functions from states to efforts: actions with the bounds at -1 and 1."""

from collections.abc import Callable
from typing import Protocol, Self

import numpy as np
from jax.tree_util import Partial

from fewtries.core import Array, Encoder, namespace
from fewtries.gp.bases import Bumps, powers
from fewtries.trees import tree

Map = Callable[[Array], Array]


class Network(Protocol):
    """The part of a policy that is trained."""

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        """A network that is active where `features` (features, points) lie."""
        ...

    def bind(self) -> Map:
        """The map from features to outputs, with all work on the parameters alone done first."""
        ...


@tree
class Linear:
    gains: Array  # (actions, 1 + features); the bias comes first

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        return cls(rng.normal(0, len(features) ** -0.5, (actions, 1 + len(features))))

    def bind(self) -> Map:
        return Partial(_linear, self.gains)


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

    def bind(self) -> Map:
        bumps = Bumps.at(self.centres, namespace(self.centres).exp(self.log_lengthscales))
        return Partial(_bumps, bumps, self.weights, self.gains)


def _linear(gains: Array, features: Array) -> Array:
    return gains @ powers(features, 1)


def _bumps(bumps: Bumps, weights: Array, gains: Array, features: Array) -> Array:
    return weights @ bumps(features) + _linear(gains, features)


NETWORKS: dict[str, type[Network]] = {"rbf": RBF, "linear": Linear}


@tree
class Policy:
    """efforts = tanh(network(encoder(states))).

    It keeps the scales that it was born with, so that new data do not shift its inputs.
    """

    encoder: Encoder
    network: Network
