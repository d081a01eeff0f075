"""Learning curves over seeds and settings."""

import itertools
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import fields, replace
from functools import cache
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import cloudpickle
import numpy as np

from fewtries.core import InputError, check_names, count
from fewtries.learning import Recipe, Record
from fewtries.learning.folder import CURVE
from fewtries.learning.run import Run
from fewtries.tasks import workers
from fewtries.tasks.evaluation import evaluate
from fewtries.tasks.job import Job
from fewtries.tasks.stamps import stamp
from fewtries.tasks.task import Course, Task

logger = logging.getLogger("fewtries.runs")

SOLVED = 0.9
"""A seed is solved when this share of its test trials succeed."""


def sweep(
    task: Task | Course,
    seeds: Iterable[int],
    trials: int = 5,
    tests: int = 10,
    recipe: str | Recipe = "default",
    jobs: int | None = None,
    callback: Callable[[int, list[float]], Any] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    directory: str | PathLike[str] | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Learn with each seed, and test the policy after each trial.

    Entry k of each list describes the policy after k + 1 trials. `vary` maps "recipe", or fields of
    `Recipe`, to values: each combination is one of the `settings`, and the first also stands at the
    top. `callback` gets each finished seed and its success rates. Finished runs are kept in
    `directory`, and made again only if the task's code has changed. They run on `jobs` processes,
    or on a Dask `scheduler`.
    """
    seeds, settings = [count(s, "seed", least=0) for s in seeds], _settings(recipe, vary or {})
    directory = None if directory is None else Path(directory).expanduser()
    count(len(seeds), "The number of seeds")
    sizes = (count(trials, "trials"), count(tests, "tests"))
    jobs = jobs if jobs is None else count(jobs, "jobs")
    for parts in settings.values():  # What would fail in every run fails here, once.
        with Job(task, recipe=parts) as job:
            job.shares(trials)
            if "policy" in (vary or ()) and any(stage.policy for stage in job.stages.values()):
                raise InputError("This task sets its own kind of policy. Vary something else.")
            [job.learner(name) for name in job.stages]
    packed = {name: cloudpickle.dumps((task, parts)) for name, parts in settings.items()}
    stamps = {name: stamp((task, parts)) for name, parts in settings.items()}
    plan = {
        "sweep": task.source,
        "trials": trials,
        "tests": tests,
        "recipe": Recipe.of(recipe).describe(),
    }
    with ExitStack() as stack:
        folder = stack.enter_context(closing(Run(directory, plan)))
        curves, failed, runs = {}, [], list(itertools.product(settings, seeds))
        places = {
            run: directory / quote(run[0], "=+,") / f"seed-{run[1]}" for run in runs if directory
        }
        for run, place in places.items():
            if curve := _stored(place, stamps[run[0]], trials):
                curves[run] = curve
            elif place.exists():
                logger.warning("%s is damaged, or of other code. It is made again.", place)
        if left := [run for run in runs if run not in curves]:
            folder.check_writable()
        inputs = [(packed[name], seed, *sizes) for name, seed in left]
        done = (
            workers.remote(_work, inputs, scheduler)
            if scheduler
            else workers.local(_work, inputs, jobs)
        )
        for index, outcome in stack.enter_context(closing(done)):
            name, seed = run = left[index]
            if isinstance(outcome, BaseException):
                failed.append(
                    {"setting": name, "seed": seed, "error": f"{type(outcome).__name__}: {outcome}"}
                )
                continue
            curves[run], files = outcome
            if directory:
                curve = json.dumps({**curves[run], "stamp": stamps[name]})
                _store(places[run], {**files, CURVE: curve.encode()})
            if callback:
                callback(seed, curves[run]["success"])
    if not curves:
        raise InputError(f"Every run failed. The first gave {failed[0]['error']}")
    by_setting = {
        name: {s: curves[name, s] for s in seeds if (name, s) in curves} for name in settings
    }
    summaries = [
        {"setting": name, **_summary(found)} for name, found in by_setting.items() if found
    ]
    return {**summaries[0], "settings": summaries, "failed": failed}


def _settings(recipe: str | Recipe, vary: Mapping[str, Sequence[Any]]) -> dict[str, Recipe]:
    plain = [field.name for field in fields(Recipe) if isinstance(field.default, str | int)] + [
        "inducing"
    ]
    check_names(vary, ["recipe", *plain], "setting")
    settings = {}
    for values in itertools.product(*vary.values()):
        changes = dict(zip(vary, values, strict=True))
        name = ",".join(f"{key}={value}" for key, value in changes.items()) or "base"
        settings[name] = replace(Recipe.of(changes.pop("recipe", recipe)), **changes)
    return settings


@cache
def _unpacked(packed: bytes) -> tuple[Task | Course, Recipe]:
    """Once for each worker: a new copy of a task's functions would be compiled anew."""
    return cloudpickle.loads(packed)


@contextmanager
def _quiet() -> Iterator[None]:
    """Single trials warn of little here. A worker may be the caller's own process."""
    logger = logging.getLogger("fewtries")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _work(packed: bytes, seed: int, trials: int, tests: int) -> tuple[dict, dict[str, bytes]]:
    """One run's curve and its files. A worker may share no disk with the sweep."""
    (task, recipe), curve, latest = _unpacked(packed), {"success": [], "cost": []}, {}
    with _quiet(), TemporaryDirectory() as name, Job(task, seed, Path(name), recipe) as job:

        def test(stage: str, record: Record | None = None) -> None:
            system = job.system(stage)
            latest[stage] = evaluate(job.stages[stage], job.learner(stage), system, tests, seed)
            # A course's stages count as failures until their turn has come.
            curve["success"].append(
                sum(r["success_rate"] for r in latest.values()) / len(job.stages)
            )
            curve["cost"].append(float(np.mean([r["mean_cost"] for r in latest.values()])))

        job.learn(trials, test)
        paths = [path for path in Path(name).rglob("[!.]*") if path.is_file()]
        files = {path.relative_to(name).as_posix(): path.read_bytes() for path in paths}
    return curve, files


def _stored(place: Path, wanted: str, trials: int) -> dict[str, list[float]] | None:
    """The curve of the run at `place`, if it is whole and has the `wanted` stamp."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        stored = json.loads((place / CURVE).read_bytes())
        curve = {key: [*map(float, stored[key])] for key in ("success", "cost")}
        if stored["stamp"] == wanted and {*map(len, curve.values())} == {trials}:
            return curve
    return None


def _store(place: Path, files: Mapping[str, bytes]) -> None:
    """All of a run or none of it. One that was there is moved aside."""
    draft = place.with_name(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    for name, content in files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(content)
    if place.exists():
        asides = (place.with_name(f"{place.name}.old-{n}") for n in itertools.count(1))
        place.rename(next(aside for aside in asides if not aside.exists()))
    draft.rename(place)


def _summary(curves: Mapping[int, Mapping[str, list[float]]]) -> dict[str, Any]:
    from scipy.special import stdtrit

    rates, costs = (
        np.array([curve[key] for curve in curves.values()]) for key in ("success", "cost")
    )
    n = len(curves)

    def interval(values: np.ndarray, low: float, high: float) -> list[list[float]] | None:
        """Student's 95% interval for the mean over seeds."""
        if n == 1:
            return None
        half = stdtrit(n - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(n)
        return np.clip(values.mean(axis=0)[:, None] + np.outer(half, [-1, 1]), low, high).tolist()

    return {
        "seeds": list(curves),
        "success_by_trial": rates.mean(axis=0).tolist(),
        "success_interval_by_trial": interval(rates, 0, 1),
        "solved_by_trial": np.mean(rates >= SOLVED, axis=0).tolist(),
        "cost_by_trial": costs.mean(axis=0).tolist(),
        "cost_sd_by_trial": costs.std(axis=0).tolist(),
        "cost_interval_by_trial": interval(costs, -np.inf, np.inf),
        "success_by_seed": rates.tolist(),
    }
