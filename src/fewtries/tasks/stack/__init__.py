"""A cheap arm stacks blocks that only a depth camera sees."""

from functools import partial

from fewtries.tasks.stack import panels
from fewtries.tasks.stack.setup import LEVELS, Stack, explorer
from fewtries.tasks.stack.system import Stacking, deposited, nominal, simulated
from fewtries.tasks.task import Course, Task

__all__ = ["LEVELS", "TASKS", "Stack", "Stacking", "course", "explorer", "nominal", "task"]


def task(setup: Stack, level: int | None) -> Task:
    """The block that goes on `level` others, or with None any of them."""
    system, success = partial(simulated, setup, level), partial(deposited, setup, level)
    trials = 5 if level else 9
    return Task(
        setup.problem(level),
        system,
        success,
        trials=trials,
        policy="linear",
        explore=explorer,
        panels=panels.OF_ONE,
        sketch=partial(panels.sketch, level),
    )


def course(setup: Stack, transfer: bool) -> Course:
    """A controller for each block."""
    stages = {f"B{level + 1}": task(setup, level) for level in LEVELS}
    return Course(stages, transfer, trials=9 if transfer else 25, panels=panels.PANELS)


TASKS = {
    "stack": course(Stack(), transfer=True),
    "stack-independent": course(Stack(), transfer=False),
    "stack-one": task(Stack(), level=None),
    "stack-below": course(Stack(from_below=True, obstacles=True), transfer=False),
    "stack-below-plain": course(Stack(from_below=True), transfer=False),
}
