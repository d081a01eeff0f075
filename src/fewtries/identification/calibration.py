"""Checking a posterior against the data that it came from.

Where the data fix only a combination of parameters, Laplace's approximation is poor: its draws may
be unstable models that the data rule out.
"""

from dataclasses import replace

import numpy as np

from fewtries.identification.recording import Recording
from fewtries.identification.validation import Validation
from fewtries.models.multibody import Multibody
from fewtries.models.state_space import StateSpace

DRAWS, HORIZON = 32, 128


def calibrated(model: StateSpace, data: Recording, validation: Validation) -> StateSpace:
    """The model, with a narrower posterior if its draws contradict the `data` of its fit.

    Held-out errors include the effect of uncertain parameters, so on the same stretches the draws
    should not spread by more than those errors.
    """
    if _excess(model, data, validation) <= 2:
        return model
    for _ in range(8):
        model = replace(model, root=model.root / 3)
        if _excess(model, data, validation) <= 1:
            break
    return model


def _excess(model: StateSpace, data: Recording, validation: Validation) -> float:
    """The greatest ratio of the draws' spread to the held-out errors' sd, in a typical window."""
    dear = isinstance(model.parts.plant.mechanics, Multibody)
    times = (
        validation.times[: HORIZON // 8 + 1, ::8] if dear else validation.times[: HORIZON + 1, ::4]
    )
    windows = times.shape[1]
    rng = np.random.default_rng(0)

    def normal(rows: int, _: int) -> np.ndarray:
        """In each window, the first particle is the likeliest model."""
        return np.tile(np.pad(rng.standard_normal((rows, DRAWS)), [(0, 0), (1, 0)]), windows)

    columns = times.repeat(DRAWS + 1, axis=1)
    drawn = replace(model.sample(normal, columns.shape[1]), bias=None)
    state = model.visited[:, columns[0]]
    spreads = []
    for now in columns[:-1]:
        state = np.nan_to_num(drawn.step(state, data.inputs[:, now]), nan=1e4).clip(-1e4, 1e4)
        readings = state[: len(data.readings)].reshape(-1, windows, DRAWS + 1)
        deviations = np.abs(readings[..., 1:] - readings[..., :1])
        spreads.append(np.median(np.quantile(deviations, 0.95, axis=2), axis=1) / 1.96)
    sd = validation.sd(len(spreads))
    # Errors as large as the readings' own spread are capped, so they set no bound.
    return float(np.max(np.array(spreads) / sd, where=sd < validation.spread.T / 2, initial=0))
