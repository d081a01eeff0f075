"""How well the model predicts recordings that it has not seen, beside simple models."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Trial, count, number
from fewtries.diagnosis import baselines, flights
from fewtries.diagnosis.windows import Windows
from fewtries.dynamics.arcs import arc_of
from fewtries.learning import Recipe
from fewtries.learning.kinds import Kind, kind_of
from fewtries.learning.recipes import numerics

MODEL, BAND, WINDOWS = "model", 1.96, 100

Score = tuple[dict[str, float], float, int]
"""Each model's error; and the share of a number of points that the learned one's band holds."""


def check(
    problem: Problem,
    recordings: Mapping[str, Sequence[Trial]],
    seconds: float | None = None,
    train: int | None = None,
    recipe: str | Recipe = "default",
) -> dict[str, Any]:
    """Hold each recording out in turn, or with `train`, all but the first so many.

    The error is the RMS of the states other than speeds, `seconds` ahead: by default 10 steps. For
    a one-shot problem it is the distance at the event, predicted from the first `seconds`.
    """
    kind = kind_of(problem, Recipe.of(recipe))
    steps = (
        10 if seconds is None else max(round(number(seconds, "seconds", above=0) / problem.dt), 1)
    )
    names = list(recordings)
    if len(names) <= (1 if train is None else count(train, "train")):
        raise InputError("check needs a recording to learn from and another to predict. Give more.")
    folds = [([name], [n for n in names if n != name]) for name in names]
    rows = []
    for held, known in [(names[train:], names[:train])] if train else folds:
        trials = [trial for name in known for trial in recordings[name]]
        if not any(map(kind.teaches, trials)):
            raise InputError(f"There is nothing to learn from in {', '.join(known)}.")
        model, score = kind.fit(trials), _flights if problem.shot else _steps
        with numerics():
            scores = list(score(kind, model, trials, [recordings[name] for name in held], steps))
        for name, found in zip(held, scores, strict=True):
            if found:
                entry = dict(zip(("errors", "coverage", "points"), found, strict=True))
                rows.append({"recording": name, "delay": kind.memory(model).delay, **entry})
    if not rows:
        raise InputError(
            f"No held-out recording has {steps} steps in a row to use. Give fewer seconds."
        )
    errors = {
        key: float(np.mean([row["errors"][key] for row in rows])) for key in rows[0]["errors"]
    }
    return {
        "seconds": steps * problem.dt,
        "errors": errors,
        "best_baseline": min((key for key in errors if key != MODEL), key=errors.__getitem__),
        "coverage": float(
            np.average([r["coverage"] for r in rows], weights=[r["points"] for r in rows])
        ),
        "recordings": rows,
    }


def _steps(
    kind: Kind, model: Any, known: Sequence[Trial], held: Sequence[Sequence[Trial]], steps: int
) -> Iterator[Score | None]:
    problem = kind.problem
    judged = list(problem.state.indices(problem.measured))
    moving = list(problem.state.indices(problem.physical))
    for trials in held:
        if not (windows := Windows.of(problem, trials, steps, model.memory.delay, WINDOWS)):
            yield None
            continue
        mean, sd = windows.predict(model)
        predictions = {MODEL: mean, **baselines.stepwise(problem, known, windows)}
        errors = {name: windows.errors(path) for name, path in predictions.items()}
        inside = (np.abs(errors[MODEL]) <= BAND * sd)[:, moving]
        sizes = {name: float(np.sqrt(np.mean(e[-1, judged] ** 2))) for name, e in errors.items()}
        yield sizes, float(inside.mean()), sum(map(len, trials))


def _flights(
    kind: Kind, model: Any, known: Sequence[Trial], held: Sequence[Sequence[Trial]], steps: int
) -> Iterator[Score | None]:
    problem = kind.problem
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
        scores[i] = sizes, float(inside.mean()), len(inside)
    return map(scores.get, range(len(held)))
