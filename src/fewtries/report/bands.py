"""What the model predicts of the trials that it was fitted to, in the user's units."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fewtries.core import Trial
from fewtries.diagnosis.evidence import AHEAD
from fewtries.diagnosis.windows import Windows
from fewtries.dynamics import Shots
from fewtries.identification import Fit, Recording
from fewtries.learning import Learner
from fewtries.learning.recipes import numerics

SHOWN = 6
"""How many of the last trials are drawn."""


@dataclass(frozen=True)
class Band:
    """Of one trial. Tables are (steps ahead, states, predictions), and NaN where none is made."""

    trial: Trial  # as far as it is drawn
    steps: np.ndarray  # (steps ahead, predictions)
    errors: np.ndarray
    sd: np.ndarray


def bands(learner: Learner) -> dict[int, Band]:
    """Of the last trials, by their numbers."""
    return _bands(learner, learner.model)


def shown(learner: Learner) -> dict[int, Trial]:
    """The last trials, by their numbers. A long log is cut."""
    pairs = list(zip(learner.history, learner.trials, strict=True))[-SHOWN:]
    steps = max(learner.problem.steps, 400)
    return {r.number: t if learner.problem.shot else t.until(steps) for r, t in pairs}


@lru_cache(1)
def _bands(learner: Learner, model: Any) -> dict[int, Band]:
    band = _of_flight if learner.problem.shot else _of_steps
    with numerics():
        return {number: band(model, trial) for number, trial in shown(learner).items()}


def _none(trial: Trial) -> Band:
    return Band(trial, np.zeros((0, 1), int), *np.zeros((2, 0, trial.states.shape[1], 1)))


def _of_steps(fit: Fit, trial: Trial) -> Band:
    problem, data = fit.recording.problem, fit.read([trial])
    trial = Recording.without_wild(problem, trial)  # One would flatten the plot.
    if not len(data) or not (windows := Windows.tiling(data, AHEAD)):
        return _none(trial)
    mean, sd = windows.predict(fit)
    tables = np.full((2, AHEAD, len(problem.state), len(windows)), np.nan)
    rows = list(problem.state.indices(problem.moved))
    tables[:, :, rows] = np.array([windows.errors(mean), sd]) * fit.model.units.scale
    return Band(trial, data.origins[1, windows.times[1:]], *tables)


def _of_flight(model: Shots, trial: Trial) -> Band:
    found = [k for k, arc in enumerate(model.arcs) if arc.trial is trial]
    if not found:
        return _none(trial)
    steps, (luck, shifts) = model.arcs[found[0]].steps, model.luck(np.random.default_rng(0), 64)
    paths = model.flight.fly(model.firsts[:, found] + shifts, luck, steps[-1])[steps]
    errors = paths.mean(axis=2, keepdims=True) - trial.states[steps, :, None]
    sd = np.hypot(paths.std(axis=2, keepdims=True), model.flight.sensor_sd)
    return Band(trial.until(int(steps[-1])), steps[:, None], errors, sd)
