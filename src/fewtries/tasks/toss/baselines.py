"""Throws without a learner: the ballistic formula, with and without a fitted correction."""

from collections.abc import Sequence

import numpy as np

from fewtries.core import Trial
from fewtries.dynamics.arcs import arc_of
from fewtries.policies import Controller, Own
from fewtries.robots import panda, throws
from fewtries.tasks.toss.setup import Toss


def formula(setup: Toss, trials: Sequence[Trial] = ()) -> Controller:
    """Turcato (2022), equation 3.1. With `trials`, straight lines are fitted to how far along and
    across from the formula's own prediction they landed, and the aim makes up for those."""
    problem, asked, errors = setup.problem, [], []
    for trial in trials:
        if (arc := arc_of(problem, trial)) and (end := arc.ending) is not None:
            speed, yaw = trial.actions[0, 0], trial.actions[0, 1:].sum()
            rise, drop = speed * np.sin(throws.LAUNCH), _drop(setup, end[-len(problem.goals) :])
            seconds = (rise + np.sqrt(rise**2 + 2 * panda.GRAVITY * drop)) / panda.GRAVITY
            asked.append(speed * np.cos(throws.LAUNCH) * seconds)
            x, y = end[0] + throws.RADIUS, end[1]
            errors.append([np.hypot(x, y) - throws.RADIUS - asked[-1], np.arctan2(y, x) - yaw])
    # A slight ridge on the slopes, so that one throw, or several alike, give an offset alone.
    terms = np.vstack([np.column_stack([np.ones(len(asked)), asked]), [0, 0.02]])
    (bias, turn), (gain, swing) = np.linalg.lstsq(terms, np.array([*errors, [0, 0]]))[0]

    def act(goals: np.ndarray) -> list[float]:
        way = (goals[0] - bias) / (1 + gain)
        speed = way * np.sqrt(panda.GRAVITY / (way + _drop(setup, goals)))
        return [speed, -turn - swing * way][: len(problem.action)]

    return Controller(problem, Own(problem, act))


def _drop(setup: Toss, goals: np.ndarray) -> float:
    return setup.base + setup.shape.height - setup.target(goals)[2]
