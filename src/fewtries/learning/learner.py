"""Ask for a controller, run it, tell what happened."""

import logging
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, Problem, Trial, count
from fewtries.learning import outlook
from fewtries.learning.entries import Entry, Solution
from fewtries.learning.history import Record, check_costs, extremes, mean_cost, record, warn
from fewtries.learning.kinds import kind_of
from fewtries.learning.origins import function_digests
from fewtries.learning.recipes import Recipe, numerics
from fewtries.learning.records import Unstored, describe
from fewtries.learning.repeats import news
from fewtries.learning.run import Run
from fewtries.learning.systems import System, try_once
from fewtries.policies import Controller, Explorer, Feedback, Guarded
from fewtries.search import SEARCHES, Forecast

logger = logging.getLogger("fewtries")

EXPLORE, SEARCH, FORECAST, SYSTEM = range(4)
"""Independent random streams."""


class Learner:
    """Learns a controller for `problem` from the trials that it is told.

    With a `directory`, each trial is on disk before `tell` returns, and a run that is already there
    is resumed. `explore` is a controller of your own for the first trial, and `initial` one for the
    first search to begin from. `task` is JSON data to keep with a new run: the command line names
    its task there.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int = 0,
        directory: str | PathLike[str] | None = None,
        recipe: str | Recipe = "default",
        explore: Callable[[np.ndarray], Any] | None = None,
        initial: Callable[[np.ndarray], Any] | None = None,
        task: Any = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"A Learner needs a Problem; got a {type(problem).__name__}.")
        self.problem, self.seed = problem, count(seed, "seed", least=0)
        self.recipe = Recipe.of(recipe)
        self._kind = kind_of(problem, self.recipe)
        self._cost = self._kind.cost
        self._fitted: tuple[Any, Any] | None = None
        self._explore, self._initial = (
            c if c is None or isinstance(c, Explorer) else Guarded(problem, c)
            for c in (explore, initial)
        )
        settings = {**describe(problem), "seed": self.seed, "recipe": self.recipe.describe()}
        settings |= {"task": task, "explore": explore is not None}
        functions = function_digests(problem, self.recipe)
        self._run = Run(None if directory is None else Path(directory), settings, functions)
        check_costs(self._kind, self._run)

    def ask(self) -> Controller:
        """The controller to try next: a random one at first, then the best that the model knows."""
        if self.informed:
            return self.controller()
        if self._explore:
            self._explore.reset()
        elif self._run.manifest.get("explore"):
            raise InputError(
                "This run explores by a controller of your own, which is not stored. Open it in "
                "Python with `explore`, or tell it a trial. A random one needs a new run."
            )
        return self._explore or Explorer.random(self.problem, self._rng(EXPLORE))

    def tell(self, trial: Trial) -> Record:
        """Add a trial."""
        self.problem.check(trial)
        return self._store(None, trial)

    def tell_new(self, trials: Sequence[Trial]) -> list[Record]:
        """Add those of `trials` that the run has never held. If one is refused, none is added.

        One that has grown, or is now known to have failed, takes the place of the one that is held.
        """
        for trial in trials:
            self.problem.check(trial)
        return [self._store(number, trial) for number, trial in news(self._run, trials)]

    def controller(self, policy: int | None = None) -> Feedback:
        """The best policy given all trials, or the stored one of this number: see `policies`."""
        solution = self._solve() if policy is None else self._run.chosen(policy)
        return Feedback(self.problem, solution.policy)

    def learn(
        self,
        system: System,
        trials: int,
        callback: Callable[[Record], Any] | None = None,
        before: Callable[[Forecast], Any] | None = None,
    ) -> Controller:
        """Run `system` until the run holds `trials` trials, and return the final controller.

        `before` gets the forecast of each learned policy before it is tried, and `callback` each
        trial's record afterwards.
        """
        if not callable(getattr(system, "run", None)):
            raise InputError("A system needs a method run(controller) that returns a Trial.")
        for _ in range(len(self._run.kept), count(trials, "trials")):
            self._run.check_writable()
            controller = self.ask()
            if before and (solution := self._solution()):
                before(solution.forecast)
            told = try_once(system, controller, self._rng(SYSTEM), self.tell)
            if callback:
                callback(told)
        return self.controller()

    def predict(self, state: Any, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of the states that T `actions` lead to from `state`, T + 1 rows each."""
        return outlook.open_loop(self.problem, self.model, state, actions, self._rng(FORECAST))

    def rehearse(self) -> tuple[np.ndarray, np.ndarray]:
        """32 trials of `controller()` on the model: the states that each step begins in and its
        efforts, with the bounds at -1 and 1, as (steps, names, trials)."""
        return outlook.closed_loop(self.controller(), self.model, self.trials, self._rng(FORECAST))

    def landings(self, goals: Any = (), n: int = 1024) -> np.ndarray:
        """For a one-shot problem: `n` rows of the state at the event, as the model expects them
        when `controller()` is given `goals`."""
        return outlook.landings(self.controller(), self.model, goals, n, self._rng(FORECAST))

    def drop(self, number: int) -> None:
        """Learn no more from the trial of this number, counting from 1. Its file stays."""
        self._run.drop(number)

    def take_over(self, source: "Learner | str | PathLike[str]") -> Self:
        """Begin from the trials and the policy of another learner, or of the run in a folder."""
        run = source._run if isinstance(source, Learner) else Run.read(Path(source))
        self._run.take_over(run, self._kind.costs)
        return self

    def score(self, trial: Trial) -> float:
        """The mean cost of a trial, without adding it."""
        self.problem.check(trial)
        costs = self._kind.costs(trial)
        return mean_cost(self.problem, trial, costs, self._extremes(costs)[1])

    def keep_tests(self, trials: Sequence[Trial], policy: int | None = None) -> None:
        """Store trials of `controller(policy)` for the report alone, in place of earlier ones."""
        self.controller(policy)
        self._run.keep_tests(trials, policy)

    @property
    def policies(self) -> dict[int, tuple[int, ...]]:
        """From each stored policy's number to the numbers of the trials behind it."""
        return {number: solution.trials for number, solution in self._run.own.items()}

    @property
    def tests(self) -> list[Trial]:
        return self._run.tests

    @property
    def trials(self) -> list[Trial]:
        """All trials but the dropped ones."""
        return self._run.trials

    @property
    def history(self) -> list[Record]:
        """How each of `trials` went."""
        best, worst = self._extremes()
        return [record(self._kind, n, self._run.entries[n], best, worst) for n in self._run.kept]

    @property
    def forecast(self) -> Forecast:
        """What the model expects of `controller()`: its cost, and its risk of a violation."""
        return self._solve().forecast

    @property
    def trace(self) -> np.ndarray:
        """How the last search went: rows of its step, cost, learning rate, dropout and signal."""
        return (self._run.latest.trace if self._run.latest else np.zeros(0)).reshape(-1, 5)

    @property
    def step_costs(self) -> list[np.ndarray]:
        """For each of `trials`, the cost of each step."""
        return [self._run.entries[number].costs for number in self._run.kept]

    @property
    def last_controller(self) -> Feedback | None:
        """That of the last search, even if trials have come since."""
        return self._run.latest and Feedback(self.problem, self._run.latest.policy)

    def controller_of(self, number: int) -> Feedback | None:
        """The learned controller that was on offer when the trial of this number was told."""
        forecast = self._run.entries[number].forecast
        found = [s.policy for s in self._run.solutions.values() if s.forecast == forecast]
        return Feedback(self.problem, found[-1]) if found else None

    @property
    def limited(self) -> bool:
        """Whether the problem has state bounds or obstacles, and so a risk to speak of."""
        zeros = (np.zeros((len(space), 1)) for space in (self.problem.state, self.problem.action))
        return self.problem.state.bounded or bool(self._cost.intrusions(*zeros))

    @property
    def delay(self) -> int:
        """How many steps an action takes to arrive, as given or found."""
        return self._kind.memory(self.model).delay

    @property
    def positions(self) -> list[str]:
        """The states whose speed is estimated, as given or found."""
        return [self.problem.state.names[i] for i in self._kind.memory(self.model).positions]

    def close(self) -> None:
        """Let other processes open the run."""
        self._run.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _store(self, number: int | None, trial: Trial) -> Record:
        earlier = self._run.entries[number] if number else self._solution()
        entry = Entry(trial, self._kind.costs(trial), earlier and earlier.forecast)
        told = record(self._kind, self._run.add_trial(entry, number), entry, *self._extremes())
        warn(self.problem, told)
        return told

    def _solution(self) -> Solution | None:
        return self._run.solutions.get(self._run.current or 0)

    def _solve(self) -> Solution:
        if solution := self._solution():
            return solution
        if isinstance(self._cost, Unstored):
            self._cost.refuse()
        dynamics, latest = self.model, self._run.latest
        start = latest.policy if latest else self._initial
        with numerics():
            worst, rng = self._extremes()[1], self._rng(SEARCH)
            brief = self._kind.brief(self.trials, dynamics, worst, start, rng)
            policy, forecast = SEARCHES[self.recipe.search](brief)
        self._run.add_solution(
            solution := Solution(policy, self._run.kept, forecast, np.array(brief.trace))
        )
        if forecast.risk:
            logger.warning("The next trial has a %.1f%% risk of a violation.", 100 * forecast.risk)
        return solution

    @property
    def informed(self) -> bool:
        """Whether any trial has something to teach."""
        return any(map(self._kind.teaches, self.trials))

    @property
    def model(self) -> Any:
        """The fit to all trials: a `dynamics.Dynamics`, or for one shot a `dynamics.Shots`."""
        if self._fitted is None or self._fitted[0] != self._run.origin:
            if not self.informed:
                raise InputError(
                    "There is nothing to learn from yet: no trial has a step with all its "
                    "readings. Run the controller from ask(), and tell() its trial."
                )
            self._fitted = self._run.origin, self._kind.fit(self.trials)
        return self._fitted[1]

    def _extremes(self, *more: np.ndarray) -> tuple[float, float]:
        return extremes([*self.step_costs, *more], self._cost.ceiling)

    def _rng(self, stream: int) -> np.random.Generator:
        """Set by the seed and the trial's number alone, so a resumed run equals an unbroken one."""
        return np.random.default_rng([self.seed, self._run.count, stream])


def learn(
    problem: Problem,
    system: System,
    trials: int = 5,
    callback: Callable[[Record], Any] | None = None,
    **options: Any,
) -> Controller:
    """Learn from `trials` trials on `system`, exploration included. `Learner` takes `options`."""
    with Learner(problem, **options) as learner:
        return learner.learn(system, trials, callback)
