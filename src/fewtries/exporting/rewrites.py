"""JAX's primitives in terms of fewer ones, so that each format has few to spell.

Each is traced on doubles, as that is all that a `Program` has. It is given those parameters of its
primitive that it names.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from math import inf, pi

import jax.numpy as jnp
import numpy as np
from jax import lax

from fewtries.core import Array


def _converted(x: Array, *, new_dtype: np.dtype) -> Array:
    if jnp.issubdtype(new_dtype, jnp.integer):
        return _truncated(x)
    return x != 0 if new_dtype == np.bool_ else x


def _truncated(x: Array) -> Array:
    return lax.select(x < 0, lax.ceil(x), lax.floor(x))


def _rounded(x: Array) -> Array:
    """With halves away from zero."""
    return _truncated(x) + _truncated(2 * (x - _truncated(x)))


def _power(x: Array, *, y: int) -> Array:
    product = reduce(lax.mul, [x] * abs(y)) if y else np.ones(x.shape)
    return product if y >= 0 else 1 / product


def _chosen(which: Array, *cases: Array) -> Array:
    return reduce(
        lambda rest, k: lax.select(which == k, cases[k], rest), range(1, len(cases)), cases[0]
    )


def _angle(y: Array, x: Array) -> Array:
    turn = jnp.where(x < 0, jnp.where(y < 0, -pi, pi), 0)
    return turn + jnp.where(x == 0, lax.sign(y) * pi / 2, lax.atan(y / x))


def _product(x: Array, *, axes: Sequence[int]) -> Array:
    x = jnp.moveaxis(x, axes, range(len(axes)))
    return reduce(lax.mul, x.reshape(-1, *x.shape[len(axes) :]))


def _running_sum(x: Array, *, axis: int, reverse: bool) -> Array:
    ones = np.tri(x.shape[axis])
    return jnp.moveaxis(jnp.tensordot(ones.T if reverse else ones, x, (1, axis)), 0, axis)


def _least(x: Array, *, axes: Sequence[int]) -> Array:
    return -lax.reduce_max(-x, axes)


REWRITES: dict[str, Callable[..., Array]] = {
    "convert_element_type": _converted,
    "select_n": _chosen,
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "gt": lambda x, y: lax.lt(y, x),
    "ge": lambda x, y: lax.le(y, x),
    "ne": lambda x, y: 1.0 - lax.eq(x, y),
    "is_finite": lambda x: lax.abs(x) < inf,
    "and": lambda x, y: x * y,
    "or": lambda x, y: lax.max(x, y),
    "xor": lambda x, y: lax.abs(x - y),
    "not": lambda x: 1 - x,
    "neg": lambda x: 0 - x,
    "add_any": lambda x, y: x + y,
    "sign": lambda x: 1.0 * (x > 0) - (x < 0),
    "floor": lambda x: jnp.rint(x) - (x < jnp.rint(x)),
    "ceil": lambda x: -lax.floor(-x),
    "round away from zero": _rounded,
    "integer div": lambda x, y: _truncated(x / y),
    "integer_pow": _power,
    "square": lambda x: x * x,
    "rsqrt": lambda x: 1 / lax.sqrt(x),
    "cbrt": lambda x: lax.sign(x) * lax.abs(x) ** (1 / 3),
    "exp2": lambda x: 2.0**x,
    "expm1": lambda x: lax.exp(x) - 1,
    "log1p": lambda x: lax.log(1 + x),
    "logistic": lambda x: 1 / (1 + lax.exp(-x)),
    "cos": lambda x: lax.sin(x + pi / 2),
    "tan": lambda x: lax.sin(x) / lax.cos(x),
    "atan2": _angle,
    "asin": lambda x: lax.atan2(x, lax.sqrt(1 - x * x)),
    "acos": lambda x: lax.atan2(lax.sqrt(1 - x * x), x),
    "sinh": lambda x: (lax.exp(x) - lax.exp(-x)) / 2,
    "cosh": lambda x: (lax.exp(x) + lax.exp(-x)) / 2,
    "asinh": lambda x: lax.sign(x) * lax.log(lax.abs(x) + lax.sqrt(x * x + 1)),
    "acosh": lambda x: lax.log(x + lax.sqrt(x * x - 1)),
    "atanh": lambda x: lax.log((1 + x) / (1 - x)) / 2,
    "reduce_min": _least,
    "reduce_and": _least,
    "reduce_or": lambda x, *, axes: lax.reduce_max(x, axes),
    "reduce_prod": _product,
    "argmin": lambda x, *, axes: lax.argmax(-x, axes[0], np.int64),
    "cumsum": _running_sum,
}
