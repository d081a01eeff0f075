"""A Panda under torque control brings its hand to a point 0.4 m away, and holds it there.

As on the real arm, gravity is cancelled, and the torques are kept to a share of the motors'. The
learner's prior has the maker's geometry, a rough point mass for each link, and no friction. The
simulated arm is made of capsules, and has a hand and friction.
"""

from functools import partial
from math import pi

import numpy as np

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.robots import panda
from fewtries.scenes.reach import Torqued
from fewtries.tasks.task import Task

HOME = np.array([0, -0.3, 0, -2.0, 0, 1.9, pi / 4])
POSE = HOME + np.array([0.4, 0.4, 0.3, 0.3, -0.3, 0.3, 0.4])
RATES = {f"q{i}": f"q{i}_dot" for i in range(1, 8)}
TORQUES = np.array([8.0, 8, 6, 6, 1.5, 1.5, 1.5])

PROBLEM = Problem(
    state=Space([*RATES, *RATES.values()], rates=RATES),
    action=Space([f"torque{i}" for i in range(1, 8)], low=-TORQUES, high=TORQUES),
    dt=0.05,
    duration=2.0,
    cost=Saturating(dict(zip(RATES, POSE, strict=True)), width=0.1),
    robot=panda.ROBOT,
)


def arrived(problem: Problem, states: np.ndarray) -> bool:
    """Whether the hand is within 1 cm of its target through the last half second."""
    hands = panda.grip(states[-round(0.5 / problem.dt) - 1 :, :7])
    return bool(np.linalg.norm(hands - panda.grip(POSE), axis=1).max() < 0.01)


TASK = Task(PROBLEM, partial(Torqued, home=HOME), arrived, trials=6)
