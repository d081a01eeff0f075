"""What a fitted model expects, in the user's units."""

from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial, count, numbers, wrap
from fewtries.dynamics import Shots
from fewtries.identification import Fit, Recording, forecast
from fewtries.identification.ensembles import Networks
from fewtries.learning.recipes import numerics
from fewtries.planning import Particles, Setting, rollouts
from fewtries.policies import Controller

ROLLOUTS, REMEMBERED = 32, 1000
"""How many closed-loop trials are drawn, and how many of a past trial's last steps are filtered."""


def open_loop(
    problem: Problem,
    model: Fit | Shots | Networks,
    past: Any,
    actions: Any,
    disturbances: Any,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    actions = _table(actions, problem.action.names, "actions")
    if isinstance(past, Trial):
        problem.check(past)
    state = past.states[-1] if isinstance(past, Trial) else problem.state.vector(past, "state")
    if not (isinstance(past, Trial) and isinstance(model, Fit)) and not np.isfinite(state).all():
        raise InputError("predict needs a finite state to begin from.")
    with numerics():
        if isinstance(model, Networks):
            return model.forecast(state, problem.action.normalise(actions.T).T)
        if isinstance(model, Shots):
            return model.forecast(state, problem.action.normalise(actions.T), rng)
        data = _history(problem, past if isinstance(past, Trial) else state, actions)
        given = np.tile(data.disturbances[:, -1], (len(actions) + 1, 1))
        if disturbances is not None:
            given = _table(disturbances, problem.disturbances, "disturbances")
            if len(given) not in (len(actions), len(actions) + 1):
                raise InputError(
                    f"disturbances needs a row for each of the {len(actions)} actions; "
                    f"got {len(given)}."
                )
            given = np.vstack([given, given[-1:]])[: len(actions) + 1]
        units = model.model.units
        inputs = np.vstack(
            [model.model.given.normalised(given[:-1].T), problem.action.normalise(actions.T)]
        ).T[..., None]
        starts = np.array([len(data) - 1])
        mean, sd = (
            forecast(model, data.normalised(units, model.model.given), starts, inputs, rng)
            if len(actions)
            else np.zeros((2, 0, len(data.path), 1))
        )

    moved, held = (
        list(problem.state.indices(names)) for names in (problem.moved, problem.disturbances)
    )
    means, sds = np.tile(state, (len(actions) + 1, 1)), np.zeros((len(actions) + 1, len(state)))
    # Angles go on from the last reading, whichever turn that was in.
    last = data.path[:, -1]
    turns = np.nan_to_num(
        (state[moved] - last - wrap(state[moved] - last)) * data.angles * ~data.wild[:, -1]
    )
    means[:, moved] = np.vstack([last, units.physical(mean)[..., 0]]) + turns
    means[:, held], sds[1:, moved] = given, (sd * units.scale)[..., 0]
    if disturbances is None:
        sds[:, held] = _drift(model, len(means))
    return means, sds


def _history(problem: Problem, past: Trial | np.ndarray, actions: np.ndarray) -> Recording:
    """Up to the step at which the first of `actions` is taken."""
    first = actions[:1] if len(actions) else np.zeros((1, len(problem.action)))
    if isinstance(past, Trial):
        data = Recording.of(
            problem, [Trial(past.states[-REMEMBERED - 1 :], past.actions[-REMEMBERED:])]
        )
        if len(data) and data.origins[1, -1] == min(len(past), REMEMBERED):
            return data
        if not np.isfinite(past := past.states[-1]).all():
            raise InputError("predict needs a past trial that ends in readings and actions.")
    return Recording.of(problem, [Trial([past, past], first)]).only(np.array([True, False]))


def _drift(fit: Fit, steps: int) -> np.ndarray:
    """(steps, disturbances): the sd of each one's change, as a random walk within its spread."""
    data = fit.recording
    variance = np.mean(np.diff(data.disturbances, axis=1)[:, ~data.last[:-1]] ** 2, axis=1)
    return np.sqrt(np.minimum(variance * np.arange(steps)[:, None], 2)) * fit.model.given.scale.T


def _table(values: Any, names: Any, what: str) -> np.ndarray:
    table = numbers(values, what)
    table = table.reshape(-1, 1 if len(table.ravel()) else len(names)) if table.ndim == 1 else table
    if table.shape[1:] != (len(names),) or not np.isfinite(table).all():
        raise InputError(
            f"predict needs one row of finite {what} for each step "
            f"({', '.join(names) or 'the problem names none'}); got the shape {table.shape}."
        )
    return table


def closed_loop(
    controller: Controller, model: Fit, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if (problem := controller.problem).shot:
        raise InputError("rehearse is for stepwise problems. Use landings.")
    if problem.rewarded:
        raise InputError(
            "rehearse is not for a learned cost, whose policy plans as it runs. Use predict."
        )
    with numerics():
        setting = Setting(problem, model, None, 0.0, rng)  # pyright: ignore[reportArgumentType]
        particles = Particles.draw(setting, setting.starts(ROLLOUTS))
        after, actions = rollouts(setting, [controller.policy], particles)
    readings = np.concatenate([particles.states[None], after[:-1]])[:, : setting.readings]
    return setting.states(np.concatenate([readings, particles.context[:-1]], axis=1)), actions


def landings(
    controller: Controller, model: Shots, goals: Any, n: int, rng: np.random.Generator
) -> np.ndarray:
    if not (problem := controller.problem).shot:
        raise InputError("landings is for one-shot problems. Use predict.")
    action = problem.action.normalise(controller(goals)[:, None])
    states = np.zeros((len(problem.state), count(n, "n")))
    states[list(problem.state.indices(problem.goals))] = np.reshape(goals, (-1, 1))
    with numerics():
        return problem.event.state(model.paths(states, np.tile(action, n), rng)).T
