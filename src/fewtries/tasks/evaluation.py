"""Judging controllers on the system itself."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, Trial, count
from fewtries.learning import Learner, System
from fewtries.policies import Controller
from fewtries.tasks.job import Job, Judged
from fewtries.tasks.task import Task
from fewtries.video import recording

TESTS = 1000
"""The random stream of test trials, apart from those of learning."""

RATE, FILMED = 15, 5
"""A video's pictures in a second, and how many trials it shows."""


def tries(
    task: Task, controller: Controller, system: System, trials: int, seed: int = 0
) -> Iterator[Trial]:
    """Fresh trials, which no learner is told. Each notes its success."""
    rng = np.random.default_rng([count(seed, "seed", least=0), 0, TESTS])
    judged = Judged(task, system)
    for trial_seed in rng.integers(2**31, size=count(trials, "trials")).tolist():
        judged.reseed(trial_seed)
        yield judged.run(controller)


def summary(learner: Learner, trials: Sequence[Trial]) -> dict[str, float]:
    """`success_rate`, `mean_cost`, and the mean of each other note."""
    notes = {name: float(np.mean([t.notes[name] for t in trials])) for name in trials[0].notes}
    cost = float(np.mean([learner.score(trial) for trial in trials]))
    return {"success_rate": notes.pop("success"), "mean_cost": cost, **notes}


def evaluate(
    task: Task, learner: Learner, system: System, trials: int, seed: int = 0
) -> dict[str, float]:
    """The summary of fresh trials of the learner's controller."""
    return summary(learner, list(tries(task, learner.controller(), system, trials, seed)))


def examine(
    job: Job,
    trials: int,
    seed: int = 0,
    video: str | PathLike[str] | None = None,
    policy: int | None = None,
) -> dict[str, Any]:
    """Test each stage `trials` times, keep the tests for the report, and give the means.

    A course's result also has each of its `stages`. The `video` shows the first few tests.
    `policy` is the number of a stored policy, to test in place of the final one.
    """
    results, stages = {}, job.stages if policy is None else {"": job.plain}
    with recording(Path(video), RATE) if video else nullcontext() as add:
        for name, task in stages.items():
            learner, system, tests = job.learner(name), job.system(name), []
            if add and not getattr(system, "film", None):
                raise InputError("This task's system has no pictures. Leave --video out.")
            for trial in tries(task, learner.controller(policy), system, trials, seed):
                tests.append(trial)
                if add and len(tests) <= max(FILMED // len(job.stages), 1):
                    for picture in system.film(RATE):  # pyright: ignore[reportAttributeAccessIssue]
                        add(picture)
            learner.keep_tests(tests, policy)
            results[name] = summary(learner, tests)
    rows = list(results.values())
    means = {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
    return means if "" in results else {**means, "stages": results}
