"""Things that run a controller and return a trial."""

from fewtries.systems.arm import SimulatedRobot
from fewtries.systems.gym import Gymnasium
from fewtries.systems.rig import Rig
from fewtries.systems.simulation import Simulation

__all__ = ["Gymnasium", "Rig", "SimulatedRobot", "Simulation"]
