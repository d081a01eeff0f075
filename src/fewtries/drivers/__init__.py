"""Real hardware. Nothing here moves a robot without a go-ahead."""

from fewtries.drivers.feetech import Feetech
from fewtries.drivers.franka import Franka
from fewtries.drivers.lerobot import LeRobot
from fewtries.drivers.realsense import RealSense
from fewtries.drivers.ros import Node
from fewtries.drivers.runner import Runner
from fewtries.drivers.servos import SSC32
from fewtries.drivers.topics import Topics
from fewtries.drivers.trajectories import Trajectories

__all__ = [
    "SSC32",
    "Feetech",
    "Franka",
    "LeRobot",
    "Node",
    "RealSense",
    "Runner",
    "Topics",
    "Trajectories",
]
