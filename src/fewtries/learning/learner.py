"""Ask for a controller, run it, tell what happened."""

import json
import logging
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, Problem, Trial, count, number
from fewtries.identification import Fit
from fewtries.learning import outlook
from fewtries.learning.entries import Entry, Solution
from fewtries.learning.history import Record, check_costs, extremes, mean_cost, record, warn
from fewtries.learning.kinds import Experience, kind_of
from fewtries.learning.offers import Offers, tried
from fewtries.learning.origins import function_digests
from fewtries.learning.recipes import Recipe, numerics
from fewtries.learning.records import Unstored, describe
from fewtries.learning.repeats import news
from fewtries.learning.run import Run
from fewtries.learning.systems import System, try_once
from fewtries.policies import Controller
from fewtries.search import Forecast

logger = logging.getLogger("fewtries")

EXPLORE, SEARCH, FORECAST, SYSTEM = range(4)
"""Independent random streams."""

MAX_RISK = 0.02


class Learner:
    """Learns a controller for `problem` from the trials that it is told.

    With a `directory`, each trial is on disk before `tell` returns, and a run that is already there
    is resumed. `initial` is a controller of your own to improve on, and `explore` one for the
    first trial alone. `task` is JSON data to keep with a new run: the command line names its task
    there. `max_risk` is the greatest predicted chance of a violation that `ask` accepts: by default
    that of the stored run, or else 0.02.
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
        max_risk: float | None = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"A Learner needs a Problem; got a {type(problem).__name__}.")
        self.problem, self.seed = problem, count(seed, "seed", least=0)
        self.recipe = Recipe.of(recipe)
        self._kind = kind_of(problem, self.recipe)
        self._cost = self._kind.cost
        self._fitted: tuple[Any, Any] | None = None
        self._offers = Offers(problem, self.recipe, explore, initial)
        if max_risk is not None and not 0 <= number(max_risk, "max_risk") <= 1:
            raise InputError(f"max_risk is a chance, from 0 to 1; got {max_risk}.")
        settings = {**describe(problem), "seed": self.seed, "recipe": self.recipe.describe()}
        settings |= {"task": task, "explore": (explore or initial) is not None}
        functions = function_digests(problem, self.recipe)
        self._run = Run(None if directory is None else Path(directory), settings, functions)
        check_costs(self._kind, self._run)
        self._run.keep("robot", json.loads(json.dumps(settings.get("robot"))))
        self.max_risk = float(
            self._run.manifest.get("max_risk", MAX_RISK) if max_risk is None else max_risk
        )
        if max_risk is not None:
            self._run.keep("max_risk", self.max_risk)

    def ask(self) -> Controller:
        """The controller to try next. The first explores, or is planned on the robot's file. Then
        it is the best that the model knows, or if that is too risky, a more careful one."""
        if self.informed:
            return self._offers.next(self._solve(), self._run, self._rng(EXPLORE))[0]
        rng, own = self._rng(EXPLORE), self._run.manifest.get("explore") or self._offers.given
        if not own and (planned := self._kind.first(rng, self.max_risk)):
            return self._offers.controller(planned)
        return self._offers.first(self._run, rng)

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

    def controller(self, policy: int | None = None) -> Controller:
        """The best policy given all trials, or the stored one of this number: see `policies`.

        While the best is too risky, or clearly costs more than `initial` did, that stays.
        """
        solution = self._solve() if policy is None else self._run.chosen(policy)
        if policy is None and (own := self._offers.initial) and self._falls_short(solution):
            logger.warning("No learned policy is both safe and better yet, so yours stays.")
            own.reset()
            return own
        return self._offers.controller(solution.policy)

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
            if before and self.informed and (expected := self.next_forecast):
                before(expected)
            told = try_once(system, controller, self._rng(SYSTEM), self.tell)
            if callback:
                callback(told)
        return self.controller()

    def predict(
        self, past: Any = None, actions: Any = (), disturbances: Any = None, *, state: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of the states that T `actions` lead to, T + 1 rows each.

        They go on from the end of the trial `past`, or from one `state`. Measured `disturbances`
        stay as they are, unless they are given for each step.
        """
        past, rng = state if past is None else past, self._rng(FORECAST)
        return outlook.open_loop(self.problem, self.model, past, actions, disturbances, rng)

    def rehearse(self) -> tuple[np.ndarray, np.ndarray]:
        """32 trials of `controller()` on the model: the states that each step begins in and its
        actions, with the bounds at -1 and 1, as (steps, names, trials)."""
        return outlook.closed_loop(self.controller(), self.model, self._rng(FORECAST))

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
        if self.controller(policy) is not self._offers.initial:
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
        return [record(self._kind, self._run, n, best, worst) for n in self._run.kept]

    @property
    def searched(self) -> bool:
        """Whether the policy for these trials is made, so that asking for it starts no search."""
        return self._solution() is not None

    @property
    def forecast(self) -> Forecast:
        """What the model expects of the best policy: its cost, and its risk of a violation."""
        return self._solve().forecast

    @property
    def next_forecast(self) -> Forecast | None:
        """The same of `ask()`, which may be a more careful trial. None for your own controller."""
        return self._offers.next(self._solve(), self._run, self._rng(EXPLORE))[1]

    @property
    def trace(self) -> np.ndarray:
        """How the last search went: rows of its step, cost, learning rate, dropout and signal."""
        return (self._run.latest.trace if self._run.latest else np.zeros(0)).reshape(-1, 5)

    @property
    def step_costs(self) -> list[np.ndarray]:
        """For each of `trials`, the cost of each step."""
        return [self._run.entries[number].costs for number in self._run.kept]

    @property
    def last_controller(self) -> Controller | None:
        """That of the last search, even if trials have come since."""
        return self._run.latest and self._offers.controller(self._run.latest.policy)

    def controller_of(self, number: int) -> Controller | None:
        """The learned controller that was on offer when the trial of this number was told."""
        policy = self._run.offered(self._run.entries[number].forecast)
        return self._offers.controller(policy) if policy else None

    @property
    def limited(self) -> bool:
        """Whether there are state bounds, obstacles or failed trials, and so a risk to speak of."""
        zeros = (np.zeros((len(space), 1)) for space in (self.problem.state, self.problem.action))
        failed = any(trial.failed for trial in self.trials)
        return failed or self.problem.state.bounded or bool(self._cost.intrusions(*zeros))

    @property
    def delay(self) -> int:
        """How many steps an action takes to arrive, as given or found."""
        found = round(self.model.model.delay) if isinstance(self.model, Fit) else 0
        return found if self.problem.delay is None else self.problem.delay

    @property
    def positions(self) -> list[str]:
        """The states whose speed is estimated, as given or found."""
        return (
            [self.problem.moved[i] for i in self.model.model.unseen]
            if isinstance(self.model, Fit)
            else []
        )

    @property
    def summary(self) -> str:
        """In words: what the model has found, and how the policy was made, if there is one."""
        found = (
            self.model.summary(list(self._run.kept))
            if isinstance(self.model, Fit)
            else self.model.summary()
            if self.problem.rewarded
            else ["The release and the flight are learned."]
        )
        return " ".join(filter(None, [*found, (solution := self._solution()) and solution.words]))

    def close(self) -> None:
        """Let other processes open the run."""
        self._run.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _store(self, number: int | None, trial: Trial) -> Record:
        expected = (
            self._run.entries[number].forecast
            if number
            else self._offers.expected(self._solution(), trial)
        )
        entry = Entry(trial, self._kind.costs(trial), expected)
        told = record(self._kind, self._run, self._run.add_trial(entry, number), *self._extremes())
        warn(self.problem, told)
        return told

    def _falls_short(self, solution: Solution) -> bool:
        """Of the user's controller, whose cost is that of its first trial."""
        own = [record.cost for record in self.history if record.own and not record.failed]
        forecast = solution.forecast
        return solution.too_risky or forecast.cost - 2 * forecast.sd > min(own, default=np.inf)

    def _solution(self) -> Solution | None:
        """The stored one, unless it is too risky now, or was so under a stricter `max_risk`."""
        solution = self._run.solutions.get(self._run.current or 0)
        outdated = (
            solution
            and solution.max_risk not in (1, self.max_risk)
            and (solution.careful or solution.forecast.risk > self.max_risk)
        )
        return None if outdated else solution

    def _solve(self) -> Solution:
        if solution := self._solution():
            return solution
        if isinstance(self._cost, Unstored):
            self._cost.refuse()
        model, latest = self.model, self._run.latest
        last = self._offers.bound(latest.policy) if latest else self._offers.initial
        proofs = list(tried(self._offers, self._run, self.history, getattr(model, "changed", 0)))
        experience = Experience(self.trials, self._extremes()[1], proofs, last, self.max_risk)
        with numerics():
            found = self._kind.search(model, experience, self._rng(SEARCH))
        solution = Solution(
            found.policy,
            self._run.kept,
            found.forecast,
            np.array(found.trace),
            found.words,
            found.careful,
            self.max_risk,
            found.proven,
        )
        if found.forecast.risk > self.max_risk:
            logger.warning(
                "The best policy has a %.1f%% risk of a violation.", 100 * found.forecast.risk
            )
        return self._run.add_solution(solution)

    @property
    def informed(self) -> bool:
        """Whether any trial has something to teach."""
        return any(map(self._kind.teaches, self.trials))

    @property
    def model(self) -> Any:
        """The fit to all trials: an `identification.Fit`, or for one shot a `dynamics.Shots`."""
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
