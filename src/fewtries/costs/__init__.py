"""What is wanted. A cost is one of these, or any JAX function of one state and one action."""

from fewtries.costs.located import Located, evaluate, locate, step_costs
from fewtries.costs.targets import COSTS, Obstacle, Quadratic, Saturating

__all__ = [
    "COSTS",
    "Located",
    "Obstacle",
    "Quadratic",
    "Saturating",
    "evaluate",
    "locate",
    "step_costs",
]
