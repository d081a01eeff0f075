"""A robot as identified, beside its file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewtries.core import Problem
from fewtries.identification.survey import rms
from fewtries.models.multibody import Multibody
from fewtries.models.rigid_body import Physical
from fewtries.models.state_space import StateSpace

GROSS = 1.8
"""A file whose forces are off by this factor is badly wrong."""


class Parameter(NamedTuple):
    name: str
    unit: str
    file: float
    found: float
    sd: float


def parameters(model: StateSpace, problem: Problem) -> Iterator[Parameter]:
    """Those that the data settle. A single link's mass seldom is, so what each joint feels of all
    links is given: its inertia and its load from gravity, in the mean pose of the trials."""
    mechanics, assembly = model.parts.plant.mechanics, problem.assembly
    if not (isinstance(mechanics, Multibody) and assembly):
        return
    bodies, corrections = mechanics.bodies, mechanics.lagrangian
    q = mechanics.in_si(model.visited).q.mean(axis=0)
    still = bodies.tree.motion(q, 0 * q)

    def felt(physical: Physical) -> np.ndarray:
        inertia = np.diagonal(bodies.inertia(physical, still), 0, -2, -1)
        load = bodies.resistance(physical, still, q)
        return np.stack([inertia, load, physical.damping, physical.friction], axis=-1)

    file, found = felt(corrections.file), felt(corrections.physical)[0]
    slopes = felt(corrections.file.like(corrections.file.vector + corrections.directions)) - file
    root = model.parts.split(model.root)["lagrangian"]
    sd, prior = (np.linalg.norm(each, axis=0) for each in (np.tensordot(root.T, slopes, 1), slopes))
    for k, joint in enumerate(assembly.joints):
        force, mass, speed = ("N", "kg", "m") if joint.kind == "slide" else ("N m", "kg m^2", "rad")
        units = {
            "inertia": mass,
            "load": force,
            "damping": f"{force} s/{speed}",
            "dry friction": force,
        }
        for i, (name, unit) in enumerate(units.items()):
            if sd[k, i] < min(prior[k, i] / 2, abs(found[k, i]) / 3):
                yield Parameter(
                    f"{joint.name}: {name}", unit, round(file[k, i], 7), found[k, i], sd[k, i]
                )


def faults(model: StateSpace) -> Iterator[str]:
    """Reversed senses, and a weight that is far off."""
    mechanics = model.parts.plant.mechanics
    assert isinstance(mechanics, Multibody)
    for words in mechanics.doubts:
        yield f"The robot's file has {words} reversed. The model allows for that, but costs do not."
    bodies, corrections, (q, v, _) = (
        mechanics.bodies,
        mechanics.lagrangian,
        mechanics.in_si(model.visited),
    )
    still, found = bodies.tree.motion(q, 0 * v), corrections.physical
    gains = (
        np.abs(found.gains[0])
        @ np.abs(bodies.gears)
        / np.maximum(np.abs(bodies.gears).sum(axis=0), 1e-9)
    )
    weights = [
        rms(bodies.resistance(each._replace(bias=0), still, q).T)
        for each in (corrections.file, found)
    ]
    ratio = np.linalg.norm(weights[1] / np.where(gains, gains, 1)) / (
        np.linalg.norm(weights[0]) + 1e-9
    )
    if weights[0].max() > 1e-6 and not 1 / GROSS < ratio < GROSS:
        yield (
            f"The robot's file is far off: holding the robot takes {ratio:.2g} times the force "
            "that it gives. The model allows for that."
        )
