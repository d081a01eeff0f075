"""The problem's margins, as changes to trials on the model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.planning.setting import Setting


@dataclass(frozen=True, eq=False)
class Stress:
    """Trials take turns to meet no margin, and any of a delay, noise, and twice a wrong model."""

    delays: np.ndarray  # (n,), in steps
    noise: np.ndarray  # (readings, n): an sd
    errors: np.ndarray  # (states, n): shares of each step's change

    @classmethod
    def draw(cls, setting: Setting, n: int, copies: int) -> Self:
        margins, model, rng = setting.problem.margins, setting.model, setting.rng
        turns = np.flatnonzero([True, margins.delay, bool(margins.noise), *[margins.model] * 2])
        kinds, levels = np.resize(turns, n), (np.arange(n) + 0.5) / n
        errors = np.zeros((model.size, n))
        errors[model.loaded] = margins.model * rng.uniform(-1, 1, (setting.readings, n))
        errors[model.parts.plant.joints] = 0
        tables = (
            (kinds == 1) * levels * margins.delay / setting.problem.dt,
            (kinds == 2) * levels * setting.in_readings(margins.noise),
            (kinds > 2) * errors,
        )
        return cls(*[np.tile(table, copies) for table in tables])

    def lateness(self, past: np.ndarray) -> np.ndarray:
        """What the delays add to the last of the readings `past`, (steps, readings, n)."""
        time = np.maximum(len(past) - 1 - self.delays, 0)
        before, trials = time.astype(int), np.arange(len(time))
        early, late = (past[k, :, trials].T for k in (before, np.ceil(time).astype(int)))
        return early + (time - before) * (late - early) - past[-1]
