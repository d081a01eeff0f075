"""Trials and seconds until the cart-pole is solved, by recipe: python -m benchmarks.recipes."""

import logging
from time import perf_counter

import numpy as np
import tyro

from fewtries import Learner, tasks
from fewtries.tasks.sweeps import SOLVED

MOST_TRIALS = {"default": 5, "mc-pilco": 5, "pilco": 8}


def until_solved(recipe: str, seed: int) -> tuple[float, float]:
    """The trials needed, infinite if too many, and the seconds spent on learning."""
    task = tasks.load("cartpole")
    learner, system, seconds = Learner(task.problem, seed, recipe=recipe), task.system(), 0.0
    for trials in range(1, MOST_TRIALS[recipe] + 1):
        began = perf_counter()
        learner.learn(system, trials)
        seconds += perf_counter() - began
        if tasks.evaluate(task, learner, system, 10, seed)["success_rate"] >= SOLVED:
            return trials, seconds
    return np.inf, seconds


def main(
    recipes: tuple[str, ...] = tuple(MOST_TRIALS), seeds: tuple[int, int] = (900, 909)
) -> None:
    logging.disable(logging.WARNING)
    for recipe in recipes:
        trials, seconds = zip(
            *[until_solved(recipe, s) for s in range(seeds[0], seeds[1] + 1)], strict=True
        )
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(
            f"{recipe}: trials {trials}, median {np.median(seconds):.1f} s ({spread})", flush=True
        )


if __name__ == "__main__":
    tyro.cli(main)
