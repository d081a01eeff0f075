"""A robot's file as the prior: how it may be wrong, and a first correction from the data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from fewtries.core.assembly import Assembly
from fewtries.core.tree import GENERATORS
from fewtries.identification.prior import FINE, FIRST, Prior
from fewtries.identification.recording import Recording
from fewtries.identification.survey import Joint, rms
from fewtries.models.interface import Units
from fewtries.models.multibody import Corrections, Multibody
from fewtries.models.rigid_body import Physical, RigidBodies
from fewtries.models.weights import Weights

REVERSAL = 0.8
"""A sign is reversed if that lowers the sum of the logs of the joints' force errors by this."""


def multibody_of(
    data: Recording, joints: Sequence[Joint], units: Units, kicks: np.ndarray
) -> tuple[Multibody, list[Prior]]:
    """The file's mechanics, and the priors of its leads and corrections. `joints` are in the order
    of the file, and `kicks` are their speeds' usual changes in a step."""
    problem, assembly = data.problem, data.problem.assembly
    assert assembly
    positions, speeds, rates = (np.array(column) for column in zip(*joints, strict=True))
    (bodies, file), n = RigidBodies.of(assembly), len(joints)
    box = problem.action.box[0][:, 0], problem.action.box[1][:, 0]
    offsets, scales = units.offset[positions, 0], units.scale[positions, 0]
    usual = offsets + scales * data.path[positions].mean(axis=1)
    masses = np.diag(inertia := bodies.inertia(file, bodies.tree.motion(usual, 0 * usual)))
    forces = np.minimum(np.abs(bodies.laws[1]) * box[1], np.abs(bodies.efforts).max(axis=0))
    efforts = [forces @ np.abs(bodies.gears), 30 * masses, [j.effort for j in assembly.joints]]
    directions = np.array(
        [each.vector for each in _errors(assembly, file, np.max(efforts, axis=0))]
    )
    directions = directions[directions.any(axis=1)]
    holding = (file.braking - problem.dt / 2 * bodies.laws[2]) @ bodies.gears**2
    mechanics = Multibody(
        positions,
        speeds,
        rates[:, None],
        drive=Weights.blank(np.zeros((n, 1 + 4 * n + len(problem.action)), bool)),
        leads=np.zeros((n, 1)),
        creep=np.minimum(kicks[:, None] / 3, 0.1),
        lagrangian=Corrections(file, directions, np.zeros((len(directions), 1))),
        bodies=bodies,
        dt=problem.dt,
        offsets=offsets,
        scales=scales * rates,
        masses=masses + problem.dt * (file.damping + holding) + np.max(efforts, axis=0) / 300,
        least=np.maximum(0.1 / np.diag(np.linalg.pinv(inertia)).clip(1e-9), 0.3 * file.armature),
        box=box,
    )
    return mechanics, [
        Prior(0, np.full(n, 0.7), 5, FINE),
        Prior(0, np.ones(len(directions)), 0, FIRST),
    ]


def _errors(assembly: Assembly, file: Physical, efforts: np.ndarray) -> Iterator[Physical]:
    """One sd of each way in which a file is often wrong. `efforts` are the joints' usual forces."""
    tree, none = assembly.tree, file.like(0 * file.vector)
    masses = file.moments[:, 3, 3] + 1e-12
    felt = file.loads[:, 3] / masses

    def of_link(link: int, moments: np.ndarray, weighs: float) -> Physical:
        one = np.eye(len(masses))[link, :, None]
        return none._replace(moments=one[..., None] * moments, loads=one * weighs * moments[3])

    yield none._replace(moments=0.4 * file.moments, loads=0.4 * file.loads)
    yield none._replace(loads=0.4 * file.moments[:, 3])  # The robot may cancel gravity, or not.
    for link, own in enumerate(file.moments):
        size = np.sqrt(np.trace(own[:3, :3]) / masses[link])
        yield of_link(link, 0.25 * own, felt[link])
        yield of_link(link, 0.3 * (own - np.outer(own[3], own[3]) / masses[link]), 0)
        for shift in 0.1 * size * GENERATORS[3:] @ own:
            yield of_link(link, shift + shift.T, felt[link])
    # A payload may sit at the end of any branch. Fingers are too close together to tell apart.
    reach = max(np.linalg.norm(tree.offsets[:, :3, 3], axis=1).sum(), 0.1)
    turning = np.flatnonzero(tree.screws[:, :3].any(axis=1))
    sizes = np.array([0.15 * reach] * 3 + [1])
    for link in np.setdiff1d(turning, tree.parents[turning]).tolist() or [len(masses) - 1]:
        for i, j in zip(*np.triu_indices(4), strict=True):
            unit = np.outer(np.eye(4)[i], np.eye(4)[j]) * sizes[i] * sizes[j]
            yield (payload := of_link(link, 0.08 * masses.sum() * np.maximum(unit, unit.T), 1))
            yield none._replace(loads=(1 - felt[link]).round(6) * payload.loads)
    of_joints = {"armature": 0.01, "damping": 0.02, "friction": 0.02, "bias": 0.003}
    sds = {name: getattr(file, name) / 2 + share * efforts for name, share in of_joints.items()}
    sds["armature"] = np.where(file.armature > 0, 0.25 * file.armature, sds["armature"])
    for name, sd in (sds | {"gains": 0.1 * file.gains, "braking": 0.3 * file.braking}).items():
        yield from (none._replace(**{name: row}) for row in np.diag(sd))


def corrected(
    mechanics: Multibody, data: Recording, path: np.ndarray, drive: np.ndarray
) -> Multibody:
    """By a regression of the motors' forces, with any sign that the data ask for reversed."""
    assembly, problem = data.problem.assembly, data.problem
    assert assembly
    best, misfit = _regressed(mechanics, data, path, drive)
    unreversed = best
    reversals = {
        f"the sense of {joint.name}": replace(mechanics.bodies, tree=assembly.flipped(k).tree)
        for k, joint in enumerate(assembly.joints)
    } | {
        f"the sense of the motor {name}": mechanics.bodies.reversed(k)
        for k, name in enumerate(problem.action.names)
        if not mechanics.bodies.laws[2, k]
    }
    for words, bodies in reversals.items() if data.free.sum() > 8 else ():
        other, less = _regressed(
            replace(mechanics, bodies=bodies, doubts=(words,)), data, path, drive
        )
        if less < misfit - REVERSAL * (not best.doubts):
            best, misfit = other, less

    def error(mechanics: Multibody) -> float:
        moved = (
            path[mechanics.positions]
            + mechanics.change(path, drive, 0 * mechanics.rates)[: len(mechanics.rates)]
        )
        return np.log(
            rms((moved - np.roll(path[mechanics.positions], -1, axis=1))[:, data.free])
        ).sum()

    def shrunk(mechanics: Multibody) -> Multibody:
        """Where stiff servos hide the forces, the regression may be worse than none."""
        found = mechanics.lagrangian
        options = [replace(found, values=share * found.values) for share in (1, 0.3, 0)]
        return min((replace(mechanics, lagrangian=each) for each in options), key=error)

    # Negative masses would fit a reversed motor's forces as well, but not the motion.
    return min(map(shrunk, dict.fromkeys([unreversed, best])), key=error)


def _regressed(
    mechanics: Multibody, data: Recording, path: np.ndarray, drive: np.ndarray
) -> tuple[Multibody, float]:
    """With its misfit. Both sides are smoothed, since noise in an acceleration would bias a mass.
    The motors are taken as the file has them, or all forces could shrink together."""
    corrections, bodies = mechanics.lagrangian, mechanics.bodies
    steps = np.flatnonzero(data.free)[-300:]
    before, after = path[:, steps], path[:, steps + 1]
    forces, needed = mechanics.balance(corrections, before, after)
    first, last = mechanics.in_si(before), mechanics.in_si(after)
    actions = mechanics.box[0] + mechanics.box[1] * drive[: len(bodies.gears), steps].T
    motion = (first.q + last.q) / 2, (last.q - first.q) / mechanics.dt
    given = np.clip(bodies.commanded(corrections.file, *motion, actions), *bodies.efforts)
    each = corrections.file.like(corrections.directions)
    forces *= ~(each.gains.any(axis=1) | each.braking.any(axis=1))[:, None, None]
    forces, missing = (
        uniform_filter1d(table, 5) for table in (forces, needed - (given @ bodies.gears).T)
    )
    errors, values = missing, np.zeros(len(forces))
    for _ in range(3):
        sds = 2.5 * rms(errors)[:, None] + 1e-4 * mechanics.force_units[:, None]
        rows = (forces / sds).reshape(len(forces), -1)
        values = np.linalg.solve(rows @ rows.T + np.eye(len(rows)), rows @ (missing / sds).ravel())
        errors = missing - np.tensordot(values, forces, 1)
    misfit = np.log(rms(errors) + 1e-4 * mechanics.force_units).sum() + 3 * values @ values / len(
        steps
    )
    return replace(mechanics, lagrangian=replace(corrections, values=values[:, None])), float(
        misfit
    )
