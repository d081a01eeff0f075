"""A linear ARX model by least squares: the baseline, and what a forecast falls back on."""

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
        """The model of the order, up to 10, whose free runs through the recording err least."""
        data = data.sample(20_000, windows=4)
        signals = np.vstack([data.path, data.inputs])
        targets = np.roll(data.path, -1, axis=1)
        complete = np.isfinite(data.readings).all(axis=0)
        usable = ~data.last & complete & np.roll(complete, -1)

        warm_up = min(HIGHEST - 1, data.ages.max() // 4)
        begins = ((data.ages - warm_up) % 1000 == 0) & (data.ages >= warm_up) & ~data.last
        starts = np.flatnonzero(begins)[:32]
        ahead = np.arange(min(1000, data.ages.max() - warm_up) + 1)[:, None]
        times = np.minimum(starts + ahead, len(data) - 1)
        inside = (data.ages[times] == data.ages[starts] + ahead)[1:, None]
        inputs = data.inputs[:, times[:-1]].swapaxes(0, 1)
        readings = data.path[:, times[1:]].swapaxes(0, 1)

        found = []
        for order in range(1, HIGHEST + 1):
            lagged = [data.earlier(signals, k) for k in range(order)]
            terms = np.vstack([np.ones(len(data)), *lagged])
            steps = usable & (data.ages >= order - 1)
            if found and steps.sum() < 2 * len(terms):
                break
            model = cls(ridge(terms[:, steps], targets[:, steps], 1e-14), order)
            errors = model.predict(data, starts, inputs) - readings
            found.append((np.sum(np.where(inside, errors, 0) ** 2), model))
        return min(found, key=lambda pair: pair[0])[1]

    def predict(self, past: Recording, starts: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The readings (steps, readings, windows) that follow the steps `starts` of `past` under
        `inputs` (steps, inputs, windows)."""
        p = len(past.path)
        signals = np.vstack([past.path, past.inputs])
        lagged = [past.earlier(signals, k)[:, starts] for k in range(self.order)]
        terms = np.vstack([np.ones(len(starts)), *lagged])
        path = []
        for now in inputs:
            terms[1 + p : 1 + len(signals)] = now
            path.append(np.clip(self.weights @ terms, -1e30, 1e30))
            terms[1 + len(signals) :] = terms[1 : -len(signals)].copy()
            terms[1 : 1 + p] = path[-1]
        return np.reshape(path, (len(inputs), p, len(starts)))
