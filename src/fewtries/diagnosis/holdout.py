"""How well the model predicts recordings that it has not seen, beside simple models."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial, count, number
from fewtries.diagnosis import baselines, flights
from fewtries.diagnosis.windows import Windows, rms
from fewtries.dynamics import Shots
from fewtries.dynamics.arcs import arc_of
from fewtries.identification import Fit
from fewtries.learning import Recipe
from fewtries.learning.kinds import kind_of
from fewtries.learning.recipes import numerics

MODEL, BAND, WINDOWS = "model", 1.96, 100

Score = dict[str, Any]
"""Each model's `errors`; the `coverage` of the learned one's band, over so many `points`; and its
`delay`."""


def check(
    problem: Problem,
    recordings: Mapping[str, Sequence[Trial]],
    seconds: float | None = None,
    train: int | None = None,
    recipe: str | Recipe = "default",
) -> dict[str, Any]:
    """Hold each recording out in turn, or with `train`, all but the first so many.

    The error is the RMS of the states other than speeds, `seconds` ahead: by default 10 steps. With
    `math.inf` it is over all steps of a free run through each trial, after a warm-up. For a
    one-shot problem it is the distance at the event, predicted from the first `seconds`.
    """
    kind, steps = kind_of(problem, Recipe.of(recipe)), _steps_in(problem, seconds)
    names = list(recordings)
    if len(names) <= (1 if train is None else count(train, "train")):
        raise InputError("check needs a recording to learn from and another to predict. Give more.")
    for name in names:
        for trial in recordings[name]:
            problem.check(trial)
    folds = [([name], [n for n in names if n != name]) for name in names]
    rows = []
    for held, known in [(names[train:], names[:train])] if train else folds:
        trials = [trial for name in known for trial in recordings[name]]
        if not any(map(kind.teaches, trials)):
            raise InputError(f"There is nothing to learn from in {', '.join(known)}.")
        model, others = kind.fit(trials), [recordings[name] for name in held]
        with numerics():
            scores = (
                list(_flights(model, others, steps or 0))
                if problem.shot
                else [_stepwise(model, other, steps) for other in others]
            )
        rows += [{"recording": n, **score} for n, score in zip(held, scores, strict=True) if score]
    if not rows:
        raise InputError(
            f"No held-out recording has {steps or 2} steps in a row to use. Give fewer seconds, or "
            "longer recordings."
        )
    errors = {
        key: float(np.mean([row["errors"][key] for row in rows])) for key in rows[0]["errors"]
    }
    return {
        "seconds": steps * problem.dt if steps else inf,
        "errors": errors,
        "best_baseline": min((key for key in errors if key != MODEL), key=errors.__getitem__),
        "coverage": float(
            np.average([r["coverage"] for r in rows], weights=[r["points"] for r in rows])
        ),
        "recordings": rows,
    }


def _steps_in(problem: Problem, seconds: float | None) -> int | None:
    """None for a free run."""
    if seconds is None:
        return 10
    if not (isinstance(seconds, float) and seconds == inf):
        return max(round(number(seconds, "seconds", above=0) / problem.dt), 1)
    if problem.shot:
        raise InputError(
            "For one shot, seconds is how much of a flight is given, so it cannot be all of it. "
            "Give a part of the flight's time."
        )
    return None


def _stepwise(fit: Fit, trials: Sequence[Trial], steps: int | None) -> Score | None:
    if not trials or not len(data := fit.read(trials)):
        return None
    if not (windows := Windows.spread(data, steps, WINDOWS) if steps else Windows.whole(data)):
        return None
    mean, sd = windows.predict(fit)
    predictions = {MODEL: mean, **baselines.stepwise(fit, windows)}
    errors = {name: windows.errors(path) for name, path in predictions.items()}
    judged = np.s_[-1 if steps else 0 :, np.isin(data.problem.moved, data.problem.measured)]
    sizes = {name: float(rms((e * fit.model.units.scale)[judged])) for name, e in errors.items()}
    if np.isnan(sizes[MODEL]):
        return None
    inside = (np.abs(errors[MODEL]) <= BAND * sd)[np.isfinite(errors[MODEL])]
    return {
        "delay": round(fit.model.delay),
        "arx_order": fit.autoregression.order,
        "errors": sizes,
        "coverage": float(inside.mean()),
        "points": sum(map(len, trials)),
    }


def _flights(model: Shots, held: Sequence[Sequence[Trial]], steps: int) -> Iterator[Score | None]:
    problem = model.problem
    rows = list(problem.state.indices(problem.measured))
    wholes = {}
    for i, trials in enumerate(held):
        for arc in (arc_of(problem, trial) for trial in trials[:1]):
            if arc and arc.ending is not None and arc.steps[2] <= steps < arc.steps[-1]:
                wholes[i] = arc
    starts, scores = [arc.until(steps) for arc in wholes.values()], {}
    foreseen = flights.foresee(model, starts, np.random.default_rng(0)) if starts else []
    simple = flights.baselines(problem, model.arcs)
    for (i, whole), start, paths in zip(wholes.items(), starts, foreseen, strict=True):
        ends = {MODEL: np.median(problem.event.state(paths), axis=1)}
        ends |= {name: predict(start) for name, predict in simple.items()}
        later = (steps < whole.steps) & (whole.steps <= problem.steps)
        rest = paths[whole.steps[later]][:, rows]
        sd = np.hypot(rest.std(axis=2), model.flight.sensor_sd[rows].T)
        inside = np.abs(rest.mean(axis=2) - whole.readings[rows][:, later].T) <= BAND * sd
        sizes = {
            name: float(np.linalg.norm((end - whole.ending)[rows])) for name, end in ends.items()
        }
        scores[i] = {
            "delay": 0,
            "errors": sizes,
            "coverage": float(inside.mean()),
            "points": len(inside),
        }
    return map(scores.get, range(len(held)))
