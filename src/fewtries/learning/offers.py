"""Which controller is offered for a trial, and which one a trial turns out to have run."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial
from fewtries.learning.entries import Entry, Solution
from fewtries.learning.history import Record
from fewtries.learning.recipes import Recipe
from fewtries.learning.run import Run
from fewtries.planning import Tried
from fewtries.policies import Controller, Explorer, Law, Own, Policy, Tracker
from fewtries.policies.custom import Custom
from fewtries.policies.explorer import doublets
from fewtries.policies.laws import as_run, gave_up
from fewtries.policies.refined import Refined
from fewtries.search import Forecast

logger = logging.getLogger("fewtries")

EXCITATION = 0.25
"""What is added to a user's controller, as a share of the actions' half range. If its actions
followed from the state alone, the model could not tell their effects apart."""

REPLAYED = 12
"""A log that a policy's own actions fit for so many steps is of that policy."""

Function = Callable[[np.ndarray], Any]


class Offers:
    def __init__(
        self, problem: Problem, recipe: Recipe, explore: Function | None, initial: Function | None
    ) -> None:
        self.problem, self._recipe, self._bound = problem, recipe, {}
        self.explore, self.initial = (
            c if c is None or isinstance(c, Explorer) else Controller(problem, Own(problem, c))
            for c in (explore, initial)
        )

    @property
    def given(self) -> bool:
        """Whether the user has a controller for the first trial."""
        return bool(self.explore or self.initial)

    def controller(self, policy: Law) -> Controller:
        return Controller(self.problem, self.bound(policy), fallback=self.initial)

    def bound(self, policy: Law) -> Law:
        """A stored policy, with the recipe's own network if it is of that."""
        inner = policy.network if isinstance(policy, Refined) else policy
        if (
            not (isinstance(inner, Policy) and isinstance(inner.network, Custom))
            or inner.network.function
        ):
            return policy
        if id(policy) not in self._bound:
            inner = replace(inner, network=replace(inner.network, function=self._recipe.policy))
            self._bound[id(policy)] = (
                replace(policy, network=inner) if isinstance(policy, Refined) else inner
            )
        return self._bound[id(policy)]

    def first(self, run: Run, rng: np.random.Generator) -> Controller:
        if self.explore:
            self.explore.reset()
            return self.explore
        if self.initial and not self.problem.shot:
            return self._excited(run, rng)
        if run.manifest.get("explore") and not self.initial:
            raise InputError(
                "This run explores by a controller of your own, which is not stored. Open it in "
                "Python with `explore`, or tell it a trial. A random one needs a new run."
            )
        return Explorer.random(self.problem, rng)

    def next(
        self, solution: Solution, run: Run, rng: np.random.Generator
    ) -> tuple[Controller, Forecast | None]:
        """With what the model expects of it, if it is the model's."""
        policy, forecast = solution.careful or (solution.policy, solution.forecast)
        if solution.careful and self.initial:
            return self._excited(run, rng), None
        if solution.careful and self.explore and forecast.risk > solution.max_risk:
            return self.first(run, rng), None
        return self.controller(policy), forecast

    def expected(self, solution: Solution | None, trial: Trial) -> Forecast | None:
        """What the model had expected of the controller that this trial ran."""
        if not solution or not solution.careful:
            return solution and solution.forecast
        offers = solution.careful, (solution.policy, solution.forecast)
        return next((forecast for policy, forecast in offers if self.ran(policy, trial)), None)

    def ran(self, policy: Law, trial: Trial) -> bool:
        """Whether `policy` gives the trial's first actions for its readings."""
        controller = Controller(self.problem, self.bound(policy))
        half = self.problem.action.box[1][:, 0]
        steps = zip(trial.states[:REPLAYED], trial.actions, strict=False)
        return all(
            np.isfinite(state).all() and (np.abs(controller(state) - action) < 0.02 * half).all()
            for state, action in steps
        )

    def _excited(self, run: Run, rng: np.random.Generator) -> Controller:
        """The user's controller with excitation, of which it gets less after each failure."""
        assert self.initial
        signal = doublets(self.problem, rng, gently=False, longest=1 / 16)
        share = EXCITATION / 2 ** sum(trial.failed for trial in run.trials)
        return Controller(
            self.problem, Own(self.problem, self.initial, share * (signal - signal.mean(axis=0)))
        )


def tried(offers: Offers, run: Run, history: Sequence[Record], since: int = 0) -> Iterator[Tried]:
    """The learned policies that ran in the trials from the place `since` on, newest first. Each is
    judged by the middle one of its last three trials, unless one failed; after three, it takes two
    failures in the last four. A trial with excitation counts only if it failed, or is alone."""
    trials: dict[int, tuple[Law, list[Record], list[Record]]] = {}
    for record in (
        () if offers.problem.shot or offers.problem.rewarded else reversed(history[since:][-50:])
    ):
        entry = run.entries[record.number]
        if (ran := run.offered(entry.forecast)) and offers.ran(ran, entry.trial):
            policy, excited = ran, isinstance(ran, Tracker) and len(ran.excitation) > 0
            if isinstance(ran, Tracker) and excited:
                policy = run.shared(replace(ran, excitation=ran.excitation[:0]))
            _, counted, others = trials.setdefault(id(policy), (offers.bound(policy), [], []))
            (others if excited and not record.failed else counted).append(record)

    def ending(policy: Law, record: Record) -> float:
        entry = run.entries[record.number]
        rescued = offers.initial and _guarded(offers.problem, policy, entry.trial)
        return np.inf if rescued else _ending(offers.problem, entry, record)

    chosen = {id(solution.policy) for solution in run.own.values()}
    for key, (policy, counted, others) in trials.items():
        endings = sorted(ending(policy, record) for record in counted[:3] or others[:1])
        failed = sum(record.failed for record in counted[:4]) > (len(counted) > 3)
        yield Tried(
            policy,
            np.inf if failed else endings[len(endings) // 2],
            len(counted),
            key not in chosen,
        )


def _guarded(problem: Problem, policy: Law, trial: Trial) -> bool:
    """Whether the policy gave up at any of the trial's readings."""
    law = as_run(problem, policy)
    memory = np.zeros(law.size)
    for state in trial.states[:-1][np.isfinite(trial.states[:-1]).all(axis=1)]:
        if gave_up(law, memory := law.act(memory, state)[1]):
            return True
    return False


def _ending(problem: Problem, entry: Entry, record: Record) -> float:
    """The mean cost in the last third. Where a trial's success was noted, that decides. A trial
    that went far worse than predicted may have ended well by luck, so all of it counts."""
    trial, costs = entry.trial, entry.costs[-max(problem.steps // 3, 1) :]
    if trial.failed or not trial.notes.get("success", 1) or not np.isfinite(costs).any():
        return np.inf
    if trial.notes.get("success"):
        return -np.inf
    return max(float(np.nanmean(costs)), record.cost if record.far_worse else -np.inf)
