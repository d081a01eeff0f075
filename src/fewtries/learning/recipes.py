"""A recipe is a choice of parts for the loop."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from fewtries.core import InputError, Problem, Range, check_names, count, lookup
from fewtries.core.problem import NamedCost
from fewtries.dynamics import GAINS, KERNELS, Physics
from fewtries.policies import NETWORKS
from fewtries.search import SEARCHES
from fewtries.trees import check_traceable


@contextmanager
def numerics() -> Iterator[None]:
    """float64 on the CPU, with no BLAS threads. All three settings end with the block.

    Threads slow matrices this small down, and would tie the result to the number of cores. A GPU's
    default matrix products are too coarse for the GPs.
    """
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]), threadpool_limits(1):
        yield


@dataclass(frozen=True)
class Recipe:
    """The defaults serve every task.

    `basis` and `nominal` are JAX functions of a state and an action. The first returns terms that
    the changes are thought to be linear in, and the second a guess at the next state. `inputs` maps
    a state to the only states and actions that its change depends on. `centres(rng, units)` says
    where a new policy's bumps begin: a row for each, in the units of what a controller is given.
    """

    kernel: str = "se+polynomial"
    inducing: int = 64  # points, for each GP
    policy: str = "rbf"
    units: int = 64  # of the policy's network
    search: str = "race"
    precision: str = "float32"  # of particles; fits and moments are always in float64
    basis: Callable[[Any, Any], Any] | None = None
    nominal: Callable[[Any, Any], Any] | None = None
    inputs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    release: str = "learned"  # of a one-shot problem
    centres: Callable[[np.random.Generator, int], Any] | None = None

    def __post_init__(self) -> None:
        check_names([self.kernel], KERNELS, "kernel")
        check_names([self.policy], NETWORKS, "policy")
        check_names([self.search], SEARCHES, "search")
        check_names([self.release], ["learned", *GAINS], "release")
        check_names([self.precision], ["float32", "float64"], "precision")
        vars(self).update(
            inducing=count(self.inducing, "inducing"), units=count(self.units, "units")
        )

    @staticmethod
    def of(recipe: "str | Recipe") -> "Recipe":
        return recipe if isinstance(recipe, Recipe) else lookup(RECIPES, recipe, "recipe")

    def check(self, problem: Problem) -> None:
        """Refuse what this recipe cannot do for `problem`."""
        check_names(self.inputs, problem.modelled, "learned state in inputs")
        for names in self.inputs.values():
            check_names(names, [*problem.state.names, *problem.action.names], "name in inputs")
        if physics := self.physics(problem):
            check_traceable(
                physics.__call__, problem, "basis must return numbers and nominal a state"
            )
        if self.centres and self.policy != "pure-rbf":
            raise InputError("centres is for the policy 'pure-rbf'. Choose that, or leave it out.")
        if problem.shot and (physics or self.inputs):
            raise InputError(
                "A one-shot problem takes no basis, nominal or inputs from its recipe. Name the "
                "inputs in its Shot."
            )
        lacking = {
            f"the kernel {self.kernel!r}": self.kernel != "se",
            "the policy 'mlp'": self.policy == "mlp",
            "basis functions": self.basis,
            "a nominal model": self.nominal,
            "a cost function": not isinstance(problem.cost, NamedCost),
            "bounds on the state": problem.state.bounded,
            "a one-shot problem": problem.shot,
            "moving goals": not all(isinstance(goal, Range) for goal in problem.goals.values()),
            "a delay": problem.delay,
            "positions without speeds": problem.positions,
        }
        if self.search == "moments" and (parts := [name for name in lacking if lacking[name]]):
            raise InputError(
                f"Moment matching here has no closed form for {' or '.join(parts)}. Leave that "
                f"out, or use the default recipe."
            )

    def describe(self) -> Any:
        """As JSON data: its name, if it has one. A function is never stored."""
        settings = {k: "function" if callable(v) else v for k, v in vars(self).items()}
        for name in ("release", "centres"):  # Runs in format 1 may be older than these.
            if getattr(self, name) == getattr(Recipe, name):
                del settings[name]
        return next((name for name, recipe in RECIPES.items() if recipe == self), settings)

    def physics(self, problem: Problem) -> Physics | None:
        if self.basis is None and self.nominal is None:
            return None
        return Physics(*problem.action.box, self.basis, self.nominal, len(problem.state))


RECIPES = {
    "default": Recipe(),
    "mc-pilco": Recipe("se", policy="pure-rbf", units=200, search="dropout"),
    "pilco": Recipe("se", inducing=100, policy="pure-rbf", units=50, search="moments"),
}
