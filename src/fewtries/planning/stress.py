"""The problem's margins, as changes to trials on the model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.planning.setting import Setting


@dataclass(frozen=True, eq=False)
class Stress:
    """Trials take turns to meet no margin, a delay, noise, and a wrong model twice."""

    delays: np.ndarray  # (n,), in steps
    noise: np.ndarray  # (readings, n): an sd
    errors: np.ndarray  # (states, n): shares of each step's change

    @classmethod
    def draw(cls, setting: Setting, n: int, copies: int) -> Self:
        margins, model, rng = setting.problem.margins, setting.model, setting.rng
        kinds, levels = np.arange(n) % 5, (np.arange(n) // 5 + 0.5) / np.ceil(n / 5)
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
