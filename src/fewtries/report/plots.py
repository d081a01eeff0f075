"""Each function draws on a matplotlib axis. The first line of its docstring is its caption."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from fewtries.core import Trial
from fewtries.diagnosis.windows import Windows
from fewtries.learning import Learner
from fewtries.learning.recipes import numerics

REAL, PREDICTED, GOOD, BAD = "#1f2937", "#2563eb", "#15803d", "#dc2626"
SHOWN, AHEAD = 6, 10
"""How many of the last trials are drawn, and how many steps each of their predictions runs."""
TRACED = "cost", "learning rate", "dropout", "monitoring signal"


def label(axis: Any, x: str, y: str) -> None:
    """Users' names stay text: a dollar sign starts no formula."""
    axis.set_xlabel(x[:40], parse_math=False)
    axis.set_ylabel(y[:40], parse_math=False)


def costs(axis: Any, learner: Learner) -> None:
    """The cost of each trial, real and as predicted before it."""
    numbers, real, predicted = (
        np.array([(r.number, r.cost, r.predicted_cost) for r in learner.history], float)
        .reshape(-1, 3)
        .T
    )
    axis.plot(numbers, real, "o-", color=REAL, label="real")
    axis.plot(
        numbers,
        predicted,
        "s--",
        color=PREDICTED,
        fillstyle="none",
        markersize=9,
        label="predicted",
    )
    axis.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    label(axis, "trial", "mean cost")
    axis.legend()


def trials(axis: Any, learner: Learner, name: str) -> None:
    """The last trials of one state, over the model's 95% band."""
    (row,), dt, start = learner.problem.state.indices([name]), learner.problem.dt, 0.0
    angle = name in learner.problem.state.angles
    for record, trial in list(zip(learner.history, learner.trials, strict=True))[-SHOWN:]:
        steps, _, errors, sd = _bands(learner, learner.model, id(trial))
        values = trial.states[
            : steps.max(initial=learner.problem.steps * (not learner.problem.shot)) + 1, row
        ].copy()
        if angle:
            values[np.isfinite(values)] = np.unwrap(values[np.isfinite(values)])
        # A gap after each prediction keeps them apart.
        times, middle, half = (
            np.pad(x.astype(float), [(0, 1), (0, 0)], constant_values=np.nan).T.ravel()
            for x in (steps, values[steps] + errors[:, row], 1.96 * sd[:, row])
        )
        axis.fill_between(
            start + dt * times,
            middle - half,
            middle + half,
            color=PREDICTED,
            alpha=0.35,
            edgecolor=PREDICTED,
        )
        axis.plot(start + dt * np.arange(len(values)), values, color=REAL, linewidth=1)
        axis.axvline(start, color="0.8", linewidth=1)
        axis.text(
            start, 1.01, f" {record.number}", transform=axis.get_xaxis_transform(), color="0.4"
        )
        start += dt * len(values)
    label(axis, "seconds, trials end to end", name)


def errors(axis: Any, learner: Learner) -> None:
    """The model's error by how far ahead it predicts, as a share of each state's spread."""
    problem = learner.problem
    bands = [_bands(learner, learner.model, id(trial))[1:3] for trial in learner.trials[-SHOWN:]]
    longest = max(len(real) for real, _ in bands)
    real, wrong = (
        np.concatenate(
            [
                np.pad(x, [(0, longest - len(x)), (0, 0), (0, 0)], constant_values=np.nan)
                for x in part
            ],
            axis=2,
        )
        for part in zip(*bands, strict=True)
    )
    names = problem.measured[:7]
    for row in problem.state.indices(names):
        squares = np.ma.masked_invalid(wrong[:, row] ** 2)
        values = np.ma.masked_invalid(real[:, row])
        shares = 100 * np.ma.sqrt(squares.mean(axis=1)) / (values.std() or 1)
        axis.plot(problem.dt * np.arange(1, longest + 1), shares, marker=".")
    for text in axis.legend(axis.lines, [f" {name[:24]}" for name in names]).get_texts():
        text.set_parse_math(False)
    label(axis, "seconds ahead", "RMS error (%)")


def search(axis: Any, learner: Learner, what: str = "cost") -> None:
    """The last search, step by step."""
    column = 1 + TRACED.index(what)
    trace = learner.trace[np.isfinite(learner.trace[:, column])]
    axis.plot(trace[:, 0], trace[:, column], color=PREDICTED, marker="." if len(trace) < 50 else "")
    label(axis, "step of the search", what)


def policy(axis: Any, learner: Learner, action: int = 0) -> None:
    """The policy over the two inputs that move it most, with the others as the last trial ended."""
    problem, controller = learner.problem, learner.last_controller
    assert controller
    names, rows = problem.seen, list(problem.state.indices(problem.seen))
    seen = np.ma.masked_invalid(np.vstack([trial.states for trial in learner.trials[-2:]])[:, rows])
    for k in (k for k, name in enumerate(names) if name in problem.state.angles):
        seen[:, k] %= 2 * np.pi
    low, high = seen.min(axis=0).filled(0), seen.max(axis=0).filled(1)
    if problem.shot:
        low, high = np.array([[goal.low, goal.high] for goal in problem.goals.values()]).T
    high, base = (
        np.where(high > low, high, low + 1),
        (low + high) / 2 if problem.shot else seen[-1].filled(0),
    )

    def surface(*varied: int, n: int) -> tuple[list[np.ndarray], np.ndarray]:
        grids = np.meshgrid(*[np.linspace(low[k], high[k], n) for k in varied])
        states = np.tile(base[:, None], grids[0].size)
        states[list(varied)] = [grid.ravel() for grid in grids]
        return list(grids), controller.first_actions(states)[action].reshape(grids[0].shape)

    first, *second = sorted(
        np.argsort([-np.ptp(surface(k, n=15)[1]) for k in range(len(names))], kind="stable")[:2]
    )
    grids, actions = surface(first, *second, n=48)
    if not second:
        axis.plot(grids[0], actions, color=PREDICTED)
        return label(axis, names[first], problem.action.names[action])
    extent = [low[first], high[first], low[second[0]], high[second[0]]]
    picture = axis.imshow(
        actions,
        extent=extent,
        origin="lower",
        aspect="auto",
        cmap="coolwarm",
        interpolation="bilinear",
    )
    axis.figure.colorbar(picture, ax=axis).set_label(
        problem.action.names[action][:40], parse_math=False
    )
    axis.plot(seen[:, first], seen[:, second[0]], ".", color=REAL, markersize=3)
    label(axis, names[first], names[second[0]])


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


@lru_cache(2 * SHOWN)
def _bands(learner: Learner, model: Any, trial_id: int) -> tuple[np.ndarray, ...]:
    """A trial's predictions: their steps (ahead, n); and the readings, errors and sds there."""
    problem, trial = learner.problem, next(t for t in learner.trials if id(t) == trial_id)
    with numerics():
        if problem.shot:
            return _flight_band(model, trial)
        windows = Windows.tiling(
            problem, trial, min(AHEAD, max(len(trial) // 2, 1)), model.memory.delay
        )
        mean, sd = (
            windows.predict(model, 32)
            if len(windows)
            else np.zeros((2, len(windows.times) - 1, len(problem.state), 0))
        )
    steps = windows.times[1:]
    return steps, trial.states[steps].swapaxes(1, 2), windows.errors(mean), sd


def _flight_band(model: Any, trial: Trial) -> tuple[np.ndarray, ...]:
    found = [k for k, arc in enumerate(model.arcs) if arc.trial is trial]
    if not found:
        return np.zeros((0, 1), int), *np.zeros((3, 0, trial.states.shape[1], 1))
    steps, (luck, shifts) = model.arcs[found[0]].steps, model.luck(np.random.default_rng(0), 64)
    paths = model.flight.fly(model.firsts[:, found] + shifts, luck, steps[-1])[steps]
    real = trial.states[steps, :, None]
    sd = np.hypot(paths.std(axis=2, keepdims=True), model.flight.sensor_sd)
    return steps[:, None], real, paths.mean(axis=2, keepdims=True) - real, sd
