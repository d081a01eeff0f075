"""Each function draws on a matplotlib axis. The first line of its docstring is its caption."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fewtries.core import InputError, Trial
from fewtries.diagnosis.evidence import AHEAD, Evidence, held_out_errors
from fewtries.diagnosis.windows import rms
from fewtries.learning import Learner
from fewtries.report.bands import bands, shown
from fewtries.report.drawing import GOOD, OWN, PREDICTED, REAL, label, legend, limits
from fewtries.report.policies import policy as policy
from fewtries.report.policies import rollouts as rollouts

TRACED = "cost", "learning rate", "dropout", "monitoring signal"


def costs(axis: Any, learner: Learner) -> None:
    """The cost of each trial, real and as predicted before it."""
    table = [(r.number, r.cost, r.predicted_cost, r.careful) for r in learner.history]
    numbers, real, predicted, careful = np.array(table, float).reshape(-1, 4).T
    hollow = {"fillstyle": "none", "markersize": 9}
    axis.plot(numbers, real, "o-", color=REAL, label="real")
    axis.plot(numbers, predicted, "s--", color=PREDICTED, label="predicted", **hollow)
    if careful.any():
        axis.plot(numbers[careful > 0], real[careful > 0], "o", color=GOOD, label="careful trial")
    if len(real) and learner.history[0].own:
        axis.axhline(real[0], color=OWN, linestyle=":", label="the first controller")
    axis.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    label(axis, "trial", "mean cost")
    axis.legend()


def beside_own(axis: Any, learner: Learner) -> None:
    """The cost of each step, under the first controller and under the last learned one."""
    history, latest = learner.history, Evidence(learner).latest
    if not (latest and history[0].own):
        raise InputError(
            "beside_own needs a run that began from your own controller, and has tried a learned "
            "one since. Give the Learner `initial` or `explore`, and run two trials."
        )
    for record, colour, whose in [(history[0], OWN, "first"), (latest, PREDICTED, "learned")]:
        steps = learner.step_costs[history.index(record)]
        words = f"{whose}: trial {record.number}, mean {record.cost:.3g}"
        axis.plot(
            learner.problem.dt * np.arange(1, len(steps) + 1), steps, color=colour, label=words
        )
    label(axis, "seconds", "cost")
    axis.legend()


def trials(axis: Any, learner: Learner, name: str) -> None:
    """The last trials of one state, over the model's 95% band, with its limits in red."""
    space, found = learner.problem.state, bands(learner)
    (row,) = space.indices([name])
    for number, times in _end_to_end(axis, learner, {n: b.trial for n, b in found.items()}):
        band = found[number]
        values = band.trial.states[:, row].copy()
        values[~(np.abs(values) < 1e38)] = np.nan
        if name in space.angles:
            values[np.isfinite(values)] = np.unwrap(values[np.isfinite(values)])
        # A gap after each prediction keeps them apart.
        at, middle, half = (
            np.pad(x, [(0, 1), (0, 0)], constant_values=np.nan).T.ravel()
            for x in (
                times[band.steps],
                values[band.steps] + band.errors[:, row],
                1.96 * band.sd[:, row],
            )
        )
        axis.fill_between(at, middle - half, middle + half, color=PREDICTED, alpha=0.35)
        axis.plot(times, values, color=REAL, linewidth=1)
    limits(axis, space, name)
    label(axis, "seconds, trials end to end", name)


def actions(axis: Any, learner: Learner, name: str) -> None:
    """The last trials of one action, with its bounds in red."""
    space, found = learner.problem.action, shown(learner)
    (row,) = space.indices([name], "action")
    if learner.problem.shot:
        axis.plot([*found], [trial.actions[0, row] for trial in found.values()], "o", color=REAL)
        axis.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    for number, times in () if learner.problem.shot else _end_to_end(axis, learner, found):
        held = np.append(found[number].actions[:, row], found[number].actions[-1, row])
        held[~(np.abs(held) < 1e38)] = np.nan
        axis.plot(times, held, color=REAL, linewidth=1, drawstyle="steps-post")
    axis.update_datalim([(0, space.low[row]), (0, space.high[row])], updatex=False)
    axis.autoscale_view()
    limits(axis, space, name)
    label(axis, "trial" if learner.problem.shot else "seconds, trials end to end", name)


def _end_to_end(
    axis: Any, learner: Learner, found: Mapping[int, Trial]
) -> Iterator[tuple[int, np.ndarray]]:
    """Marks where each trial begins, and gives its number and the times of its states."""
    start = 0.0
    for number, trial in found.items():
        axis.axvline(start, color="0.8", linewidth=1)
        axis.text(start, 1.01, f" {number}", transform=axis.get_xaxis_transform(), color="0.4")
        yield number, start + learner.problem.dt * np.arange(len(trial.states))
        start += learner.problem.dt * len(trial.states)


def errors(axis: Any, learner: Learner) -> None:
    """The model's open-loop error by the horizon, as a share of each reading's spread."""
    problem = learner.problem
    names, shares = (
        (problem.measured, _flight_errors(learner))
        if problem.shot
        else (problem.moved, held_out_errors(learner)[: 4 * AHEAD])
    )
    worst = np.sort(np.argsort(-np.nansum(shares, axis=0))[:7])
    axis.plot(problem.dt * np.arange(1, len(shares) + 1), 100 * shares[:, worst])
    axis.set_ylim(bottom=0)
    if len(shares):
        legend(axis, [names[row] for row in worst])
    label(axis, "seconds ahead", "RMS error (%)" if problem.shot else "held-out RMS error (%)")


def _flight_errors(learner: Learner) -> np.ndarray:
    found, problem = bands(learner).values(), learner.problem
    longest = max(len(band.steps) for band in found)
    real, wrong = np.full((2, longest, len(problem.state), len(found)), np.nan)
    for k, band in enumerate(found):
        real[: len(band.steps), :, k] = band.trial.states[band.steps[:, 0]]
        wrong[: len(band.steps), :, k] = band.errors[..., 0]
    spread = np.ma.masked_invalid(real.swapaxes(0, 1).reshape(len(problem.state), -1)).std(axis=1)
    shares = rms(wrong, axis=2) / np.where(spread.filled(0) > 0, spread.filled(0), 1)
    return shares[:, list(problem.state.indices(problem.measured))]


def search(axis: Any, learner: Learner, what: str = "cost") -> None:
    """The last search, step by step."""
    column = 1 + TRACED.index(what)
    trace = learner.trace[np.isfinite(learner.trace[:, column])]
    axis.plot(trace[:, 0], trace[:, column], color=PREDICTED, marker="." if len(trace) < 50 else "")
    label(axis, "step of the search", what)


def curves(axis: Any, result: Mapping[str, Any], what: str = "success") -> None:
    """A sweep's learning curves, with 95% confidence intervals."""
    for setting in result["settings"]:
        counts = np.arange(1, len(means := setting[f"{what}_by_trial"]) + 1)
        (line,) = axis.plot(counts, means, "o-", label=setting["setting"])
        if interval := setting[f"{what}_interval_by_trial"]:
            axis.fill_between(counts, *np.transpose(interval), color=line.get_color(), alpha=0.2)
    axis.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    label(axis, "trials learned from", what)
    axis.legend()
