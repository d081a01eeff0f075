"""What is wanted: one of these costs, a JAX function of one state and one action, or a sum."""

from fewtries.costs.changes import Change
from fewtries.costs.learned import Learned
from fewtries.costs.located import (
    Located,
    change_costs,
    change_weights,
    evaluate,
    locate,
    step_costs,
)
from fewtries.costs.regions import Box, Sphere
from fewtries.costs.sums import Cost, has_function, terms_of
from fewtries.costs.targets import Obstacle, Quadratic, Saturating

COSTS = {
    cost.shape: cost for cost in (Saturating, Quadratic, Obstacle, Box, Sphere, Change, Learned)
}

__all__ = [
    "COSTS",
    "Box",
    "Change",
    "Cost",
    "Learned",
    "Located",
    "Obstacle",
    "Quadratic",
    "Saturating",
    "Sphere",
    "change_costs",
    "change_weights",
    "evaluate",
    "has_function",
    "locate",
    "step_costs",
    "terms_of",
]
