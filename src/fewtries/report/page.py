"""One HTML file that needs no network."""

import io
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.diagnosis import Verdict, diagnose
from fewtries.learning import Learner
from fewtries.logs import write_table
from fewtries.report import plots
from fewtries.report.animation import Sketch, animate

MOST_STATES = 8
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 9.5,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Section:
    title: str
    panels: Sequence[Callable[[Any], None]]  # each draws on an axis; its docstring is its caption
    note: str = ""


def write_report(
    learner: Learner,
    path: str | PathLike[str],
    panels: Sequence[Callable[[Any, Learner], None]] = (),
    sketch: Sketch | None = None,
    title: str = "Run report",
    stages: Mapping[str, Learner] | None = None,
) -> dict[str, Verdict]:
    """The page, and beside it the trials as CSV. Each of `panels` gets an axis and the learner.

    `stages` are all the learners of a course: each gets a verdict, and those are returned.
    """
    from jinja2 import Environment

    problem, path = learner.problem, Path(path)
    sections = _sections(learner, [_bound(panel, learner) for panel in panels])
    template = Environment(autoescape=True).from_string(
        files("fewtries.report").joinpath("page.html").read_text("utf-8")
    )
    verdicts = {name: diagnose(each) for name, each in (stages or {"": learner}).items()}
    page = template.render(
        title=title,
        problem=problem,
        verdicts=verdicts,
        history=list(zip(learner.history, learner.trials, strict=True)),
        sections=[
            (section, [_figure(panel) for panel in section.panels])
            for section in sections
            if section.panels or section.note
        ],
        animation=animate(problem, learner.trials[-1], sketch) if learner.trials else {},
    )
    path.write_text(page, encoding="utf-8")
    rows = (
        [record.number, step * problem.dt, *state, *action]
        for record, trial in zip(learner.history, learner.trials, strict=True)
        for step, (state, action) in enumerate(
            zip(trial.states.tolist(), [*trial.actions.tolist(), []], strict=True)
        )
    )
    write_table(
        path.with_suffix(".csv"),
        ["trial", "time", *problem.state.names, *problem.action.names],
        rows,
    )
    return verdicts


def _bound(
    plot: Callable[..., None], learner: Learner, *more: Any, caption: str | None = None
) -> Callable[[Any], None]:
    def panel(axis: Any) -> None:
        plot(axis, learner, *more)

    panel.__doc__ = (
        (getattr(plot, "func", plot).__doc__ or "").partition("\n")[0]
        if caption is None
        else caption
    )
    return panel


def _sections(learner: Learner, own: list[Callable[[Any], None]]) -> list[Section]:
    if not learner.informed:
        return []
    problem, draw = learner.problem, partial(_bound, caption="")
    names = problem.measured if problem.shot else problem.physical
    restart = (
        "from each flight's first state"
        if problem.shot
        else f"restarted from a reading every {plots.AHEAD} steps at most"
    )
    traced = {
        what: np.isfinite(learner.trace[:, i]).any() for i, what in enumerate(plots.TRACED, 1)
    }
    unused = [what for what in traced if not traced[what]]
    controller = learner.last_controller and problem.seen
    return [
        Section(
            "Cost and model error", [_bound(plots.costs, learner), _bound(plots.errors, learner)]
        ),
        Section("The task", own),
        Section(
            "Trials over their predicted bands",
            [draw(plots.trials, learner, name) for name in names[:MOST_STATES]],
            "Readings in black. In blue, the 95% band of the model that was fitted to them, "
            f"{restart}."
            + f" These are the first {MOST_STATES} states."
            * (len(names) > MOST_STATES),
        ),
        Section(
            "The last search",
            [draw(plots.search, learner, what) for what in traced if traced[what]],
            f"This search has no {' and no '.join(unused)}." if 0 < len(unused) < 4 else "",
        ),
        Section(
            "The policy",
            [
                _bound(plots.policy, learner, i)
                for i in range(min(len(problem.action), 2))
                if controller
            ],
        ),
    ]


def _figure(panel: Callable[[Any], None]) -> tuple[str, str]:
    """The caption, and the picture as a data URL."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(5, 3.1))
        figure.subplots_adjust(0.15, 0.15, 0.93, 0.93)
        panel(figure.subplots())
        figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None})
    return (
        panel.__doc__ or "",
        f"data:image/svg+xml;base64,{b64encode(content.getvalue()).decode()}",
    )
