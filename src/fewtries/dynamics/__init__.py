"""The published models: a GP for each state's change in a step, and the flight of a shot."""

from fewtries.dynamics.fitting import fit_dynamics
from fewtries.dynamics.flight import Flight, Luck
from fewtries.dynamics.model import Dynamics, Noise
from fewtries.dynamics.priors import KERNELS, Physics
from fewtries.dynamics.release import GAINS, Launch, Slips
from fewtries.dynamics.shots import Shots
from fewtries.dynamics.transitions import Transitions

__all__ = [
    "GAINS",
    "KERNELS",
    "Dynamics",
    "Flight",
    "Launch",
    "Luck",
    "Noise",
    "Physics",
    "Shots",
    "Slips",
    "Transitions",
    "fit_dynamics",
]
