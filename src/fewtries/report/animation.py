"""The last trial as SVG paths, one for each step."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from fewtries.core import Problem, Trial

FRAMES, WIDTH, HEIGHT, ROW = 300, 400, 220, 22

Sketch = Callable[[np.ndarray], Sequence[Any]]
"""From a state to lines, each a list of (x, y) points."""


def animate(problem: Problem, trial: Trial, sketch: Sketch | None) -> dict[str, Any]:
    """A gauge for each state and action that was read, under the task's `sketch` if it has one."""
    table = np.hstack([trial.states, np.vstack([trial.actions, trial.actions[-1:]])])
    read = np.isfinite(table).any(axis=0)
    steps = np.flatnonzero(np.isfinite(table[:, read]).all(axis=1))
    steps = steps[:: -(-len(steps) // FRAMES) or 1]
    if not len(steps):
        return {}
    names = list(compress([*problem.state.names, *problem.action.names], np.ravel(read)))
    table, top = table[steps][:, read], HEIGHT if sketch else 0
    spans = np.ptp(table, axis=0)
    places = 160 + 170 * (table - table.min(axis=0)) / np.where(spans > 0, spans, 1)
    rows = top + ROW * (np.arange(len(names)) + 0.7)
    frames = [[[(x, y - 6), (x, y + 6)] for x, y in zip(row, rows, strict=True)] for row in places]
    if sketch:
        drawn = [
            [np.array(line, float) * [1, -1] for line in sketch(state)]
            for state in trial.states[steps]
        ]
        points = np.vstack([line for lines in drawn for line in lines])
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        zoom = 0.9 / max(np.max(np.ptp(points, axis=0) / [WIDTH, HEIGHT]), 1e-12)
        for frame, lines in zip(frames, drawn, strict=True):
            frame += [(line - middle) * zoom + [WIDTH / 2, HEIGHT / 2] for line in lines]  # pyright: ignore
    return {
        "height": top + ROW * (len(names) + 0.5),
        "gauges": list(zip(names, rows.round(1).tolist(), strict=True)),
        "data": {
            "times": (steps * problem.dt).round(4).tolist(),
            "paths": [
                "".join("M" + "L".join(f"{x:.1f},{y:.1f}" for x, y in line) for line in frame)
                for frame in frames
            ],
            "values": [[f"{value:.4g}" for value in row] for row in table],
        },
    }
