"""Draws the README's picture from fresh runs: python -m benchmarks.picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewtries import tasks
from fewtries.report.drawing import GOOD

SEED = 500


def strobe(name: str, stage: str, rate: float, frames: slice) -> np.ndarray:
    """The last picture of a test trial, with the earlier places of a red ball."""
    job = tasks.Job(task := tasks.load(name), SEED)
    job.learn(task.trials)
    system = job.system(stage)
    system.reseed(SEED + 2)
    system.run(job.learner(stage).controller())
    *earlier, picture = np.array([*system.film(rate)], int)[frames]
    for frame in earlier:
        held = (frame[..., 0] > 2 * frame[..., 1]) & (picture[..., 0] <= 2 * picture[..., 1])
        picture[held] = (2 * frame[held] + picture[held]) // 3
    return picture


def swing_up(axis: Axes) -> None:
    job = tasks.Job(tasks.load("cartpole"), SEED)
    job.learn(2)
    styles = [("try 1: random", "0.6"), ("try 2: learned", GOOD)]
    for trial, (label, colour) in zip(job.learner().trials, styles, strict=True):
        times, height = 0.05 * np.arange(len(trial.states)), -np.cos(trial.states[:, 2])
        axis.plot(times, height, color=colour, label=label)
    axis.set(xlabel="seconds", yticks=[-1, 1], yticklabels=["down", "up"])
    axis.spines[["top", "right"]].set_visible(False)
    axis.legend(frameon=False, loc=(0.5, 0.65))


if __name__ == "__main__":
    figure = Figure(figsize=(11, 4.1), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    left.imshow(strobe("toss", "", 16, slice(-16, -2)))
    left.set_title("Into the bin after 5 throws")
    middle.imshow(strobe("stack", "B6", 2, slice(-1, None)))
    middle.set_title("A tower after 9 tries")
    for axis in (left, middle):
        axis.set_axis_off()
        axis.set_anchor("N")
    swing_up(right)
    right.set_title("A cart-pole, up at the second try")
    figure.savefig(Path(__file__).parents[1] / "docs/picture.png", dpi=100)
