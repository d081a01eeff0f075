"""What is believed before the data: a kernel, and any physics that the user knows."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fewtries import gp
from fewtries.core import Array
from fewtries.gp.custom import Kernel, as_kernel
from fewtries.trees import static, tree

Prior = tuple[Any, Any]
"""Each hyperparameter's median, and the sd of its log, as two kernels."""

Function = Callable[[Array, Array], Array]


def _se(used: np.ndarray) -> Prior:
    lengthscales = np.full(len(used), 1.2 * np.sqrt(max(used.sum(), 1)))
    return (
        gp.SquaredExponential(np.array(0.3), lengthscales),
        gp.SquaredExponential(np.array(2.5), np.full(len(used), 1.5)),
    )


def _polynomial(used: np.ndarray, shares: tuple[float, ...] = (1.0, 0.1)) -> Prior:
    """The factors have unequal `shares`, or the fit could never tell them apart."""
    weights = np.array([[1.0] + [share / max(used.sum(), 1)] * len(used) for share in shares])
    return gp.Polynomial(weights), gp.Polynomial(np.full(weights.shape, 5.0))


def _custom(kernel: Kernel) -> Prior:
    return kernel, jax.tree.map(lambda leaf: np.full(np.shape(leaf), 1.5), kernel)


KERNELS = {"se": [_se], "polynomial": [_polynomial], "se+polynomial": [_se, _polynomial]}


def prior(kernel: Any, used: np.ndarray, basis: int) -> Prior:
    """The named kernel on the `used` inputs. The `basis` inputs that follow them get a linear one:
    the semi-parametric kernel of Turcato (2022), equation 1.27."""
    used, rest = np.pad(used, (0, basis)), np.arange(len(used) + basis) >= len(used)
    makers = KERNELS[kernel] if isinstance(kernel, str) else [lambda _: _custom(as_kernel(kernel))]
    terms = [(make(used), used) for make in makers]
    terms += [(_polynomial(rest, (1.0,)), rest)] if basis else []
    medians = tuple(gp.Restricted(median, tuple(mask.tolist())) for (median, _), mask in terms)
    return gp.Sum(medians), gp.Sum(tuple(spread for (_, spread), _ in terms))


@tree
class Physics:
    """A user's basis functions and nominal model: JAX functions of one state and one action."""

    middle: Array  # of the action bounds, (actions, 1)
    half: Array
    basis: Function | None = static()
    nominal: Function | None = static()  # gives the next state
    readings: int = static()  # how many of the model's states the functions take

    @jax.jit
    def __call__(self, states: Array, efforts: Array) -> tuple[Array, Array]:
        """The basis functions' values and the nominal change of each state, a column a point."""

        def one(state: Array, action: Array) -> tuple[Array, Array]:
            seen, change = state[: self.readings], jnp.zeros_like(state)
            if self.nominal:
                change = change.at[: self.readings].set(
                    jnp.asarray(self.nominal(seen, action)) - seen
                )
            return jnp.asarray(
                self.basis(seen, action) if self.basis else [], float
            ).ravel(), change

        return jax.vmap(one, 1, 1)(states, self.middle + self.half * efforts)
