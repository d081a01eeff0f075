"""Several policies descend side by side. Losers drop out, and the rest inherit their particles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
import optax

from fewtries.dynamics import Dynamics
from fewtries.policies import Policy
from fewtries.search.descent import Progress, Scenarios, Stage, descend
from fewtries.search.objective import Objective
from fewtries.trees import flatten, stack, take, unflatten

LANES, BLOCK = 8, 8
"""How many policies run at once, and on how many particles each."""


@dataclass(frozen=True)
class Heat:
    survivors: int
    steps: int
    rates: tuple[float, float]  # Adam's, at the first and the last step
    forgetting: float = 2.0
    holding: bool = False  # whether some particles run on past the trial's end
    guided: bool = True


HEATS = (
    Heat(4, 100, (0.05, 0.05)),
    Heat(2, 80, (0.05, 0.035)),
    Heat(1, 80, (0.035, 0.02)),
    Heat(1, 120, (0.02, 0.002), forgetting=0.5, holding=True),
)


@dataclass(frozen=True)
class Forecast:
    """The mean cost that the model expects of a trial, and its sd from trial to trial."""

    cost: float
    sd: float


class Race:
    """`lanes` blocks of particles. With fewer runners than lanes, each runs in several."""

    def __init__(
        self,
        dynamics: Dynamics,
        objective: Objective,
        scenarios: Scenarios,
        lanes: int = LANES,
        block: int = BLOCK,
    ) -> None:
        self._world = jax.device_put((dynamics, objective, scenarios))
        self._dtype, self._lanes, self._block, self._step = dynamics.dtype, lanes, block, 0
        self._starts = scenarios.starts[:, : lanes * block]

    def enter(self, policies: Sequence[Policy]) -> None:
        parameters = np.array([flatten(policy.network) for policy in policies], self._dtype)
        adam = optax.ScaleByAdamState(np.int32(0), 0 * parameters, 0 * parameters)
        self._like = Policy(stack([policy.encoder for policy in policies]), policies[0].network)
        self._progress = Progress(parameters, adam, self._starts, np.zeros(self._starts.shape[1]))
        self._seat(np.arange(len(policies)))

    def run(self, heat: Heat) -> np.ndarray:
        """Descend, keep the best, and return the mean cost of each that ran."""
        first, last = heat.rates
        place = np.tile(np.arange(self._block), self._lanes)
        stage = Stage(
            first_step=self._step,
            last_step=self._step + heat.steps,
            rate=float(first),
            decay=(last / first) ** (1 / heat.steps) if first else 1.0,
            forgetting=float(heat.forgetting),
            guided=np.full(len(place), heat.guided),
            resumes=(place == 1) & heat.holding,
            sharing=(self._runners[:, None] == self._runners).astype(self._dtype),
        )
        self._step += heat.steps
        self._progress = jax.device_get(descend(*self._world, self._like, stage, self._progress))
        costs = self._progress.costs.reshape(self._lanes, -1).mean(axis=1)
        scores = np.bincount(self._runners, costs) / np.bincount(self._runners)
        self._seat(
            np.searchsorted(self._runners, np.argsort(scores, kind="stable")[: heat.survivors])
        )
        return scores

    def result(self) -> tuple[Policy, Forecast]:
        """The leader, and what the model expects of it."""
        self.run(Heat(1, 1, (0, 0)))
        costs, parameters = self._progress.costs, self._progress.parameters[0].astype(float)
        policy = Policy(take(self._like.encoder, 0), unflatten(parameters, self._like.network))
        return policy, Forecast(float(costs.mean()), float(costs.std()))

    def _seat(self, rows: np.ndarray) -> None:
        """Share the lanes out among the members in these rows."""
        self._runners = np.arange(self._lanes) * len(rows) // self._lanes
        rows, progress = rows[self._runners], self._progress
        adam = jax.tree.map(lambda x: x[rows] if x.ndim else x, progress.adam)
        self._like = replace(self._like, encoder=take(self._like.encoder, rows))
        self._progress = replace(progress, parameters=progress.parameters[rows], adam=adam)


def race(
    track: Race, incumbent: Policy | None, newcomers: Sequence[Policy]
) -> tuple[Policy, Forecast]:
    """The best policy that descent reaches from the last policy or the most promising new ones.

    One start alone stays for good in minima such as pushing all the time.
    """
    scores = []
    for first in range(0, len(newcomers), LANES):
        track.enter(newcomers[first : first + LANES])
        scores.extend(track.run(Heat(1, 1, (0, 0))))
    field = [newcomers[i] for i in np.argsort(scores, kind="stable")]
    track.enter(([incumbent, *field] if incumbent else field)[:LANES])
    for heat in HEATS:
        track.run(heat)
    return track.result()
