"""A problem, a system and a test of success: built in, or read from a TOML file."""

from fewtries.tasks.catalog import TASKS, load, reopen
from fewtries.tasks.evaluation import evaluate, sweep
from fewtries.tasks.task import Hold, Task

__all__ = ["TASKS", "Hold", "Task", "evaluate", "load", "reopen", "sweep"]
