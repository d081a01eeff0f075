"""A linear ARX model by least squares: the yardstick, and what a forecast falls back on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.identification.recording import Recording
from fewtries.identification.survey import ridge

HIGHEST = 10


@dataclass(frozen=True, eq=False)
class Autoregression:
    weights: np.ndarray  # (readings, terms): on 1, and then on each lag's readings and inputs
    order: int

    @classmethod
    def of(cls, data: Recording) -> Self:
        """Of the order, up to 10, that runs freely through the recording with the least error."""
        data = data.sample(20_000, windows=4)
        whole = np.isfinite(data.readings).all(axis=0)
        table, found = np.vstack([data.path, data.inputs]), []
        lead = min(HIGHEST - 1, data.ages.max() // 4)
        starts = np.flatnonzero(
            ((data.ages - lead) % 1000 == 0) & (data.ages >= lead) & ~data.last
        )[:32]
        times = np.minimum(
            starts + np.arange(min(1000, data.ages.max() - lead) + 1)[:, None], len(data) - 1
        )
        inside = (data.ages[times] == data.ages[starts] + np.arange(len(times))[:, None])[1:, None]
        for order in range(1, HIGHEST + 1):
            terms = np.vstack([np.ones(len(data)), *[data.earlier(table, k) for k in range(order)]])
            steps = ~data.last & (data.ages >= order - 1) & whole & np.roll(whole, -1)
            if found and steps.sum() < 2 * len(terms):
                break
            model = cls(
                ridge(terms[:, steps], np.roll(data.path, -1, axis=1)[:, steps], 1e-14), order
            )
            errors = model.predict(
                data, starts, data.inputs[:, times[:-1]].swapaxes(0, 1)
            ) - data.path[:, times[1:]].swapaxes(0, 1)
            found.append((np.sum(np.where(inside, errors, 0) ** 2), model))
        return min(found, key=lambda pair: pair[0])[1]

    def predict(self, past: Recording, starts: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The readings (steps, readings, windows) that follow the steps `starts` of `past` under
        `inputs` (steps, inputs, windows)."""
        table, p = np.vstack([past.path, past.inputs]), len(past.path)
        terms, path = (
            np.vstack(
                [
                    np.ones(len(starts)),
                    *[past.earlier(table, k)[:, starts] for k in range(self.order)],
                ]
            ),
            [],
        )
        for now in inputs:
            terms[1 + p : 1 + len(table)] = now
            path.append(np.clip(self.weights @ terms, -1e30, 1e30))
            terms[1 + len(table) :] = terms[1 : -len(table)].copy()
            terms[1 : 1 + p] = path[-1]
        return np.reshape(path, (len(inputs), p, len(starts)))
