"""The Riccati recursion, for regulators and, transposed, for observers."""

import numpy as np


def riccati(
    a: np.ndarray, b: np.ndarray, q: np.ndarray, r: np.ndarray, repeats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each stage k, which is run `repeats[k]` times: the gain (r + b' p b)^-1 b' p, and p.

    Each run takes p to q + a' (p - p b gain) a. Stages are the first axis, and further axes before
    the matrices' own are a batch.
    """
    gains, values, value = [], [], q[0] + 0 * a[0]
    for stage, count in enumerate(repeats):
        for run in range(count):
            pushed = b[stage].mT @ value
            gain = (
                pushed / (r + pushed @ b[stage])
                if r.shape[-1] == 1
                else np.linalg.solve(r + pushed @ b[stage], pushed)
            )
            if run == (count // 2 if stage else count - 1):
                gains.append(gain)
                values.append(value)
            value = q[stage] + a[stage].mT @ (value - pushed.mT @ gain) @ a[stage]
            value = np.clip((value + value.mT) / 2, -1e14, 1e14)
    return np.array(gains), np.array(values)
