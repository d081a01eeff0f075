"""Simple models that a learned one must beat. They get the same trials, and the same past."""

import numpy as np

from fewtries.diagnosis.windows import Windows
from fewtries.identification import Fit, Recording
from fewtries.identification.survey import ridge

ARX, LATEST = "ARX", 2
"""The models of first order may take the action so many steps late."""


def stepwise(fit: Fit, windows: Windows) -> dict[str, np.ndarray]:
    """Each simple model's predictions."""
    known, held = fit.recording, windows.data
    predictions = {
        "no change": np.tile(held.path[:, windows.starts], (windows.steps, 1, 1)),
        ARX: fit.autoregression.predict(held, windows.starts, windows.inputs),
    }
    choices = {"linear": known.angles & False, "linear with sines": known.angles}
    for name, sines in list(choices.items())[: 1 + known.angles.any()]:
        for delay in range(LATEST + 1):
            late = f", action {delay} late" * (delay > 0)
            predictions[name + late] = _first_order(known, windows, sines, delay)
    return predictions


def _first_order(known: Recording, windows: Windows, sines: np.ndarray, delay: int) -> np.ndarray:
    def terms(readings: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.vstack([np.ones(readings.shape[1]), readings, np.sin(readings[sines]), inputs])

    def arriving(data: Recording) -> np.ndarray:
        return np.vstack([data.disturbances, data.earlier(data.actions, delay)])

    steps = whole_steps(known) & (known.ages >= delay)
    weights = ridge(terms(known.path, arriving(known))[:, steps], known.moves[:, steps])
    path = [windows.data.path[:, windows.starts]]
    for inputs in arriving(windows.data)[:, windows.times[:-1]].swapaxes(0, 1):
        path.append(np.clip(path[-1] + weights @ terms(path[-1], inputs), -1e30, 1e30))
    return np.array(path[1:])


def whole_steps(data: Recording) -> np.ndarray:
    """Those with all readings at both ends; or if there are hardly any, all."""
    read = np.isfinite(data.readings).all(axis=0)
    whole = read & np.roll(read, -1) & ~data.last
    return whole if whole.mean() > 0.1 else ~data.last
