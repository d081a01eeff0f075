"""Free runs on public recordings of real hardware: python -m benchmarks.identification DATA.

docs/benchmarks.md says what DATA holds.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tyro
from scipy.io import loadmat

from fewtries import Learner, Problem, Space, Trial
from fewtries.costs import Saturating


class Split(NamedTuple):
    dt: float
    train: Trial
    tests: list[Trial]
    warm_up: int  # how many of a test's first readings are given

    @property
    def problem(self) -> Problem:
        actions = np.vstack([trial.actions for trial in [self.train, *self.tests]])
        state = Space([f"y{i}" for i in range(self.train.states.shape[1])])
        names = [f"u{i}" for i in range(actions.shape[1])]
        action = Space(names, low=actions.min(axis=0), high=actions.max(axis=0))
        return Problem(state, action, self.dt, 100 * self.dt, Saturating({"y0": 0}, 1))


def trial(outputs: Any, inputs: Any) -> Trial:
    return Trial(np.c_[outputs], np.c_[inputs][:-1])


def tanks(data: Path) -> Split:
    table = pd.read_csv(data / "cascaded_tanks/dataBenchmark.csv")
    return Split(4, trial(table.yEst, table.uEst), [trial(table.yVal, table.uVal)], 50)


def silverbox(data: Path) -> Split:
    """The tests are the multisine and the arrow."""
    table = pd.read_csv(data / "silverbox/SNLS80mV.csv")
    rows = [(40650, 105712), (105712, 127400), (100, 40575)]
    train, *tests = [trial(table.V2[a:b], table.V1[a:b]) for a, b in rows]
    return Split(1 / 610.35, train, tests, 50)


def emps(data: Path) -> Split:
    tables = [loadmat(data / f"emps/DATA_EMPS{ending}.mat") for ending in ("", "_PULSES")]
    train, test = [trial(table["qm"], table["vir"]) for table in tables]
    return Split(0.001, train, [test], 20)


def daisy(name: str) -> Callable[[Path], Split]:
    def split(data: Path) -> Split:
        halves = np.split(np.loadtxt(data / f"daisy/{name}.dat"), 2)
        train, test = [trial(half[:, 1], half[:, 0]) for half in halves]
        return Split(0.1, train, [test], 10)

    return split


def tclab(way: int) -> Callable[[Path], Split]:
    def split(data: Path) -> Split:
        runs = [
            np.loadtxt(data / f"tclab/{name}.txt", delimiter=",", skiprows=1)[::every]
            for name, every in [("energy_balance", 3), ("mimo_gekko", 1)]
        ]
        train, test = [trial(run[:, 3:5], run[:, 1:3]) for run in runs[::way]]
        return Split(3, train, [test], 10)

    return split


SPLITS = {
    "tanks": tanks,
    "silverbox": silverbox,
    "emps": emps,
    "dryer": daisy("dryer"),
    "ball-beam": daisy("ballbeam"),
    "tclab": tclab(1),
    "tclab-back": tclab(-1),
}


def free_run(learner: Learner, test: Trial, warm_up: int) -> tuple[float, float]:
    """The RMSE, and the share of readings in the 95% band."""
    past = Trial(test.states[:warm_up], test.actions[: warm_up - 1])
    mean, sd = learner.predict(past, test.actions[warm_up - 1 :])
    errors = mean[1:] - test.states[warm_up:]
    return float(np.sqrt(np.mean(errors**2))), float(np.mean(np.abs(errors) <= 1.96 * sd[1:]))


def by_arx(learner: Learner, test: Trial, warm_up: int) -> float:
    """The RMSE of a linear ARX, whose order is chosen on the training part."""
    fit, starts = learner.model, np.array([warm_up - 1])
    data = fit.read([test])
    path = fit.autoregression.predict(data, starts, data.inputs.T[warm_up - 1 : -1, :, None])
    errors = fit.model.units.physical(path)[..., 0] - test.states[warm_up:]
    return float(np.sqrt(np.mean(errors**2)))


def main(data: Path, /, names: tuple[str, ...] = tuple(SPLITS), seeds: int = 5) -> None:
    """A fit has no randomness. Seeds change only the draws behind a forecast's band."""
    for name in names:
        split = SPLITS[name](data)
        for seed in range(seeds):
            learner = Learner(split.problem, seed)
            learner.tell(split.train)
            began = time.perf_counter()
            _ = learner.model
            seconds = time.perf_counter() - began
            print(f"{name:11} seed {seed}  fit {seconds:4.1f} s", end="")
            for test in split.tests:
                rmse, held = free_run(learner, test, split.warm_up)
                arx = by_arx(learner, test, split.warm_up)
                print(f"  RMSE {rmse:.3g}, ARX {arx:.3g}, {held:.1%} in the band", end="")
            print(flush=True)


if __name__ == "__main__":
    tyro.cli(main)
