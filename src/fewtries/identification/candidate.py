"""A fitted model, with its held-out errors."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.identification.estimator import Estimator
from fewtries.identification.validation import Validation
from fewtries.models.multibody import Multibody

logger = logging.getLogger("fewtries")

EXPLAINED = 0.05
"""A model explains a system if its process noise is under this share of each state's change."""

FAITHFUL = -4.0
"""The score of a robot's file that predicts to about a fifth of the readings' sds."""

EXACT = 3e-4
"""It is exact if the sensors' noise too is under this share."""


@dataclass(frozen=True, eq=False)
class Candidate:
    estimator: Estimator
    validation: Validation
    handicap: float  # the margin by which its score must beat the simplest model's
    origin: "Candidate | None"  # for one that was fitted on many-step errors: where it began

    @classmethod
    def of(
        cls, estimator: Estimator, parent: "Candidate | None" = None, free_running: bool = False
    ) -> Self:
        if parent:
            handicap = parent.handicap + 0.07
        else:
            mechanics = estimator.parts.plant.mechanics
            # A robot's file holds far from the data, which no score shows.
            handicap = -1.0 if isinstance(mechanics, Multibody) else 0.0 if mechanics else 0.2
        origin = (parent.origin or parent) if parent and free_running else None
        validation = Validation.of(estimator, longest=max(256, len(estimator.data) // 8))
        made = cls(estimator, validation, handicap, origin)
        logger.debug("A candidate: %s", made)
        return made

    def __str__(self) -> str:
        estimator, plant = self.estimator, self.estimator.parts.plant
        return (
            f"{plant.size} states, {len(plant.joints)} joints, {estimator.active.sum()} parameters"
            f"{', run free' * bool(self.origin)}; evidence {estimator.evidence:.0f}, "
            f"{estimator.unexplained:.0%} unexplained, score {self.score:.2f}"
        )

    @property
    def mechanical(self) -> bool:
        return bool(self.estimator.parts.plant.mechanics)

    @property
    def faithful(self) -> bool:
        """Whether it is a robot's file that predicts well, or that too few steps have put in doubt.
        More terms, or another model of many joints, would then take long and gain little."""
        estimator = self.estimator
        filed = isinstance(estimator.parts.plant.mechanics, Multibody)
        return filed and (self.score < FAITHFUL or len(estimator.data) < estimator.active.sum())

    @property
    def evidence(self) -> float:
        """The log evidence per reading."""
        return self.estimator.evidence / self.estimator.data.readings.size

    @property
    def score(self) -> float:
        return self.validation.score + self.handicap

    @property
    def far_score(self) -> float:
        return float(self.validation.octaves[-2:].mean()) + self.handicap

    @property
    def settled(self) -> bool:
        """Whether a linear model with hidden states need not be tried too. A free mass may be
        standing in for one, and linked bodies that explain most of the motion do not."""
        mechanics = self.estimator.parts.plant.mechanics
        linked = bool(mechanics and mechanics.lagrangian.values.any())
        return self.content or (linked and self.estimator.unexplained < 0.7)

    @property
    def content(self) -> bool:
        """Whether nothing is left to explain. On an unstable system, even the rounding errors of
        an exact model grow with the horizon."""
        noise, changes = self.estimator.noise, self.estimator.changes
        sensor = np.sqrt(noise.sensor[:, 0]) / changes[: len(noise.sensor)]
        return self.validation.content or max(self.estimator.unexplained, *sensor) < EXACT
