"""A recipe is a choice of parts for the loop."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from fewtries import planning
from fewtries.core import InputError, Problem, Range, Trial, check_names, count, lookup
from fewtries.costs import Box, Change, Sphere, has_function, terms_of
from fewtries.dynamics import GAINS, KERNELS, Physics
from fewtries.gp.custom import as_kernel
from fewtries.identification import Knowledge
from fewtries.identification.floating import Floating
from fewtries.policies import NETWORKS
from fewtries.policies.custom import Custom
from fewtries.search import SEARCHES
from fewtries.trees import check_traceable


@contextmanager
def numerics() -> Iterator[None]:
    """float64 on the CPU, with no BLAS threads. All three settings end with the block.

    Threads slow matrices this small down, and would tie the result to the number of cores. A GPU's
    default matrix products are too coarse for the GPs. A trial step that overflows is rejected
    like any other bad one, so it needs no warning.
    """
    with (
        jax.enable_x64(),
        jax.default_device(jax.devices("cpu")[0]),
        _pools().limit(limits=1),
        np.errstate(all="ignore"),
    ):
        yield


_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Recipe:
    """The defaults serve every task. `kernel`, `policy` and `search` are names or objects of your
    own, and `model` is such an object.

    `basis` and `nominal` are JAX functions of a state and an action. The first returns terms that
    the changes are thought to be linear in, and the second a guess at the next state. `inputs` maps
    a state to the only states and actions that its change depends on. `centres(rng, units)` says
    where a new policy's bumps begin: a row for each, in the units of what a controller is given.
    """

    kernel: Any = "se+polynomial"
    inducing: int | None = None  # points of the GP
    policy: Any = "default"
    units: int = 64  # of the policy's network
    search: Any = "default"
    precision: str = "float32"  # of the baselines' particles; all else is in float64
    basis: Callable[[Any, Any], Any] | None = None
    nominal: Callable[[Any, Any], Any] | None = None
    inputs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    release: str = "learned"  # of a one-shot problem
    centres: Callable[[np.random.Generator, int], Any] | None = None
    model: Any = None

    def __post_init__(self) -> None:
        choices = {
            "kernel": KERNELS,
            "policy": ["default", *NETWORKS],
            "search": ["default", *SEARCHES],
        }
        for role, names in choices.items():
            if isinstance(part := getattr(self, role), str) or not callable(part):
                check_names([part], names, role)
        if not isinstance(self.policy, str) and not hasattr(self.policy, "init"):
            raise InputError("A policy of your own needs a method init(rng, features, actions).")
        if self.model is not None and (self.nominal or not hasattr(self.model, "fit")):
            raise InputError(
                "A model of your own needs a method fit(problem, trials), and no nominal beside it."
            )
        check_names([self.release], ["learned", *GAINS], "release")
        check_names([self.precision], ["float32", "float64"], "precision")
        vars(self)["units"] = count(self.units, "units")
        if self.inducing is not None:
            vars(self)["inducing"] = count(self.inducing, "inducing")

    @staticmethod
    def of(recipe: "str | Recipe") -> "Recipe":
        return recipe if isinstance(recipe, Recipe) else lookup(RECIPES, recipe, "recipe")

    @property
    def published(self) -> bool:
        """Whether its search descends on a network, through a GP for each state's change."""
        return isinstance(self.search, str) and self.search in SEARCHES

    def check(self, problem: Problem) -> None:
        """Refuse what this recipe cannot do for `problem`."""
        check_names(self.inputs, problem.modelled, "learned state in inputs")
        for names in self.inputs.values():
            check_names(names, [*problem.state.names, *problem.action.names], "name in inputs")
        if physics := self.physics(problem):
            check_traceable(
                physics.__call__, problem, "basis must return numbers and nominal a state"
            )
        if not isinstance(self.kernel, str):
            kernel = as_kernel(self.kernel)
            size = len(problem.physical) + len(problem.state.angles) + len(problem.action)
            check_traceable(
                lambda *_: kernel(*jax.numpy.ones((2, size))),
                problem,
                "A kernel must return one number",
            )
        if self.centres and (self.policy != "pure-rbf" or not (self.published or problem.shot)):
            raise InputError(
                "centres is for the policy 'pure-rbf', in a shot or under the search 'race', "
                "'dropout', 'adam' or 'moments'. Choose those, or leave it out."
            )
        if problem.rewarded:
            unfit = {
                "another cost beside it": len(terms_of(problem.cost)) > 1,
                "a recipe other than the default": self != RECIPES["default"],
                "bounds on the state": problem.state.bounded,
                "a shot": problem.shot,
                "margins": problem.margins,
                "a robot's file": problem.robot,
            }
            _refuse("A learned cost cannot have", unfit)
        if problem.shot and (physics or self.inputs):
            raise InputError(
                "A one-shot problem takes no basis, nominal or inputs from its recipe. Name the "
                "inputs in its Shot."
            )
        if problem.shot or self.published:
            own = {"a model": self.model, "a search": not isinstance(self.search, str)}
            _refuse(
                "A shot, or a search other than the default, cannot take",
                {
                    **{f"{part} of your own": used for part, used in own.items()},
                    "measured disturbances": problem.disturbances,
                    "margins": problem.margins,
                },
            )
        if self.search == "moments":
            _refuse(
                "Moment matching here has no closed form for",
                {
                    f"the kernel {self.kernel!r}": self.kernel != "se",
                    "the policy 'mlp', or one of your own": self.policy == "mlp"
                    or not isinstance(self.policy, str),
                    "basis functions": self.basis,
                    "a nominal model": self.nominal,
                    "a cost function": has_function(problem.cost),
                    "a robot's file": problem.robot,
                    "quaternions": problem.state.quaternions,
                    "a Change": Change in map(type, terms_of(problem.cost)),
                    "a Box": Box in map(type, terms_of(problem.cost)),
                    "a Sphere": Sphere in map(type, terms_of(problem.cost)),
                    "bounds on the state": problem.state.bounded,
                    "a one-shot problem": problem.shot,
                    "moving goals": not all(
                        isinstance(goal, Range) for goal in problem.goals.values()
                    ),
                    "a delay": problem.delay,
                    "positions without speeds": problem.positions,
                },
            )

    def describe(self) -> Any:
        """As JSON data: its name, if it has one. A function or an object is never stored."""
        settings = {
            k: "function" if callable(v) or (v and k == "model") else v
            for k, v in vars(self).items()
        }
        for name in ("release", "centres", "model"):  # Stored runs may be older than these.
            if getattr(self, name) is getattr(Recipe, name) or settings[name] == getattr(
                Recipe, name
            ):
                del settings[name]
        return next((name for name, recipe in RECIPES.items() if recipe == self), settings)

    def physics(self, problem: Problem, nominal: Any = None) -> Physics | None:
        if self.basis is None and (nominal := nominal or self.nominal) is None:
            return None
        return Physics(*problem.action.box, self.basis, nominal or self.nominal, len(problem.state))

    def knowledge(self, problem: Problem, trials: Sequence[Trial]) -> Knowledge:
        """A model of the user's own is fitted here, and is then the prior."""
        nominal = self.model.fit(problem, list(trials)) if self.model else self.nominal
        floating = None if nominal or self.basis else Floating.of(problem)
        physics = floating or self.physics(problem, nominal)
        if self.model and physics:
            check_traceable(
                physics.__call__,
                problem,
                "Your model's fit must return a function that gives the next state",
            )
        named = isinstance(self.kernel, str)
        kernel = as_kernel(self.kernel) if not named else "se" if "se" in self.kernel else None
        inducing = self.inducing or Knowledge.inducing
        polynomial = named and "polynomial" in self.kernel
        return Knowledge(
            kernel,
            polynomial,
            inducing,
            self.inputs,
            physics,
            bool(nominal or floating),
            bool(self.model or floating),
        )

    def network(self, rng: np.random.Generator, features: np.ndarray, actions: int) -> Any:
        """A random one, that is active where `features` (features, points) lie."""
        if not isinstance(self.policy, str):
            return Custom.random(self.policy, rng, len(features), actions)
        return NETWORKS[self.policy.replace("default", "rbf")].random(
            rng, features, actions, self.units
        )

    def maker(self) -> planning.Maker:
        """What makes a new policy in the default search."""
        if not isinstance(self.search, str):
            return partial(planning.searched, self.search)
        if self.policy == "default":
            return planning.default
        from fewtries.planning.refinement import refined

        return partial(refined, self.network)


def _refuse(reason: str, parts: Mapping[str, Any]) -> None:
    if used := [name for name in parts if parts[name]]:
        raise InputError(
            f"{reason} {' or '.join(used)}. Leave that out, or use the default recipe."
        )


RECIPES = {
    "default": Recipe(),
    "mc-pilco": Recipe("se", policy="pure-rbf", units=200, search="dropout"),
    "pilco": Recipe("se", inducing=100, policy="pure-rbf", units=50, search="moments"),
}
