"""Teach a robot a task from a handful of tries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewtries import costs, diagnosis, drivers, report, systems, tasks, vision
    from fewtries.core import InputError, Margins, Problem, Range, Shot, Space, Start, Trial
    from fewtries.diagnosis import check, diagnose
    from fewtries.exporting import export
    from fewtries.gp.custom import Kernel
    from fewtries.learning import Learner, Recipe, learn
    from fewtries.logs import read_log
    from fewtries.policies import Controller
    from fewtries.tasks.environment import learn_env

__all__ = [
    "Controller",
    "InputError",
    "Kernel",
    "Learner",
    "Margins",
    "Problem",
    "Range",
    "Recipe",
    "Shot",
    "Space",
    "Start",
    "Trial",
    "check",
    "costs",
    "diagnose",
    "diagnosis",
    "drivers",
    "export",
    "learn",
    "learn_env",
    "read_log",
    "report",
    "systems",
    "tasks",
    "vision",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `fewtries --help` does not wait for JAX."""
    if name in ("costs", "diagnosis", "drivers", "report", "systems", "tasks", "vision"):
        return import_module(f"fewtries.{name}")
    if name in __all__:
        for layer in (
            "core",
            "logs",
            "gp.custom",
            "policies",
            "learning",
            "diagnosis",
            "exporting",
            "tasks.environment",
        ):
            if hasattr(module := import_module(f"fewtries.{layer}"), name):
                return getattr(module, name)
    raise AttributeError(f"fewtries has no {name!r}. Valid names: {', '.join(__all__)}.")


def __dir__() -> list[str]:
    return __all__
