"""A cheap arm stacks blocks that only a depth camera sees."""

from collections.abc import Callable
from functools import partial

from fewtries.tasks.stack import panels
from fewtries.tasks.stack.setup import LEVELS, Stack, explorer
from fewtries.tasks.stack.system import Stacking, deposited, eye, nominal, simulated
from fewtries.tasks.task import Course, Task

__all__ = ["LEVELS", "TASKS", "Stack", "Stacking", "course", "explorer", "eye", "nominal", "task"]


Systems = Callable[[Stack, int | None], Stacking]


def task(setup: Stack, level: int | None, system: Systems = simulated) -> Task:
    """The block that goes on `level` others, or with None any of them."""
    return Task(
        setup.problem(level),
        lambda problem: system(setup, level),
        partial(deposited, setup, level),
        trials=5 if level else 9,
        policy="linear",
        explore=explorer,
        panels=panels.OF_ONE,
        sketch=partial(panels.sketch, level),
    )


def course(setup: Stack, transfer: bool, system: Systems = simulated) -> Course:
    """A controller for each block."""
    stages = {f"B{level + 1}": task(setup, level, system) for level in LEVELS}
    return Course(stages, transfer, trials=9 if transfer else 25, panels=panels.PANELS)


TASKS = {
    "stack": course(Stack(), transfer=True),
    "stack-independent": course(Stack(), transfer=False),
    "stack-one": task(Stack(), level=None),
    "stack-below": course(Stack(from_below=True, obstacles=True), transfer=False),
    "stack-below-plain": course(Stack(from_below=True), transfer=False),
}
