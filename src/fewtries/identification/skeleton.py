"""For a choice of joints: a model with every term that it may come to have, and a first guess."""

from collections.abc import Sequence

import numpy as np

from fewtries.core import Encoder
from fewtries.identification import survey
from fewtries.identification.blueprint import corrected, multibody_of
from fewtries.identification.estimator import Estimator
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.linkage import MOST_LINKS, mechanics_of
from fewtries.identification.noise import Noise
from fewtries.identification.prior import FINE, FIRST, NONLINEAR, Prior
from fewtries.identification.recording import Recording
from fewtries.identification.sensitivities import inputs_of
from fewtries.identification.survey import Joint, ridge, rms
from fewtries.identification.terms import Terms
from fewtries.models.actuator import ECHOES, Actuator
from fewtries.models.parts import Parts
from fewtries.models.plant import Plant, unbounded


def skeleton(
    data: Recording,
    actuator: Actuator,
    joints: Sequence[Joint],
    linked: bool | None,
    knowledge: Knowledge,
    measured: bool = True,
) -> Estimator:
    """An estimator at its first guess. A speed that no sensor gives is a central difference.

    `linked` is None for joints that the robot's file links. If the data are not `measured`, the
    guess is the prior's mean.
    """
    unseen = [joint.position for joint in joints if joint.speed is None]
    moves = data.moves[unseen]
    speeds = (moves + np.roll(moves, 1, axis=1)) / np.where(data.first | data.last, 1, 2)
    rates = np.maximum(rms(speeds), 1e-9)
    joints = [joint for joint in joints if joint.speed is not None]
    joints += [Joint(row, len(data.path) + k, rates[k]) for k, row in enumerate(unseen)]
    path = np.vstack([data.path, speeds / rates[:, None]])
    steps = data.free & ~np.roll(data.contacts.any(axis=(0, 1)), -2)  # An impact spoils a speed.
    steps = steps if steps.sum() >= 10 else data.free
    changes = (np.roll(path, -1, axis=1) - path)[:, steps]
    sizes = np.maximum(rms(changes), 1e-6)

    mechanics, of_mechanics = None, []
    if linked is None and knowledge.units:
        joints.sort(key=lambda joint: _in_file(data).index(joint.position))
        kicks = sizes[np.array([joint.speed for joint in joints])]
        mechanics, of_mechanics = multibody_of(data, joints, knowledge.units[0], kicks)
        if measured:
            mechanics = corrected(mechanics, data, path, data.driven(actuator)[1])
    elif joints:
        mechanics, of_mechanics = mechanics_of(data, joints, bool(linked), path, sizes, knowledge)
    angles = tuple(np.flatnonzero(data.angles).tolist())
    encoder = Encoder.fit(np.vstack([path, data.disturbances]), angles)
    for rows in data.quaternions:  # Near one orientation, a part that hardly varies is no signal.
        encoder.gain[rows] = 1 / (np.linalg.norm(path[rows].std(axis=1)) + 1e-9)
    terms = Terms(data, knowledge, mechanics, encoder, path, sizes)
    stops = unbounded(len(path))
    plant = Plant(
        terms.residual, mechanics, stops, len(data.disturbances), terms.known, terms.attitudes
    )
    parts = Parts(actuator, plant)
    prior = Prior.joined(_of_actuator(data, actuator), *of_mechanics, terms.prior)
    plain = (prior.stage == FIRST) & (prior.penalty <= 2)
    if not measured:
        values, errors = np.where(prior.penalty == 0, prior.mean, 0)[:, None], 0.01 * changes
    elif linked is None:
        values = parts.values
        errors = (np.roll(path, -1, axis=1) - plant.step(path, inputs_of(parts, data)))[:, steps]
    else:
        values, errors = _regressed(data, parts, plain, path, steps)
    noise = Noise.guess(data, rms(errors)[:, None] ** 2)
    return Estimator(data, parts.replaced(values), prior, noise, path)


def _regressed(
    data: Recording, parts: Parts, plain: np.ndarray, path: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters, with the `plain` weights from a regression of the changes; and its errors."""
    plant, values = parts.plant, parts.values.copy()
    errors = (np.roll(path, -1, axis=1) - path)[:, steps].copy()
    state, drive, known = plant.arguments(path, inputs_of(parts, data))
    chosen = parts.split(plain)
    indices = parts.split(np.arange(len(values)))

    # For each weight: its place among the parameters, the row that it acts on, and its regressor.
    weights = plant.residual.weights.only(chosen["terms"])
    places = indices["terms"][chosen["terms"]]
    rows = weights.rows
    features = plant.residual.features(state, drive)
    terms = plant.residual.terms(features, drive, known, weights.columns)
    if mechanics := plant.mechanics:
        weights = mechanics.drive.only(chosen["drive"])
        pushes = mechanics.pushes(*mechanics.coordinates(path), drive[: len(drive) // 2])
        places = np.append(places, indices["drive"][chosen["drive"]])
        rows = np.append(rows, mechanics.speeds[weights.rows])
        terms = np.concatenate([terms, pushes[weights.columns]])

    for row in np.unique(rows):
        own = terms[rows == row][:, steps]
        # With few steps, a weak ridge would fit exactly, and the noise would seem to be zero.
        strength = 1e-6 if own.shape[1] > 2 * len(own) else 0.03
        found = ridge(own, errors[[row]], strength).T
        values[places[rows == row]] = found
        errors[row] -= found[:, 0] @ own
    if turned := [row for a in plant.attitudes if a.turning.any() for row in a.rows]:
        errors[turned] = (np.roll(path, -1, axis=1) - plant.step(path, inputs_of(parts, data)))[
            turned
        ][:, steps] / 2
    if mechanics:
        errors[mechanics.positions] = mechanics.rates * errors[mechanics.speeds] / 4
    return values, errors


def _of_actuator(data: Recording, actuator: Actuator) -> Prior:
    """The actuator's prior. A delay that the user gives in whole steps may be a fraction off."""
    told, primed = data.problem.delay, actuator.priming[0]
    m = len(actuator.zero)
    if told is None:
        delay = Prior(0, 5, 2, FIRST)
    elif told:
        delay = Prior(told, 0.2, 0, FIRST)
    else:
        delay = Prior(0, 0.3, 2, FIRST)
    return Prior.joined(
        delay,
        Prior(primed, 0.5, 0 if primed else 4, FINE),
        Prior(0, np.full(m, 5), 2, FIRST),  # lags
        Prior(0, np.full(m, 0.1), 5, FINE),  # dead bands
        Prior(0, np.full(ECHOES * m, 0.5), 5, NONLINEAR),
    )


def first_actuator(data: Recording) -> Actuator:
    """A first guess. It has a little of both a delay and a lag, so that either may grow."""
    problem, delay = data.problem, survey.find_delay(data)
    zero = problem.action.normalise(np.zeros((len(problem.action), 1)))
    actuator = Actuator.ideal(np.clip(zero, -1, 1))
    actuator.delay[:] = delay if problem.delay is not None else max(delay - 0.2, 0.1)
    actuator.priming[:] = np.abs(zero).max() > 1
    actuator.lag[:] = 0.3
    return actuator


def _in_file(data: Recording) -> list[int]:
    """The rows of the joints of a robot on a fixed base, in the order of its file."""
    assembly = data.problem.assembly
    joints = assembly.joints if assembly and not assembly.floating else ()
    return [data.problem.moved.index(joint.name) for joint in joints]


def joints_in_file(data: Recording, pairs: Sequence[Joint]) -> list[Joint]:
    read = {joint.position: joint for joint in pairs}
    return [read.get(row, Joint(row, None)) for row in _in_file(data)]


def choices_of_joints(
    data: Recording, pairs: Sequence[Joint], actuator: Actuator
) -> list[tuple[list[Joint], bool]]:
    """The choices of joints that are worth a fit, the likeliest first, and whether a Lagrangian
    links them. The last has no joints."""
    problem = data.problem
    paired = [row for j in pairs for row in (j.position, j.speed)]
    if problem.positions is not None:
        unseen = [[problem.moved.index(name) for name in problem.positions]]
    else:
        gains = survey.coasting(data, data.driven(actuator)[1][: len(actuator.zero)])
        rows = [
            row for row in range(len(gains)) if row not in paired and not data.orientations[row]
        ]
        unseen = [[]] * bool(pairs) + [
            [row for row in rows if gains[row] > least] for least in (4, 1.3)
        ]
        if len(rows) <= MOST_LINKS:  # A few steps may not show what a fit does.
            unseen += [rows, *[[row] for row in rows]]
    choices = [
        [*pairs, *[Joint(row, None) for row in rows]] for rows in dict.fromkeys(map(tuple, unseen))
    ]

    def linkable(joints: list[Joint]) -> bool:
        turning = any(data.angles[joint.position] for joint in joints)
        return len(joints) <= MOST_LINKS and (len(joints) > 1 or turning)

    linked = [(joints, True) for joints in choices if linkable(joints)]
    free = [(joints, False) for joints in choices if joints]
    return [*linked, *free] if problem.positions else [*linked, *free, ([], False)]
