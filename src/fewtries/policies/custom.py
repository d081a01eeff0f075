"""A user's own network, behind the interface of ours."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from fewtries.core import Array, InputError
from fewtries.policies.networks import Dropout, Law
from fewtries.trees import flatten, static, tree, unflatten


@tree
class Custom:
    """`function.init(rng, features, actions)` gives a tree of arrays, and `function(parameters,
    features)` one point's outputs. A run stores the parameters alone."""

    parameters: Array  # flat
    sizes: tuple[int, ...] = static()  # features and actions
    function: Any = static(default=None)

    @classmethod
    def random(cls, function: Any, rng: np.random.Generator, features: int, actions: int) -> Self:
        return cls(flatten(function.init(rng, features, actions)), (features, actions), function)

    def bind(self) -> Law:
        if self.function is None:
            raise InputError(
                "This run's policy is a Python object, which is not stored. Open it in Python."
            )
        return Partial(Custom._law, self)

    def gradient(self, features: Array, dropout: Dropout | None, by_output: Array) -> Self:
        with jax.enable_x64():
            (gradient,) = jax.vjp(
                lambda p: replace(self, parameters=p)._law(features, None)[0], self.parameters
            )[1](by_output)
        return replace(self, parameters=gradient)

    def _law(self, features: Array, dropout: Dropout | None) -> tuple[Array, Array]:
        if not isinstance(features, np.ndarray) or not isinstance(self.parameters, np.ndarray):
            return _outputs(self, features)
        with jax.enable_x64():
            return jax.device_get(_outputs(self, features))


@jax.jit
def _outputs(network: Custom, features: Array) -> tuple[Array, Array]:
    like = jax.tree.map(np.asarray, network.function.init(np.random.default_rng(0), *network.sizes))

    def one(point: Array) -> Array:
        outputs = network.function(unflatten(network.parameters, like), point)
        return jnp.reshape(outputs, network.sizes[1]).astype(point.dtype)

    columns = partial(jax.vmap, in_axes=1, out_axes=-1)
    return columns(one)(features), columns(jax.jacrev(one))(features)
