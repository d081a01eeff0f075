"""Frozen dataclasses that JAX can look into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import jax
import numpy as np

from fewtries.core import Encoder, Event, InputError, Memory, Problem

T = TypeVar("T")

WIDE = {"xla_cpu_prefer_vector_width": 512}
"""Compiler options for the hot loops. XLA leaves half of an AVX-512 unit idle otherwise."""


def static(**options: Any) -> Any:
    """A field that is part of the compiled program's shape, not of its data."""
    return field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(field, static))
def tree(cls: type[T]) -> type[T]:
    return jax.tree_util.register_dataclass(dataclass(frozen=True, eq=False)(cls))


def stack(trees: Sequence[T]) -> T:
    """One tree whose arrays have a new first axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take(trees: T, index: Any) -> T:
    """Index the first axis of every array."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], trees)


def cast(arrays: T, dtype: Any) -> T:
    return jax.tree.map(lambda leaf: leaf.astype(dtype), arrays)


def flatten(arrays: Any) -> np.ndarray:
    """All of a tree's numbers in one vector."""
    return np.concatenate([np.zeros(0, np.float32), *map(np.ravel, jax.tree.leaves(arrays))])


def unflatten(vector: Any, like: T) -> T:
    """The inverse of `flatten`, on NumPy or JAX arrays."""
    leaves, structure = jax.tree.flatten(like)
    ends = np.cumsum([np.size(leaf) for leaf in leaves])
    parts = [
        vector[end - np.size(leaf) : end].reshape(np.shape(leaf))
        for leaf, end in zip(leaves, ends, strict=True)
    ]
    return structure.unflatten(parts)


def in_chunks(function: Callable, *tables: np.ndarray, size: int = 512) -> np.ndarray:
    """A compiled function of columns, in float64 and in chunks of one size, so that one program
    serves any number of them."""
    count = tables[0].shape[1]
    places = np.minimum(np.arange(count + -count % size), count - 1).reshape(-1, size)
    with jax.enable_x64():
        parts = [function(*[table[:, chunk] for table in tables]) for chunk in places]
    return np.concatenate(parts, axis=-1)[..., :count]


def check_traceable(function: Callable, problem: Problem, rule: str) -> None:
    """Refuse a user's function of a state and an action, if JAX cannot compile it."""
    columns = [np.ones((len(space), 1)) for space in (problem.state, problem.action)]
    try:
        with jax.enable_x64():
            jax.eval_shape(function, *columns)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{rule}, using jax.numpy and no `if` on values, from its two arguments as "
            f"arrays. It raised {type(error).__name__}: {str(error).partition(chr(10))[0]}"
        ) from error


for plain in (Encoder, Event, Memory):  # The core cannot do this itself: it is free of JAX.
    jax.tree_util.register_dataclass(plain)
