"""The default search: plan where one path can serve, and race where it cannot, or did not."""

import numpy as np

from fewtries.policies import Policy
from fewtries.search import planner
from fewtries.search.brief import Brief, StepBrief
from fewtries.search.following import follower
from fewtries.search.objective import Forecast
from fewtries.search.race import race
from fewtries.search.rehearsal import rehearse

PARTICLES = 32

THRIFTS = 0.1, 1.5
"""Each path is followed both firmly and softly."""

ARRIVED = 0.15
"""A policy needs no rival if its usual cost at a trial's end is under this share of the first."""

LOYALTY = 0.97
"""A policy that has been tried stays, unless another costs under this share of its cost."""


def search(brief: Brief) -> tuple[Policy, Forecast]:
    if not (isinstance(brief, StepBrief) and brief.may_plan and planner.suits(brief)):
        return race(brief)
    (terms, plans), steps = planner.plan(brief), brief.problem.steps
    field = [follower(terms, plan, steps, thrift) for plan in plans for thrift in THRIFTS]
    best, costs = _best(brief, [*field, brief.last or brief.newcomer()])
    if brief.dynamics.mechanics and np.median(_ending(costs)) > ARRIVED * costs[0].mean():
        best, costs = _best(brief, [best, race(brief)[0]])
    return best, Forecast.of(costs.mean(axis=0), 0)


def _best(brief: StepBrief, policies: list[Policy]) -> tuple[Policy, np.ndarray]:
    """The policy that does best on the model, and its costs, (steps, particles)."""
    objective, starts = brief.objective, brief.starts(PARTICLES)
    states, efforts = rehearse(brief.dynamics, policies, starts, {}, brief.problem.steps, brief.rng)
    actions = objective.middle + objective.half * efforts
    costs = objective.cost(states, actions)
    # The guide tells policies apart that all stay far from a narrow target.
    guides = objective.cost.guide(states, actions, starts).mean(axis=(1, 2))
    # The ending counts as if it lasted, or a quick policy that stops short would beat a slow one.
    means = (costs.mean(axis=1) + _ending(costs)).mean(axis=1)
    loyalty = np.where([policy is brief.last for policy in policies], LOYALTY, 1)
    best = np.nanargmin(loyalty * means * guides**0.25)
    return policies[best], costs[best]


def _ending(costs: np.ndarray) -> np.ndarray:
    """The mean over the last quarter of (..., steps, particles)."""
    return costs[..., -costs.shape[-2] // 4 :, :].mean(axis=-2)
