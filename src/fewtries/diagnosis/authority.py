"""Whether stronger actions would reach a target that the bounded ones do not."""

from dataclasses import replace

import numpy as np

from fewtries.planning import Particles, Setting, guesses, paths
from fewtries.planning.collocation import Paths, at_knots
from fewtries.planning.evaluator import Outcome
from fewtries.planning.optimiser import improve
from fewtries.planning.targets import Targets
from fewtries.policies import Law

REACHES, PATHS = (1.5, 2.5, 4, 10, 30), 8
"""The multiples of the actions' range that are tried, and how many paths are planned with each."""


def needed_range(setting: Setting, policy: Law) -> np.ndarray | None:
    """(2, actions): bounds with which a path arrives, on the model. None if `policy` or any path
    arrives within the bounds, or none does beyond them."""
    states, context = starts = setting.starts(PATHS)
    readings = states[: setting.readings]
    knots = at_knots(context)
    targets = Targets.of(setting, readings, knots)
    if Outcome.of(setting, targets, [policy], Particles.draw(setting, starts)).arrived.mean() > 0.5:
        return None
    solver = guesses.collocation_for(setting, readings, targets)
    arrivals = (knots.shape[2] * np.linspace(0.5, 0.8, PATHS)).astype(int) + 1

    def arriving(guess: Paths, reach: float) -> Paths:
        ones = np.ones(len(guess))
        found = improve(solver, replace(guess, reach=reach * ones, margin=0 * ones), 20, 300)
        # The price of strong actions must not be what keeps a path short of its target.
        found = improve(
            solver, replace(found, haste=ones, smoothness=ones / reach**2 / 10), 16, 500
        )
        return found[np.flatnonzero(paths.arrived(solver, found))]

    first = guesses.first(solver, states, knots, targets, arrivals)
    if len(arriving(first, 1)):
        return None
    wide = next(filter(len, (arriving(first, reach) for reach in REACHES)), None)
    # A path that was found with strong actions may lead the solver to one that needs none.
    if wide is None or len(arriving(wide, 1)):
        return None
    actions = wide.unknowns[solver.model.last_action]
    gentlest = actions[:, np.abs(actions).max(axis=(0, 2)).argmin()]
    reaches = np.array([-gentlest.min(axis=1), gentlest.max(axis=1)])
    return setting.actions((np.where(reaches > 1.05, reaches, 1) * [[-1], [1]]).T).T
