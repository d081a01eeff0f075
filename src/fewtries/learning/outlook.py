"""What a fitted model expects, in the user's units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial, count, numbers
from fewtries.dynamics import Dynamics, Shots
from fewtries.learning.recipes import numerics
from fewtries.policies import Feedback
from fewtries.search.brief import draw_starts
from fewtries.search.rehearsal import rehearse

REHEARSALS = 32


def open_loop(
    problem: Problem, model: Dynamics | Shots, state: Any, actions: Any, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    state, actions = problem.state.vector(state, "state"), numbers(actions, "actions")
    names = problem.action.names
    actions = actions[:, None] if actions.ndim == 1 else actions
    if actions.shape[1:] != (len(names),) or not np.isfinite([*state, *actions.flat]).all():
        raise InputError(
            f"predict needs a finite state, and one row of finite actions ({', '.join(names)}) "
            f"for each step; got the shape {actions.shape}."
        )
    with numerics():
        return model.forecast(state, problem.action.normalise(actions.T), rng)


def closed_loop(
    controller: Feedback, model: Dynamics, trials: Sequence[Trial], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if (problem := controller.problem).shot:
        raise InputError("rehearse is for stepwise problems. Use landings.")
    starts = draw_starts(problem, trials, model, rng, REHEARSALS)
    goals = problem.draw_goals(rng, REHEARSALS)
    with numerics():
        (after,), (efforts,) = rehearse(
            model, [controller.policy], starts, goals, problem.steps, rng
        )
    states = np.concatenate([starts[None], after[:-1]])
    for row, values in goals.items():
        states[:, row] = values[:-1]
    return states, efforts


def landings(
    controller: Feedback, model: Shots, goals: Any, n: int, rng: np.random.Generator
) -> np.ndarray:
    if not (problem := controller.problem).shot:
        raise InputError("landings is for one-shot problems. Use predict.")
    efforts = problem.action.normalise(controller(goals)[:, None])
    states = np.zeros((len(problem.state), count(n, "n")))
    states[list(problem.state.indices(problem.goals))] = np.reshape(goals, (-1, 1))
    with numerics():
        return problem.event.state(model.paths(states, np.tile(efforts, n), rng)).T
