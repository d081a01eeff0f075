"""How far a policy strays from the data that it was learned from."""

import numpy as np

from fewtries.core import Encoder
from fewtries.dynamics import Shots
from fewtries.gp.posterior import spread
from fewtries.identification import Fit
from fewtries.learning import Learner, outlook
from fewtries.learning.recipes import numerics
from fewtries.policies import Controller

FAR = 1.0
"""In standard deviations of the data."""


def novelty(learner: Learner, controller: Controller | None = None) -> dict[str, float]:
    """Over the steps that the model expects of a learned `controller`, by default the best: the
    `median` and the `greatest` (95th percentile) distance to the nearest recorded step, and the
    `share` that lie far away.

    Distances are in standard deviations of the recorded states, and half ranges of the actions.
    """
    from scipy.spatial import KDTree

    points = _of_flights if learner.problem.shot else _of_steps
    known, planned = points(
        learner.model, controller or learner.controller(), np.random.default_rng(0)
    )
    distances = KDTree(spread(known.T, 50_000)).query(np.nan_to_num(spread(planned.T, 2000)))[0]
    median, greatest = np.quantile(distances, [0.5, 0.95]).tolist()
    return {"median": median, "greatest": greatest, "share": float(np.mean(distances > FAR))}


def _of_steps(fit: Fit, controller: Controller, rng: np.random.Generator) -> list[np.ndarray]:
    """The features of the recorded steps, and those of the expected ones."""
    problem, data, model = controller.problem, fit.recording, fit.model
    states, actions = (np.hstack(list(t)) for t in outlook.closed_loop(controller, fit, rng))
    planned = states[list(problem.state.indices([*problem.moved, *problem.disturbances]))]
    known = np.vstack([model.units.physical(data.path), model.given.physical(data.disturbances)])
    encoder = Encoder.fit(known, tuple(np.flatnonzero(data.angles).tolist()))
    return [np.vstack([encoder(known), data.actions]), np.vstack([encoder(planned), actions])]


def _of_flights(model: Shots, controller: Controller, rng: np.random.Generator) -> list[np.ndarray]:
    problem, flight = controller.problem, model.flight
    goals = problem.goal_states(rng, 64)
    actions = controller.first_actions(goals[list(problem.state.indices(problem.goals))])
    with numerics():
        paths = model.paths(goals, problem.action.normalise(actions), rng)
    flying = np.cumsum(problem.event.crossings(paths), axis=0) == 0
    known = np.hstack([arc.at(arc.steps) for arc in model.arcs])
    return [
        flight.encoder(np.nan_to_num(table[list(flight.inputs)]))
        for table in (known, paths[:-1].swapaxes(0, 1)[:, flying])
    ]


def in_words(distances: dict[str, float]) -> str:
    advice = (
        "Try it with care, and learn from that trial."
        if distances["share"] > 0.05
        else "It keeps to what was recorded."
    )
    return (
        f"{distances['share']:.0%} of the policy's steps lie over {FAR:g} sd from all recorded "
        "ones "
        f"(median {distances['median']:.2g} sd, farthest {distances['greatest']:.2g} sd). {advice}"
    )
