"""Paths to begin an optimisation from."""

import numpy as np

from fewtries.core import wrap
from fewtries.planning.collocation import Collocation, Paths, stride_for
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets


def collocation_for(setting: Setting, readings: np.ndarray, targets: Targets) -> Collocation:
    """With scales that suit paths from `readings` to `targets`."""
    model, p = setting.model, setting.readings
    offsets = targets.points[:p] - readings[..., None]
    offsets[setting.angles] = wrap(offsets[setting.angles])
    scale = np.maximum(model.visited.std(axis=1), 0.02)
    travel = np.sqrt(np.mean(offsets**2, axis=(1, 2)))
    costed = targets.costed[:p]
    grown = np.maximum(costed * travel / 3 / scale[:p], 1)
    scale[:p] = np.minimum(scale[:p] * grown, np.where(setting.angles, 1, np.inf))
    if mechanics := model.parts.plant.mechanics:
        scale[mechanics.speeds] *= np.minimum(grown[mechanics.positions], 3)
    scale[model.parts.plant.size :] = 0.5
    distances = np.abs(
        setting.limits[..., None] - np.stack([readings, targets.points[:p, :, -1]])[:, None]
    )
    distances[1] = np.where(costed[:, None], distances[1], np.inf)
    distances = np.median(distances, axis=3).min(axis=0)
    far, room = distances >= 20 * scale[:p], np.clip(distances, 0.2 * scale[:p], 20 * scale[:p])
    nearest = room.min(axis=0)
    scale[:p] = np.where(
        nearest < 20 * scale[:p],
        np.maximum(scale[:p], np.minimum(nearest / 3, np.where(setting.angles, 1, np.inf))),
        scale[:p],
    )
    return Collocation(setting, stride_for(setting.problem.steps), scale, room, ~far, costed)


def first(
    solver: Collocation,
    states: np.ndarray,
    context: np.ndarray,
    targets: Targets,
    arrivals: np.ndarray,
    coasting: np.ndarray | float = 0.0,
) -> Paths:
    """From `states` to the targets by the knots `arrivals`, with a random swing on the way. For the
    share `coasting` of that time, a path first goes as the model does by itself.

    An angle that is far from its target goes either way round, within its limits.
    """
    setting, model, rng = solver.setting, solver.model, solver.setting.rng
    (count, knots), p = context.shape[1:], setting.readings
    begins = (arrivals * coasting).astype(int)
    coasted = _coasted(solver, states, context, begins)
    states, costed = coasted[..., -1], targets.costed[:p, None, None]
    travel = (targets.points[:p] - states[:p, :, None]) * costed
    near = wrap(travel[setting.angles])
    other = near - 2 * np.pi * np.sign(near[..., -1:])
    low, high = setting.limits[:, setting.angles, None] - states[:p][setting.angles]
    allowed = [(low < way[..., -1]) & (way[..., -1] < high) for way in (near, other)]
    turned = allowed[1] & (
        ~allowed[0] | (rng.random(low.shape) < np.abs(near[..., -1]) / np.pi - 0.5)
    )
    travel[setting.angles] = np.where(turned[..., None], other, near)

    time = np.clip((np.arange(knots) - begins[:, None]) / (arrivals - begins)[:, None], 0, 1)
    swings = (
        np.sin(np.pi * time * rng.uniform(1, 5, (p, count, 1)))
        * np.sin(np.pi * time)
        * rng.normal(0, 0.15, (p, count, 1))
    )
    unknowns = np.zeros((len(states) + len(setting.rate), count, knots))
    unknowns[: len(states)] = states[..., None]
    halves = rng.permutation(np.arange(count) % 5)[:, None]
    shape = np.where(
        setting.angles[:, None, None] & (halves > 0),
        time * np.cos(np.pi * (halves + 0.5) * (1 - time)),
        time**2 * (3 - 2 * time),
    )
    unknowns[:p] += (
        travel * shape
        + swings * solver.scale[:p, None, None] * np.where(setting.angles, 1, 0.3)[:, None, None]
    )
    if mechanics := model.parts.plant.mechanics:
        speeds = (
            np.gradient(unknowns[mechanics.positions], axis=2)
            / solver.stride
            / mechanics.rates[..., None]
        )
        unknowns[mechanics.speeds, :, 1:] = speeds[..., 1:]
    early = np.arange(knots) <= begins[:, None]
    unknowns[: len(states), early] = coasted[:, early[:, : coasted.shape[2]]]
    ones = np.ones(count)
    return Paths(
        unknowns,
        context,
        targets,
        arrivals,
        0.85 * ones,
        0.2 * ones,
        0.5 * ones,
        0 * ones,
        np.inf * ones,
    )


def _coasted(
    solver: Collocation, states: np.ndarray, context: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """(states, paths, knots): under the action that each has now, and held from its end on."""
    given, path = context[: solver.model.parts.plant.disturbances, :, 0], [states]
    for knot in range(ends.max()):
        state = path[-1]
        for _ in range(solver.stride):
            state = solver.model.step(state, np.vstack([given, state[solver.model.last_action]]))
        path.append(np.where(knot < ends, np.clip(state, -1e2, 1e2), path[-1]))
    return np.stack(path, axis=-1)
