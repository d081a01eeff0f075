"""A sparse posterior: conditioned on all data, at a fixed cost for each prediction."""

import numpy as np
from scipy.linalg import block_diag

from fewtries.core import Array, namespace
from fewtries.gp.bases import Basis
from fewtries.gp.kernels import Kernel
from fewtries.trees import tree

CANDIDATES = 512
"""Inducing points are chosen among this many data points at most."""

CHUNK = 4096


@tree
class Posterior:
    """A Gaussian over the weights of `bases`. With f their values at x, the mean is mean . f and
    the variance is floor + signs . (factor @ f)^2."""

    bases: tuple[Basis, ...]
    mean: Array  # (1, functions)
    root: Array  # (functions, rank): of the weights' covariance
    floor: Array  # the variance far from all inducing points
    signs: Array  # (1, rank)
    factor: Array  # (rank, functions)
    back: Array  # factor.T * signs, stored because XLA multiplies by a transposed view slowly

    def predict(self, inputs: Array) -> tuple[Array, Array]:
        """The mean and variance of the latent function at `inputs` (inputs, n)."""
        return self._moments(inputs)[:2]

    def mean_at(self, inputs: np.ndarray) -> np.ndarray:
        """The mean alone, for any number of points."""
        chunks = np.array_split(inputs, inputs.shape[1] // CHUNK + 1, axis=1)
        return np.hstack([self.mean @ _values(self.bases, chunk) for chunk in chunks])[0]

    def draw(self, normal: np.ndarray) -> np.ndarray:
        """The weights of whole functions, (functions, n), from standard `normal` (rank, n)."""
        return self.mean.mT + self.root @ normal

    def remainder(self, inputs: Array) -> Array:
        """The variance that drawn functions lack: what the inducing points cannot explain."""
        drawn = ((self.root.T @ _values(self.bases, inputs)) ** 2).sum(axis=0)
        return namespace(inputs).maximum(self.predict(inputs)[1] - drawn, 0)

    def along(self, inputs: Array, weights: Array) -> tuple[Array, Array]:
        """Drawn functions, one for each input: their values and slopes."""
        value = slopes = first = 0
        for basis in self.bases:
            term, slope = basis.combine(inputs, weights[first : first + len(basis)])
            value, slopes, first = value + term, slopes + slope, first + len(basis)
        return value, slopes

    def beside(self, inputs: Array, normal: Array) -> tuple[Array, Array]:
        """The values `normal` (n,) standard deviations from the mean, and their slopes."""
        mean, variance, projected = self._moments(inputs)
        sd = namespace(inputs).sqrt(variance)
        # The sd's slope is that of one more weighted sum of the bases.
        _, slopes = self.along(inputs, self.mean.T + self.back @ projected * (normal / sd))
        return mean + sd * normal, slopes

    def _moments(self, inputs: Array) -> tuple[Array, Array, Array]:
        xp, values = namespace(inputs), _values(self.bases, inputs)
        projected = self.factor @ values
        variance = self.floor + (self.signs @ projected**2)[0]
        least = xp.finfo(inputs.dtype).eps * self.floor + xp.finfo(inputs.dtype).tiny
        return (self.mean @ values)[0], xp.maximum(variance, least), projected


def _values(bases: tuple[Basis, ...], inputs: Array) -> Array:
    return namespace(inputs).concatenate([basis(inputs) for basis in bases])


def condition(
    kernel: Kernel, noise: Array, inputs: np.ndarray, targets: np.ndarray, size: int
) -> Posterior:
    """The posterior on `size` inducing points, given `inputs` (n, inputs) and `targets` (n,).

    `noise` is one variance, one for each point, or a list of the covariances of successive blocks
    of points. What the inducing points cannot explain at a data point counts as noise there too
    (FITC). With `size` at least n, the posterior is exact.
    """
    terms = kernel.expand(spread(inputs, CANDIDATES), size)
    bases = tuple(t.basis for t in terms)
    whiten = np.asarray(block_diag(*[t.whiten for t in terms]))
    floor = sum(t.variance for t in terms)
    inexact = np.concatenate([np.full(len(t.whiten), float(t.variance > 0)) for t in terms])
    if not isinstance(noise, list):
        noise = np.split(np.broadcast_to(noise, len(targets)), range(CHUNK, len(targets), CHUNK))
    precision, projected = np.eye(len(whiten)), np.zeros(len(whiten))
    for block, end in zip(noise, np.cumsum([len(block) for block in noise]), strict=True):
        chunk = slice(end - len(block), end)
        features = whiten @ _values(bases, inputs[chunk].T)
        missed = np.maximum(floor - inexact @ features**2, 0)
        if block.ndim == 1:
            weighted = features / (block + missed)
        else:
            weighted = np.linalg.solve(block + np.diag(missed), features.T).T
        precision += weighted @ features.T
        projected += weighted @ targets[chunk]
    strengths, directions = np.linalg.eigh(precision)
    root = directions / np.sqrt(np.maximum(strengths, 1))  # The prior alone gives 1.
    signs, axes = np.linalg.eigh(root @ root.T - np.diag(inexact))
    mean, factor = projected @ root @ root.T @ whiten, axes.T @ whiten
    return Posterior(
        bases, mean[None], whiten.T @ root, np.array(floor), signs[None], factor, factor.T * signs
    )


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows, the same ones each time."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
