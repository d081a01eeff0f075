"""What all plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewtries.core import Space

REAL, PREDICTED, GOOD, BAD, OWN = "#1f2937", "#2563eb", "#15803d", "#dc2626", "#b45309"


def label(axis: Any, x: str, y: str) -> None:
    """Users' names stay text: a dollar sign starts no formula."""
    axis.set_xlabel(x[:40], parse_math=False)
    axis.set_ylabel(y[:40], parse_math=False)


def legend(axis: Any, names: Sequence[str]) -> None:
    """Of the axis's lines."""
    for text in axis.legend(axis.lines, [f" {name[:24]}" for name in names]).get_texts():
        text.set_parse_math(False)


def limits(axis: Any, space: Space, name: str) -> None:
    """Dashed lines. One so far away that it would flatten the plot is named in a corner."""
    (row,), (bottom, top) = space.indices([name]), axis.get_ylim()
    for limit, height in ((space.low[row], 0.01), (space.high[row], 0.94)):
        if abs(limit - (top + bottom) / 2) < 5 * (top - bottom):
            axis.axhline(limit, color=BAD, linestyle="--", linewidth=1)
        elif np.isfinite(limit):
            words = f"limit at {limit:.4g}"
            axis.text(1, height, words, transform=axis.transAxes, ha="right", color=BAD)
