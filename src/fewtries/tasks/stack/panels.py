"""The tower's plots, for the report."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np

from fewtries.core import Trial
from fewtries.learning import Learner
from fewtries.report.drawing import BAD, GOOD, PREDICTED, label
from fewtries.scenes.stack import BLOCK, COLOURS, TOWER
from fewtries.tasks.stack.setup import GAP

Blocks = Mapping[str, tuple[list[Trial], list[Trial]]]
"""For each block: its own training trials, and its last tests."""


def paths(axis: Any, blocks: Blocks) -> None:
    """The paths of each block from the side: training in dashes, and tests solid."""
    for level, colour in enumerate(np.array(COLOURS) / 255):
        corners = (
            100 * BLOCK * np.array([[-0.5, 0.5, 0.5, -0.5], [level, level, level + 1, level + 1]])
        )
        axis.fill(*corners, color=colour, alpha=0.25, linewidth=0)
    for colour, (training, tests) in zip(
        np.array(COLOURS[1:]) / 255, blocks.values(), strict=False
    ):
        for trials, style in [(training[-5:], "--"), (tests[:3], "-")]:
            for trial in trials:
                axis.plot(
                    *100 * (trial.states[:, 1:3] - [TOWER[1], 0]).T,
                    style,
                    color=colour,
                    linewidth=0.9,
                )
    axis.set_aspect("equal", "datalim")
    label(axis, "beside the tower (cm)", "height (cm)")


def outcomes(axis: Any, blocks: Blocks) -> None:
    """For each block: collisions in training, and deposits in training and in the last tests."""
    places = np.arange(len(blocks))
    bars = [
        (0, "collision", "training collisions", BAD),
        (0, "success", "training deposits", PREDICTED),
        (1, "success", "test deposits", GOOD),
    ]
    for k, (which, note, name, colour) in enumerate(bars):
        groups = [
            [t.notes[note] for t in pair[which] if note in t.notes] for pair in blocks.values()
        ]
        drawn = axis.bar(
            places + 0.28 * (k - 1),
            [100 * np.mean(g or 0) for g in groups],
            0.26,
            color=colour,
            label=name,
        )
        axis.bar_label(drawn, [f"{sum(g):.0f}/{len(g)}" if g else "" for g in groups], fontsize=6.5)
    axis.set(xticks=places, xticklabels=list(blocks), ylim=(0, 135), yticks=range(0, 101, 25))
    axis.legend(ncols=3, fontsize=7.5, loc="upper center", columnspacing=0.8, handlelength=1)
    label(axis, "", "share of trials (%)")


def sketch(level: int | None, state: np.ndarray) -> list:
    """From the side: the tower, and the held block."""
    below = level or round((state[3] - GAP) / BLOCK - 0.5)
    square = BLOCK / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    centres = [state[1:3], *[(TOWER[1], (k + 0.5) * BLOCK) for k in range(below)]]
    return [square + centre for centre in centres]


def _alone(panel: Callable[[Any, Blocks], None]) -> Callable[[Any, Learner], None]:
    return wraps(panel)(lambda axis, learner: panel(axis, {"": (learner.trials, learner.tests)}))


PANELS = paths, outcomes
OF_ONE = tuple(map(_alone, PANELS))
