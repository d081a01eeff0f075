"""A hobby arm's nominal geometry: a base that turns, a shoulder, an elbow and a wrist.

At zero angles the upper arm stands upright and the rest points ahead. Positive angles turn the base
to the left, and raise or draw back the rest.
"""

from typing import Any

import numpy as np

from fewtries.core import InputError

SHOULDER, UPPER, FORE, HAND = 0.07, 0.146, 0.187, 0.09  # metres, out to the block's centre
LINKS = SHOULDER, UPPER, FORE, HAND
TRAVEL = np.radians(90)  # of each servo, either way


def reach(point: Any, links: tuple[float, ...] = LINKS) -> np.ndarray:
    """The four angles that hold a block's centre at `point`, with the hand level."""
    (x, y, z), (foot, upper, fore, hand) = point, links
    out, up = np.hypot(x, y) - hand, z - foot
    span = np.hypot(out, up)
    if not fore - upper < span < fore + upper:
        raise InputError(f"{np.round(point, 3)} is out of the arm's reach. Move the tower.")
    lean = np.arccos((upper**2 + span**2 - fore**2) / (2 * upper * span))
    shoulder = np.arctan2(up, out) + lean - np.pi / 2
    elbow = np.arccos((upper**2 + fore**2 - span**2) / (2 * upper * fore)) - np.pi / 2
    return np.array([np.arctan2(y, x), shoulder, elbow, -shoulder - elbow])
