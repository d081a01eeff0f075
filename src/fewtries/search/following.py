"""A policy that follows a planned path, with the gains of the LQR along it."""

import numpy as np

from fewtries.core import Encoder
from fewtries.policies import Policy
from fewtries.policies.networks import Path
from fewtries.search.ilqr import Plans, Terms

FIRMNESS = 0.1
"""The cost of straying by one scale in any row, beside 1 for a width of the problem's own cost."""


def follower(terms: Terms, plan: Plans, steps: int, thrift: float) -> Policy:
    """For the first `steps` of one lane. `thrift` is the cost of a squared correction."""
    rows, gains = plan.rows[:steps].T, _feedback(terms, plan, steps, thrift)
    margin = terms.scale[:, None] / 2
    encoder = Encoder.fit(np.hstack([rows - margin, rows + margin]), terms.dynamics.encoder.angles)
    points = encoder(rows)
    # An angle's offset is read from its sine and its cosine together.
    slopes, owners = encoder.slopes(points), np.append(range(len(rows)), encoder.angles).astype(int)
    totals = (owners[:, None] == owners) @ slopes**2
    gains = gains[:, :, owners] * (slopes / np.where(totals > 0, totals, 1)).T[:, None]
    bias = plan.efforts[:steps] - np.sum(gains * points.T[:, None], axis=2)
    network = Path(points.T, np.concatenate([bias[..., None], gains], axis=2))
    return Policy(encoder, network, terms.dynamics.memory, "clip")  # pyright: ignore[reportArgumentType]


def _feedback(terms: Terms, plan: Plans, steps: int, thrift: float) -> np.ndarray:
    """From an offset of the rows to one of the efforts, (steps, actions, rows).

    The last step is taken to last for another trial. With its end in sight, the LQR would let a
    slow state, such as a balancing cart's position, drift away.
    """
    wells, size = terms.objective.cost.wells, len(terms.scale)  # pyright: ignore[reportAttributeAccessIssue]
    firmness, total = FIRMNESS / terms.scale**2, sum(well.weight for well in wells)
    for well in wells:
        for row, width in zip(well.rows, well.width, strict=True):
            if row < terms.objective.readings:
                firmness[row] += well.weight / total / width**2
    value, gains = np.diag(firmness), []
    backwards = np.minimum(np.arange(2 * steps), steps - 1)[::-1]
    for slopes, efforts in zip(plan.slopes[backwards], plan.efforts[backwards], strict=True):
        a, b = slopes[:, :size], slopes[:, size:] / (plan.reach - efforts**2 / plan.reach)
        # A correction has less room near a bound.
        price = np.diag(thrift / (1.01 - np.abs(efforts)))
        gains.append(-np.linalg.solve(price + b.T @ value @ b, b.T @ value @ a))
        value = np.diag(firmness) + a.T @ value @ (a + b @ gains[-1])
        value = (value + value.T) / 2
    return np.array(gains[::-1][:steps])
