"""Which parameters of a linear-Gaussian problem the evidence asks for."""

from contextlib import suppress

import numpy as np
from scipy.linalg import cho_factor, cho_solve


def inverse(precision: np.ndarray) -> np.ndarray:
    """The inverse of a positive definite matrix, however badly it is scaled."""
    scale = np.maximum(precision.diagonal(), 1e-300) ** -0.5
    unit = np.eye(len(scale))
    for jitter in np.logspace(-13, 0, 7) * len(scale):  # The least that rounding errors need.
        with suppress(np.linalg.LinAlgError):
            raised = precision * scale * scale[:, None] + jitter * unit
            factor = cho_factor(raised, check_finite=False)
            return cho_solve(factor, unit, check_finite=False) * scale * scale[:, None]
    return np.diag(scale**2)


def select(
    precision: np.ndarray,
    target: np.ndarray,
    chosen: np.ndarray,
    penalties: np.ndarray,
    positive: np.ndarray,
) -> np.ndarray:
    """The parameters that are not zero, by stepwise search from those `chosen`.

    The posterior of all of them has this `precision`, and the mean precision^-1 `target`, in units
    in which the prior is standard normal. Each one must raise the log evidence by its penalty, and
    one without a penalty always stays. A step adds one, removes one, or swaps two.
    """
    size = len(target)
    units = precision.diagonal() ** -0.5
    # With a unit diagonal, and a little more, rounding cannot make a pivot vanish.
    scaled = precision * units * units[:, None] + 1e-11 * np.eye(size)
    table = np.block([[scaled, (target * units)[:, None]], [target * units, 0]])
    least = units**2 + 5e-12
    inside = np.flatnonzero(chosen)
    outside = np.flatnonzero(~np.append(chosen, False))
    # The sweep operator (Goodnight, 1979) keeps each parameter's gain at hand.
    covariance = inverse(table[np.ix_(inside, inside)])
    solved = covariance @ table[np.ix_(inside, outside)]
    table[np.ix_(outside, outside)] -= table[np.ix_(outside, inside)] @ solved
    table[np.ix_(inside, outside)] = solved
    table[np.ix_(outside, inside)] = solved.T
    table[np.ix_(inside, inside)] = -covariance

    # Those that always stay are left out of the search.
    result = chosen.copy()
    open_ = np.flatnonzero((penalties > 0) | positive | ~chosen)
    table = table[np.ix_(*[np.append(open_, size)] * 2)]
    chosen, penalties, positive, units, least = (
        row[open_] for row in (chosen, penalties, positive, units, least)
    )

    def worth(pivots: np.ndarray, pulls: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """What the log evidence gains by having each one."""
        pivots = np.where(inside, np.clip(-pivots, 1, 1 / least), np.maximum(pivots, least))
        log_pivots = np.where(inside, 1, -1) * np.log(pivots)
        gains = (pulls**2 / pivots + log_pivots) / 2 + np.log(units) - penalties
        return np.where(positive & (pulls < 0), -1e9, np.where(penalties > 0, gains, np.inf))

    for _ in range(min(len(open_), 80)):
        pivots, pulls = table.diagonal()[:-1], table[-1, :-1]
        gains = worth(pivots, pulls, chosen) * np.where(chosen, -1, 1)
        flips = [int(gains.argmax())]
        if gains[flips[0]] <= 1e-3:
            out = np.flatnonzero(chosen & (penalties > 0))
            shares = table[out, :-1] / pivots[out, None]
            pivots_after = pivots - shares * table[out, :-1]
            pulls_after = pulls - shares * pulls[out, None]
            swaps = worth(pivots_after, pulls_after, np.zeros_like(chosen))
            swaps = np.where(chosen, -np.inf, swaps) + gains[out, None]
            if not len(out) or swaps.max() <= 0.1:
                break
            row, column = np.unravel_index(swaps.argmax(), swaps.shape)
            flips = [out[row], int(column)]
        for k in flips:
            pivot = min(table[k, k], -1) if chosen[k] else max(table[k, k], least[k])
            row = table[k] / pivot
            table -= np.outer(table[k], row)
            table[k] = table[:, k] = -row if chosen[k] else row
            table[k, k] = -1 / pivot
            chosen[k] = not chosen[k]
        if np.abs(table[:-1, :-1]).max() > 1e13:
            break
    result[open_] = chosen
    return result
