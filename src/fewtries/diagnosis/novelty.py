"""How far a policy strays from the data that it was learned from."""

import numpy as np

from fewtries.dynamics import Transitions
from fewtries.gp.posterior import spread
from fewtries.learning import Learner
from fewtries.learning.recipes import numerics

FAR = 1.0
"""In standard deviations of the data."""


def novelty(learner: Learner) -> dict[str, float]:
    """Over the steps that the model expects of `controller()`: the `median` and the `greatest`
    (95th percentile) distance to the nearest recorded step, and the `share` that lie far away.

    Distances are in standard deviations of the recorded states, and half ranges of the actions.
    """
    from scipy.spatial import KDTree

    problem, model = learner.problem, learner.model
    if problem.shot:
        rng, flight = np.random.default_rng(0), model.flight
        goals = problem.goal_states(rng, 64)
        asked = goals[list(problem.state.indices(problem.goals))].T
        efforts = problem.action.normalise(np.transpose([learner.controller()(g) for g in asked]))
        with numerics():
            paths = model.paths(goals, efforts, rng)
        flying = np.cumsum(problem.event.crossings(paths), axis=0) == 0
        tables = (
            np.hstack([arc.at(arc.steps) for arc in model.arcs]),
            paths[:-1].swapaxes(0, 1)[:, flying],
        )
        known, planned = (
            flight.encoder(np.nan_to_num(table[list(flight.inputs)])) for table in tables
        )
    else:
        data = Transitions.of(problem, learner.trials, (), model.memory.delay)
        states, efforts = (np.hstack(list(table)) for table in learner.rehearse())
        moving = list(problem.state.indices(problem.physical))
        angles = [k for k, i in enumerate(moving) if i in problem.state.angle_indices]
        encoder = type(model.encoder).fit(data.states[moving], tuple(angles))
        known, planned = (
            np.vstack([encoder(s[moving]), e])
            for s, e in [(data.states, data.efforts), (states, efforts)]
        )
    distances = KDTree(spread(known.T, 50_000)).query(np.nan_to_num(spread(planned.T, 2000)))[0]
    median, greatest = np.quantile(distances, [0.5, 0.95]).tolist()
    return {"median": median, "greatest": greatest, "share": float(np.mean(distances > FAR))}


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
