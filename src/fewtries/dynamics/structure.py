"""Finding an action delay and hidden speeds, by comparing quick regressions."""

from collections.abc import Sequence

import numpy as np

from fewtries.core import Encoder, Problem, Trial, complete
from fewtries.core.problem import MAX_DELAY
from fewtries.dynamics.transitions import Series, shift
from fewtries.gp.posterior import spread


def find_structure(problem: Problem, trials: Sequence[Trial]) -> tuple[tuple[int, ...], int]:
    """The states whose speed is hidden, and the delay in steps, unless the problem gives them."""
    space, series = problem.state, Series.of(problem, trials)
    unpaired = [name for name in problem.modelled if name not in space.rates.values()]
    told = space.indices(problem.positions or ())
    suspects = list(space.indices(unpaired) if problem.positions is None else told)
    longest = min(MAX_DELAY, max(map(len, trials)) // 8)
    delays = range(longest + 1) if problem.delay is None else [problem.delay]

    # Every candidate is judged on the same steps.
    lagged = [series.delayed(delay) for delay in range(delays[-1] + 2)]
    earlier, later = (shift(series.moves[suspects], steps) for steps in (1, -1))
    times = spread(
        np.flatnonzero(complete(np.vstack([series.moves, earlier, later, *lagged]))), 2000
    )
    physical = [i for i, name in enumerate(space.names) if name not in problem.goals]
    if len(times) < 2 * (len(physical) + len(space.angles) + len(suspects) + len(lagged[0]) + 1):
        return told, delays[0]
    states, rows = series.states[:, times], list(space.indices(problem.modelled))
    features = Encoder.fit(states, space.angle_indices)(states)
    features = np.delete(features, space.indices(problem.goals), axis=0)
    targets = series.moves[rows][:, times]
    # A state whose moves follow another state has its speed there, named in `rates` or not.
    likeness = (_unit(targets) @ _unit(states).T) ** 2
    likeness[range(len(rows)), rows] = 0
    unmatched = likeness.max(axis=1) < 0.8

    def judge(delay: int) -> tuple[float, tuple[int, ...]]:
        now, before = lagged[delay][:, times], lagged[delay + 1][:, times]
        direct = _unexplained(targets, features, now, earlier[:0, times])
        coasting = _unexplained(targets, features, (now + before) / 2, earlier[:, times])
        hidden = np.isin(rows, suspects)
        if problem.positions is None:
            # The readings leave much open, and the last move settles it. One plain case of that
            # makes others likely.
            gains = direct / coasting * (hidden & unmatched & (direct > 0.02))
            hidden = gains > (1.4 if gains.max() > 8 else 4)
        misfit = np.log(np.where(hidden, coasting, direct)).sum()
        return misfit, tuple(np.array(rows, int)[hidden].tolist())

    misfits, positions = zip(*map(judge, delays), strict=True)
    best = int(np.argmin(misfits))
    # A delay must be likelier by e^30, and worth a quarter of a state's unexplained variance.
    best = best if misfits[0] - misfits[best] > max(60 / len(times), 0.3) else 0
    return positions[best], delays[best]


def _unit(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.finfo(float).tiny)


def _unexplained(
    targets: np.ndarray, features: np.ndarray, efforts: np.ndarray, more: np.ndarray
) -> np.ndarray:
    """The share of each target's variance that a fit leaves: linear in `more`, and quadratic in
    the features and efforts as far as the number of points allows."""
    inputs = np.vstack([np.ones(targets.shape[1]), features, efforts])
    terms = (inputs[:, None] * inputs)[np.triu_indices(len(inputs))]
    terms = np.vstack([terms if 1.5 * len(terms) < terms.shape[1] else inputs, more])
    terms, targets = _unit(terms), _unit(targets)
    residuals = targets - np.linalg.lstsq(terms.T, targets.T, rcond=1e-8)[0].T @ terms
    return np.sum(residuals**2, axis=1) + 1e-6
