"""Simple models that a learned one must beat."""

from collections.abc import Sequence

import numpy as np

from fewtries.core import Problem, Trial, complete
from fewtries.diagnosis.windows import LATEST, Windows
from fewtries.dynamics.transitions import Series


def stepwise(problem: Problem, trials: Sequence[Trial], windows: Windows) -> dict[str, np.ndarray]:
    """Each simple model's predictions, (steps, states, windows), from a fit to `trials`."""
    series, angles = Series.of(problem, trials), list(problem.state.angle_indices)
    predictions = {"no change": np.repeat(windows.starts[None], len(windows.times) - 1, axis=0)}
    for name, sines in {"linear": [], **({"linear with sines": angles} if angles else {})}.items():

        def terms(states: np.ndarray, efforts: np.ndarray, sines: list[int] = sines) -> np.ndarray:
            return np.vstack([np.ones(states.shape[1]), states, np.sin(states[sines]), efforts])

        for delay in range(LATEST + 1):
            inputs = terms(series.states, series.delayed(delay))
            whole = complete(np.vstack([inputs, series.moves]))
            weights = np.linalg.lstsq(inputs[:, whole].T, series.moves[:, whole].T)[0].T
            path = [windows.starts]
            for efforts in windows.efforts(delay):
                path.append(np.clip(path[-1] + weights @ terms(path[-1], efforts), -1e30, 1e30))
            predictions[name + f", action {delay} late" * (delay > 0)] = np.array(path[1:])
    return predictions
