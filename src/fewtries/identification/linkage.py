"""Every term that the mechanics of some joints may have, and its prior."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product

import numpy as np

from fewtries.identification.knowledge import Knowledge
from fewtries.identification.prior import FINE, FIRST, Prior
from fewtries.identification.recording import Recording
from fewtries.identification.survey import Joint
from fewtries.models.mechanics import Lagrangian, Mechanics
from fewtries.models.weights import Weights

MOST_LINKS = 3
"""More joints are taken as free masses, between which the residual acts."""


def mechanics_of(data: Recording, joints: Sequence[Joint], linked: bool, path: np.ndarray, sizes: np.ndarray, knowledge: Knowledge) -> tuple[Mechanics, list[Prior]]:
    """With all weights at zero; and the priors of the leads, the Lagrangian and the drive."""
    positions, speeds, rates = (np.array(column) for column in zip(*joints, strict=True))
    n, kicks, turning = len(joints), sizes[speeds], data.angles[positions]
    spreads, ones, own = path[positions].std(axis=1) + 1e-9, np.ones((n, n)), np.eye(n)
    terms = list(_waves(turning, rates, spreads, kicks)) if linked else []
    waves, phases, pairs, *of_lagrangian = (np.array(column) for column in zip(*terms, strict=True)) if terms else np.zeros((6, 0), int)
    lagrangian = Lagrangian(waves.reshape(-1, n), phases[:, None], pairs.reshape(-1, 2), np.zeros((len(terms), 1)))

    # For each kind of push: its sd in kicks, or 0 if there is none; its penalty; and its stage.
    reaches = np.tile(3 / (data.actions.std(axis=1) + 0.05), (n, 1))
    pushes = [
        (ones[:, :1], 3, FINE),
        (2 * ones / spreads * ~turning, 5 - 3 * own, FINE * (1 - own)),  # springs
        (1 + own, 5 - 3 * own, FINE * (1 - own)),  # dampers
        (own / 2, 3, FINE),  # dry friction
        (own / 10, 7, FINE),  # damping that differs with the direction
        (reaches, 2, FIRST),
    ]
    sd, penalty, stage = (np.hstack(column) for column in zip(*[np.broadcast_arrays(*push) for push in pushes], strict=True))
    names = [data.problem.moved[row] for row in positions]
    paces = [data.problem.moved[v if v < len(data.path) else q] for q, v in zip(positions, speeds, strict=True)]
    allowed = (sd > 0) & knowledge.allowed(paces, [None, *names, *paces * 3, *data.problem.action.names])
    creep = np.minimum(kicks[:, None] / 3, 0.1)
    mechanics = Mechanics(positions, speeds, rates[:, None], lagrangian, Weights.blank(allowed), np.zeros((n, 1)), creep)
    of_drive = Prior(0, (kicks[:, None] * sd)[allowed], penalty[allowed], stage[allowed])
    return mechanics, [Prior(0, np.full(n, 0.7), 5, FINE), Prior(0, *of_lagrangian), of_drive]


def _waves(turning: np.ndarray, rates: np.ndarray, spreads: np.ndarray, kicks: np.ndarray) -> Iterator[tuple]:
    """Each term's wave, phase and pair of joints; and its sd, penalty and stage.

    A chain's potential has harmonics up to the first in each angle. Its inertia has them up to the
    second, and does not change when the whole chain turns. A position that is no angle gets a long
    wave, which is about a polynomial over the data.
    """
    n, frequencies = len(turning), np.where(turning, 1, 0.3 / spreads)
    pairs = list(combinations_with_replacement(range(n), 2))
    for pair in pairs[1:]:  # Only ratios of masses show in a motion, so the first stays 1.
        yield np.zeros(n), np.pi / 2, pair, 0.5, 0 if pair[0] == pair[1] else 4, FIRST
    for orders in map(np.array, product(range(-2, 3), repeat=n)):
        if tuple(orders) <= (0,) * n:
            continue
        wave, highest, sliding = orders * frequencies * rates, np.abs(orders).max(), np.abs(orders[~turning]).sum()
        penalty, stage = 1 + np.abs(orders).sum() + 3 * sliding, FIRST if highest == 1 and not sliding else FINE
        steepness = np.linalg.norm(wave / kicks) * min(np.linalg.norm(orders * frequencies * spreads), 1)
        for phase in (0, np.pi / 2):
            if highest == 1:
                yield wave, phase, (n, n), 2 / steepness, penalty, stage
            for pair in pairs if n < 3 or not orders.all() else ():
                yield wave, phase, pair, 0.5, penalty + 2 * (pair[0] == pair[1]), stage
