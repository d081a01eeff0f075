"""Plots of a policy."""

from typing import Any

import numpy as np

from fewtries.core import InputError
from fewtries.identification import Fit
from fewtries.learning import Learner, outlook
from fewtries.policies import Controller
from fewtries.report.drawing import PREDICTED, REAL, label, limits

MAP = "The policy over the two inputs that move it most, with the others as the last trial ended."
PORTRAIT = "The policy's action along its trials on the model, which begin at the black dots."


def policy(axis: Any, learner: Learner, action: int = 0) -> None:
    """The action of the last policy, over the state."""
    (_portrait if remembers(learner) else _map)(axis, learner, _last(learner), action)


def rollouts(axis: Any, learner: Learner, name: str) -> None:
    """The last policy's trials on the model, with the limits in red."""
    problem = learner.problem
    states, actions = _rollouts(_last(learner), learner.model)
    space, table = (
        (problem.action, actions) if name in problem.action.names else (problem.state, states)
    )
    times, (row,) = problem.dt * np.arange(len(table)), space.indices([name])
    axis.plot(times, table[:, row], color=PREDICTED, alpha=0.25, linewidth=0.8, rasterized=True)
    limits(axis, space, name)
    label(axis, "seconds", name)


def remembers(learner: Learner) -> bool:
    """Whether the policy's action depends on the past too, so that no map of the state shows it."""
    return _last(learner).policy.size > 1 and not learner.problem.shot


def _last(learner: Learner) -> Controller:
    if not (controller := learner.last_controller):
        raise InputError("This run has no policy to draw yet. Ask for its controller() first.")
    return controller


def _rollouts(controller: Controller, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The states and the actions, in the user's units, as (steps, names, trials)."""
    states, actions = outlook.closed_loop(controller, fit, np.random.default_rng(0))
    middle, half = controller.problem.action.box
    return states, middle + half * actions


def _portrait(axis: Any, learner: Learner, controller: Controller, action: int) -> None:
    """In the phase plane of the position that has the farthest to go."""
    problem, space = learner.problem, learner.problem.action
    states, actions = _rollouts(controller, learner.model)
    names = [name for name in problem.moved if name in problem.measured]
    paths = states[:, list(problem.state.indices(names))]
    travel = np.median(np.abs(paths[-1] - paths[0]) / (paths.std(axis=0) + 1e-300), axis=1)
    name, path = names[travel.argmax()], paths[:, travel.argmax()]
    rates = np.diff(path, axis=0, append=path[-1:] * np.nan) / problem.dt
    colours = {"cmap": "coolwarm", "vmin": space.low[action], "vmax": space.high[action]}
    axis.plot(path, rates, color="0.55", linewidth=0.3, zorder=0, rasterized=True)
    dots = axis.scatter(
        path, rates, 7, actions[:, action], linewidths=0, rasterized=True, **colours
    )
    axis.plot(path[0], rates[0], ".", color=REAL, markersize=4)
    _colour_bar(axis, dots, space.names[action])
    label(axis, name, f"{name[:28]} per second")


def _colour_bar(axis: Any, picture: Any, name: str) -> None:
    axis.figure.colorbar(picture, ax=axis).set_label(name[:40], parse_math=False)


def _map(axis: Any, learner: Learner, controller: Controller, action: int) -> None:
    problem = learner.problem
    names, rows = problem.seen, list(problem.state.indices(problem.seen))
    seen = np.ma.masked_invalid(np.vstack([trial.states for trial in learner.trials[-2:]])[:, rows])
    for k in (k for k, name in enumerate(names) if name in problem.state.angles):
        seen[:, k] %= 2 * np.pi
    low, high = seen.min(axis=0).filled(0), seen.max(axis=0).filled(1)
    if problem.shot:
        low, high = np.array([[goal.low, goal.high] for goal in problem.goals.values()]).T
    high, base = (
        np.where(high > low, high, low + 1),
        (low + high) / 2 if problem.shot else seen[-1].filled(0),
    )

    def surface(*varied: int, n: int) -> tuple[list[np.ndarray], np.ndarray]:
        grids = np.meshgrid(*[np.linspace(low[k], high[k], n) for k in varied])
        states = np.tile(base[:, None], grids[0].size)
        states[list(varied)] = [grid.ravel() for grid in grids]
        return list(grids), controller.first_actions(states)[action].reshape(grids[0].shape)

    first, *second = sorted(
        np.argsort([-np.ptp(surface(k, n=15)[1]) for k in range(len(names))], kind="stable")[:2]
    )
    grids, actions = surface(first, *second, n=48)
    if not second:
        axis.plot(grids[0], actions, color=PREDICTED)
        return label(axis, names[first], problem.action.names[action])
    extent = [low[first], high[first], low[second[0]], high[second[0]]]
    picture = axis.imshow(
        actions,
        extent=extent,
        origin="lower",
        aspect="auto",
        cmap="coolwarm",
        interpolation="bilinear",
    )
    _colour_bar(axis, picture, problem.action.names[action])
    axis.plot(seen[:, first], seen[:, second[0]], ".", color=REAL, markersize=3)
    label(axis, names[first], names[second[0]])
