"""The default search."""

from dataclasses import replace
from itertools import product
import os, time

import numpy as np

from fewtries.planning import guesses
from fewtries.planning.collocation import Collocation, Paths
from fewtries.planning.evaluator import Outcome, Particles
from fewtries.planning.feedback import Design, Tuning
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets

DEBUG = os.environ.get("DEBUG")
T = [0.0]
def say(*a):
    if DEBUG:
        print(f"   [{time.process_time()-T[0]:.2f}]", *a)

STYLES = np.array([[0.8, 0.3, 0.5], [0.97, 0.12, 0.05]])
"""From gentle to hasty: a path's reach, its margin and its smoothness."""

TUNINGS = [Tuning(*row) for row in [(0.03, 3, 12), (0.03, 0.05, 12), (0.3, 2, 8), (0.3, 0.03, 8), (3, 1, 4), (3, 0.02, 4), (30, 1, 2), (30, 0.02, 2)]]
FEASIBLE = 0.015


def planned_costs(solver: Collocation, paths: Paths) -> np.ndarray:
    """(paths, knots), above the least and in units."""
    return (solver.setting.values(solver.points(paths, paths.unknowns)) - paths.targets.least) / paths.targets.unit


def distances(solver: Collocation, paths: Paths) -> np.ndarray:
    offsets = paths.targets.offsets(solver.points(paths, paths.unknowns), solver.setting.angles)
    return np.einsum("ilk,ijlk,jlk->lk", offsets, paths.targets.hessians, offsets)


def rank(solver: Collocation, paths: Paths, broken: np.ndarray) -> np.ndarray:
    """Lower is better. The ending counts as if it lasted."""
    roots = np.sqrt(1 + distances(solver, paths)) - 1
    costs = planned_costs(solver, paths) + 0.1 * roots
    return costs.mean(axis=1) + 2 * costs[:, -8:].mean(axis=1) + 10 * np.maximum(broken - FEASIBLE, 0)


def search(setting: Setting, incumbent=None):
    T[0] = time.process_time()
    model, rng, times = setting.model, setting.rng, guesses.knot_times(setting.problem.steps)
    given = model.parts.plant.disturbances
    readings, context = setting.draw(32)
    knots = context[np.minimum(times, len(context) - 1)].transpose(1, 2, 0)
    typical = np.argmin(np.sum((np.vstack([readings, context[0]]) - np.median(np.vstack([readings, context[0]]), axis=1, keepdims=True)) ** 2, axis=0))
    start = model.start(readings[:, [typical]], context[0, :given][:, [typical]])
    targets = Targets.of(setting, readings[:, [typical]], knots[:, [typical]])
    solver = guesses.collocation_for(setting, readings[:, [typical]], targets)
    say("targets", targets.points[:, 0, -1].round(2), targets.unit, solver.scale.round(2), solver.room.round(2).tolist())

    found, scores = [], []
    for attempt, count in enumerate((10, 15, 20)):
        same = np.zeros(count, int)
        arrivals = (len(times) * rng.permutation(np.linspace(0.25, 0.65, count))).astype(int) + 1
        paths = guesses.straight(solver, start[:, same], knots[:, [typical] * count], targets.of_paths(same), arrivals)
        paths = replace(paths, reach=rng.choice([0.75, 0.9], count))
        paths, broken = solver.improve(paths, 20, 300, 0)
        found.append(paths)
        scores.append(rank(solver, paths, broken))
        arrived = (broken < FEASIBLE) & (distances(solver, paths)[:, -1] < 0.05)
        say("reach", arrived.sum(), "of", count, np.sort(scores[-1]).round(2), np.sort(broken).round(3))
        if arrived.sum() >= 2 - attempt:
            break
    order = np.argsort(scores := np.concatenate(scores))
    gentle = Paths.joined(found)[order[scores[order] < scores.min() + 0.3][:5]]
    paths = gentle[np.resize(range(min(len(gentle), 3)), 3).repeat(len(STYLES))]
    reach, margin, smoothness = np.tile(STYLES, (3, 1)).T
    paths = replace(paths, reach=np.maximum(reach, paths.reach), margin=margin, smoothness=smoothness, arrival=np.maximum(paths.arrival, int(0.62 * len(times))))
    paths, broken = solver.improve(paths, 16, 500, 1)
    scores = rank(solver, paths, broken)
    say("polish", scores.round(2), broken.round(3))
    paths = Paths.joined([gentle, paths[np.flatnonzero(broken <= FEASIBLE)]])

    design, n = Design(solver, paths), 6
    policy = design.policy(TUNINGS)
    say("design")
    copies = len(TUNINGS) * len(paths)
    particles = Particles.draw(setting, n, copies, (np.tile(start, n * copies), np.tile(context[..., [typical]], n * copies)), design.loads)
    memory = np.zeros((n * copies, policy.size))
    memory[:, 0], memory[:, 1], memory[:, 4 : 4 + len(start)] = 1, np.arange(copies).repeat(n) * len(times), start.T
    outcome = Outcome.of(setting, policy, particles, memory)
    losses = loss(outcome, targets).reshape(len(TUNINGS), len(paths), n).mean(axis=2)
    tuning, path = np.unravel_index(losses.argmin(), losses.shape)
    say("losses", losses.round(2).tolist(), tuning, path, "chatter", outcome.chatter.reshape(-1, len(paths), n)[:, path].mean(1).round(3))
    paths = paths[np.array([path])]
    design = Design(solver, paths)
    policy = design.policy([TUNINGS[tuning]], prices(solver, paths))
    outcome = Outcome.of(setting, policy, Particles.draw(setting, 64))
    say("final", outcome.forecast, outcome.ending.mean())
    return policy, outcome.forecast, paths


def prices(solver: Collocation, paths: Paths) -> np.ndarray:
    costs = planned_costs(solver, paths)
    return 3 * np.cumsum(costs[:, ::-1], axis=1)[:, ::-1] / costs.shape[1]


def loss(outcome: Outcome, targets: Targets) -> np.ndarray:
    least = targets.least.mean()
    cost, ending = (outcome.costs.mean(axis=0) - least) / targets.unit, np.maximum(outcome.ending - least, 0) / targets.unit
    return cost + np.sqrt(ending + 1e-5) + 2 * (outcome.excess > 0) + 5 * np.maximum(outcome.chatter - 0.005, 0)
