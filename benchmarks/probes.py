"""Single timings on the cart-pole, each printed in seconds. `benchmarks.timing` runs them."""

import sys
from collections.abc import Callable
from dataclasses import replace
from math import ceil
from statistics import median
from timeit import repeat

import jax
import numpy as np

from fewtries import Learner, Problem, Recipe, Space, Trial, tasks
from fewtries.costs import Saturating
from fewtries.gaussian import Gaussian
from fewtries.learning.kinds import Experience, kind_of
from fewtries.learning.recipes import RECIPES, numerics
from fewtries.policies import Explorer
from fewtries.search import Brief, dropout
from fewtries.search.lbfgs import matched_cost
from fewtries.trees import flatten

TASK = tasks.load("cartpole")
PROBLEM = TASK.problem


def timed(work: Callable[[], object], number: int = 1) -> float:
    work()  # Compiles.
    return median(repeat(work, number=number, repeat=5)) / number


def learner(transitions: int) -> Learner:
    system, told, rng = TASK.system(), Learner(PROBLEM), np.random.default_rng(0)
    for _ in range(ceil(transitions / PROBLEM.steps)):
        told.tell(system.run(Explorer.random(PROBLEM, rng)))
    return told


def update(transitions: str) -> float:
    """Fit and search, after one more trial."""
    told = learner(int(transitions))

    def work() -> None:
        trial, number = told.trials[-1], told.history[-1].number
        told.drop(number)
        told.tell(trial)
        told.controller()

    return timed(work)


def call() -> float:
    controller = learner(60).controller()
    states = TASK.system().run(controller).states
    return timed(lambda: [controller.reset(), *map(controller, states)], number=100) / len(states)


def predict() -> float:
    told = learner(300)
    return timed(lambda: told.predict(np.zeros(4), np.ones(60)))


def step(precision: str) -> float:
    """One step of Adam at the reference's sizes: 400 particles that draw anew at each of 60 steps,
    200 basis functions with dropout, and an SE kernel on 60 points."""
    recipe = replace(RECIPES["mc-pilco"], inducing=60, precision=precision)
    with numerics():
        given = brief(recipe, PROBLEM, learner(60).trials)
        track, heat = dropout.track(given), dropout.heat(dropout.Schedule())
        return timed(lambda: track.run(heat), number=20)


def moments(points: str) -> float:
    """The moment-matched cost and its gradient in float64: 4 states, each with its own GP on all
    the points, 1 action, a linear policy and 40 steps."""
    state = Space(PROBLEM.state.names)
    problem = replace(PROBLEM, state=state, cost=Saturating(dict.fromkeys(state.names, 0), 1))
    recipe = replace(RECIPES["pilco"], policy="linear", inducing=int(points))
    with numerics():
        given = brief(recipe, problem, learner(int(points)).trials)
        policy, first = given.newcomer(), Gaussian(np.zeros(4), 1e-4 * np.eye(4))
        world = jax.device_put(
            (flatten(policy.network), policy, given.dynamics, given.objective, first)
        )
        return timed(lambda: jax.block_until_ready(matched_cost(*world, steps=40)), number=5)


def brief(recipe: Recipe, problem: Problem, trials: list[Trial]) -> Brief:
    kind = kind_of(problem, recipe)
    experience = Experience(trials, worst=1.0, tried=[], last=None, max_risk=1.0)
    return kind.brief(kind.fit(trials), experience, np.random.default_rng(0))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
