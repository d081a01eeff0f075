"""A task from TOML. Each table holds the arguments of the Python object of the same name."""

import inspect
import runpy
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from fewtries.core import (
    InputError,
    Margins,
    Problem,
    Range,
    Shot,
    Space,
    Start,
    check_names,
    lookup,
    number,
)
from fewtries.core.robot import Robot
from fewtries.costs import COSTS, Cost, terms_of
from fewtries.costs.targets import Target
from fewtries.learning import System
from fewtries.logs import read_log
from fewtries.systems import Gymnasium, SimulatedRobot
from fewtries.tasks.task import Hold, Task, refuse

T = TypeVar("T")
NO_SYSTEM = "This task has no [system]. Add one, or use `fewtries ask` and `fewtries tell`."


def parse(
    text: str, builtins: Mapping[str, Any], folder: Path | None, stored: Robot | None = None
) -> Task:
    """`folder` is where the file's Python code and its robot's file lie. Without one, naming code
    is an error, and the robot is the `stored` one."""
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"This is not valid TOML: {error}.") from None

    def task(
        dt: Any,
        duration: Any,
        state: Any,
        action: Any,
        cost: Any,
        system: Any = None,
        start: Any = None,
        success: Any = None,
        goals: Any = None,
        delay: Any = None,
        positions: Any = None,
        log: Any = None,
        shot: Any = None,
        disturbances: Any = (),
        margins: Any = None,
        robot: Any = None,
    ) -> Task:
        terms = [_cost(term) for term in (cost if cost and isinstance(cost, list) else [cost])]
        cost = sum(terms[1:], terms[0])
        if isinstance(goals, dict):
            goals = {n: _build(Range, g, n) if isinstance(g, dict) else g for n, g in goals.items()}
        state, action = _build(Space, state, "[state]"), _build(Space, action, "[action]")
        problem = Problem(
            state,
            action,
            dt,
            duration,
            cost,
            start and _build(Start, start, "[start]"),
            goals or {},
            delay,
            positions,
            shot and _build(partial(_shot, action), shot, "[shot]"),
            disturbances,
            _build(Margins, margins or {}, "[margins]"),
            folder / Path(robot).expanduser()
            if folder and isinstance(robot, str)
            else stored or robot,
        )
        return Task(
            problem,
            partial(refuse, NO_SYSTEM)
            if system is None
            else _build(partial(_system, problem, builtins, folder), system, "[system]"),
            _build(partial(_success, problem, cost), success or {}, "[success]"),
            source={"toml": text},
            seeded=isinstance(system, dict) and "simulated" in system,
            read=partial(read_log, problem=problem, **_build(_log, log or {}, "[log]")),
        )

    return _build(task, tables, "the file")


def _build(make: Callable[..., T], table: Any, where: str, others: Sequence[str] = ()) -> T:
    """`others` are keys that the table may hold too."""
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table; got {table!r}.")
    parameters = inspect.signature(make).parameters
    check_names(table, [*parameters, *others], f"key in {where}")
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in table:
            raise InputError(f"{name!r} is missing from {where}. Add it.")
    return make(**{key: table[key] for key in table if key not in others})


def _log(
    columns: Any = None,
    time: Any = None,
    time_unit: Any = None,
    rate: Any = None,
    episode: Any = None,
) -> dict:
    return locals()


def _simulated(
    mass_error: Any = None, payload: Any = None, friction: Any = None, noise: Any = None
) -> dict:
    return {key: value for key, value in locals().items() if value is not None}


def _shot(
    action: Space, launch: Any = None, falls: Any = None, rises: Any = None, inputs: Any = None
) -> Shot:
    """`launch` maps states to the numbers, or to the names of the actions, that they begin at."""
    if not isinstance(launch := launch or {}, dict):
        raise InputError("launch must map states to numbers or actions, as in { v = 'push' }.")
    places = {n: action.indices([v], "action")[0] for n, v in launch.items() if isinstance(v, str)}
    fixed = {n: number(v, f"launch.{n}") for n, v in launch.items() if n not in places}

    def first(goals: Any, taken: Any) -> dict[str, Any]:
        return fixed | {name: taken[place] for name, place in places.items()}

    return Shot(first, falls=falls or {}, rises=rises or {}, inputs=inputs)


def _cost(table: Any) -> Cost:
    """Beside its `type` and its `weight`, a cost's table holds the arguments of that type."""
    given = table if isinstance(table, dict) else {}
    kind = lookup(COSTS, given.get("type", "saturating"), "type of cost")
    return _build(kind, table, "[cost]", others=["type", "weight"]) * given.get("weight", 1)


def _success(problem: Problem, costs: Cost, within: Any = None, seconds: Any = None) -> Hold:
    """By default, within a quarter of each width through the last quarter of the trial.

    The target is that of the first cost that is not an obstacle.
    """
    if not (targets := [term for term in terms_of(costs) if isinstance(term, Target)]):
        raise InputError("No cost says where to go. Add a [[cost]] with a target.")
    cost = min(targets, key=lambda term: term.shape == "obstacle")
    names = [name for name in cost.target if name not in problem.action.names]
    within = {name: cost.width[name] / 4 for name in names} if within is None else within
    if not isinstance(within, dict):
        raise InputError("within must map names to distances, as in { x = 0.1 }.")
    check_names(within, names, "name in within")
    within = {name: number(value, f"within.{name}", above=0) for name, value in within.items()}
    seconds = problem.duration / 4 if seconds is None else number(seconds, "seconds")
    return Hold(cost.target, within, max(seconds, 0))


def _system(
    problem: Problem,
    builtins: Mapping[str, Any],
    folder: Path | None,
    builtin: Any = None,
    gymnasium: Any = None,
    python: Any = None,
    simulated: Any = None,
    observe: Any = None,
    ends_well: bool = False,
) -> Callable[..., System]:
    chosen = [choice for choice in (builtin, gymnasium, python) if choice is not None]
    if simulated is not None and not chosen:
        return partial(SimulatedRobot, **_build(_simulated, simulated, "[system.simulated]"))
    if len(chosen) != 1 or simulated is not None or not isinstance(chosen[0], str):
        raise InputError(
            "[system] needs exactly one of builtin, gymnasium and python, as text, or else the "
            "table simulated."
        )
    if folder is None and (python or ":" in chosen[0]):
        return partial(
            refuse,
            f"This run's system is the Python code {chosen[0]!r}, and opening a run executes "
            f"nothing. If you trust it, pass the task's TOML file with --task.",
        )
    if not isinstance(ends_well, bool):
        raise InputError(f"ends_well must be true or false, without quotes; got {ends_well!r}.")
    if gymnasium is not None:
        return partial(Gymnasium, env=gymnasium, observe=observe, ends_well=ends_well)
    if builtin is not None:
        plain = {
            k: t
            for k, t in builtins.items()
            if isinstance(t, Task) and not t.explore and not t.seeded
        }
        original = lookup(plain, builtin, "built-in system")
        for space, wanted in [
            (problem.state, original.problem.state),
            (problem.action, original.problem.action),
        ]:
            if space.names != wanted.names:
                raise InputError(f"For {builtin!r}, give names = {list(wanted.names)}.")
        return original.make_system
    file, _, name = python.rpartition(":")
    if not folder or not (folder / file).is_file():
        raise InputError(
            f"python must be 'FILE.py:FUNCTION', beside the TOML file; got {python!r}."
        )

    def make(problem: Problem) -> System:
        found = runpy.run_path(str(folder.resolve() / file))
        check_names([name], [key for key in found if callable(found[key])], "function")
        return found[name](problem)

    return make
