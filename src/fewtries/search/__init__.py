"""The expected cost of a policy on the model, and its optimisers."""

from functools import partial

from fewtries.search.brief import Brief, ShotBrief, StepBrief
from fewtries.search.dropout import with_dropout
from fewtries.search.lbfgs import with_moments
from fewtries.search.objective import Forecast, Objective
from fewtries.search.race import race

SEARCHES = {
    "race": race,
    "dropout": with_dropout,
    "adam": partial(with_dropout, dropout=0.0),
    "moments": with_moments,
}

__all__ = ["SEARCHES", "Brief", "Forecast", "Objective", "ShotBrief", "StepBrief"]
