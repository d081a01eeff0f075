"""Single timings on the cart-pole, each printed in seconds. `benchmarks.timing` runs them."""

import sys
from collections.abc import Callable
from math import ceil
from statistics import median
from timeit import repeat

import jax
import numpy as np

from fewtries import Learner, Recipe, tasks
from fewtries.costs import locate
from fewtries.dynamics import Transitions
from fewtries.policies import RBF, Explorer, Policy
from fewtries.search import Objective, Race, Scenarios, draw_starts
from fewtries.search.race import Heat

TASK = tasks.load("cartpole")
PROBLEM = TASK.problem


def timed(work: Callable[[], object], number: int = 1) -> float:
    work()  # Compiles.
    return median(repeat(work, number=number, repeat=5)) / number


def learner(transitions: int) -> Learner:
    system, told, rng = TASK.system(), Learner(PROBLEM), np.random.default_rng(0)
    for _ in range(ceil(transitions / PROBLEM.steps)):
        told.tell(system.run(Explorer(PROBLEM, rng)))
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
    controller, state = learner(60).controller(), np.full(4, 0.1)
    return timed(lambda: controller(state), number=10_000)


def predict() -> float:
    told = learner(300)
    return timed(lambda: told.predict(np.zeros(4), np.ones(60)))


def step(precision: str) -> float:
    """One step of Adam at the reference's sizes: 400 particles that draw anew at each of 60 steps,
    200 basis functions, and an SE kernel on 60 points."""
    trials, rng, dtype = learner(60).trials, np.random.default_rng(0), np.dtype(precision)
    data = Transitions.of(PROBLEM, trials)
    dynamics = Recipe(kernel="se", inducing=60).fit(PROBLEM, data)
    encoder, noise = dynamics.encoder, dynamics.noise(rng, 60, 1024, dtype, lasting=False)
    scenarios = Scenarios(draw_starts(PROBLEM, trials, encoder.scale, rng, 1024), noise)
    objective = Objective.of(PROBLEM, locate(PROBLEM), 1.0, encoder.scale)
    with jax.enable_x64():
        track = Race(dynamics.astype(dtype), objective, scenarios, lanes=1, block=400)
        track.enter([Policy(encoder, RBF.random(rng, encoder(data.visited), 1, 200))])
        return timed(lambda: track.run(Heat(1, 20, (0.01, 0.01)))) / 20


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
