"""Judging controllers on the system itself."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from fewtries.core import count
from fewtries.learning import Learner, Recipe, System
from fewtries.tasks.task import Task

TESTS = 1000
"""The random stream of test trials, apart from those of learning."""

SOLVED = 0.9
"""A seed is solved when this share of its test trials succeed."""


def evaluate(
    task: Task, learner: Learner, system: System, trials: int, seed: int = 0
) -> dict[str, float]:
    """`success_rate` and `mean_cost` over fresh trials, which the learner is not told.

    Success is judged on the true states where the system knows them, and else on the readings.
    """
    rng = np.random.default_rng([count(seed, "seed", least=0), 0, TESTS])
    successes, costs = [], []
    for trial_seed in rng.integers(2**31, size=count(trials, "trials")).tolist():
        getattr(system, "reseed", lambda _: None)(trial_seed)
        trial = system.run(learner.controller())
        costs.append(learner.score(trial))
        states = getattr(system, "truth", trial.states)
        successes.append(not trial.failed and task.success(task.problem, states))
    return {"success_rate": float(np.mean(successes)), "mean_cost": float(np.mean(costs))}


def _curve(task: Task, seed: int, trials: int, tests: int, recipe: str | Recipe) -> list[dict]:
    """One seed's evaluation after each trial, without the warnings that single trials give."""
    learner, system, results = Learner(task.problem, seed, recipe=recipe), task.system(), []
    logger = logging.getLogger("fewtries")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        for told in range(trials):
            learner.learn(system, told + 1)
            results.append(evaluate(task, learner, system, tests, seed))
    finally:
        logger.setLevel(level)
    return results


def sweep(
    task: Task,
    seeds: Iterable[int],
    trials: int = 5,
    tests: int = 10,
    recipe: str | Recipe = "default",
    jobs: int | None = None,
    callback: Any = None,
) -> dict[str, Any]:
    """Learning curves over `seeds`, on `jobs` processes: by default one for each core.

    Entry k of each list describes the policy after k + 1 trials. `callback` gets each seed and its
    success rates.
    """
    from joblib import Parallel, delayed  # Slow to import, and only a sweep needs it.

    seeds, rates, costs = list(seeds), [], []
    count(len(seeds), "The number of seeds")
    jobs = -1 if jobs is None else count(jobs, "jobs")
    settings = count(trials, "trials"), count(tests, "tests"), recipe
    work = (delayed(_curve)(task, seed, *settings) for seed in seeds)
    results: Any = Parallel(jobs, return_as="generator")(work)
    for seed, result in zip(seeds, results, strict=True):
        rates.append([point["success_rate"] for point in result])
        costs.append([point["mean_cost"] for point in result])
        if callback:
            callback(seed, rates[-1])
    return {
        "seeds": seeds,
        "success_by_trial": np.mean(rates, axis=0).tolist(),
        "solved_by_trial": np.mean(np.array(rates) >= SOLVED, axis=0).tolist(),
        "cost_by_trial": np.mean(costs, axis=0).tolist(),
        "cost_sd_by_trial": np.std(costs, axis=0).tolist(),
        "success_by_seed": rates,
    }
