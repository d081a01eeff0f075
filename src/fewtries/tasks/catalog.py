"""Tasks by name or by file."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from fewtries.core import InputError, lookup
from fewtries.core.robot import Robot
from fewtries.learning import Recipe
from fewtries.learning.manifest import intact, require_manifest
from fewtries.learning.records import problem_of, robot_of
from fewtries.tasks import (
    ball_beam,
    cartpole,
    environment,
    furuta,
    heater,
    lab_cartpole,
    pendulum,
    reach,
    realai,
    rods,
    stack,
    toml,
    toss,
)
from fewtries.tasks.job import Job
from fewtries.tasks.task import Course, Task, refuse

TASKS: dict[str, Any] = {
    "cartpole": cartpole.TASK,
    "pendulum": pendulum.TASK,
    "furuta": furuta.TASK,
    "pendubot": rods.PENDUBOT,
    "double-cartpole": rods.DOUBLE_CARTPOLE,
    "lab-cartpole": lab_cartpole.TASK,
    "ball-beam": ball_beam.TASK,
    "heater": heater.TASK,
    "panda-reach": reach.TASK,
    **realai.TASKS,
    **toss.TASKS,
    **stack.TASKS,
}


def load(task: str | PathLike[str]) -> Any:
    """A built-in `Task` or `Course`, a TOML file's task, or that of a Gymnasium id."""
    path = Path(task)
    if environment.is_id(str(task)) and not path.is_file():
        return environment.task_for(str(task))
    if task in TASKS or not (path.suffix.lower() == ".toml" or path.is_file()):
        return _restore({"name": str(task)})
    try:
        return toml.parse(path.read_text(encoding="utf-8-sig"), TASKS, path.parent)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None


def reopen(directory: str | PathLike[str], task: str | None = None) -> Job:
    """A stored run with its task: the one it names, unless `task` is given."""
    manifest = require_manifest(directory := Path(directory))
    source, recipe = manifest["task"], manifest["recipe"]
    if isinstance(recipe, dict) and "function" in recipe.values():
        raise InputError(f"The run in {directory} has functions in its recipe. Open it in Python.")
    loaded = load(task) if task else None
    with intact(directory):
        if (
            not loaded
            and isinstance(source, dict)
            and source.keys() & {"name", "toml", "gymnasium"}
        ):
            loaded = _restore(source, robot_of(manifest))
        elif not loaded:
            refusal = f"The run in {directory} names no task. Pass its task with --task."
            loaded = Task(problem_of(manifest), partial(refuse, refusal), lambda *_: False)
        recipe = recipe if isinstance(recipe, str) else Recipe(**recipe)
    return Job(loaded, manifest["seed"], directory, recipe)


def _restore(source: Mapping[str, Any], robot: Robot | None = None) -> Task | Course:
    """The task that a run has stored. It runs no code that the run names."""
    if environment.is_id(source.get("gymnasium", "")):
        return environment.task_for(source["gymnasium"])
    if "toml" in source:
        return toml.parse(source["toml"], TASKS, None, robot)
    task = lookup(TASKS, source["name"], "task")
    if "stage" in source and isinstance(task, Course):
        task = lookup(task.stages, source["stage"], "stage")
    return replace(task, source=source)
