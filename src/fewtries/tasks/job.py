"""A task being learned: one learner, or one for each stage of a course."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import wraps
from itertools import cycle, islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, Trial, count, lookup
from fewtries.diagnosis import Verdict
from fewtries.learning import Forecast, Learner, Recipe, Record, System
from fewtries.learning.run import Run
from fewtries.policies import Controller
from fewtries.report import write_report
from fewtries.tasks.task import Course, Task

EXPLORATION = 3000
"""The random stream of a task's own first trial."""


class Judged:
    """A task's system, whose trials note whether they succeeded.

    Success is judged on the true states where the system knows them, and else on the readings.
    """

    def __init__(self, task: Task, system: System) -> None:
        self.task, self.system = task, system
        self.reseed = getattr(system, "reseed", lambda _: None)

    def run(self, controller: Controller) -> Trial:
        trial = self.system.run(controller)
        self.task.problem.check(trial)
        states = getattr(self.system, "truth", trial.states)
        success = not trial.failed and self.task.success(self.task.problem, states)
        return replace(trial, notes={**trial.notes, "success": success})


class Job(ExitStack):
    """`stages` maps each stage's name to its task; a plain task is the one stage "".

    A course keeps each stage's run in a folder of that name. Closing the job frees them all.
    """

    def __init__(
        self,
        task: Task | Course,
        seed: int = 0,
        directory: str | PathLike[str] | None = None,
        recipe: str | Recipe = "default",
        max_risk: float | None = None,
    ) -> None:
        super().__init__()
        self.task, self.seed = task, count(seed, "seed", least=0)
        self.directory = None if directory is None else Path(directory).expanduser()
        self.recipe, self.max_risk = Recipe.of(recipe), max_risk
        self.stages = task.stages if isinstance(task, Course) else {"": task}
        self._learners: dict[str, Learner] = {}
        self._systems: dict[str, System] = {}

    @property
    def plain(self) -> Task:
        """The task, which must not be a course."""
        if isinstance(self.task, Course):
            names = ", ".join(self.stages)
            raise InputError(
                f"This task has the stages {names}. Name the folder of one, inside the run's."
            )
        return self.task

    def checked(self, trials: int) -> Self:
        """This job, unless it could not run that many trials. It writes nothing."""
        if trials:
            for name in self.shares(trials):
                self.system(name)
        return self

    def learner(self, name: str = "") -> Learner:
        if name and not self._learners:
            settings = {
                "seed": self.seed,
                "recipe": self.recipe.describe(),
                "task": self.task.source,
            }
            self.callback(Run(self.directory, {**settings, "course": self.task.source}).close)
        if name not in self._learners:
            stage = lookup(self.stages, name, "stage") if name else self.plain
            place = list(self.stages).index(name)
            rng = np.random.default_rng([self.seed, place, EXPLORATION])
            self._learners[name] = self.enter_context(
                Learner(
                    stage.problem,
                    self.seed + place,
                    self.directory and self.directory / name,
                    self._recipe(stage),
                    max_risk=self.max_risk,
                    explore=stage.explore and stage.explore(stage.problem, rng),
                    task={**self.task.source, "stage": name}
                    if name and self.task.source
                    else self.task.source,
                )
            )
        return self._learners[name]

    def _recipe(self, task: Task) -> Recipe:
        """A task that names its published policy gets a search that descends on it."""
        search = "race" if self.recipe.search == "default" else self.recipe.search
        return (
            replace(self.recipe, policy=task.policy, search=search) if task.policy else self.recipe
        )

    def system(self, name: str = "") -> System:
        if name not in self._systems:
            self._systems[name] = self.stages[name].system(self.seed)
            self.callback(getattr(self._systems[name], "close", lambda: None))
        return self._systems[name]

    def own(self, name: str = "") -> list[tuple[Record, Trial]]:
        """A stage's trials with their records, but for those taken over from the stage before."""
        learner, before = self.learner(name), self._before(name)
        taken = before.trials if before else []
        return [
            (r, t) for r, t in zip(learner.history, learner.trials, strict=True) if t not in taken
        ]

    def report(self, path: str | PathLike[str]) -> dict[str, Verdict]:
        """A course's page has a verdict for each stage, and the plots of the last."""
        learners = {name: self.learner(name) for name in self.stages}
        name = next(
            (name for name in reversed(learners) if learners[name].trials), next(iter(learners))
        )
        stage, panels = self.stages[name], self.stages[name].panels
        if isinstance(self.task, Course):
            own = {n: ([t for _, t in self.own(n)], learners[n].tests) for n in learners}
            panels = [wraps(p)(lambda axis, _, p=p: p(axis, own)) for p in self.task.panels]
        title = self.directory.resolve().name if self.directory else "Run report"
        return write_report(learners[name], path, panels, stage.sketch, title, learners)

    def learn(
        self,
        trials: int,
        callback: Callable[[str, Record], Any] | None = None,
        before: Callable[[Forecast], Any] | None = None,
    ) -> None:
        """Run until there are `trials` in all. `callback` gets each one's stage and record."""
        for name, share in self.shares(count(trials, "trials")).items():
            system, learner = Judged(self.stages[name], self.system(name)), self.learner(name)
            if (source := self._before(name)) and not self.own(name):
                learner.take_over(source)
            total = len(learner.trials) - len(self.own(name)) + share
            told = callback and (lambda record, name=name: callback(name, record))
            learner.learn(system, total, told, before if learner.limited else None)

    def _before(self, name: str) -> Learner | None:
        """The learner that this stage takes over from."""
        names = list(self.stages)
        transfers = isinstance(self.task, Course) and self.task.transfer and name != names[0]
        return self.learner(names[names.index(name) - 1]) if transfers else None

    def shares(self, trials: int) -> dict[str, int]:
        """Each stage in turn. Where the later ones take over, the first gets over half."""
        names = list(self.stages)
        transfer = isinstance(self.task, Course) and self.task.transfer
        if trials < len(names) and not transfer:
            raise InputError(f"Each of the {len(names)} stages needs a trial. Ask for more trials.")
        shares = Counter(islice(cycle(names + names[:1] * (len(names) - 1) * transfer), trials))
        return {name: shares[name] for name in names}
