"""The second stage: a feedback policy, with more paths wherever trials on the model need them.

This is the idea of LQR-trees (Tedrake and others, 2010).
"""

import logging
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from fewtries.planning import paths as planner
from fewtries.planning.collocation import Collocation, Paths, at_knots
from fewtries.planning.evaluator import Outcome, Particles, Starts, at_margins, judged, repeated
from fewtries.planning.feedback import NEVER, Tuning, tracker
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets
from fewtries.policies.tracker import Tracker

logger = logging.getLogger("fewtries")

TUNINGS = [
    Tuning(*row)
    for row in [
        (0.003, 3, 25),
        (0.03, 3, 12),
        (0.03, 0.05, 12),
        (0.3, 2, 8),
        (0.3, 0.03, 8),
        (3, 1, 4),
        (3, 0.02, 4),
        (30, 1, 2),
        (30, 0.02, 2),
    ]
]
"""From firm to soft, each with a quick observer and a calm one."""

TOUGH = [Tuning(*row) for row in product((0.3, 30), (3, 0.1, 0.003), (0, 4))]
"""The choice under margins. An estimate of the loads costs some of the tolerance to a delay.
Softer gains would hold an unstable system through a trial, and lose it some time after."""

ROAMING = [Tuning(weight, 3, 0) for weight in (0.3, 1, 4)]
"""Far from its paths, an observer predicts poorly, and would take the errors for loads."""

PARTICLES, MOST_PATHS = 6, 48


def best_design(solver: Collocation, paths: Paths, start: Starts) -> tuple[Paths, Tuning, Outcome]:
    """The path and the tuning that do best together, from the one `start` of all these paths. The
    outcome is that of the trials without added loads."""
    loaded = np.arange(PARTICLES) % 3 > 0
    outcomes = _tried(solver, paths, TUNINGS, repeated(start, PARTICLES), loaded=loaded)
    # Gains that are a little firmer than the best on the model may be unstable on the system.
    losses = np.reshape([outcome.loss for outcome in outcomes], (len(TUNINGS), -1))
    firmer = np.minimum(losses[np.maximum(np.arange(len(TUNINGS)) - 2, 0)] - losses, 1).clip(0)
    tuning, path = np.unravel_index(
        np.argmin(losses + 0.05 * firmer + 0.005 * (np.arange(len(TUNINGS)) < 2)[:, None]),
        losses.shape,
    )
    logger.debug("Path %d and tuning %d, of the losses\n%s", path, tuning, losses.round(2))
    return paths[np.array([path])], TUNINGS[tuning], outcomes[tuning * len(paths) + path][~loaded]


def toughest(solver: Collocation, path: Paths, start: Starts) -> Tuning:
    """The tuning that best withstands the problem's margins, along a path."""
    outcomes = _tried(solver, path, TOUGH, repeated(start, 60), stressed=True)
    losses = [outcome.loss for outcome in outcomes]
    logger.debug("At the margins, the tunings' losses are %s", np.round(losses, 2))
    return TOUGH[int(np.argmin(losses))]


def patient(setting: Setting, targets: Targets, policy: Tracker) -> Tracker:
    """Under a delay it seems to lag behind its path, and might start over again and again."""
    entrances = policy.entrances
    waits = [np.minimum(factor * entrances.patience, NEVER) for factor in (1, 30, 1e6)]
    field = [replace(policy, entrances=replace(entrances, patience=each)) for each in waits]
    losses = [outcome.loss for outcome in at_margins(setting, targets, field)]
    return field[int(np.argmin(np.multiply(losses, [0.85, 0.95, 1])))]


def _tried(
    solver: Collocation, paths: Paths, tunings: list[Tuning], starts: Starts, **options: Any
) -> list[Outcome]:
    """For each tuning and path, the same trials, which never leave that path."""
    setting, copies = solver.setting, len(tunings) * len(paths)
    policy, particles = (
        tracker(solver, paths, tunings),
        Particles.draw(setting, starts, copies, **options),
    )
    knots = np.arange(copies).repeat(starts[0].shape[1]) * paths.context.shape[2]
    memory = policy.placed(knots, starts[0][:, 0])
    return Outcome.of(setting, paths.targets, [policy], particles, memory).split(copies)


def policy_of(solver: Collocation, paths: Paths, tuning: Tuning) -> Tracker:
    """Among knots that are equally near, it joins the one with the least cost to go."""
    costs = planner.excess(solver, paths)
    to_go = np.cumsum(costs[:, ::-1], axis=1)[:, ::-1]
    prices = 3 * to_go * solver.stride / (solver.setting.problem.steps + solver.stride)
    states = paths.unknowns[: len(solver.scale)] / solver.scale[:, None, None]
    # A path that has come to rest goes straight on to its last knot.
    moving = np.abs(states - states[..., -1:]).max(axis=0) > 0.01
    kept = np.maximum.accumulate(moving[:, ::-1], axis=1)[:, ::-1] | (
        not solver.setting.problem.steady
    )
    kept[:, -1] = True
    return tracker(solver, paths, [tuning], prices).only(kept.ravel())


def grown(
    solver: Collocation, paths: Paths, tuning: Tuning, pushed: bool
) -> tuple[Tracker, Tuning]:
    """With paths for the starts and the goals that the first does not serve, and if `pushed`, for
    the pushes that it does not recover from. If many are still lost, the tuning is chosen anew."""
    setting, main, policy = solver.setting, paths, policy_of(solver, paths, tuning)
    lost = np.zeros(64, bool)
    for turn in range(3):
        usual = setting.starts(64)
        far = policy.remoteness(usual[0].T, usual[1][0].T) > (0.1 if turn else 0.5)
        if not (far.any() or (pushed and not turn)):
            break
        pushes = _pushes(solver, main, 32 * (pushed and not turn))
        starts = np.hstack([usual[0], pushes[0]]), np.concatenate([usual[1], pushes[1]], axis=2)
        lost = ~Outcome.of(setting, main.targets, [policy], Particles.draw(setting, starts)).arrived
        room = min(MOST_PATHS - len(paths), 16)
        seeds = [
            _spread(solver, paths, starts, np.flatnonzero(far & (lost[:64] | (not turn))), room),
            _spread(solver, paths, starts, 64 + np.flatnonzero(lost[64:]), 14),
        ]
        if not len(chosen := np.concatenate(seeds)):
            break
        starts = starts[0][:, chosen], starts[1][..., chosen]
        targets = Targets.of(
            setting, starts[0][: setting.readings], at_knots(starts[1]), main.targets.unit
        )
        # A recovery need not be quick. A trial's own start deserves haste, and the true cost.
        shares = setting.rng.permutation(np.linspace(*planner.ARRIVALS, len(chosen)))
        if not turn:
            soon = np.clip(planner.arrival_share(solver, main), 0.1, planner.ARRIVALS[1])
            shares[: len(seeds[0])] = soon * setting.rng.uniform(0.9, 1.2, len(seeds[0]))
        pushed_ones = chosen >= 64
        shares[pushed_ones] = np.maximum(shares[pushed_ones], 0.45)
        coasting = pushed_ones * setting.rng.uniform(0.15, 0.6, len(chosen))
        more = planner.reaching(solver, starts, targets, shares=shares, coasting=coasting)
        if main.haste[0] and len(seeds[0]):
            style = np.tile([main.reach[0], main.margin[0], main.smoothness[0]], (len(seeds[0]), 1))
            hasty = planner.hastened(solver, more[np.arange(len(style))], style)
            better = np.flatnonzero(hasty.broken < planner.FEASIBLE)
            more = Paths.joined([hasty[better], more[np.setdiff1d(range(len(more)), better)]])
        good = (
            planner.arrived(solver, more)
            if planner.arrived(solver, main)[0]
            else more.broken < planner.FEASIBLE
        )
        logger.debug(
            "%d starts far, %d lost; %d of %d new paths",
            far.sum(),
            lost.sum(),
            good.sum(),
            len(good),
        )
        paths = Paths.joined([paths, more[np.flatnonzero(good)]])
        policy = policy_of(solver, paths, tuning)
    if lost[:64].mean() < 0.25 or len(paths) == 1:
        return policy, tuning
    policies = [policy, *[policy_of(solver, paths, other) for other in ROAMING]]
    losses = [outcome.loss for outcome in judged(setting, main.targets, policies, 64)]
    logger.debug("Among many paths, the tunings' losses are %s", np.round(losses, 2))
    best = int(np.argmin(losses - 0.1 * np.eye(len(losses))[0]))
    return policies[best], [tuning, *ROAMING][best]


def _spread(
    solver: Collocation, paths: Paths, starts: Starts, among: np.ndarray, most: int
) -> np.ndarray:
    """Up to `most` of the starts, each the farthest from the paths' own and the others chosen."""
    scale = solver.scale[:, None]
    points = np.vstack([starts[0] / scale, starts[1][0]])[:, among]
    served = np.vstack([paths.unknowns[: len(scale), :, 0] / scale, paths.context[..., 0]])
    distances, chosen = np.sum((points[..., None] - served[:, None]) ** 2, axis=0).min(axis=1), []
    while len(chosen) < most and distances.max(initial=0) > 0.05:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.sum((points - points[:, chosen[-1:]]) ** 2, axis=0))
    return among[chosen]


def _pushes(solver: Collocation, main: Paths, n: int) -> Starts:
    """A quarter are starts that lie further along a limited reading's range. The others begin at
    the target, with a speed that is kicked or a reading that is displaced."""
    setting, rng, p = solver.setting, solver.setting.rng, solver.setting.readings
    path, plant = main.unknowns[: len(solver.scale), 0], solver.model.parts.plant
    states, sizes = np.tile(path[:, -1:], n), rng.permutation(np.linspace(-1, 1, n))
    room = np.where(solver.near.any(axis=0), solver.room.min(axis=0), np.inf)
    reach = np.minimum(
        np.where(setting.angles, np.minimum(np.ptp(path[:p], axis=1), np.pi), solver.scale[:p]),
        room / 2,
    )
    speeds = list(plant.mechanics.speeds) if plant.mechanics else []
    limited = np.flatnonzero(solver.near.any(axis=0))
    for k, size in enumerate(sizes):
        if k % 4 == 0 and len(limited):
            states[:, k] = path[:, 0]
            states[limited, k] += np.sign(size) * (0.5 + abs(size) / 2) * reach[limited]
        elif k % 4 < 3 and speeds:
            # A push on a joint that a limit fences in may be more than any action can stop.
            free = [v for q, v in zip(plant.joints, speeds, strict=True) if room[q] == np.inf]
            row = rng.choice(free or speeds)
            states[row, k] += 0.8 * size * np.abs(path[row]).max()
        else:
            row = rng.choice(np.setdiff1d(range(p), speeds))
            states[row, k] += size * reach[row]
    low, high = np.clip(setting.model.stops, setting.limits[0, :, None], setting.limits[1, :, None])
    states[:p] = np.clip(states[:p], low, high)
    context = main.context[:, 0, -1, None] + np.zeros((setting.problem.steps + 1, 1, n))
    return states, context
