"""The default search: paths, a feedback policy along them, and one evaluator for all candidates."""

from fewtries.planning.evaluator import Particles, rollouts
from fewtries.planning.makers import Maker, default, searched
from fewtries.planning.pipeline import Found, Tried, first_trial, search
from fewtries.planning.setting import Setting

__all__ = [
    "Found",
    "Maker",
    "Particles",
    "Setting",
    "Tried",
    "default",
    "first_trial",
    "rollouts",
    "search",
    "searched",
]
