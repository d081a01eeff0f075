"""What an exported controller answers when it has no action of its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewtries.core import Space
from fewtries.exporting.program import MEMORY, STATE, Program


def with_safe_action(program: Program, safe: Any = None) -> Program:
    """The same program, which first computes its safe action and gives that once it has ended.

    By default each action is zero where its bounds allow that. Any other, such as a position
    servo's, holds its last value, and is in the middle of its bounds until it has one. A shot has
    nothing to hold, and gets the action nearest to zero. With "hold", all actions hold.
    """
    space, size = program.problem.action, program.sizes[MEMORY]
    low, high = _float_bounds(space)
    first, holds = np.clip(0.0, space.low, space.high), np.zeros(len(space), bool)
    if isinstance(safe, str) and safe == "hold":
        holds = ~holds
    elif safe is not None:
        first = space.inside(safe, "safe")
    elif not program.problem.shot:
        holds = first != 0
    first, same = np.clip(np.where(holds, space.box[0][:, 0], first), low, high), np.eye(len(space))
    words = [
        f"held ({value:g} at first)" if hold else f"{value:g}"
        for value, hold in zip(first, holds, strict=True)
    ]

    # The memory gains the last action, and then 1 once there has been one.
    own, last, begun = np.split(np.eye(size + len(space) + 1), [size, -1])
    guarded = replace(program, sizes=[program.sizes[STATE], own.shape[1]], operations=[])
    fresh = guarded.affine(-begun, MEMORY, offset=1)
    choice = np.column_stack([holds[:, None] * last, holds * first])
    guarded.safe = guarded.affine(choice, MEMORY, fresh, offset=~holds * first)
    guarded.safe_words = ", ".join(words)

    moved = [STATE, guarded.affine(own, MEMORY)]
    for (name, inputs, constants), n in zip(program.operations, program.sizes[2:], strict=True):
        moved.append(guarded.add(name, *[moved[i] for i in inputs], constants=constants, size=n))
    action = moved[program.action]
    if program.running is not None:
        running = guarded.affine(np.ones((len(space), 1)), moved[program.running])
        ended = guarded.affine(-same, running, offset=1)
        parts = guarded.add("times", running, action), guarded.add("times", ended, guarded.safe)
        action = guarded.affine(np.hstack([same, same]), *parts)
    guarded.action = guarded.clip(action, low, high)
    guarded.memory = guarded.affine(
        np.vstack([own, last]).T, moved[program.memory], guarded.action, offset=begun
    )
    return guarded


def _float_bounds(space: Space) -> np.ndarray:
    """Bounds that a float cannot hold are moved inwards to the next one that it can."""
    bounds = np.array([space.low, space.high])
    near = bounds.astype(np.float32)
    return np.where((near - bounds) * [[1], [-1]] < 0, np.nextafter(near, near[::-1]), near)
