"""The trained part of a policy: a function from features to outputs, before the squashing."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, Self

import jax
import numpy as np
from jax.tree_util import Partial

from fewtries.core import Array, namespace, times
from fewtries.gp.bases import Bumps, powers
from fewtries.trees import tree


@tree
class Dropout:
    """Turcato (2022), section 1.2.2.3. A key stands for a whole mask, which is never stored."""

    keys: Array  # (n,), uint32
    rate: Array


def _thinned(activations: Array, dropout: Dropout | None, axis: int = 0) -> Array:
    """With units along `axis`: some set to 0, and the rest raised to keep the mean."""
    if dropout is None:
        return activations
    factors = np.random.default_rng(0).integers(
        2**32, size=activations.shape[axis], dtype=np.uint32
    )
    hashes = np.expand_dims(factors | 1, 1 - axis) * namespace(activations).expand_dims(
        dropout.keys, axis
    )
    return activations * (hashes >= (dropout.rate * 2.0**32).astype(np.uint32)) / (1 - dropout.rate)


Law = Callable[[Array, Dropout | None], tuple[Array, Array]]
"""From features (features, n) to outputs (actions, n) and their slopes (actions, features, n)."""


class Network(Protocol):
    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        """A network that is active where `features` (features, points) lie."""
        ...

    def bind(self) -> Law:
        """The network as a function, with all work on the parameters alone done first."""
        ...

    def gradient(self, features: Array, dropout: Dropout | None, by_output: Array) -> Self:
        """The gradient of sum(by_output * outputs) by the parameters."""
        ...


@tree
class Linear:
    gains: Array  # (actions, 1 + features); the bias comes first

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        return cls(rng.normal(0, max(len(features), 1) ** -0.5, (actions, 1 + len(features))))

    def bind(self) -> Law:
        return Partial(Linear._law, self)

    def gradient(self, features: Array, dropout: Dropout | None, by_output: Array) -> Self:
        return type(self)(by_output @ powers(features, 1).T)

    def _law(self, features: Array, dropout: Dropout | None) -> tuple[Array, Array]:
        slopes = self.gains[:, 1:, None] * namespace(features).ones_like(features)
        return self.gains[:, :1] + times(self.gains[:, 1:], features), slopes


@tree
class PureRBF:
    """Gaussian bumps: Turcato (2022), equation 1.28."""

    centres: Array  # (units, features)
    log_lengthscales: Array  # (features,)
    weights: Array  # (actions, units)

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        size = len(features)
        return cls(
            centres=rng.choice(features.T, units) + rng.normal(0, 0.25, (units, size)),
            log_lengthscales=np.full(size, np.log(0.35 * np.sqrt(max(size, 1)))),
            weights=rng.normal(0, min(8 / np.sqrt(units), 1), (actions, units)),
        )

    @property
    def bumps(self) -> Bumps:
        return Bumps.at(self.centres, namespace(self.centres).exp(self.log_lengthscales))

    def bind(self) -> Law:
        bumps = self.bumps
        moments = (self.weights[:, None] * bumps.moments).reshape(-1, len(bumps))
        return Partial(_radial, replace(bumps, moments=moments))

    def gradient(self, features: Array, dropout: Dropout | None, by_output: Array) -> Self:
        xp, bumps, lifted = namespace(features), self.bumps, powers(features, 2)
        # All parts of the gradient follow from each bump's weighted sums of 1, x and x^2.
        weighted = (by_output[:, None] * lifted).reshape(-1, lifted.shape[1])
        sums = weighted @ _thinned(xp.exp(lifted.T @ bumps.exponents.T), dropout, axis=1)
        sums, centres = sums.reshape(len(by_output), len(lifted), -1), self.centres.T
        total = (sums * self.weights[:, None]).sum(axis=0)
        first, second = total[1 : 1 + len(centres)], total[1 + len(centres) :]
        shift = first - centres * total[0]
        spread = second - centres * (first + shift)
        precision = bumps.precision
        return type(self)((precision * shift).T, (precision * spread).sum(axis=1), sums[:, 0])


def _radial(bumps: Bumps, features: Array, dropout: Dropout | None) -> tuple[Array, Array]:
    sums = bumps.moments @ _thinned(bumps(features), dropout)
    sums = sums.reshape(-1, 1 + len(features), features.shape[1])
    return sums[:, 0], sums[:, 1:] - bumps.precision * features * sums[:, :1]


@tree
class RBF:
    """Gaussian bumps on a linear term, which acts between and beyond them."""

    radial: PureRBF
    linear: Linear

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        arguments = rng, features, actions, units
        return cls(PureRBF.random(*arguments), Linear.random(*arguments))

    def bind(self) -> Law:
        return Partial(_sum, self.radial.bind(), self.linear.bind())

    def gradient(self, features: Array, dropout: Dropout | None, by_output: Array) -> Self:
        arguments = features, dropout, by_output
        return type(self)(self.radial.gradient(*arguments), self.linear.gradient(*arguments))


def _sum(first: Law, second: Law, features: Array, dropout: Dropout | None) -> tuple[Array, Array]:
    (a, a_slopes), (b, b_slopes) = first(features, dropout), second(features, dropout)
    return a + b, a_slopes + b_slopes


@tree
class MLP:
    """One hidden layer of tanh units."""

    hidden: Array  # (units, 1 + features)
    weights: Array  # (actions, units), times the square root of the number of units

    @classmethod
    def random(cls, rng: np.random.Generator, features: Array, actions: int, units: int) -> Self:
        hidden = 2 * Linear.random(rng, features, units, units).gains
        return cls(hidden, rng.normal(0, 1, (actions, units)))

    def bind(self) -> Law:
        return Partial(MLP._law, self)

    def gradient(self, features: Array, dropout: Dropout | None, by_output: Array) -> Self:
        return jax.vjp(lambda network: network._law(features, dropout)[0], self)[1](by_output)[0]

    def _law(self, features: Array, dropout: Dropout | None) -> tuple[Array, Array]:
        summed = self.hidden @ powers(features, 1)
        active = namespace(summed).tanh(summed)
        weights = self.weights / len(self.hidden) ** 0.5
        paths = weights[:, None] * self.hidden[:, 1:].T
        return weights @ _thinned(active, dropout), paths @ _thinned(1 - active**2, dropout)


@tree
class Path:
    """The linear law of the nearest point on a planned path. Runs in format 1 may hold one."""

    points: Array  # (steps, features)
    gains: Array  # (steps, actions, 1 + features); the bias comes first

    def bind(self) -> Law:
        return Partial(Path._law, self)

    def _law(self, features: Array, dropout: Dropout | None) -> tuple[Array, Array]:
        closeness = self.points @ features - (self.points**2).sum(axis=1, keepdims=True) / 2
        gains = namespace(features).asarray(self.gains)[closeness.argmax(axis=0)].transpose(1, 2, 0)
        return gains[:, 0] + (gains[:, 1:] * features).sum(axis=1), gains[:, 1:]


NETWORKS: dict[str, type[Network]] = {"rbf": RBF, "linear": Linear, "pure-rbf": PureRBF, "mlp": MLP}
