"""A problem, a system and a test of success: built in, or read from a TOML file."""

from fewtries.tasks import stack, toss
from fewtries.tasks.catalog import TASKS, load, reopen
from fewtries.tasks.evaluation import evaluate, examine, tries
from fewtries.tasks.job import Job
from fewtries.tasks.sweeps import sweep
from fewtries.tasks.task import Course, Hold, Task

__all__ = [
    "TASKS",
    "Course",
    "Hold",
    "Job",
    "Task",
    "evaluate",
    "examine",
    "load",
    "reopen",
    "stack",
    "sweep",
    "toss",
    "tries",
]
