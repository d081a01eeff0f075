"""The thesis's plots, for the report."""

from typing import Any

import numpy as np

from fewtries.dynamics.arcs import arc_of
from fewtries.learning import Learner
from fewtries.learning.recipes import numerics
from fewtries.report.drawing import BAD, GOOD, PREDICTED, REAL, label
from fewtries.robots.throws import RADIUS
from fewtries.scenes.toss import BIN_HEIGHT, BIN_RADIUS, BIN_WALL
from fewtries.tasks.toss.system import misses


def hits(axis: Any, learner: Learner) -> None:
    """Hits and misses over the target area: the last tests, or else the throws that taught."""
    throws = [t for t in learner.tests or learner.trials if "success" in t.notes]
    goals = learner.problem.goals
    bearings = np.linspace(goals["bearing"].low, goals["bearing"].high)
    far = RADIUS + goals["distance"].high
    edge = np.concatenate([RADIUS * np.exp(1j * bearings), far * np.exp(1j * bearings[::-1])])
    axis.fill(np.imag(edge), np.real(edge), color="0.93")
    for success, name, style in [
        (1, "hit", {"color": GOOD}),
        (0, "miss", {"color": BAD, "marker": "x"}),
    ]:
        places = np.array(
            [
                (RADIUS + t.states[0, 6]) * np.exp(1j * t.states[0, 7])
                for t in throws
                if t.notes["success"] == success
            ],
            complex,
        )
        axis.scatter(
            np.imag(places), np.real(places), s=18, label=f"{name} ({len(places)})", **style
        )
    axis.set_aspect("equal", "datalim")
    axis.invert_xaxis()
    axis.legend(loc="lower center", bbox_to_anchor=(0.5, 0.96), ncols=2)
    label(axis, "to the left (m)", "ahead (m)")


def particles(axis: Any, learner: Learner) -> None:
    """Flights that the model expects of the policy, for random targets."""
    problem, rng, controller = learner.problem, np.random.default_rng(0), learner.controller()
    goals = problem.goal_states(rng, 32)
    with numerics():
        paths = learner.model.paths(
            goals, problem.action.normalise(controller.first_actions(goals[6:])), rng
        )
    ends, flying = problem.event.state(paths), problem.event.gaps(paths) > 0
    axis.plot(
        *[np.where(flying, paths[:, i], ends[i]) for i in (0, 2)], color=PREDICTED, linewidth=0.6
    )
    axis.plot(ends[6], ends[2], "v", color=GOOD, markersize=4)
    label(axis, "past the release point (m)", "height (m)")


def landings(axis: Any, learner: Learner) -> None:
    """Where throws crossed the bin's rim, from its centre."""
    problem, turn = learner.problem, np.linspace(0, 2 * np.pi)
    axis.plot(*100 * (BIN_RADIUS - BIN_WALL) * np.array([np.cos(turn), np.sin(turn)]), color=GOOD)
    learned = [
        t
        for t, r in zip(learner.trials, learner.history, strict=True)
        if r.predicted_cost is not None
    ]
    for trials, name, colour in [
        (learner.tests[:200], "tests", PREDICTED),
        (learned, "training", REAL),
    ]:
        arcs = [arc_of(problem, trial) for trial in trials]
        if ends := [arc.ending for arc in arcs if arc and arc.ending is not None]:
            axis.plot(*100 * misses(problem, np.array(ends)).T[::-1], ".", color=colour, label=name)
            axis.legend()
    axis.set_aspect("equal", "datalim")
    label(axis, "across (cm)", "along (cm)")


def sketch(state: np.ndarray) -> list:
    """From the side: the ball, and the bin."""
    x, rim = state[6], state[8] if len(state) > 8 else BIN_HEIGHT
    walls = [
        (x + side * BIN_RADIUS, rim - depth)
        for side, depth in [(-1, 0), (-1, BIN_HEIGHT), (1, BIN_HEIGHT), (1, 0)]
    ]
    turn = 0.012 * np.exp(1j * np.linspace(0, 2 * np.pi, 7))
    return [walls, np.column_stack([state[0] + turn.real, state[2] + turn.imag])]


PANELS = hits, landings, particles
