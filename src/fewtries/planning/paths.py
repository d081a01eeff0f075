"""The first stage of the search: paths to the target."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewtries.planning import guesses
from fewtries.planning.collocation import Collocation, Paths, at_knots
from fewtries.planning.evaluator import Starts, repeated
from fewtries.planning.optimiser import improve
from fewtries.planning.targets import Targets

STYLES = np.array([[0.8, 0.3, 0.5], [0.97, 0.12, 0.05]])
"""A gentle and a hasty one: the reach, the margin and the smoothness."""

FEASIBLE = 0.015
"""The most by which a path may break a step or a limit, in the states' scales."""

ARRIVALS = 0.25, 0.64
"""Paths aim to arrive between these shares of a trial."""


def reaching(
    solver: Collocation,
    starts: Starts,
    targets: Targets,
    margin: float = 0.2,
    shares: np.ndarray | None = None,
    coasting: np.ndarray | float = 0.0,
) -> Paths:
    """With little action, and each by its own share of the trial. A cost on every step would trap
    a path in swinging past its target again and again. Its guess is `coasting` for a share of that
    time, since a system that was pushed cannot be brought straight back."""
    rng, (states, context), count = solver.setting.rng, starts, starts[0].shape[1]
    context = at_knots(context)
    shares = rng.permutation(np.linspace(*ARRIVALS, count)) if shares is None else shares
    shares = shares if solver.setting.problem.steady else np.full(count, 0.15)
    arrivals = (context.shape[2] * shares).astype(int) + 1
    paths = guesses.first(
        solver, states, context[..., : targets.least.shape[1]], targets, arrivals, coasting
    )
    paths = replace(paths, reach=rng.choice([0.75, 0.9], count), margin=np.full(count, margin))
    if np.isfinite(solver.model.stops).any():  # At a stop, no slope tells how to get off it.
        return improve(solver, improve(replace(solver, stopped=False), paths, 12, 300), 10, 1000)
    return improve(solver, paths, 20, 300)


def several(solver: Collocation, start: Starts, targets: Targets, n: int, **options: Any) -> Paths:
    """`n` paths from one start."""
    return reaching(solver, repeated(start, n), targets.of_paths(np.zeros(n, int)), **options)


def hastened(solver: Collocation, paths: Paths, styles: np.ndarray, iterations: int = 16) -> Paths:
    """The same ways, as the true cost would have them. A hasty one may arrive later, which
    lets it overshoot."""
    (reach, margin, smoothness), latest = styles.T, int(ARRIVALS[1] * paths.context.shape[2])
    late = smoothness < STYLES[0, 2]
    arrival = np.maximum(paths.arrival, latest * late * solver.setting.problem.steady)
    paths = replace(
        paths,
        reach=np.maximum(reach, paths.reach),
        margin=margin,
        smoothness=smoothness,
        arrival=arrival,
        haste=np.ones(len(paths)),
    )
    return improve(solver, paths, iterations, 500)


def variety(solver: Collocation, start: Starts, targets: Targets) -> Paths:
    """Unlike paths from one start. It tries more of them until some arrive."""
    found = []
    for wanted, count in ((2, 4), (2, 8), (1, 14), (1, 20)):
        found.append(several(solver, start, targets, count))
        paths = Paths.joined(found)
        scores, good = _scores(solver, paths), arrived(solver, paths)
        solver.setting.note(
            targets.least.mean() + targets.unit * excess(solver, paths)[scores.argmin()].mean()
        )
        if good.all() or (len(found) > 1 and good.sum() >= wanted):
            break
    order = np.argsort(scores)
    gentle = paths[order[scores[order] < scores.min() + 0.3][: 2 if good.all() else 4]]
    hasty = hastened(
        solver,
        gentle[np.arange(min(len(gentle), 3)).repeat(len(STYLES))],
        np.tile(STYLES, (min(len(gentle), 3), 1)),
    )
    solver.setting.note(
        targets.least.mean() + targets.unit * excess(solver, hasty).mean(axis=1).min()
    )
    return Paths.joined(
        [gentle, hasty[np.flatnonzero(hasty.broken <= max(FEASIBLE, gentle.broken.min()))]]
    )


def polished(solver: Collocation, start: Starts, targets: Targets, known: Paths) -> Paths:
    """The cheapest of many more ways and the `known` ones, at the true cost's own minimum."""
    paths = several(solver, start, targets, 20, shares=np.linspace(0.25, 0.6, 20))
    paths = Paths.joined([known, paths])
    for most, iterations in ((12, 10), (4, 40)):
        paths = paths[np.argsort(_scores(solver, paths))[:most]]
        styles = np.tile([STYLES[1, 0], STYLES[1, 1], 0.003], (len(paths), 1))
        paths = hastened(replace(solver, exact=True), paths, styles, iterations)
    return paths[np.flatnonzero(arrived(solver, paths))]


def excess(solver: Collocation, paths: Paths) -> np.ndarray:
    """(paths, knots): the cost above the least, in the targets' unit."""
    changes = (paths.unknowns[len(solver.scale) :] / solver.stride) ** 2
    costs = solver.setting.values(solver.points(paths, paths.unknowns))
    costs += np.tensordot(solver.setting.change_weights, changes, 1)
    return (costs - paths.targets.least) / paths.targets.unit


def arrived(solver: Collocation, paths: Paths) -> np.ndarray:
    return (paths.broken < FEASIBLE) & (distances(solver, paths)[:, -1] < 0.05)


def arrival_share(solver: Collocation, paths: Paths) -> float:
    """By when the first path has come near its target for good."""
    away = distances(solver, paths)[0] > 0.05
    return float(np.flatnonzero(away).max(initial=0) + 1) / len(away)


def distances(solver: Collocation, paths: Paths) -> np.ndarray:
    """(paths, knots): squared, from the target, by the cost's curvature there."""
    offsets = paths.targets.offsets(solver.points(paths, paths.unknowns), solver.setting.angles)
    return np.einsum("ilk,ijlk,jlk->lk", offsets, paths.targets.hessians, offsets)


def _scores(solver: Collocation, paths: Paths) -> np.ndarray:
    """Lower is better. The ending counts as if it lasted."""
    costs = excess(solver, paths) + 0.1 * (np.sqrt(1 + distances(solver, paths)) - 1)
    return (
        costs.mean(axis=1)
        + 2 * costs[:, -costs.shape[1] // 8 :].mean(axis=1)
        + 10 * np.maximum(paths.broken - FEASIBLE, 0)
    )
