"""Training small networks, by one compiled program for any amount of data."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import jax
import numpy as np
import optax

from fewtries.models.ensemble import Perceptron

BATCH, ROUND = 128, 100
"""The program takes a round of so many batches."""

Rounds = Callable[[Perceptron], tuple[np.ndarray, np.ndarray]]
"""From the network so far to a round's inputs and targets, each (ROUND, ..., BATCH, columns)."""


def untrained(rng: np.random.Generator, sizes: list[int], *members: int) -> Perceptron:
    tables = [rng.normal(0, 0.6 / np.sqrt(a), (*members, 1 + a, b)) for a, b in pairwise(sizes)]
    return Perceptron(
        *[(t * share).astype(np.float32) for t, share in zip(tables, (1, 1, 0.1), strict=True)]
    )


def trained(loss: Callable, network: Perceptron, draw: Rounds, rounds: int) -> Perceptron:
    """By AdamW, with a rate that falls along a cosine."""
    rates = 0.003 * (1 + np.cos(np.linspace(0, np.pi, ROUND * rounds, dtype=np.float32)))
    with jax.enable_x64(False):
        carried = network, jax.jit(optax.scale_by_adam().init)(network)
        for own in rates.reshape(-1, ROUND):
            carried = _round(
                loss, carried, (*[table.astype(np.float32) for table in draw(network)], own)
            )
            network = jax.tree.map(np.array, carried[0])
    return network


@partial(jax.jit, static_argnums=0)
def _round(loss: Callable, carried: tuple, batches: tuple) -> tuple:
    def update(carried: tuple, batch: tuple) -> tuple[tuple, None]:
        (network, moments), (*data, rate) = carried, batch
        steps, moments = optax.scale_by_adam(b2=0.99).update(
            jax.grad(loss)(network, *data), moments
        )
        return (
            jax.tree.map(lambda w, step: w - rate * (step + 0.03 * w), network, steps),
            moments,
        ), None

    return jax.lax.scan(update, carried, batches)[0]
