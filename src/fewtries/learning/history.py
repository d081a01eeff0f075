"""Each trial's real cost beside the predicted one."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewtries.core import InputError, Problem, Trial
from fewtries.costs import has_function
from fewtries.learning.kinds import Kind
from fewtries.learning.run import Run
from fewtries.search import Forecast

logger = logging.getLogger("fewtries")


@dataclass(frozen=True)
class Record:
    """How a trial went. Costs are means over its steps."""

    number: int
    steps: int
    failed: bool
    left_out: int  # steps that a missing reading keeps from the model
    cost: float
    predicted_cost: float | None  # None unless the trial tried a learned policy
    risk: float | None  # the predicted chance of a violation
    mismatch: bool  # whether it went far worse, or far better, than the model thought possible
    careful: bool = False  # whether it stood in for a policy that was too risky, or idle
    own: bool = False  # whether it is that of a user's controller, with which the run began

    @property
    def far_worse(self) -> bool:
        """Whether it cost far more than predicted."""
        return self.mismatch and self.cost > (self.predicted_cost or 0)

    @property
    def notes(self) -> list[str]:
        way = "worse" if self.far_worse else "better"
        notes = {
            "a careful trial, since the best policy was too risky or too timid": self.careful,
            f"failed after {self.steps} steps": self.failed,
            f"{self.left_out} steps left out for missing readings": 0 < self.left_out < self.steps,
            "no whole step, or no free flight, was seen": self.left_out == self.steps,
            f"mismatch: far {way} than predicted, so the model was wrong": self.mismatch,
        }
        return [note for note, applies in notes.items() if applies]


def mean_cost(problem: Problem, trial: Trial, costs: np.ndarray, worst: float) -> float:
    """The mean of a trial's `costs`. A failed trial pays `worst` for each step that it missed."""
    missed = max(problem.steps - len(trial), 0) if trial.failed else 0
    known = np.append(costs[np.isfinite(costs)], np.full(missed, worst))
    return float(known.mean()) if len(known) else np.nan


def extremes(costs: Sequence[np.ndarray], ceiling: float) -> tuple[float, float]:
    """The least cost of a step, and the greatest: the cost's `ceiling`, if it has one."""
    known = np.concatenate([[], *costs])
    known = known[np.isfinite(known)] if np.isfinite(known).any() else np.zeros(1)
    return known.min(), ceiling if np.isfinite(ceiling) else known.max()


def check_costs(kind: Kind, run: Run) -> None:
    """Refuse, and close, a run whose stored costs are not those of this cost function."""
    for entry in (
        run.entries.values() if has_function(kind.problem.cost) or kind.problem.robot else ()
    ):
        if not np.allclose(kind.costs(entry.trial), entry.costs, 1e-6, 1e-12, True):
            run.close()
            raise InputError(
                "The cost has changed: it scores the run's trials differently now. Restore it, or "
                "take the run over in another folder: see take_over."
            )


def record(kind: Kind, run: Run, number: int, best: float, worst: float) -> Record:
    entry = run.entries[number]
    problem, trial, forecast = kind.problem, entry.trial, entry.forecast
    cost = mean_cost(problem, trial, entry.costs, worst)
    whole = trial.failed or problem.shot or len(trial) >= problem.steps
    return Record(
        number,
        len(trial),
        trial.failed,
        kind.left_out(trial),
        cost,
        *((forecast.cost, forecast.risk) if forecast else (None, None)),
        mismatch=bool(forecast and whole and _mismatch(forecast, cost, worst - best)),
        careful=any(s.careful and s.careful[1] == forecast for s in run.solutions.values()),
        own=number == 1 and bool(run.manifest.get("explore")),
    )


def _mismatch(forecast: Forecast, cost: float, span: float) -> bool:
    """A tenth of the cost's `span` is allowed, so that a small miss of a very sure model is no
    alarm. Rollouts that run away give an sd that would excuse anything."""
    return abs(cost - forecast.cost) > np.fmin(2 * forecast.sd, span / 2) + span / 10


def warn(problem: Problem, told: Record) -> None:
    """Log whatever the user should know of a new trial."""
    if told.mismatch:
        logger.warning(
            "Trial %d cost %.3g, where the model predicted %.3g: a mismatch. That is usual in "
            "early trials. If it lasts, see what `fewtries report` or `diagnose` says.",
            *(told.number, told.cost, told.predicted_cost),
        )
    if told.left_out:
        logger.warning(
            "Trial %d: %d steps lack a reading and are left out.", told.number, told.left_out
        )
    if told.steps == problem.duration != problem.steps and not told.failed:
        logger.warning(
            "The trial has %d steps, and duration is %d. But duration is in seconds, so it "
            "asks for %d steps. If you meant steps, give duration=%g.",
            *(told.steps, told.steps, problem.steps, told.steps * problem.dt),
        )
