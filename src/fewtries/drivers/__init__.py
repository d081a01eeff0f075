"""Real hardware. Nothing here moves a robot without a go-ahead."""

from fewtries.drivers.franka import Franka
from fewtries.drivers.realsense import RealSense
from fewtries.drivers.ros import Node, Topics, Trajectories
from fewtries.drivers.runner import Runner
from fewtries.drivers.servos import SSC32, Feetech

__all__ = ["SSC32", "Feetech", "Franka", "Node", "RealSense", "Runner", "Topics", "Trajectories"]
