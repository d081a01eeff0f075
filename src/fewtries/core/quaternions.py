"""Unit quaternions, on NumPy or JAX arrays. The last axis holds w, x, y and z."""

from collections.abc import Sequence

import numpy as np

from fewtries.core.arrays import Array, namespace

IDENTITY = np.array([1.0, 0, 0, 0])

USUAL = np.array([1, 0.53, 0.29, 0.13])
"""Of q and -q, a trial begins with the one on this side. No common orientation is near the edge."""

CROSS = np.cross(np.eye(3)[:, None], np.eye(3))
"""(a x b)[k] is the sum of a[i] b[j] CROSS[i, j, k]."""

_PRODUCT = np.zeros((4, 4, 4))
_PRODUCT[0], _PRODUCT[:, 0] = np.eye(4), np.eye(4)
_PRODUCT[1:, 1:, 0], _PRODUCT[1:, 1:, 1:] = -np.eye(3), CROSS
_ROTATION = np.einsum("ajc,cbi,b->abij", _PRODUCT, _PRODUCT, [1, -1, -1, -1])[..., 1:, 1:]


def _pairs(a: Array, b: Array) -> Array:
    pairs = a[..., None] * b[..., None, :]
    return pairs.reshape(*pairs.shape[:-2], 16)


def product(a: Array, b: Array) -> Array:
    return _pairs(a, b) @ _PRODUCT.reshape(16, 4)


def rotation(q: Array) -> Array:
    """The matrix, (..., 3, 3)."""
    return (_pairs(q, q) @ _ROTATION.reshape(16, 9)).reshape(*q.shape[:-1], 3, 3)


def turn(vector: Array) -> Array:
    """About a vector, by its length."""
    xp = namespace(vector)
    angle = xp.sqrt(xp.vecdot(vector, vector) + 1e-30)[..., None]
    return xp.concatenate([xp.cos(angle / 2), xp.sin(angle / 2) / angle * vector], axis=-1)


def beside(q: Array, other: Array) -> Array:
    """The same orientation, at unit length and on the side of `other`."""
    xp = namespace(q)
    length = xp.sqrt(xp.vecdot(q, q) + 1e-30)
    return q / xp.where((q * other).sum(axis=-1) < 0, -length, length)[..., None]


def continuous(states: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """A trial's rows, in which each quaternion is of unit length and never jumps to -q. One that is
    far from that length is a lost reading."""
    states = states.copy()
    for columns in map(list, groups):
        with np.errstate(all="ignore"):
            q = states[:, columns]
            q = np.where(np.abs(np.log(np.vecdot(q, q)))[:, None] < 1, beside(q, q), np.nan)
        known = np.isfinite(q).all(axis=1)
        jumps = np.vecdot(q[known], np.vstack([USUAL, q[known]])[:-1]) < 0
        q[known] *= np.cumprod(1 - 2 * jumps)[:, None]
        states[:, columns] = q
    return states
