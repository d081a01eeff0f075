"""What a learner needs of the system that it tries its controllers on."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fewtries.core import Trial
from fewtries.interrupts import Interrupts
from fewtries.learning.history import Record
from fewtries.policies import Controller


class System(Protocol):
    """Anything that can try a controller. A `reseed(seed)` method is called before each trial.

    An exception from `run` may hold the part that was run as its `trial`, which is then kept.
    """

    def run(self, controller: Controller) -> Trial: ...


def try_once(
    system: System,
    controller: Controller,
    rng: np.random.Generator,
    tell: Callable[[Trial], Record],
) -> Record:
    """Run a trial and `tell` it, or as much of it as was run."""
    if reseed := getattr(system, "reseed", None):
        reseed(int(rng.integers(2**31)))
    try:
        trial = system.run(controller)
    except BaseException as error:
        if isinstance(part := getattr(error, "trial", None), Trial):
            with Interrupts():  # A closed terminal sends its signal twice.
                tell(part)
        raise
    with Interrupts():
        return tell(trial)
