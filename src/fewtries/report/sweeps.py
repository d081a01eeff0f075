"""A sweep's table and its learning curves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fewtries.logs import write_table
from fewtries.report import plots

TABLE, CURVES = "table.csv", "curves.png"


def write_sweep(result: Mapping[str, Any], folder: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4))
    figure.subplots_adjust(0.08, 0.15, 0.98, 0.95, wspace=0.25)
    for axis, what in zip(figure.subplots(1, 2), ("success", "cost"), strict=True):
        plots.curves(axis, result, what)
    figure.savefig(folder / CURVES, dpi=110)
    rows = [
        [
            setting["setting"],
            k + 1,
            len(setting["seeds"]),
            solved,
            *_mean(setting, "success", k),
            *_mean(setting, "cost", k),
        ]
        for setting in result["settings"]
        for k, solved in enumerate(setting["solved_by_trial"])
    ]
    means = [f"{what}{end}" for what in ("success", "cost") for end in ("", "_low", "_high")]
    write_table(folder / TABLE, ["setting", "trials", "seeds", "solved", *means], rows)


def _mean(setting: Mapping[str, Any], what: str, k: int) -> list:
    interval = setting[f"{what}_interval_by_trial"]
    return [setting[f"{what}_by_trial"][k], *(interval[k] if interval else ["", ""])]
