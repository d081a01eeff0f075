"""A recipe is a choice of parts for the loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from fewtries.core import Problem, Trial, check_names, count
from fewtries.dynamics import KERNELS, Dynamics, Transitions, fit_dynamics
from fewtries.policies import NETWORKS, Policy
from fewtries.search import Forecast, Objective, Race, Scenarios, draw_starts, race

SCENARIOS = 1024
NEWCOMERS = 64
"""How many random policies are screened for each search."""


@dataclass(frozen=True)
class Recipe:
    """The defaults serve every task."""

    kernel: str = "se+polynomial"
    inducing: int = 64  # points, for each GP
    policy: str = "rbf"
    units: int = 64  # of the policy's network
    precision: str = "float32"  # of the rollouts; the fit is always in float64

    def __post_init__(self) -> None:
        check_names([self.kernel], KERNELS, "kernel")
        check_names([self.policy], NETWORKS, "policy")
        check_names([self.precision], ["float32", "float64"], "precision")
        vars(self).update(
            inducing=count(self.inducing, "inducing"), units=count(self.units, "units")
        )

    def fit(self, problem: Problem, data: Transitions) -> Dynamics:
        # Threads slow matrices this small down, and would tie the result to the number of cores.
        with threadpool_limits(1):
            return fit_dynamics(problem, data, self.kernel, self.inducing)

    def improve(
        self,
        problem: Problem,
        trials: Sequence[Trial],
        dynamics: Dynamics,
        objective: Objective,
        incumbent: Policy | None,
        rng: np.random.Generator,
    ) -> tuple[Policy, Forecast]:
        """The best policy on the model, and what the model expects of it."""
        dtype, encoder = np.dtype(self.precision), dynamics.encoder
        starts = draw_starts(problem, trials, encoder.scale, rng, SCENARIOS)
        with threadpool_limits(1):
            noise = dynamics.noise(rng, problem.steps, SCENARIOS, dtype, lasting=True)
        features = encoder(Transitions.of(problem, trials).visited)
        network, shape = NETWORKS[self.policy], (len(problem.action), self.units)
        newcomers = [
            Policy(encoder, network.random(rng, features, *shape)) for _ in range(NEWCOMERS)
        ]
        with jax.enable_x64():
            track = Race(dynamics.astype(dtype), objective, Scenarios(starts, noise))
            return race(track, incumbent, newcomers)


RECIPES = {"default": Recipe()}
