"""Trials that teach the model more, for when the best policy is too risky or falls short."""

from dataclasses import replace

import numpy as np

from fewtries.core import wrap
from fewtries.planning import library
from fewtries.planning import paths as planner
from fewtries.planning.collocation import Collocation
from fewtries.planning.evaluator import Starts, judged, repeated
from fewtries.planning.targets import Targets
from fewtries.policies import Law
from fewtries.policies.explorer import Exploration, doublets
from fewtries.policies.tracker import Tracker
from fewtries.search.objective import Forecast

SHARES = np.array([0.85, 0.6, 0.3, 0.0])
"""Of the way to the target."""

LADDER = (1, 0.5), (3, 0.9), (0, 0.1), (1, 0.15), (2, 0.3), (3, 0.4), (2, 0.05)
"""From bold to timid: the place in `SHARES`, and the size of the excitation."""


def careful(
    solver: Collocation, start: Starts, targets: Targets, best: Law, proven: Law | None
) -> tuple[Law, Forecast]:
    """The choice is among: a proven policy with some excitation; going part of the way, with more
    or less excitation; and exploring anew. Of those that are safe enough, it is the boldest that
    comes about as near to the target as any."""
    setting, p = solver.setting, solver.setting.readings
    signal = doublets(setting.problem, setting.rng, gently=False)
    signal -= signal.mean(axis=0)
    nearer = targets.of_paths(np.zeros(len(SHARES), int))
    way = nearer.points[:p] - start[0][:p, :, None]
    way[setting.angles] = wrap(way[setting.angles])
    nearer.points[:p] -= (1 - SHARES[:, None]) * way
    paths = planner.reaching(solver, repeated(start, len(SHARES)), nearer, margin=0.4)
    trackers = [
        library.policy_of(solver, paths[np.array([k])], library.TUNINGS[3])
        for k in range(len(SHARES))
    ]
    pairs = [(proven, 0.1)] if isinstance(proven, Tracker) else []
    pairs += [(trackers[share], size) for share, size in LADDER]
    field: list[Law] = [replace(tracker, excitation=size * signal) for tracker, size in pairs]
    random = Exploration.of(setting.problem, doublets(setting.problem, setting.rng))
    field += [
        replace(random, actions=random.rest + size * (random.actions - random.rest))
        for size in (1, 0.3, 0)
    ]
    field.append(best)
    outcomes = judged(setting, targets, field, 64)
    risks = np.array([outcome.forecast.risk for outcome in outcomes])
    # Where all are risky, caution that is no clear gain would only keep the best from its proof.
    least = risks.min()
    allowed = setting.max_risk if least <= setting.max_risk else 1.25 * least + (least / 32) ** 0.5
    if risks[-1] <= allowed and allowed > setting.max_risk:
        return best, outcomes[-1].forecast
    costs = np.where(risks <= allowed, [outcome.excess.mean() for outcome in outcomes], np.inf)
    chosen = int(np.argmax(costs <= costs.min() + 0.15))
    return field[chosen], outcomes[chosen].forecast


def run_up(solver: Collocation, start: Starts, targets: Targets) -> tuple[Law, Forecast] | None:
    """A path that ends as near to the target as it can, at any speed. It is worth a trial if it is
    safe, and gets much nearer than all trials so far: the model may be wrong out there."""
    setting, solver, p = solver.setting, replace(solver, rests=False), solver.setting.readings
    paths = planner.several(solver, start, targets, 6, shares=np.full(6, 0.97))
    ends = np.where(
        paths.broken < planner.FEASIBLE, planner.distances(solver, paths)[:, -1], np.inf
    )
    offsets = setting.fit.recording.path - targets.points[:p, 0, -1:]
    offsets[setting.angles] = wrap(offsets[setting.angles])
    nearest = np.sum(offsets * (targets.hessians[:p, :p, 0, -1] @ offsets), axis=0).min()
    if not ends.min() < 0.7 * nearest - 0.05:
        return None
    policy = library.policy_of(solver, paths[np.array([ends.argmin()])], library.TUNINGS[3])
    forecast = judged(setting, targets, [policy], 64)[0].forecast
    return (policy, forecast) if forecast.risk <= setting.max_risk else None
