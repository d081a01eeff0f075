"""Policies side by side on the compiled loop. Those that stay inherit the others' particles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
import optax

from fewtries.policies import Policy
from fewtries.search.brief import Brief, Scenarios
from fewtries.search.descent import Progress, Stage, descend
from fewtries.search.episodes import Manner
from fewtries.search.objective import Forecast
from fewtries.trees import flatten, stack, take, unflatten


@dataclass(frozen=True)
class Heat:
    """A stretch of descent. `Manner` describes the fields that it shares."""

    survivors: int
    steps: int
    rates: tuple[float, float]  # Adam's, at the first and the last step
    forgetting: float = 2.0
    holding: bool = False  # whether some particles run on past the trial's end
    guided: bool = True
    tamed: bool = True
    dropout: float = 0.0


PACES = {"log_lengthscales": 0.1}
"""Shares of the rate. At the whole rate, descent silences random bumps by shrinking them all."""

LOOK = Heat(survivors=1, steps=1, rates=(0, 0))
"""Scores the runners and changes none."""


class Track:
    """`lanes` blocks of particles. With fewer runners than lanes, each runs in several."""

    def __init__(self, brief: Brief, scenarios: Scenarios, lanes: int, block: int) -> None:
        self._world = jax.device_put((brief.episode(), scenarios))
        self._brief, self._lanes, self._block, self._step = brief, lanes, block, 0
        self._starts = scenarios.starts[:, : lanes * block]

    def enter(self, policies: Sequence[Policy]) -> None:
        parameters = np.array([flatten(policy.network) for policy in policies], self._brief.dtype)
        adam = optax.ScaleByAdamState(np.int32(0), 0 * parameters, 0 * parameters)
        outcomes = np.zeros((2, self._starts.shape[1]))
        self._like = replace(policies[0], encoder=stack([policy.encoder for policy in policies]))
        paces = jax.tree.map_with_path(
            lambda path, leaf: np.full(leaf.shape, PACES.get(path[-1].name, 1.0)),
            policies[0].network,
        )
        self._paces = flatten(paces)
        self._progress = Progress(parameters, adam, self._starts, outcomes)
        self._seat(np.arange(len(policies)))

    def run(self, heat: Heat) -> np.ndarray:
        """Descend, and return the score of each runner."""
        first, last = map(float, heat.rates)  # A NumPy number would be compiled for anew.
        place = np.tile(np.arange(self._block), self._lanes)
        guided = np.full(len(place), heat.guided)
        stage = Stage(
            first_step=self._step,
            last_step=self._step + heat.steps,
            rate=first * self._paces**heat.tamed,
            decay=(last / first) ** (1 / heat.steps) if first else 1.0,
            manner=Manner(float(heat.dropout), heat.tamed, float(heat.forgetting), guided),
            resumes=(place % 2 == 1) & (heat.holding and self._brief.problem.steady),
            sharing=(self._runners[:, None] == self._runners).astype(self._brief.dtype),
        )
        self._step += heat.steps
        self._progress = jax.device_get(descend(*self._world, self._like, stage, self._progress))
        costs, risks = self._progress.outcomes.reshape(2, self._lanes, -1).mean(axis=2)
        # A short cut through an obstacle never wins.
        costs += abs(self._brief.objective.worst) * risks
        self._scores = np.bincount(self._runners, costs) / np.bincount(self._runners)
        return self._scores

    def keep(self, survivors: int) -> None:
        """Only those that scored best run on."""
        best = np.argsort(self._scores, kind="stable")[:survivors]
        self._seat(np.searchsorted(self._runners, best))

    def result(self) -> tuple[Policy, Forecast]:
        """The leader, and what the model expects of it."""
        outcomes = []
        for _ in range(4):
            self.run(LOOK)
            outcomes.append(self._progress.outcomes)
        network = unflatten(self._progress.parameters[0].astype(float), self._like.network)
        policy = replace(self._like, encoder=take(self._like.encoder, 0), network=network)
        return policy, Forecast.of(*np.hstack(outcomes))

    def _seat(self, rows: np.ndarray) -> None:
        """Share the lanes out among the members in these rows."""
        self._runners = np.arange(self._lanes) * len(rows) // self._lanes
        rows, progress = rows[self._runners], self._progress
        adam = jax.tree.map(lambda x: x[rows] if x.ndim else x, progress.adam)
        self._like = replace(self._like, encoder=take(self._like.encoder, rows))
        self._progress = replace(progress, parameters=progress.parameters[rows], adam=adam)
