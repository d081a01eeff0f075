"""What the loop does differently for the default search, the baselines, and one-shot problems."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtries.core import Encoder, InputError, Memory, Problem, Trial, complete, numbers
from fewtries.costs import locate, step_costs
from fewtries.dynamics import Launch, Shots, Transitions, fit_dynamics
from fewtries.dynamics.adapter import OneStep
from fewtries.dynamics.arcs import arc_of
from fewtries.identification import Fit, Knowledge, Member, Recording
from fewtries.identification.ensembles import Networks, Steps
from fewtries.identification.unmeasured import unmeasured
from fewtries.learning.recipes import Recipe, numerics
from fewtries.planning import Found, Setting, Tried, first_trial, search
from fewtries.planning.sampling import sampling
from fewtries.policies import Controller, Exploration, Law, Policy
from fewtries.search import SEARCHES, Brief, Objective, ShotBrief, StepBrief
from fewtries.trees import check_traceable

logger = logging.getLogger("fewtries")

EXAMPLES = 2048
"""How many of the visited states give a new policy its scales and its centres."""


@dataclass(frozen=True)
class Experience:
    """What a search has to go on, beside the model."""

    trials: Sequence[Trial]
    worst: float  # the greatest cost of a step
    tried: Sequence[Tried]  # the policies that ran on the system, newest first
    last: Law | Controller | None  # the last search's choice, or a user's controller
    max_risk: float


class Kind(ABC):
    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self.problem, self.recipe, self.cost = problem, recipe, locate(problem)
        recipe.check(problem)

    def costs(self, trial: Trial) -> np.ndarray:
        """The costs whose mean is the trial's. NaN where one is not known."""
        return step_costs(self.cost, Recording.without_wild(self.problem, trial))

    def teaches(self, trial: Trial) -> bool:
        """Whether a model can learn anything from the trial."""
        return self.left_out(trial) < len(trial) or len(Recording.of(self.problem, [trial])) > 8

    def left_out(self, trial: Trial) -> int:
        """How many steps lack a reading."""
        return len(trial) - len(Transitions.of(self.problem, [trial]))

    def first(self, rng: np.random.Generator, max_risk: float) -> Law | None:
        """A first trial that is planned on what is known beforehand, if anything is."""
        return None

    @abstractmethod
    def fit(self, trials: Sequence[Trial]) -> Any:
        """A `Fit`, or for one shot the `Shots`."""

    @abstractmethod
    def search(self, model: Any, experience: Experience, rng: np.random.Generator) -> Found: ...


class Stepwise(Kind):
    def first(self, rng: np.random.Generator, max_risk: float) -> Law | None:
        if not self.problem.robot or self.recipe.model:
            return None
        with numerics():
            fit = unmeasured(self.problem, self.recipe.knowledge(self.problem, []))
            worst = self.cost.ceiling if np.isfinite(self.cost.ceiling) else 0.0
            return first_trial(Setting(self.problem, fit, self.cost, worst, rng, max_risk))

    def fit(self, trials: Sequence[Trial]) -> Fit:
        with numerics():
            fit = Fit.of(self.problem, trials, self.recipe.knowledge(self.problem, trials))
            for words in fit.faults:
                logger.warning(words)
        return fit

    def search(self, model: Fit, experience: Experience, rng: np.random.Generator) -> Found:
        setting = Setting(
            self.problem, model, self.cost, experience.worst, rng, experience.max_risk
        )
        return search(
            setting, experience.trials, experience.tried, experience.last, self.recipe.maker()
        )


class Rewarded(Kind):
    """The cost is learned, with the dynamics, by networks."""

    def costs(self, trial: Trial) -> np.ndarray:
        return -trial.rewards

    def left_out(self, trial: Trial) -> int:
        return len(trial) - len(Steps.of(self.problem, [trial], 1).rewards)

    def teaches(self, trial: Trial) -> bool:
        return len(trial) - self.left_out(trial) > 1

    def first(self, rng: np.random.Generator, max_risk: float) -> Law:
        """Random actions, each held for a while. No limit is known that it could keep."""
        steps, count = self.problem.steps, len(self.problem.action)
        holds = np.geomspace(2, max(steps / 40, 2), 8).astype(int)
        actions = np.sin(rng.uniform(-np.pi, np.pi, (steps, count))).repeat(
            rng.choice(holds, steps), 0
        )
        return Exploration.of(self.problem, actions[:steps])

    def fit(self, trials: Sequence[Trial]) -> Networks:
        with numerics():
            return Networks.of(self.problem, trials)

    def search(self, model: Networks, experience: Experience, rng: np.random.Generator) -> Found:
        return sampling(model, experience.trials, rng)


class Particles(Kind):
    """The searches that descend on a network."""

    brief_type: Callable[..., Brief]

    @abstractmethod
    def parts(self, model: Any) -> tuple[Any, Memory]:
        """What the particles run on, and what a controller must remember."""

    @abstractmethod
    def examples(
        self, memory: Memory, trials: Sequence[Trial], rng: np.random.Generator
    ) -> np.ndarray:
        """What a policy may come to see, as columns."""

    def search(self, model: Any, experience: Experience, rng: np.random.Generator) -> Found:
        brief = self.brief(model, experience, rng)
        name = self.recipe.search.replace("default", "race")
        policy, forecast = SEARCHES[name](brief)
        return Found(
            policy,
            forecast,
            f"The policy is a network, from the search {name!r}.",
            trace=brief.trace,
        )

    def brief(self, model: Any, experience: Experience, rng: np.random.Generator) -> Brief:
        problem = self.problem
        recipe = self.recipe
        dynamics, memory = self.parts(model)
        start = experience.last
        seen = self.examples(memory, experience.trials, rng)
        angles = [i for i, name in enumerate(problem.seen) if name in problem.state.angles]
        encoder = Encoder.fit(seen, tuple(angles))
        features, squash = encoder(seen), "sine" if recipe.search == "moments" else "tanh"

        def newcomer() -> Policy:
            network: Any = recipe.network(rng, features, len(problem.action))
            if recipe.centres:
                centres = numbers(recipe.centres(rng, recipe.units), "centres").T
                if centres.shape != (len(seen), recipe.units):
                    raise InputError(f"centres must give {recipe.units} rows of {len(seen)}.")
                network = replace(network, centres=encoder(centres).T)
            return Policy(encoder, network, memory, squash)

        if isinstance(start, Controller):
            # A goal outside its range would be refused.
            near = seen[:, :512] + (not problem.shot) * encoder.scale * rng.normal(
                0, 0.3, seen[:, :512].shape
            )
            actions = [start.reset() or start(state) for state in near[: len(problem.seen)].T]
            start = newcomer().imitating(near, problem.action.normalise(np.transpose(actions)))
        usable = [start] if isinstance(start, Policy) and start.resembles(newcomer()) else []
        incumbents = [replace(policy, memory=memory) for policy in usable]
        objective = Objective.of(problem, self.cost, experience.worst, encoder.scale)
        return self.brief_type(
            problem,
            experience.trials,
            dynamics,
            objective,
            incumbents,
            newcomer,
            rng,
            np.dtype(recipe.precision),
        )


class Baseline(Particles):
    """On the published model: a GP for each state's change in one step."""

    brief_type = StepBrief

    def teaches(self, trial: Trial) -> bool:
        problem = self.problem
        given = problem.state.indices(problem.positions or ()), problem.delay or 0
        return bool(Transitions.of(problem, [trial], *given))

    def fit(self, trials: Sequence[Trial]) -> Fit:
        """The default model says which speeds are hidden, and how late actions arrive."""
        problem = self.problem
        recipe = self.recipe
        moved = self.problem.state.indices(self.problem.moved)
        trials = [Recording.without_wild(problem, trial) for trial in trials]
        with numerics():
            survey = Fit.of(
                problem, trials, Knowledge(kernel=None, polynomial=False, thorough=False)
            )
            found = tuple(moved[row] for row in survey.model.unseen), round(survey.model.delay)
            told = problem.state.indices(problem.positions or ()), problem.delay or 0
            structure = (
                found
                if recipe.search != "moments" and Transitions.of(problem, trials, *found)
                else told
            )
            parts = recipe.kernel, recipe.inducing or 64, recipe.inputs, recipe.physics(problem)
            dynamics = fit_dynamics(
                problem,
                Transitions.of(problem, trials, *structure),
                Memory.of(problem, *structure),
                *parts,
            )
        rows = [*moved, *range(len(problem.state), len(dynamics.drift))]
        return replace(
            survey, members=[Member(OneStep(dynamics, rows, survey.model.units))], changed=0
        )

    def parts(self, model: Fit) -> tuple[Any, Memory]:
        assert isinstance(model.model, OneStep)
        return model.model.dynamics, model.model.dynamics.memory

    def examples(
        self, memory: Memory, trials: Sequence[Trial], rng: np.random.Generator
    ) -> np.ndarray:
        problem = self.problem
        data = Transitions.of(
            problem,
            [Recording.without_wild(problem, trial) for trial in trials],
            memory.positions,
            memory.delay,
        )
        queue = [rng.choice(data.efforts, EXAMPLES, axis=1) for _ in range(memory.delay)]
        seen = np.vstack([rng.choice(data.visited, EXAMPLES, axis=1), *queue])
        moments = rng.integers(problem.steps, size=EXAMPLES), np.arange(EXAMPLES)
        for row, paths in problem.draw_goals(rng, EXAMPLES).items():
            seen[row] = paths[moments]
        return seen


class OneShot(Particles):
    brief_type = ShotBrief

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        super().__init__(problem, recipe)
        check_traceable(Launch.of(problem).__call__, problem, "launch must return numbers")

    def costs(self, trial: Trial) -> np.ndarray:
        arc = arc_of(self.problem, trial)
        if arc and arc.ending is not None:
            return step_costs(self.cost, Trial([arc.ending] * 2, trial.actions[:1]))
        missed = np.isfinite([self.cost.ceiling, *trial.actions[0]]).all()
        return np.array([self.cost.ceiling if missed else np.nan])

    def teaches(self, trial: Trial) -> bool:
        return bool(arc_of(self.problem, trial))

    def left_out(self, trial: Trial) -> int:
        read = complete(trial.states.T[list(self.problem.state.indices(self.problem.measured))])
        return int(np.sum(~np.trim_zeros(read))) if self.teaches(trial) else len(trial)

    def fit(self, trials: Sequence[Trial]) -> Shots:
        recipe = self.recipe
        with numerics():
            return Shots.fit(
                self.problem, trials, recipe.kernel, recipe.inducing or 64, recipe.release
            )

    def parts(self, model: Shots) -> tuple[Any, Memory]:
        return model, Memory.of(self.problem)

    def examples(
        self, memory: Memory, trials: Sequence[Trial], rng: np.random.Generator
    ) -> np.ndarray:
        rows = list(self.problem.state.indices(self.problem.goals))
        return self.problem.goal_states(rng, EXAMPLES)[rows]


def kind_of(problem: Problem, recipe: Recipe) -> Kind:
    if problem.rewarded:
        return Rewarded(problem, recipe)
    return (OneShot if problem.shot else Baseline if recipe.published else Stepwise)(
        problem, recipe
    )
