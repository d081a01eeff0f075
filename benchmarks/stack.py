"""Stacking beside the published tables: python -m benchmarks.stack [--recipe R] [--seeds A B]."""

import logging
from time import perf_counter

import numpy as np
import tyro
from joblib import Parallel, delayed

from fewtries import tasks
from fewtries.tasks import stack

PUBLISHED = {
    "stack": {"trials so far": [10, 12, 14, 16, 18], "deposits (%)": [92.5, 87.5, 82.5, 95, 95]},
    "stack-independent": {
        "trials so far": [10, 19, 28, 37, 46],
        "deposits (%)": [92.5, 80, 42.5, 96, 100],
    },
    "stack-one": {},
    "stack-below-plain": {
        "training collisions (%)": [30, 27.5, 32.5, 45, 52.5],
        "deposits (%)": [50, 43, 37, 47, 33],
        "distance (cm)": [1.39, 0.73, 0.65, 0.71, 0.59],
    },
    "stack-below": {
        "training collisions (%)": [0, 5, 2.5, 7.5, 2.5],
        "deposits (%)": [90, 97, 90, 70, 97],
        "distance (cm)": [0.89, 0.65, 0.67, 0.80, 1.34],
    },
}
"""Deisenroth, Rasmussen and Fox (RSS 2011), on a real arm, as in R. Menon's slides (2023)."""

TESTS = 10


def tested(task: tasks.Task, controller: object, system: object, seed: int) -> dict[str, float]:
    notes = [trial.notes for trial in tasks.tries(task, controller, system, TESTS, seed)]
    names = {
        "success": "deposits (%)",
        "collision": "test collisions (%)",
        "distance": "distance (cm)",
    }
    return {name: 100 * np.mean([each[key] for each in notes]) for key, name in names.items()}


def measure(name: str, recipe: str, seed: int) -> list[dict[str, float]]:
    """A row for each block."""
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    if name == "nominal":
        blocks = [
            (stack.task(stack.Stack(), level), stack.nominal(stack.Stack(), level))
            for level in stack.LEVELS
        ]
        return [tested(task, controller, task.system(), seed) for task, controller in blocks]
    job = tasks.Job(tasks.load(name), seed, recipe=recipe)
    began = perf_counter()
    rows = []
    total = 0
    job.learn(job.task.trials)
    seconds = perf_counter() - began
    for level, stage in zip(stack.LEVELS, [*job.stages] * 5, strict=False):
        own, system = [trial for _, trial in job.own(stage)], job.system(stage)
        system.level, total = level, total + len(own) if stage else len(own)
        row = {
            "trials so far": total,
            "training collisions (%)": 100 * np.mean([t.notes["collision"] for t in own]),
        }
        rows.append(
            row
            | tested(job.stages[stage], job.learner(stage).controller(), system, seed)
            | {"seconds in all": seconds}
        )
    return rows


def main(
    names: tuple[str, ...] = (*PUBLISHED, "nominal"),
    recipe: str = "default",
    seeds: tuple[int, int] = (600, 607),
) -> None:
    """`nominal` is the baseline that trusts the arm's drawing and never looks."""
    print("Ours are simulated. The published figures are from a real arm.")
    print(
        f"{'':42}",
        *[f"{f'B{level + 1}':>6}" for level in stack.LEVELS],
        "  mean  (range over seeds)",
    )
    for name in names:
        results = Parallel(-1)(
            delayed(measure)(name, recipe, seed) for seed in range(seeds[0], seeds[1] + 1)
        )
        print(f"{name}, {recipe}" if name in PUBLISHED else name)
        for key in results[0][0]:
            ours = np.array([[row[key] for row in rows] for rows in results])
            spread = f"({ours.mean(axis=1).min():.3g} to {ours.mean(axis=1).max():.3g})"
            for who, row, more in [
                ("ours", ours.mean(axis=0), spread),
                ("published", PUBLISHED.get(name, {}).get(key), ""),
            ]:
                if row is not None:
                    print(
                        f"  {key:29} {who:10}",
                        *[f"{value:6.3g}" for value in (*row, np.mean(row))],
                        more,
                        flush=True,
                    )


if __name__ == "__main__":
    tyro.cli(main)
