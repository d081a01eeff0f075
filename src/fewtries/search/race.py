"""Successive halving: eight policies race, and the field is halved until one is left."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fewtries.core import Range
from fewtries.policies import Policy
from fewtries.search.brief import Brief
from fewtries.search.objective import Forecast
from fewtries.search.track import LOOK, Heat, Track

LANES, BLOCK, SCENARIOS, STRETCH = 8, 8, 1024, 20

NEWCOMERS = 64
"""How many random policies are screened for a place in the race."""

HEATS = (
    Heat(4, 100, (0.05, 0.05)),
    Heat(2, 80, (0.05, 0.035)),
    Heat(1, 80, (0.035, 0.02)),
    Heat(1, 120, (0.02, 0.002), forgetting=0.5, holding=True),
)

POLISH = Heat(1, 100, (0.002, 0.00005))
"""For a shot, which has no feedback to make up for the jitter that descent leaves."""


def race(brief: Brief) -> tuple[Policy, Forecast]:
    """The best policy that descent reaches from the incumbents or the most promising newcomers.

    One start alone stays for good in minima such as pushing all the time.
    """
    track = Track(brief, brief.scenarios(SCENARIOS, lasting=True), LANES, BLOCK)
    newcomers, scores = [brief.newcomer() for _ in range(NEWCOMERS)], []
    for first in range(0, NEWCOMERS, LANES):
        track.enter(newcomers[first : first + LANES])
        scores.extend(track.run(LOOK))
    ranked = [newcomers[i] for i in np.argsort(scores, kind="stable")]
    track.enter([*brief.incumbents, *ranked][:LANES])
    # A policy for a whole range of goals has more to learn.
    effort = 2 if any(isinstance(goal, Range) for goal in brief.problem.goals.values()) else 1
    done = brief.trace[-1][0] if brief.trace else 0
    for heat in [*HEATS, POLISH] if brief.problem.shot else HEATS:
        rates = np.geomspace(*heat.rates, effort * heat.steps // STRETCH + 1)
        for first, last in pairwise(rates):
            scores = track.run(replace(heat, steps=STRETCH, rates=(first, last)))
            brief.note(done := done + STRETCH, scores.min(), last)
        track.keep(heat.survivors)
    return track.result()
