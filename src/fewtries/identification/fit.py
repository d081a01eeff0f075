"""From trials to a model, with all that was found out on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Problem, Trial
from fewtries.identification import summary, survey
from fewtries.identification.autoregression import Autoregression
from fewtries.identification.calibration import calibrated
from fewtries.identification.changes import SLIGHT
from fewtries.identification.comparison import faults
from fewtries.identification.estimator import Estimator
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.recording import Recording
from fewtries.identification.selection import inverse
from fewtries.identification.structure import Structures
from fewtries.identification.survey import Joint
from fewtries.identification.validation import Validation
from fewtries.models.interface import Model, Units
from fewtries.models.multibody import Multibody
from fewtries.models.state_space import StateSpace

MEMBERS = 5


@dataclass(frozen=True, eq=False)
class Member:
    model: Model
    validation: Validation | None = None
    handicap: float = 0.0
    data: Recording | None = None  # the part of the trials that it was fitted on

    @cached_property
    def calibrated(self) -> Model:
        """The model, with a posterior whose draws agree with its held-out errors."""
        if isinstance(self.model, StateSpace) and self.data and self.validation:
            return calibrated(self.model, self.data, self.validation)
        return self.model

    def scores(self, steps: int) -> np.ndarray:
        """The score at each step ahead. Lower is better."""
        held_out = self.validation.scores(steps) if self.validation else np.zeros(steps)
        return self.handicap + held_out


@dataclass(frozen=True, eq=False)
class Fit:
    """The first of `members` is the model that policies are made on. The others predict about as
    well, at some horizon, so forecasts draw on them too."""

    members: list[Member]
    recording: Recording  # all trials, normalised
    suspect: np.ndarray  # (readings, steps): those that the model found wild
    changed: int = 0  # the place of the first trial since the system last changed
    measured: bool = True  # false if the recording is made up, and only gives the scales

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial], knowledge: Knowledge) -> Self:
        whole, pairs, knowledge = normalised(Recording.of(problem, trials), knowledge)
        assert knowledge.units
        units, given = knowledge.units
        best, field, changed = Structures(whole, knowledge).candidates(pairs)
        field.sort(key=lambda c: c.far_score)
        rivals = [c for c in field[:MEMBERS] if c.far_score < field[0].far_score + 2]
        members = [
            Member(model_of(c.estimator, units, given), c.validation, c.handicap, c.estimator.data)
            for c in dict.fromkeys([best, *rivals])
        ]
        suspect = np.zeros_like(whole.wild)
        used = np.searchsorted(whole.places, best.estimator.data.places)
        errors = best.estimator.data.path - best.estimator.path[: len(suspect)]
        suspect[:, used] = best.estimator.noise.wild & (np.abs(errors) > SLIGHT)
        return cls(members, whole, suspect, changed)

    @property
    def model(self) -> Model:
        return self.members[0].model

    @cached_property
    def autoregression(self) -> Autoregression:
        return Autoregression.of(self.recording)

    @cached_property
    def filed(self) -> StateSpace | None:
        """The model that rests on a robot's file, if it predicts about as well as any."""
        models = [member.model for member in self.members if isinstance(member.model, StateSpace)]
        return next((m for m in models if isinstance(m.parts.plant.mechanics, Multibody)), None)

    @cached_property
    def faults(self) -> list[str]:
        """Each way in which a robot's file is badly wrong, as a sentence."""
        assembly = self.recording.problem.assembly
        if not assembly or assembly.floating or not isinstance(self.model, StateSpace):
            return []
        unfit = "The robot's file does not explain the trials, so the model does without it."
        return list(faults(self.filed)) if self.filed else [unfit]

    def read(self, trials: Sequence[Trial]) -> Recording:
        """Other trials, in this model's units."""
        return Recording.of(self.recording.problem, trials).normalised(
            self.model.units, self.model.given
        )

    def summary(self, numbers: list[int]) -> list[str]:
        """What was found, in sentences. `numbers` are the trials' numbers."""
        if isinstance(self.model, StateSpace):
            words = list(summary.of_model(self.model, self.recording))
        else:
            words = ["Each state's change in a step is a Gaussian process."]
        if self.changed:
            number = numbers[self.changed]
            words.append(f"The system changed before trial {number}, and the model follows it.")
        return [*words, *self.faults, *summary.of_readings(self.recording, self.suspect, numbers)]


def normalised(data: Recording, knowledge: Knowledge) -> tuple[Recording, list[Joint], Knowledge]:
    """With the joints whose speeds are read, and the knowledge of the units."""
    pairs = survey.measured_joints(data)
    units, given = _units(data, pairs)
    scale = units.scale[:, 0]
    pairs = [j._replace(rate=j.rate * scale[j.speed] / scale[j.position]) for j in pairs]
    return data.normalised(units, given), pairs, replace(knowledge, units=(units, given))


def _units(data: Recording, pairs: Sequence[Joint]) -> tuple[Units, Units]:
    """The units of the readings and of the disturbances. Speeds and rotations keep their zero."""

    def of(table: np.ndarray) -> Units:
        mean, sd = table.mean(axis=1, keepdims=True), table.std(axis=1, keepdims=True)
        varies = sd > 1e-12 * np.abs(mean)
        return Units(mean, np.where(varies, sd, np.where(mean, np.abs(mean), 1)))

    units = of(data.path)
    speeds = [joint.speed for joint in pairs if joint.speed is not None]
    units.scale[speeds] = np.hypot(units.scale, units.offset)[speeds]
    units.offset[speeds] = 0
    units.offset[data.angles | data.orientations] = 0
    units.scale[data.angles | data.orientations] = 1
    return units, of(data.disturbances)


def model_of(estimator: Estimator, units: Units, given: Units) -> StateSpace:
    """The estimator's model, with Laplace's approximation of the posterior."""
    parts, active = estimator.compact, estimator.active
    free = ~estimator.parts.hyper[active]
    precision = estimator.precision + np.diag(_of_masses(estimator)[active])
    variances, axes = np.linalg.eigh(inverse(precision[np.ix_(free, free)]))
    places = np.flatnonzero(active)[free]
    root = np.zeros((len(active), len(axes)))
    root[places] = estimator.prior.sd[places, None] * axes * np.sqrt(np.maximum(variances, 0))
    return StateSpace(
        parts=replace(parts, plant=replace(parts.plant, stops=estimator.stops)),
        root=root[active | estimator.parts.fixed],
        units=units,
        given=given,
        plant_sd=np.sqrt(estimator.noise.process),
        sensor_sd=np.sqrt(estimator.noise.sensor),
        changes=np.append(estimator.changes, np.ones(parts.actuator.size)),
        visited=np.vstack([estimator.path, estimator.data.driven(parts.actuator)[0]]),
    )


def _of_masses(estimator: Estimator) -> np.ndarray:
    """A precision for each parameter, which keeps the masses that are drawn positive.

    A joint that is hardly coupled moves alike if its mass and all its forces are scaled together,
    so the data leave that scale open.
    """
    parts, precision = estimator.parts, np.zeros(len(estimator.active))
    if (mechanics := parts.plant.mechanics) and not isinstance(mechanics, Multibody):
        terms = mechanics.lagrangian
        masses = ~terms.waves.any(axis=1) & (terms.pairs[:, 0] == terms.pairs[:, 1])
        parts.split(precision)["lagrangian"][masses] = (0.1 * (0.5 + terms.values[masses, 0])) ** -2
    return np.minimum(precision * estimator.prior.sd**2, 1e12)
