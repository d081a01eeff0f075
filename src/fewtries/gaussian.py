"""Exact moments of a Gaussian through linear maps, sines and Gaussian bumps.

They are what PILCO's moment matching needs: Turcato (2022), section 1.1.3.1.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from fewtries.core import Array
from fewtries.gp.bases import Bumps


class Moments(NamedTuple):
    """Of some outputs. By Stein's lemma, their covariance with x is `slopes` @ cov(x)."""

    mean: Array
    covariance: Array
    slopes: Array  # the mean of the Jacobian, (outputs, inputs)


class Gaussian(NamedTuple):
    mean: Array
    covariance: Array

    def mapped(self, matrix: Array, offset: Array = 0.0) -> Self:
        return type(self)(matrix @ self.mean + offset, matrix @ self.covariance @ matrix.T)

    def joined(self, outputs: Moments, matrix: Array = None) -> Self:
        """With `outputs` appended: functions of x, or of `matrix` @ x plus a constant."""
        cross = (outputs.slopes if matrix is None else outputs.slopes @ matrix) @ self.covariance
        blocks = [[self.covariance, cross.T], [cross, outputs.covariance]]
        return type(self)(jnp.concatenate([self.mean, outputs.mean]), jnp.block(blocks))


def sines(x: Gaussian, matrix: Array, phases: Array = 0.0) -> Moments:
    """Of sin(matrix @ x + phases)."""
    mean, covariance = x.mapped(matrix, phases)
    damping = -jnp.diag(covariance) / 2
    sin, cos, both = jnp.sin(mean), jnp.cos(mean), damping[:, None] + damping
    along, against = (jnp.exp(both + sign * covariance) - jnp.exp(both) for sign in (1, -1))
    spread = jnp.outer(cos, cos) * (along - against) + jnp.outer(sin, sin) * (along + against)
    return Moments(jnp.exp(damping) * sin, spread / 2, (jnp.exp(damping) * cos)[:, None] * matrix)


def bell(x: Gaussian) -> Array:
    """The mean of exp(-|x|^2 / 2)."""
    widened = jnp.eye(len(x.mean)) + x.covariance
    return jnp.exp(
        -(x.mean @ jnp.linalg.solve(widened, x.mean) + jnp.linalg.slogdet(widened)[1]) / 2
    )


def pair_weights(weights: Array, forms: Array = None) -> Array:
    """For each pair of outputs, the matrix that takes products of their bumps to the outputs' own.

    `weights` is (outputs, m). A GP's variance adds its quadratic form in `forms` (outputs, m, m).
    """
    first, second = np.triu_indices(len(weights))
    products = weights[first, :, None] * weights[second, None, :]
    return products if forms is None else products.at[np.flatnonzero(first == second)].add(forms)


def bump_sums(x: Gaussian, bumps: Bumps, weights: Array, pairs: Array) -> Moments:
    """Of the sums of `bumps` under `weights`, each with a first axis of outputs.

    `pairs` is from `pair_weights`.
    """
    outputs = len(weights)
    a, b = np.triu_indices(outputs)
    precision, centres = bumps.precision[..., 0], bumps.moments[:, 1:]  # The latter are scaled.
    # About the mean, a bump is exp(heights + slopes . d - d . precision * d / 2).
    pull = precision * x.mean
    slopes = centres - pull[..., None]
    heights = bumps.exponents[..., 0] + x.mean @ centres - (pull @ x.mean)[:, None] / 2
    narrowed, log_shrinkage = _narrowed(
        x.covariance, jnp.vstack([precision, precision[a] + precision[b]])
    )

    def lifted(rows: np.ndarray, shifts: Array) -> Array:
        return heights[rows] + jnp.einsum("pim,pim->pm", slopes[rows], shifts) / 2

    shifts = narrowed[:outputs] @ slopes
    terms = weights * jnp.exp(lifted(np.arange(outputs), shifts) + log_shrinkage[:outputs, None])
    mean = terms.sum(axis=1)
    mean_slopes = jnp.einsum("pm,pim->pi", terms, slopes - precision[..., None] * shifts)

    left, right = (narrowed[outputs:] @ slopes[rows] for rows in (a, b))
    columns = lifted(b, right) - jnp.einsum("pi,pim->pm", pull[a], right)
    rows = lifted(a, left) + log_shrinkage[outputs:, None]
    right = jnp.concatenate([columns[:, None], right], axis=1)
    products = jax.lax.map(lambda parts: _exp_sum(*parts), (pairs, rows, bumps.moments[a], right))
    index = np.zeros((outputs, outputs), int)
    index[a, b] = index[b, a] = np.arange(len(a))
    return Moments(mean, products[index] - jnp.outer(mean, mean), mean_slopes)


def _narrowed(covariance: Array, precisions: Array) -> tuple[Array, Array]:
    """With each row p: the covariance after weighting by exp(-d . p * d / 2), and the log of the
    weight's mean."""
    widened = jnp.eye(len(covariance)) + covariance * precisions[:, None, :]
    return jnp.linalg.inv(widened) @ covariance, -jnp.linalg.slogdet(widened)[1] / 2


@jax.custom_jvp
def _exp_sum(weights: Array, rows: Array, left: Array, right: Array) -> Array:
    """sum(weights * exp(rows[:, None] + left.T @ right)), where left[0] is all ones."""
    return (weights * jnp.exp(rows[:, None] + left.T @ right)).sum()


def _exp_sum_slope(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    """Reduces the m x m matrix while it is in the cache, so that the way back needs none of it."""
    weights, rows, left, right = primals
    exponentials = jnp.exp(rows[:, None] + left.T @ right)
    terms = weights * exponentials
    by_right = left @ terms
    slopes = [
        lambda: exponentials,
        lambda: terms @ jnp.ones(len(rows)),
        lambda: right @ terms.T,
        lambda: by_right,
    ]
    moving = [
        (s, t) for s, t in zip(slopes, tangents, strict=True) if not isinstance(t, SymbolicZero)
    ]
    return by_right[0].sum(), sum(jnp.vdot(slope(), tangent) for slope, tangent in moving)


_exp_sum.defjvp(_exp_sum_slope, symbolic_zeros=True)
