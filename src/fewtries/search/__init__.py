"""The expected cost of a policy on the model, and its optimisers."""

from fewtries.search.brief import Brief, ShotBrief, StepBrief
from fewtries.search.default import search
from fewtries.search.dropout import with_dropout
from fewtries.search.lbfgs import with_moments
from fewtries.search.objective import Forecast, Objective

SEARCHES = {"race": search, "dropout": with_dropout, "moments": with_moments}

__all__ = ["SEARCHES", "Brief", "Forecast", "Objective", "ShotBrief", "StepBrief"]
