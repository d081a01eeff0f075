"""What a fit has found, in words."""

from collections.abc import Iterator

import numpy as np

from fewtries.identification.recording import Recording
from fewtries.models.state_space import StateSpace


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def seconds(value: float) -> str:
    return f"{1000 * value:.3g} ms" if abs(value) < 1 else f"{value:.3g} s"


def of_model(model: StateSpace, data: Recording) -> Iterator[str]:
    problem, actuator, plant = data.problem, model.parts.actuator, model.parts.plant
    names, mechanics, dt = problem.moved, plant.mechanics, problem.dt
    if mechanics:
        joints = [names[row] for row in mechanics.positions]
        linked = (
            "Rigid-body mechanics"
            if len(mechanics.lagrangian.values)
            else "Mechanics of free masses"
        )
        yield f"{linked} explain {listed(joints)}."
        if unseen := [
            name for name, row in zip(joints, mechanics.speeds, strict=True) if row >= len(names)
        ]:
            yield f"No sensor gives the speed of {listed(unseen)}, so it is estimated."
        if rubbing := [joints[row] for row in np.flatnonzero(mechanics.friction < 0)]:
            yield f"There is dry friction on {listed(rubbing)}."
        for name, lead, row in zip(joints, mechanics.leads[:, 0], mechanics.speeds, strict=True):
            if abs(lead) > 0.1:
                other = f"the reading of {names[row]}" if row < len(names) else "the other readings"
                yield f"The reading of {name} {'leads' if lead > 0 else 'lags'} {other} by {seconds(abs(lead) * dt)}."
    if count := len(model.hidden):
        yield f"There {'is one hidden state' if count == 1 else f'are {count} hidden states'}{' besides speeds' * bool(mechanics)}."
    if actuator.delay[0] > 0.05:
        yield f"Actions have a delay of {seconds(actuator.delay[0] * dt)} ({actuator.delay[0]:.2g} steps)."
    for name, lag, band, half in zip(
        problem.action.names,
        actuator.lag[:, 0],
        actuator.dead_band[:, 0],
        problem.action.box[1][:, 0],
        strict=True,
    ):
        if lag > 0.05:
            yield f"The action {name} acts with a lag of {seconds(lag * dt)}."
        if band > 0:
            yield f"The action {name} has a dead band of {band * half:.2g}."
    for side, row in zip(*np.nonzero(np.isfinite(plant.stops[:, : len(names), 0])), strict=True):
        yield f"The reading {names[row]} stops at {model.units.physical(plant.stops[side, : len(names)])[row, 0]:.3g}."
    weights = plant.residual.weights
    if plant.residual.gps or plant.residual.factors[weights.columns, 1].any():
        yield f"A Gaussian process holds {'the rest' if mechanics else 'what is not linear'}."
    elif not mechanics and not plant.known:
        yield "The system is linear, as far as the data show."


def of_readings(data: Recording, suspect: np.ndarray, numbers: list[int]) -> Iterator[str]:
    """`numbers` are those of the trials."""
    for kind, marks in {"wild": data.wild | suspect, "stale": data.stale}.items():
        for name, row in zip(data.problem.moved, marks, strict=True):
            places = [
                f"step {step} of trial {numbers[trial]}"
                for trial, step in data.origins[:, row].T[:3]
            ]
            more = [f"{row.sum() - 3} more"] * int(row.sum() > 3)
            if places:
                yield f"The reading of {name} was {kind}, and is ignored, at {listed(places + more)}."
