"""All that the loop does differently for the two kinds of problem: stepwise, and one-shot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fewtries.core import Encoder, InputError, Memory, Problem, Trial, complete, numbers
from fewtries.costs import locate, step_costs
from fewtries.dynamics import (
    Dynamics,
    Launch,
    Shots,
    Transitions,
    find_mechanics,
    find_structure,
    fit_dynamics,
)
from fewtries.dynamics.arcs import arc_of
from fewtries.learning.recipes import Recipe, numerics
from fewtries.policies import NETWORKS, Controller, Policy
from fewtries.search import Brief, Objective, ShotBrief, StepBrief
from fewtries.trees import check_traceable

EXAMPLES = 2048
"""How many of the visited states give a new policy its scales and its centres."""


class Kind(ABC):
    brief_type: Callable[..., Brief]

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self.problem, self.recipe, self.cost = problem, recipe, locate(problem)
        recipe.check(problem)

    @abstractmethod
    def costs(self, trial: Trial) -> np.ndarray:
        """The costs whose mean is the trial's. NaN where one is not known."""

    @abstractmethod
    def teaches(self, trial: Trial) -> bool:
        """Whether a model can learn anything from the trial."""

    @abstractmethod
    def left_out(self, trial: Trial) -> int:
        """How many steps a missing reading keeps from the model."""

    @abstractmethod
    def fit(self, trials: Sequence[Trial], plain: bool = False) -> Any:
        """The model. A `plain` one has GPs alone."""

    @abstractmethod
    def memory(self, model: Any) -> Memory:
        """What a controller must remember."""

    @abstractmethod
    def examples(self, model: Any, trials: Sequence[Trial], rng: np.random.Generator) -> np.ndarray:
        """What a policy may come to see, as columns."""

    def brief(
        self,
        trials: Sequence[Trial],
        model: Any,
        worst: float,
        start: Policy | Controller | None,
        rng: np.random.Generator,
    ) -> Brief:
        """What a search needs. `start` is an earlier policy, or a user's controller."""
        problem, recipe, memory = self.problem, self.recipe, self.memory(model)
        seen = self.examples(model, trials, rng)
        angles = [i for i, name in enumerate(problem.seen) if name in problem.state.angles]
        encoder = Encoder.fit(seen, tuple(angles))
        features, squash = encoder(seen), "sine" if recipe.search == "moments" else "tanh"

        def newcomer() -> Policy:
            network: Any = NETWORKS[recipe.policy]
            network = network.random(rng, features, len(problem.action), recipe.units)
            if recipe.centres:
                centres = numbers(recipe.centres(rng, recipe.units), "centres").T
                if centres.shape != (len(seen), recipe.units):
                    raise InputError(f"centres must give {recipe.units} rows of {len(seen)}.")
                network = replace(network, centres=encoder(centres).T)
            return Policy(encoder, network, memory, squash)

        if isinstance(start, Controller):
            near = self._near(seen[:, :512], encoder, rng)
            actions = [start.reset() or start(state) for state in near[: len(problem.seen)].T]
            start = newcomer().imitating(near, problem.action.normalise(np.transpose(actions)))
        usable = [start] if start and start.resembles(newcomer()) else []
        incumbents = [replace(policy, memory=memory) for policy in usable]
        objective = Objective.of(problem, self.cost, worst, encoder.scale)
        dtype = np.dtype(recipe.precision)
        last = start if start and start.memory.resembles(memory) else None
        plain = partial(self.fit, trials, plain=True) if getattr(model, "mechanics", None) else None
        given = problem, trials, model, objective, incumbents, newcomer, rng, dtype
        return self.brief_type(*given, last, recipe.policy == "rbf", plain)

    def _near(self, seen: np.ndarray, encoder: Encoder, rng: np.random.Generator) -> np.ndarray:
        return seen + encoder.scale * rng.normal(0, 0.3, seen.shape)


class Stepwise(Kind):
    brief_type = StepBrief

    def costs(self, trial: Trial) -> np.ndarray:
        return step_costs(self.cost, trial)

    def teaches(self, trial: Trial) -> bool:
        problem = self.problem
        given = problem.state.indices(problem.positions or ()), problem.delay or 0
        return bool(Transitions.of(problem, [trial], *given))

    def left_out(self, trial: Trial) -> int:
        return len(trial) - len(Transitions.of(self.problem, [trial]))

    def fit(self, trials: Sequence[Trial], plain: bool = False) -> Dynamics:
        problem, recipe = self.problem, self.recipe
        with numerics():
            structure = ((), 0) if recipe.search == "moments" else find_structure(problem, trials)
            data = Transitions.of(problem, trials, *structure)
            memory = Memory.of(problem, *structure)
            parts = recipe.kernel, recipe.inducing, recipe.inputs, recipe.physics(problem)
            free = recipe.search == "race" and not (plain or recipe.inputs or parts[-1])
            mechanics = find_mechanics(problem, data) if free else None
            return fit_dynamics(problem, data, memory, *parts, mechanics)

    def memory(self, model: Dynamics) -> Memory:
        return model.memory

    def examples(
        self, model: Dynamics, trials: Sequence[Trial], rng: np.random.Generator
    ) -> np.ndarray:
        problem, memory = self.problem, model.memory
        data = Transitions.of(problem, trials, memory.positions, memory.delay)
        queue = [rng.choice(data.efforts, EXAMPLES, axis=1) for _ in range(memory.delay)]
        seen = np.vstack([rng.choice(data.visited, EXAMPLES, axis=1), *queue])
        moments = rng.integers(problem.steps, size=EXAMPLES), np.arange(EXAMPLES)
        for row, paths in problem.draw_goals(rng, EXAMPLES).items():
            seen[row] = paths[moments]
        return seen


class OneShot(Kind):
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

    def fit(self, trials: Sequence[Trial], plain: bool = False) -> Shots:
        recipe = self.recipe
        with numerics():
            return Shots.fit(self.problem, trials, recipe.kernel, recipe.inducing, recipe.release)

    def memory(self, model: Shots) -> Memory:
        return Memory.of(self.problem)

    def examples(
        self, model: Shots, trials: Sequence[Trial], rng: np.random.Generator
    ) -> np.ndarray:
        rows = list(self.problem.state.indices(self.problem.goals))
        return self.problem.goal_states(rng, EXAMPLES)[rows]

    def _near(self, seen: np.ndarray, encoder: Encoder, rng: np.random.Generator) -> np.ndarray:
        return seen  # A goal outside its range would be refused.


def kind_of(problem: Problem, recipe: Recipe) -> Kind:
    return (OneShot if problem.shot else Stepwise)(problem, recipe)
