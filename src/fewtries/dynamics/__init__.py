"""One-step models of a system, learned from its trials."""

from fewtries.dynamics.fitting import KERNELS, fit_dynamics
from fewtries.dynamics.model import Dynamics, Noise
from fewtries.dynamics.transitions import Transitions

__all__ = ["KERNELS", "Dynamics", "Noise", "Transitions", "fit_dynamics"]
