"""A recipe is a choice of parts for the loop."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from fewtries.core import Encoder, InputError, Memory, Problem, Trial, check_names, count
from fewtries.core.problem import NamedCost
from fewtries.dynamics import KERNELS, Dynamics, Physics, Transitions, find_structure, fit_dynamics
from fewtries.policies import NETWORKS, Controller, Policy
from fewtries.search import SEARCHES, Brief, Objective
from fewtries.trees import check_traceable

EXAMPLES = 2048
"""How many of the visited states give a new policy its scales and its centres."""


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
    a state to the only states and actions that its change depends on.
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

    def __post_init__(self) -> None:
        check_names([self.kernel], KERNELS, "kernel")
        check_names([self.policy], NETWORKS, "policy")
        check_names([self.search], SEARCHES, "search")
        check_names([self.precision], ["float32", "float64"], "precision")
        vars(self).update(
            inducing=count(self.inducing, "inducing"), units=count(self.units, "units")
        )

    def check(self, problem: Problem) -> None:
        """Refuse what this recipe cannot do for `problem`."""
        check_names(self.inputs, problem.modelled, "learned state in inputs")
        for names in self.inputs.values():
            check_names(names, [*problem.state.names, *problem.action.names], "name in inputs")
        if physics := self._physics(problem):
            check_traceable(
                physics.__call__, problem, "basis must return numbers and nominal a state"
            )
        lacking = {
            f"the kernel {self.kernel!r}": self.kernel != "se",
            "the policy 'mlp'": self.policy == "mlp",
            "basis functions": self.basis,
            "a nominal model": self.nominal,
            "a cost function": not isinstance(problem.cost, NamedCost),
            "bounds on the state": problem.state.bounded,
            "goals": problem.goals,
            "a delay": problem.delay,
            "positions without speeds": problem.positions,
        }
        if self.search == "moments" and (parts := [name for name in lacking if lacking[name]]):
            raise InputError(
                f"Moment matching here has no closed form for {' or '.join(parts)}. Leave that "
                f"out, or use the default recipe."
            )

    def fit(self, problem: Problem, trials: Sequence[Trial]) -> Dynamics:
        with numerics():
            structure = ((), 0) if self.search == "moments" else find_structure(problem, trials)
            data = Transitions.of(problem, trials, *structure)
            memory, physics = Memory.of(problem, *structure), self._physics(problem)
            return fit_dynamics(
                problem, data, memory, self.kernel, self.inducing, self.inputs, physics
            )

    def brief(
        self,
        problem: Problem,
        trials: Sequence[Trial],
        dynamics: Dynamics,
        objective: Objective,
        start: Policy | Controller | None,
        rng: np.random.Generator,
    ) -> Brief:
        """What a search needs. `start` is an earlier policy, or a user's controller."""
        memory = dynamics.memory
        data = Transitions.of(problem, trials, memory.positions, memory.delay)
        queue = [rng.choice(data.efforts, EXAMPLES, axis=1) for _ in range(memory.delay)]
        seen = np.vstack([rng.choice(data.visited, EXAMPLES, axis=1), *queue])
        moments = rng.integers(problem.steps, size=EXAMPLES), np.arange(EXAMPLES)
        for row, paths in problem.draw_goals(rng, EXAMPLES).items():
            seen[row] = paths[moments]
        encoder = Encoder.fit(seen, problem.state.angle_indices)
        features, squash = encoder(seen), "sine" if self.search == "moments" else "tanh"

        def newcomer() -> Policy:
            network = NETWORKS[self.policy].random(rng, features, len(problem.action), self.units)
            return Policy(encoder, network, memory, squash)

        if isinstance(start, Controller):
            seen = seen[:, :512] + encoder.scale * rng.normal(0, 0.3, (len(seen), 512))
            actions = [start.reset() or start(state) for state in seen[: len(problem.state)].T]
            start = newcomer().imitating(seen, problem.action.normalise(np.transpose(actions)))
        usable = [start] if start and start.resembles(newcomer()) else []
        incumbents = [replace(policy, memory=memory) for policy in usable]
        dtype = np.dtype(self.precision)
        return Brief(problem, trials, dynamics, objective, incumbents, newcomer, rng, dtype)

    def describe(self) -> Any:
        """As JSON data: its name, if it has one. A function is never stored."""
        settings = {k: "function" if callable(v) else v for k, v in vars(self).items()}
        return next((name for name, recipe in RECIPES.items() if recipe == self), settings)

    def _physics(self, problem: Problem) -> Physics | None:
        if self.basis is None and self.nominal is None:
            return None
        return Physics(*problem.action.box, self.basis, self.nominal, len(problem.state))


RECIPES = {
    "default": Recipe(),
    "mc-pilco": Recipe("se", policy="pure-rbf", units=200, search="dropout"),
    "pilco": Recipe("se", inducing=100, policy="pure-rbf", units=50, search="moments"),
}
