"""The Riccati recursion, for regulators and, transposed, for observers."""

from collections.abc import Sequence

import numpy as np

Stages = np.ndarray | Sequence[np.ndarray]


def riccati(
    a: Stages, b: Stages, q: Stages, r: np.ndarray, repeats: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """For each stage k, which is run `repeats[k]` times: the gain (r + b' p b)^-1 b' p, and p.

    Each run takes p to q + a' (p - p b gain) a. Stages are the first axis, and further axes before
    the matrices' own are a batch.
    """
    gains, values, value = [], [], q[0] + 0 * a[0]
    unit = np.eye(r.shape[-1], dtype=bool)
    for stage, count in enumerate(repeats):
        for run in range(count):
            pushed = b[stage].mT @ value
            total = r + pushed @ b[stage]
            # Rounding may cost a huge value its sign, or its rank.
            total = np.where(unit, np.abs(total) * (1 + 1e-9) + 1e-300, total)
            gain = pushed / total if len(unit) == 1 else np.linalg.solve(total, pushed)
            if run == (count // 2 if stage else count - 1):
                gains.append(gain)
                values.append(value)
            value = q[stage] + a[stage].mT @ (value - pushed.mT @ gain) @ a[stage]
            value = np.clip((value + value.mT) / 2, -1e14, 1e14)
    return np.array(gains), np.array(values)
