"""What is wanted: one of these costs, a JAX function of one state and one action, or a sum."""

from fewtries.costs.located import Located, evaluate, locate, step_costs
from fewtries.costs.regions import Box, Sphere
from fewtries.costs.sums import Cost, has_function, terms_of
from fewtries.costs.targets import Obstacle, Quadratic, Saturating

COSTS = {cost.shape: cost for cost in (Saturating, Quadratic, Obstacle, Box, Sphere)}

__all__ = [
    "COSTS",
    "Box",
    "Cost",
    "Located",
    "Obstacle",
    "Quadratic",
    "Saturating",
    "Sphere",
    "evaluate",
    "has_function",
    "locate",
    "step_costs",
    "terms_of",
]
