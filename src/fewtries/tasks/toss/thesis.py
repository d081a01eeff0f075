"""The nine set-ups of Turcato (2022), Table 3.1, as recipes."""

from functools import partial

import numpy as np

from fewtries.core import lookup
from fewtries.learning import Recipe
from fewtries.robots.throws import RADIUS
from fewtries.tasks.toss.setup import Toss

SETUP = Toss(path="joint", correct_yaw=False)
"""The thesis's policy sets the speed alone (equation 2.26)."""

TABLE = [
    ("sparse", "none", True, 0.83),
    ("sparse", "zero-mean", True, 0.86),
    ("sparse", "overshoot", True, 1.0),
    ("sparse", "undershoot", True, 0.67),
    ("sparse", "overshoot", False, 0.91),
    ("line", "overshoot", True, 0.98),
    ("line", "overshoot", False, 0.24),
    ("focus", "overshoot", True, 0.98),
    ("focus", "overshoot", False, 0.93),
]
"""The centres, the modelled release error, whether with dropout, and the thesis's share of hits."""


def recipe(centres: str, release: str, dropout: bool) -> Recipe:
    search, places = "dropout" if dropout else "adam", partial(_centres, centres)
    return Recipe(
        "se", policy="pure-rbf", units=100, search=search, release=release, centres=places
    )


def _centres(name: str, rng: np.random.Generator, units: int) -> np.ndarray:
    """Equations 2.27 to 2.29, as goals. The first two only cover the targets if their draws are
    uniform, where the thesis prints N(0, 1)."""
    (a, b), far = rng.random((2, units)), SETUP.distance
    places = {
        "sparse": (a * (RADIUS + far), (2 * b - 1) * far),
        "line": (RADIUS + a * far, (a - 0.5) * far),
        "focus": rng.normal([[RADIUS + far / 2], [0]], 0.05, (2, units)),
    }
    x, y = lookup(places, name, "kind of centres")
    return np.column_stack([np.hypot(x, y) - RADIUS, np.arctan2(y, x)])
