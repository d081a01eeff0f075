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


def mechanics_of(
    data: Recording,
    joints: Sequence[Joint],
    linked: bool,
    path: np.ndarray,
    sizes: np.ndarray,
    knowledge: Knowledge,
) -> tuple[Mechanics, list[Prior]]:
    """Mechanics with all weights at zero, and the priors of its leads, Lagrangian and drive."""
    positions, speeds, rates = (np.array(column) for column in zip(*joints, strict=True))
    n = len(joints)
    kicks = sizes[speeds]  # the usual change of each speed in a step
    turning = data.angles[positions]
    spreads = path[positions].std(axis=1) + 1e-9
    terms = list(_waves(turning, rates, spreads, kicks)) if linked else []
    columns = map(np.array, zip(*terms, strict=True)) if terms else np.zeros((6, 0), int)
    waves, phases, pairs, *of_lagrangian = columns
    lagrangian = Lagrangian(
        waves.reshape(-1, n), phases[:, None], pairs.reshape(-1, 2), np.zeros((len(terms), 1))
    )

    # For each kind of push: its sd in kicks, or 0 if there is none; its penalty; and its stage.
    ones, own = np.ones((n, n)), np.eye(n)
    reaches = np.tile(3 / (data.actions.std(axis=1) + 0.05), (n, 1))
    pushes = [
        (2 * ones[:, :1], 2 + turning[:, None], FINE * turning[:, None]),  # a constant force
        (2 * ones / spreads * ~turning, 5 - 3 * own, FINE * (1 - own)),  # springs
        (1 + own, 5 - 3 * own, FINE * (1 - own)),  # dampers
        (own / 2, 3, FINE),  # dry friction
        (own / 10, 7, FINE),  # damping that differs with the direction
        (reaches, 2, FIRST),  # the actions
    ]
    tables = [np.broadcast_arrays(*push) for push in pushes]
    sd, penalty, stage = (np.hstack(column) for column in zip(*tables, strict=True))
    names = [data.problem.moved[row] for row in positions]
    speed_names = [
        data.problem.moved[v if v < len(data.path) else q]
        for q, v in zip(positions, speeds, strict=True)
    ]
    push_names = [None, *names, *speed_names * 3, *data.problem.action.names]
    allowed = (sd > 0) & knowledge.allowed(speed_names, push_names)
    drive, leads = Weights.blank(allowed), np.zeros((n, 1))
    creep = np.minimum(kicks[:, None] / 3, 0.1)
    mechanics = Mechanics(positions, speeds, rates[:, None], lagrangian, drive, leads, creep)
    of_drive = Prior(0, (kicks[:, None] * sd)[allowed], penalty[allowed], stage[allowed])
    return mechanics, [Prior(0, np.full(n, 0.7), 5, FINE), Prior(0, *of_lagrangian), of_drive]


def _waves(
    turning: np.ndarray, rates: np.ndarray, spreads: np.ndarray, kicks: np.ndarray
) -> Iterator[tuple]:
    """Each term's wave, phase and pair of joints; and its sd, penalty and stage.

    A chain's potential has harmonics up to the first in each angle. Its inertia has them up to the
    second, and does not change when the whole chain turns. A position that is no angle gets a long
    wave, which is about a polynomial over the data.
    """
    n = len(turning)
    frequencies = np.where(turning, 1, 0.3 / spreads)
    pairs = list(combinations_with_replacement(range(n), 2))
    for pair in pairs[1:]:  # Only ratios of masses show in a motion, so the first stays 1.
        yield np.zeros(n), np.pi / 2, pair, 0.5, 0 if pair[0] == pair[1] else 4, FIRST
    for orders in map(np.array, product(range(-2, 3), repeat=n)):
        if tuple(orders) <= (0,) * n:
            continue
        wave = orders * frequencies * rates
        highest = np.abs(orders).max()
        sliding = np.abs(orders[~turning]).sum()
        penalty = 1 + np.abs(orders).sum() + 3 * sliding
        stage = FIRST if highest == 1 and not sliding else FINE
        swing = np.linalg.norm(orders * frequencies * spreads)
        steepness = np.linalg.norm(wave / kicks) * min(swing, 1)
        for phase in (0, np.pi / 2):
            if highest == 1:
                yield wave, phase, (n, n), 2 / steepness, penalty, stage
            for pair in pairs if n < 3 or not orders.all() else ():
                yield wave, phase, pair, 0.5, penalty + 2 * (pair[0] == pair[1]), stage
