"""What speaks for or against a run's model: its held-out errors, and real costs beside its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtries.core import Trial, complete
from fewtries.diagnosis.windows import Windows, rms
from fewtries.identification import Fit
from fewtries.learning import Learner, Record
from fewtries.learning.kinds import kind_of
from fewtries.learning.records import Unstored

AHEAD = 10
"""The steps after which a held-out error is judged."""

ACCURATE = 0.25
"""The most that it may be, as a share of the reading's spread, beyond the sensor's noise."""

NEAR = 0.1
"""Two costs are alike within this share of the costs' scale."""

PASS = 0.9
"""The share of tests that must reach the target."""


@dataclass(frozen=True)
class HeldOut:
    """The error of the reading that is predicted worst."""

    name: str
    share: float  # of the reading's spread
    seconds: float  # ahead
    accurate: bool

    def __str__(self) -> str:
        return (
            f"Its worst held-out error, {self.seconds:.3g} s ahead, is {self.share:.1%} of the "
            f"spread of {self.name!r}."
        )


@dataclass(frozen=True)
class Comparison:
    """A learned policy's predicted and real cost."""

    predicted: float
    real: float
    of: str  # where it ran
    agrees: bool

    def __str__(self) -> str:
        return f"It predicted {self.predicted:.3g} for {self.of}, which cost {self.real:.3g}."


def held_out_errors(learner: Learner) -> np.ndarray:
    """(steps ahead, readings): the RMS, as a share of each reading's spread.

    The default model has them for stretches of all trials. A baseline's is fitted again without
    the last trial, so it has none before the second.
    """
    fit, (*earlier, last) = learner.model, learner.trials
    if validation := fit.members[0].validation:
        errors, spread = validation.errors, validation.spread
    else:
        kind = kind_of(learner.problem, learner.recipe)
        if not (kind.teaches(last) and any(map(kind.teaches, earlier))):
            return np.zeros((0, len(fit.recording.path)))
        before = kind.fit(earlier)
        data = before.read([last])
        if not (windows := Windows.spread(data, min(AHEAD, data.ages.max(initial=1)), 32)):
            return np.zeros((0, len(fit.recording.path)))
        errors = windows.errors(windows.predict(before)[0])
        spread = before.read(learner.trials).path.std(axis=1, keepdims=True) + 1e-9
    # A window that runs away must not hide all the others.
    return rms(np.clip(errors / _without_turns(fit, spread), -2, 2), axis=2)


def noise_shares(fit: Fit) -> np.ndarray:
    """Each sensor's noise, as a share of its reading's spread. A model may blame its own errors on
    the sensors, so it is no more than the readings' third differences allow."""
    data = fit.recording
    rough = np.where(data.ages[3:] >= 3, np.diff(data.path, 3, axis=1), np.nan)
    noise = np.fmin(fit.model.sensor_sd, rms(rough, axis=1)[:, None] / np.sqrt(20))
    return (noise / _without_turns(fit, data.path.std(axis=1, keepdims=True) + 1e-9))[:, 0]


def _without_turns(fit: Fit, spread: np.ndarray) -> np.ndarray:
    return np.where(fit.recording.angles[:, None], np.minimum(spread, np.pi / 2), spread)


def replayed(learner: Learner, number: int, trial: Trial) -> np.ndarray | None:
    """(actions, steps), normalised: what the policy then on offer answers to a trial's states."""
    controller = learner.controller_of(number)
    if not controller or not complete(trial.states.T).all():
        return None
    # Through the law, since the controller would warn of each state outside its envelope.
    memory, actions = np.zeros(controller.law.size), []
    for state in trial.states[:-1]:
        action, memory = controller.law.act(memory, state)
        actions.append(action)
    return np.clip(actions, -1, 1).T


class Evidence:
    """Of a learner that is informed. Nothing here starts a search."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.problem, self.history = learner, learner.problem, learner.history
        self.kind = kind_of(learner.problem, learner.recipe)
        self.cost_known = not isinstance(self.kind.cost, Unstored)
        self.tests = [
            test for test in learner.tests if self.cost_known or "success" in test.notes
        ] * learner.searched

    @cached_property
    def held_out(self) -> HeldOut | None:
        problem = self.problem
        if problem.shot:
            return None
        errors = held_out_errors(self.learner)[: min(AHEAD, max(problem.steps // 4, 1))]
        if not np.isfinite(errors).any():
            return None
        steps = np.flatnonzero(np.isfinite(errors).any(axis=1))[-1] + 1
        shares = np.nan_to_num(errors[steps - 1])
        wrong = shares > ACCURATE + noise_shares(self.learner.model)
        row = int(np.argmax(shares * wrong if wrong.any() else shares))
        return HeldOut(problem.moved[row], float(shares[row]), steps * problem.dt, not wrong.any())

    @cached_property
    def latest(self) -> Record | None:
        """The last trial of a learned policy."""
        pairs = zip(reversed(self.history), reversed(self.learner.trials), strict=True)
        return next((record for record, trial in pairs if self._ran_policy(record, trial)), None)

    def _ran_policy(self, record: Record, trial: Trial) -> bool:
        """A trial has the forecast of the policy on offer, even if it is a log from elsewhere."""
        if record.predicted_cost is None or self.problem.shot:
            return record.predicted_cost is not None
        wanted = replayed(self.learner, record.number, trial := trial.until(30))
        logged = self.problem.action.normalise(trial.actions.T)
        return wanted is None or not np.median(np.abs(wanted - logged)) > 0.25

    @cached_property
    def comparison(self) -> Comparison | None:
        """Of the tests if there are any, and else of the `latest` trial."""
        costs = [self.learner.score(test) for test in self.tests if self.cost_known]
        if np.isfinite(costs).any():
            predicted, real = self.learner.forecast.cost, float(np.nanmean(costs))
            scatter = 2 * float(np.nanstd(costs) / np.sqrt(len(costs)))
            agrees = self._alike(predicted, real, scatter)
            return Comparison(predicted, real, "the tested policy", agrees)
        if not (record := self.latest) or np.isnan(record.cost):
            return None
        predicted = record.predicted_cost or 0
        # Where the start or the goal varies, so does the cost of a success.
        agrees = self._alike(predicted, record.cost, NEAR * self.scale * self.reached)
        return Comparison(
            predicted, record.cost, f"trial {record.number}", agrees and not record.mismatch
        )

    @cached_property
    def arrivals(self) -> list[bool]:
        """Which trials reached the target."""
        return list(map(self.arrived, self.learner.trials, self.learner.step_costs))

    @cached_property
    def passed(self) -> int:
        """How many of the tests reached the target."""
        return sum(map(self.arrived, self.tests))

    @cached_property
    def reached(self) -> bool:
        """Whether the tests reached the target, or without any, the last trial."""
        if self.tests:
            return self.passed >= PASS * len(self.tests)
        return self.arrivals[-1]

    def arrived(self, trial: Trial, costs: np.ndarray | None = None) -> bool:
        """Whether it succeeded or, if that was not noted, ended near the least cost."""
        if "success" in trial.notes or trial.failed:
            return bool(trial.notes.get("success")) and not trial.failed
        if costs is None:
            costs = self.kind.costs(trial)
        ending = costs[np.isfinite(costs)][-len(costs) // 5 :]
        return bool(len(ending) and ending.mean() - self._least < NEAR * self.scale)

    def _alike(self, one: float, other: float, slack: float) -> bool:
        return abs(one - other) <= NEAR * self.scale + slack

    @cached_property
    def scale(self) -> float:
        """The cost of being far from the target. For a cost without a ceiling it is that of the
        starts or of the first trial, since one trial that ran away would make any cost small."""
        if np.isfinite(self.kind.cost.ceiling) or not self._costs:
            return self.kind.cost.ceiling - self._least
        starts = [costs[0] for costs in self._costs]
        return float(max(np.median(starts), np.median(self._costs[0])) - self._least)

    @cached_property
    def _costs(self) -> list[np.ndarray]:
        known = [costs[np.isfinite(costs)] for costs in self.learner.step_costs]
        return [costs for costs in known if len(costs)]

    @cached_property
    def _least(self) -> float:
        return float(min([0, *map(np.min, self._costs)]))
