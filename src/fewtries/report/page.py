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
from fewtries.diagnosis.evidence import AHEAD, Evidence
from fewtries.identification.comparison import Parameter, parameters
from fewtries.learning import Learner
from fewtries.logs import write_table
from fewtries.report import plots, policies
from fewtries.report.animation import Sketch, animate

MOST_PLOTS = 8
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
        summary=learner.informed and learner.summary,
        parameters=_identified(learner),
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


def _identified(learner: Learner) -> list[Parameter]:
    filed = learner.problem.robot and learner.informed and learner.model.filed
    return list(parameters(filed, learner.problem)) if filed else []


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
    actions = [draw(plots.actions, learner, name) for name in problem.action.names[:MOST_PLOTS]]
    bounds = f"Their bounds are in red.{_first(problem.action.names, 'actions')}"
    if problem.rewarded:
        return [
            Section("Cost", [_bound(plots.costs, learner)]),
            Section("Actions", actions, bounds),
        ]
    names = problem.measured if problem.shot else problem.physical
    restart = (
        "from each flight's first state"
        if problem.shot
        else f"restarted from its estimate of the state every {AHEAD} steps"
    )
    traced = [
        w for i, w in enumerate(plots.TRACED, 1) if np.isfinite(learner.trace[:, i]).sum() > 1
    ]
    return [
        Section(
            "Cost and model error", [_bound(plots.costs, learner), _bound(plots.errors, learner)]
        ),
        _beside_own(learner),
        Section("The task", own),
        Section(
            "Trials over their predicted bands",
            [draw(plots.trials, learner, name) for name in names[:MOST_PLOTS]],
            "Readings in black, and limits in red. In blue, the 95% band of the model that was "
            f"fitted to them, {restart}.{_first(names, 'states')}",
        ),
        Section("Actions", actions, bounds),
        Section("The policy", _policy(learner)),
        Section("The last search", [draw(plots.search, learner, what) for what in traced]),
    ]


def _first(names: Sequence[str], what: str) -> str:
    return f" These are the first {MOST_PLOTS} {what}." * (len(names) > MOST_PLOTS)


def _beside_own(learner: Learner) -> Section:
    first, title = learner.history[0], "Beside the first controller"
    if not (first.own and (latest := Evidence(learner).latest)):
        return Section(title, [])
    return Section(
        title,
        [] if learner.problem.shot else [_bound(plots.beside_own, learner)],
        f"The controller that the run began from cost {first.cost:.3g}, with any excitation that "
        f"was added to it. The learned one cost {latest.cost:.3g} in trial {latest.number}.",
    )


def _policy(learner: Learner) -> list[Callable[[Any], None]]:
    if not (learner.last_controller and learner.problem.seen):
        return []
    panels, caption = [], policies.PORTRAIT if policies.remembers(learner) else policies.MAP
    for row, name in enumerate(learner.problem.action.names[:2]):
        panels.append(_bound(plots.policy, learner, row, caption=caption))
        panels += [_bound(plots.rollouts, learner, name)] * (not learner.problem.shot)
    return panels


def _figure(panel: Callable[[Any], None]) -> tuple[str, str]:
    """The caption, and the picture as a data URL."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(5, 3.1))
        figure.subplots_adjust(0.15, 0.15, 0.93, 0.93)
        panel(figure.subplots())
        figure.savefig(content := io.BytesIO(), format="svg", dpi=170, metadata={"Date": None})
    return (
        panel.__doc__ or "",
        f"data:image/svg+xml;base64,{b64encode(content.getvalue()).decode()}",
    )
