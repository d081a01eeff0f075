"""The default search: paths, a feedback policy along them, and one evaluator for all candidates."""

from fewtries.planning.evaluator import Particles, rollouts
from fewtries.planning.pipeline import Found, Maker, Tried, search, searched, tracking
from fewtries.planning.setting import Setting

__all__ = [
    "Found",
    "Maker",
    "Particles",
    "Setting",
    "Tried",
    "rollouts",
    "search",
    "searched",
    "tracking",
]
