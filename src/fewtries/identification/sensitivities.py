"""How each parameter moves the next state."""

from dataclasses import replace

import numpy as np

from fewtries.identification.kalman import apply
from fewtries.identification.recording import Recording
from fewtries.models.parts import Parts
from fewtries.models.plant import NUDGE


def inputs_of(parts: Parts, data: Recording) -> np.ndarray:
    """The plant's inputs at each step."""
    return np.vstack([data.disturbances, data.driven(parts.actuator)[1]])


def sensitivities(
    parts: Parts,
    chosen: np.ndarray,
    data: Recording,
    path: np.ndarray,
    linearised: tuple[np.ndarray, ...],
) -> np.ndarray:
    """The next state's derivatives (chosen parameters, states, steps), along the states `path`.

    Those by the mechanics' parameters are approximate: the weights' come from a quadrature, and
    the leads' neglect the residual.
    """
    following, by_state, by_input, by_forcing = linearised
    values = parts.values
    wanted = parts.replaced(values, chosen).plant
    current = parts.replaced(values, values[:, 0] != 0)
    actuator, plant = current.actuator, current.plant
    state, drive, known = plant.arguments(path, inputs_of(current, data))
    features = plant.residual.features(state, drive)
    forced = by_forcing.swapaxes(0, 1)

    columns = [np.zeros((0, *path.shape))]
    for name, places in parts.split(np.arange(len(values))).items():
        places = places[chosen[places]]
        if name == "actuator":
            for nudge in NUDGE * np.eye(len(actuator.values))[places, :, None]:
                change = data.driven(replace(actuator, values=actuator.values + nudge))[1] - drive
                columns.append(apply(by_input[:, plant.disturbances :], change)[None] / NUDGE)
        elif name == "leads" and plant.mechanics:
            mechanics = plant.mechanics
            for joint in places - len(parts.actuator.values):
                q, v = mechanics.positions[joint], mechanics.speeds[joint]
                column = -by_state[:, q] * path[v]
                column[q] += following[v]
                columns.append(column[None] * mechanics.rates[joint])
        elif name == "lagrangian" and plant.mechanics and wanted.mechanics:
            # The drive's weights follow the Lagrangian's, and are covered here too.
            forces = plant.mechanics.mean_forces(wanted.mechanics, path, following, drive)
            columns.append(np.einsum("ijt,kjt->kit", by_forcing[:, plant.mechanics.speeds], forces))
        elif name == "terms":
            weights = wanted.residual.weights
            terms = wanted.residual.terms(features, drive, known, weights.used)
            terms = terms[np.searchsorted(weights.used, weights.columns)]
            columns.append(forced[weights.rows] * terms[:, None])
        elif name.startswith("kernel"):
            gp = plant.residual.gps[int(name.split()[1])]
            forcing = gp(features)
            for nudge in NUDGE * np.eye(len(gp.logs))[parts.split(chosen)[name], :, None]:
                change = replace(gp, logs=gp.logs + nudge)(features) - forcing
                columns.append(apply(by_forcing, change)[None] / NUDGE)
        elif name.startswith("gp"):
            gp = wanted.residual.gps[int(name.split()[1])]
            functions = gp.functions(features)[gp.weights.columns]
            columns.append(forced[gp.weights.rows] * functions[:, None])
    return np.concatenate(columns)
