"""Finding an action delay, hidden speeds and rigid-body mechanics, by quick regressions."""

from collections.abc import Sequence

import numpy as np

from fewtries.core import Encoder, Problem, Trial, complete
from fewtries.core.problem import MAX_DELAY
from fewtries.dynamics.identify import identify
from fewtries.dynamics.mechanics import Mechanics
from fewtries.dynamics.transitions import Series, Transitions, shift
from fewtries.gp.posterior import spread

MOST_JOINTS, MOST_STEPS, STRETCH = 3, 400, 20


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
    terms = 1 + len(problem.physical) + len(space.angles) + len(suspects) + len(problem.action)
    if len(times) < 2 * terms:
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
    # Under feedback that repeats itself, some long delay may fit by chance.
    best = int(np.argmin(np.array(misfits) + 0.1 * np.arange(len(delays))))
    # A delay must be likelier by e^30, and worth a quarter of a state's unexplained variance.
    best = best if misfits[0] - misfits[best] > max(60 / len(times), 0.3) else 0
    return positions[best], delays[best]


def find_mechanics(problem: Problem, data: Transitions) -> Mechanics | None:
    """Lagrange's equations for the system, if they beat a quadratic regression."""
    space, n = problem.state, len(problem.state.rates)
    paired = set(problem.modelled) == set(space.rates.values()) and len(data.states) == len(space)
    if not (
        paired and n <= MOST_JOINTS and set(space.angles) & set(space.rates) and len(data) >= 20
    ):
        return None
    positions, speeds = list(space.rate_indices), list(space.rate_indices.values())
    moves, paces = data.changes[positions], (data.states + data.changes / 2)[speeds] * problem.dt
    agree = np.sum((moves - paces) ** 2, axis=1) < 0.5 * np.sum(moves**2, axis=1)
    if not (agree.all() and data.changes[speeds].any(axis=1).all()):
        return None  # The speeds are in other units, or something never moves.
    # Whole stretches, since the fit compares each step with the last: the liveliest, and others.
    changes, owners = data.changes[speeds], np.arange(len(data)) // STRETCH
    lively = np.bincount(owners, np.sum(_unit(changes) ** 2, axis=0)).argsort()[::-1]
    half = MOST_STEPS // STRETCH // 2
    chosen = np.isin(owners, [*lively[:half], *spread(lively[half:], half)])
    data = Transitions(*[table[..., chosen] for table in vars(data).values()])
    mechanics, changes = identify(problem, data), changes[:, chosen]
    errors = changes - mechanics.change(data.states, data.efforts)[speeds]
    features = Encoder.fit(data.states, space.angle_indices)(data.states)
    rival = _left_out(changes, _terms(np.vstack([np.ones(len(data)), features, data.efforts])))
    ours, theirs = (np.mean(np.abs(each), axis=1) + 1e-300 for each in (errors, rival))
    # One joint takes few weights. With more, a fit that is not far better holds only near the data.
    return mechanics if np.mean(np.log(ours / theirs)) < np.log(1.1 if n == 1 else 0.5) else None


def _terms(inputs: np.ndarray) -> np.ndarray:
    """The products of `inputs`, if there are points enough for them."""
    terms = (inputs[:, None] * inputs)[np.triu_indices(len(inputs))]
    return terms if 1.5 * len(terms) < terms.shape[1] else inputs


def _left_out(targets: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """A regression's error at each point, had that point been left out."""
    solver = np.linalg.pinv(terms, rcond=1e-8)
    leverage = np.sum(solver * terms.T, axis=1)
    return (targets - targets @ solver @ terms) / np.maximum(1 - leverage, 1e-3)


def _unit(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.finfo(float).tiny)


def _unexplained(
    targets: np.ndarray, features: np.ndarray, efforts: np.ndarray, more: np.ndarray
) -> np.ndarray:
    """The share of each target's variance that a fit leaves: linear in `more`, and quadratic in
    the features and efforts as far as the number of points allows."""
    terms = np.vstack([_terms(np.vstack([np.ones(targets.shape[1]), features, efforts])), more])
    terms, targets = _unit(terms), _unit(targets)
    residuals = targets - np.linalg.lstsq(terms.T, targets.T, rcond=1e-8)[0].T @ terms
    return np.sum(residuals**2, axis=1) + 1e-6
