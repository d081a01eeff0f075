"""Where rollouts begin."""

from collections.abc import Sequence

import numpy as np

from fewtries.core import Problem, Trial, complete, wrap


def draw_starts(
    problem: Problem, trials: Sequence[Trial], scale: np.ndarray, rng: np.random.Generator, n: int
) -> np.ndarray:
    """`n` first states, (states, n): from the problem's start, or else around the trials' own.

    `scale` (states, 1) says how much each state varies in the data.
    """
    normal = rng.standard_normal((len(problem.state), n))
    if problem.start:
        return np.array(problem.start.mean)[:, None] + np.array(problem.start.sd)[:, None] * normal
    whole = [trial.states[complete(trial.states.T)] for trial in trials]
    firsts = np.transpose([states[0] for states in whole if len(states)])
    offsets = firsts - firsts[:, :1]
    angles = list(problem.state.angle_indices)
    offsets[angles] = wrap(offsets[angles])
    # A few starts understate the spread, and one start says nothing of it.
    sd = np.hypot(offsets.std(axis=1, keepdims=True), 0.05 * scale / firsts.shape[1])
    return rng.choice(firsts, n, axis=1) + sd * normal
