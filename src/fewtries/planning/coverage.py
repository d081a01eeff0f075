"""Hundreds of short paths, for a policy that must find its way from anywhere."""

import logging
from dataclasses import replace

import numpy as np

from fewtries.planning import library
from fewtries.planning import paths as planner
from fewtries.planning.collocation import Collocation, Paths, at_knots
from fewtries.planning.evaluator import Outcome, Particles, Starts, anywhere, at_margins, rollouts
from fewtries.planning.feedback import Tuning
from fewtries.planning.targets import Targets
from fewtries.policies.tracker import Tracker

logger = logging.getLogger("fewtries")

BATCH, TRIALS = 64, 128
"""Each round tries the policy in so many trials, and plans a batch of paths."""

WORK = 2400
"""The rounds end after so many paths times the steps between their knots, or after 5."""

WIDEST = 10
"""With more states it would take minutes, so it is done only if the margins ask for it."""

UNSERVED = 0.1
"""It is worth the time if this share of trials start far from all paths, and do not arrive."""

ARRIVALS, HORIZON = (0.22, 0.5), 0.55
"""These paths aim to arrive between these shares of a trial, and end at the last."""


def covering(solver: Collocation, policy: Tracker, main: Paths, tuning: Tuning) -> Tracker:
    """`policy`, with paths from the usual starts and the margins' knocks that it does not serve.

    Hasty paths cost less, and gentle ones are easier to follow. Trials on the model choose.
    """
    if len(solver.scale) > WIDEST and not solver.setting.problem.margins.knocks:
        return policy
    setting, policies = solver.setting, [library.policy_of(solver, main, tuning), policy]
    for turn in range(int(np.clip(WORK / BATCH / solver.stride, 2, 5))):
        starts = anywhere(setting, main.targets, TRIALS)
        particles = Particles.draw(setting, starts)
        trials = rollouts(setting, [policies[0] if turn else policy], particles)
        outcome = Outcome.of_trials(setting, main.targets, particles, *trials)
        logger.debug("With %d paths: %s", policies[0].paths, outcome)
        if not (turn or setting.problem.margins.knocks):
            far = policy.remoteness(starts[0].T, starts[1][0].T) > 0.5
            if np.mean(far & ~outcome.arrived) < UNSERVED:
                return policy
        worst = np.argsort(-outcome.losses)[:BATCH]
        # A trial that loses its way passes through states that no start is like.
        later = setting.rng.integers(setting.problem.steps // 3 + 1, size=BATCH)
        astray = (np.arange(BATCH) % 2 == 0) & ~outcome.violated[worst] & (turn > 0)
        states = np.where(astray, trials[0][later, :, worst].T, starts[0][:, worst])
        if not (styles := _short(solver, (states, starts[1][..., worst]), main)):
            break
        more = [library.policy_of(solver, paths, tuning) for paths in styles]
        policies = list(map(Tracker.joined, policies, more))
    field = [_priced(each, factor) for each in policies for factor in (1, 3)]
    losses = [outcome.loss for outcome in at_margins(setting, main.targets, field)]
    logger.debug("Gentle and hasty paths, at two prices: %s", np.round(losses, 2))
    return field[int(np.argmin(losses))]


def _short(solver: Collocation, starts: Starts, main: Paths) -> list[Paths]:
    """Those that arrive, if any do: gently, and then in haste where that can be done."""
    setting, rng, n = solver.setting, solver.setting.rng, starts[0].shape[1]
    context = at_knots(starts[1])[..., : int(HORIZON * main.context.shape[2]) + 2]
    targets = Targets.of(setting, starts[0][: setting.readings], context, main.targets.unit)
    shares, coasting = rng.permutation(np.linspace(*ARRIVALS, n)), rng.uniform(0, 0.3, n)
    paths = planner.reaching(solver, starts, targets, shares=shares, coasting=coasting)
    if not len(paths := paths[np.flatnonzero(planner.arrived(solver, paths))]):
        return []
    hasty = planner.hastened(solver, paths, np.tile([0.9, 0.15, 0.05], (len(paths), 1)), 14)
    good = planner.arrived(solver, hasty)
    logger.debug("%d of %d paths arrive, %d in haste", len(paths), n, good.sum())
    return [paths, Paths.joined([hasty[np.flatnonzero(good)], paths[np.flatnonzero(~good)]])]


def _priced(policy: Tracker, factor: float) -> Tracker:
    """With a `factor` on the prices. From its own start the main path is always taken, since it was
    chosen with the most care."""
    entrances = policy.entrances
    prices, start = factor * entrances.prices, policy.references[0, : len(entrances.lift), 0]
    distances = entrances.forms @ entrances.features(start)
    prices[0] = np.min(distances + prices) - distances[0] - 0.05
    return replace(policy, entrances=replace(entrances, prices=prices))
