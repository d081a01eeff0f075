"""A Panda tosses a ball into a bin."""

from functools import partial

from fewtries.core import Problem, Range
from fewtries.scenes.gazebo import Gazebo
from fewtries.scenes.toss import BALLS, MuJoCo
from fewtries.tasks.task import Task
from fewtries.tasks.toss import panels, thesis
from fewtries.tasks.toss.baselines import formula
from fewtries.tasks.toss.setup import Toss
from fewtries.tasks.toss.system import Tossing, hit, hit_chance, misses

__all__ = ["TASKS", "Toss", "Tossing", "formula", "hit", "hit_chance", "misses", "task", "thesis"]


def task(
    setup: Toss, ball: str = "golf", engine: type = MuJoCo, delay: float | None = None
) -> Task:
    """`delay` is the gripper's, in seconds. By default the run's seed draws it."""
    return Task(
        setup.problem,
        partial(_system, setup, ball, engine, delay),
        hit,
        seeded=True,
        read=setup.read,
        panels=panels.PANELS,
        sketch=panels.sketch,
    )


def _system(
    setup: Toss, ball: str, engine: type, delay: float | None, problem: Problem, seed: int
) -> Tossing:
    return Tossing(setup, engine(BALLS[ball], seed, delay))


TASKS = {
    "toss": task(Toss()),
    "toss-table-tennis": task(Toss(), "table-tennis"),
    "toss-foam": task(Toss(), "foam"),
    "toss-prompt": task(Toss(), delay=0),
    "toss-gazebo": task(Toss(), engine=Gazebo),
    "toss-heights": task(Toss(height=Range(0.1, 0.4))),
}
