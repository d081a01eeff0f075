"""Every term that the residual may have, and its prior."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from fewtries.core import Encoder
from fewtries.identification.knowledge import Knowledge, Known
from fewtries.identification.prior import FINE, FIRST, NONLINEAR, Prior
from fewtries.identification.recording import Recording
from fewtries.identification.survey import attitudes, rms
from fewtries.models.attitude import Attitude
from fewtries.models.mechanics import Mechanics
from fewtries.models.plant import unbounded
from fewtries.models.residual import BEYOND, Residual
from fewtries.models.weights import Weights

DENSE = 12
"""With up to so many features, a row that is no joint's keeps all its linear terms. Slow systems
show too little in a step for the evidence to choose among them."""


@dataclass(frozen=True, eq=False)
class Terms:
    data: Recording
    knowledge: Knowledge
    mechanics: Mechanics | None
    encoder: Encoder
    path: np.ndarray  # a guess at the states
    sizes: np.ndarray  # of their changes

    @cached_property
    def known(self) -> Known | None:
        return self.knowledge.known(self.data.problem)

    @cached_property
    def attitudes(self) -> tuple[Attitude, ...]:
        return attitudes(self.data, turned=not self.knowledge.nominal)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each feature, its row among the states and the disturbances, or -1 for an action."""
        rows = range(len(self.path) + len(self.data.disturbances))
        return np.array([*rows, *self.encoder.angles, *[-1] * len(self.data.actions)])

    @cached_property
    def names(self) -> list[str | None]:
        """For each feature, the user's name. A hidden speed has its position's."""
        problem, mechanics = self.data.problem, self.mechanics
        names: list[str | None] = [
            *problem.moved,
            *[None] * (len(self.path) - len(problem.moved)),
            *problem.disturbances,
        ]
        for q, v in zip(mechanics.positions, mechanics.speeds, strict=True) if mechanics else ():
            names[v] = names[v] or names[q]
        return [*[names[row] for row in self.owners if row >= 0], *problem.action.names]

    @cached_property
    def _given(self) -> np.ndarray:
        """The user's terms along the path."""
        state = np.vstack([self.path, self.data.disturbances])
        drive = np.tile(self.data.actions, (2, 1))
        return (self.known(state, drive) if self.known else state[:0])[:, self.data.free]

    @cached_property
    def factors(self) -> np.ndarray:
        """See `Residual`. The linear terms come first."""
        count = len(self.owners)
        others = len(self.data.actions) + len(self._given)
        singles = [*range(1 + count), *range(1 + 2 * count, 1 + 2 * count + others)]
        held = range(1 + count, 1 + 2 * count) if self.knowledge.polynomial else ()
        linear = [(i, 0, 0) for i in singles]
        squares = [(i, j, 0) for i, j in combinations_with_replacement(held, 2)]
        cubes = combinations_with_replacement(held, 3) if count <= 7 else [(i, i, i) for i in held]
        # A rotation's matrix is quadratic in the quaternion, and may turn a thrust.
        pairs = [
            pair
            for rows in self.data.quaternions
            for pair in combinations_with_replacement(rows, 2)
        ]
        actions = held[len(held) - len(self.data.actions) :]
        turned = [(held[i], held[j], action) for i, j in pairs for action in actions]
        return np.array(list(dict.fromkeys([*linear, *squares, *cubes, *turned])))

    @cached_property
    def residual(self) -> Residual:
        """The residual with all weights at zero."""
        states = np.vstack([self.path, self.data.disturbances])
        features = np.vstack([self.encoder(states), self.data.actions])
        bounded = np.isin(self.owners, [*self.encoder.angles, *self.data.quaternions.ravel(), -1])[
            :, None
        ]
        reach = np.where(bounded, unbounded(1), reach_of(features))
        return Residual(self.encoder, reach, self.factors, Weights.blank(self._table.sd > 0))

    @property
    def prior(self) -> Prior:
        return self._table[self._table.sd > 0]

    @cached_property
    def _table(self) -> Prior:
        """The prior as a table (rows, terms). The sd is 0 for a term that a row cannot have."""
        data = self.data
        count, p, m = len(self.owners), len(data.path), len(data.actions)
        firsts = self.factors[:, 0]
        degrees = np.maximum((self.factors > 0).sum(axis=1), 1)
        slopes = (2 * count < firsts) & (firsts <= 2 * count + m)
        given = firsts > 2 * count + m

        sizes = self.sizes.copy()
        nominal = self.knowledge.nominal and not self.mechanics
        if nominal:  # The other terms have only its errors to explain.
            errors = rms(data.moves[:, data.free] - self._given[:p])
            sizes[:p] = np.clip(errors, 0.03 * sizes[:p], sizes[:p])

        ones = np.ones((len(self.path), len(firsts)))
        linear = 0 if count <= DENSE and not nominal else 1.5
        penalty = ones * np.select([degrees > 1, slopes, given], [2 + degrees, 3, 1.5], linear)
        stage = ones * np.select([degrees > 1, slopes], [NONLINEAR, FINE], FIRST)
        mean = 0 * ones
        sd = sizes[:, None] * np.where(degrees > 1, 0.5, 3)
        sd[:, 1 + count - m : 1 + count] /= data.actions.std(axis=1) + 0.05
        sd[:, given] /= 3 * rms(self._given) + 1e-300
        sd[:, given] *= rms(self._given) > 0
        if self.knowledge.nominal:
            own = np.arange(p), np.flatnonzero(given)[:p]
            sd[:, own[1]] *= np.eye(len(sd), p)
            if nominal:
                mean[own], sd[own], penalty[own] = 1, 0.3, 0
        if self.mechanics:
            self._beside_mechanics(self.mechanics, sd, penalty, stage, slopes)
        for attitude in self.attitudes:
            sd[attitude.rows] *= not attitude.turning.any()
        labels = [None, *self.names * 2, *data.problem.action.names, *[None] * len(self._given)]
        allowed = self.knowledge.allowed(self.names[: len(self.path)], labels)
        return Prior(mean, sd * allowed[:, self.factors].all(axis=2), penalty, stage)

    def _beside_mechanics(
        self,
        mechanics: Mechanics,
        sd: np.ndarray,
        penalty: np.ndarray,
        stage: np.ndarray,
        slopes: np.ndarray,
    ) -> None:
        """The mechanics have linear terms of their own, and a position only follows its speed."""
        firsts, speeds = self.factors[:, 0], mechanics.speeds
        theirs, periodic = (
            np.isin(firsts - 1, np.flatnonzero(np.isin(self.owners, rows)))
            for rows in ([*mechanics.positions, *speeds, -1], self.encoder.angles)
        )
        sd[speeds] *= (firsts > 0) & ~slopes & (~theirs | periodic)
        penalty[speeds] = np.maximum(penalty[speeds], 2)
        if len(mechanics.lagrangian.values):
            stage[np.ix_(speeds, theirs)] = NONLINEAR
            penalty[np.ix_(speeds, theirs)] = 5
        for q, v in zip(mechanics.positions, speeds, strict=True):
            sd[q] = self.sizes[q] / 5 * (np.isin(firsts, [0, 1 + v]) & (v < len(self.data.path)))
            penalty[q], stage[q] = 6, FINE


def reach_of(features: np.ndarray) -> np.ndarray:
    """(2, features, 1): bounds somewhat beyond the features' range."""
    low, high = features.min(axis=1, keepdims=True), features.max(axis=1, keepdims=True)
    return np.array([low - BEYOND * (high - low), high + BEYOND * (high - low)])
