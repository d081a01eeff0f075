"""One-step models of a system, learned from its trials."""

from fewtries.dynamics.fitting import fit_dynamics
from fewtries.dynamics.model import Dynamics, Noise
from fewtries.dynamics.priors import KERNELS, Physics
from fewtries.dynamics.structure import find_structure
from fewtries.dynamics.transitions import Transitions

__all__ = [
    "KERNELS",
    "Dynamics",
    "Noise",
    "Physics",
    "Transitions",
    "find_structure",
    "fit_dynamics",
]
