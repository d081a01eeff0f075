"""A cost that no formula gives: trials bring their own rewards."""

from dataclasses import dataclass

import numpy as np

from fewtries.core import Space
from fewtries.costs.changes import Changes
from fewtries.costs.sums import Term


@dataclass(frozen=True)
class Learned(Term):
    """Each step costs the negative of its reward, as in `Trial(states, actions, rewards=...)`."""

    shape = "learned"

    def located(self, state: Space, action: Space) -> Changes:
        """By itself it says nothing of any state."""
        return Changes(np.zeros(len(action)))
