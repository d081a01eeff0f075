"""What a fit has found, in words."""

from collections.abc import Iterator

import numpy as np

from fewtries.core import Problem
from fewtries.identification.recording import Recording
from fewtries.models.actuator import Actuator
from fewtries.models.mechanics import Mechanics
from fewtries.models.multibody import Multibody
from fewtries.models.state_space import StateSpace


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def seconds(value: float) -> str:
    return f"{1000 * value:.3g} ms" if abs(value) < 1 else f"{value:.3g} s"


def of_model(model: StateSpace, data: Recording) -> Iterator[str]:
    problem, plant = data.problem, model.parts.plant
    mechanics, residual = plant.mechanics, plant.residual
    if mechanics:
        yield from _of_mechanics(mechanics, problem)
    if count := len(model.hidden):
        states = "is one hidden state" if count == 1 else f"are {count} hidden states"
        yield f"There {states}{' besides speeds' if mechanics else ''}."
    yield from _of_actuator(model.parts.actuator, problem)
    stops = model.units.physical(model.stops)[..., 0]
    for side, row in np.argwhere(np.isfinite(stops)):
        yield f"The reading {problem.moved[row]} stops at {stops[side, row]:.3g}."
    if residual.gps or residual.factors[residual.weights.columns, 1].any():
        yield f"A Gaussian process holds {'the rest' if mechanics else 'what is not linear'}."
    elif not mechanics and not plant.known:
        yield "The system is linear, as far as the data show."


def _of_mechanics(mechanics: Mechanics, problem: Problem) -> Iterator[str]:
    names = problem.moved
    joints = [names[row] for row in mechanics.positions]
    speeds = [names[row] if row < len(names) else None for row in mechanics.speeds]
    linked = len(mechanics.lagrangian.values) > 0
    kind = "Rigid-body mechanics" if linked else "Mechanics of free masses"
    kind = "The mechanics of the robot's file" if isinstance(mechanics, Multibody) else kind
    yield f"{kind} explain {listed(joints)}."
    if unseen := [name for name, speed in zip(joints, speeds, strict=True) if speed is None]:
        yield f"No sensor gives the speed of {listed(unseen)}, so it is estimated."
    if rubbing := [joints[row] for row in np.flatnonzero(mechanics.friction < 0)]:
        yield f"There is dry friction on {listed(rubbing)}."
    for name, speed, lead in zip(joints, speeds, mechanics.leads[:, 0], strict=True):
        if abs(lead) > 0.1:
            other = f"the reading of {speed}" if speed else "the other readings"
            verb = "leads" if lead > 0 else "lags"
            yield f"The reading of {name} {verb} {other} by {seconds(abs(lead) * problem.dt)}."


def _of_actuator(actuator: Actuator, problem: Problem) -> Iterator[str]:
    if (delay := actuator.delay[0]) > 0.05:
        yield f"Actions have a delay of {seconds(delay * problem.dt)} ({delay:.2g} steps)."
    bands = actuator.dead_band * problem.action.box[1]
    for name, lag, band in zip(problem.action.names, actuator.lag[:, 0], bands[:, 0], strict=True):
        if lag > 0.05:
            yield f"The action {name} acts with a lag of {seconds(lag * problem.dt)}."
        if band > 0:
            yield f"The action {name} has a dead band of {band:.2g}."


def of_readings(data: Recording, suspect: np.ndarray, numbers: list[int]) -> Iterator[str]:
    """Names the wild and the stale readings. `numbers` are the trials' numbers."""
    for kind, marks in {"wild": data.wild | suspect, "stale": data.stale}.items():
        for name, row in zip(data.problem.moved, marks, strict=True):
            origins = data.origins[:, row].T
            places = [f"step {step} of trial {numbers[trial]}" for trial, step in origins[:3]]
            if len(origins) > 3:
                places.append(f"{len(origins) - 3} more")
            if places:
                yield f"The reading of {name} was {kind}, and is ignored, at {listed(places)}."
