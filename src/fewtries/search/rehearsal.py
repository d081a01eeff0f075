"""Trying policies on the model, on NumPy, with all that the model doubts."""

from collections.abc import Sequence

import numpy as np

from fewtries.dynamics import Dynamics
from fewtries.policies import Policy
from fewtries.policies.policy import SQUASHES


def rehearse(
    dynamics: Dynamics,
    policies: Sequence[Policy],
    starts: np.ndarray,
    goals: dict[int, np.ndarray],
    steps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each policy from each of `starts` (readings, n), with `goals` as `Problem.draw_goals` gives.

    Returns the readings after each step and the efforts, as (policies, steps, rows, n).
    """
    memory, laws = dynamics.memory, [policy.network.bind() for policy in policies]
    first = np.tile(np.pad(starts, [(0, len(memory.positions)), (0, 0)]), len(policies))
    states, held, path = next(walk := dynamics.wander(first, rng)), memory.start(first), []
    for step in range(steps):
        readings = (states + dynamics.sensor_sd * rng.standard_normal(states.shape))[: len(starts)]
        for row, values in goals.items():
            readings[row] = np.tile(values[step], len(policies))
        seen = memory.see(readings, held)
        parts = zip(policies, laws, np.hsplit(seen, len(policies)), strict=True)
        efforts = np.hstack([SQUASHES[p.squash](law(p.encoder(x), None)[0]) for p, law, x in parts])
        states, held = walk.send(memory.applied(held, efforts)), memory.keep(seen, efforts)
        path.append(np.vstack([states[: len(starts)], efforts]))
    paths = np.array(np.split(np.array(path), len(policies), axis=2))
    return paths[:, :, : len(starts)], paths[:, :, len(starts) :]
