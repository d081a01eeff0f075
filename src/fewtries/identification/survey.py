"""First guesses, from regressions on the readings: which are speeds, the delay, hidden states."""

from typing import NamedTuple

import numpy as np

from fewtries.core import Encoder
from fewtries.core.problem import MAX_DELAY
from fewtries.core.quaternions import product
from fewtries.identification.recording import Recording
from fewtries.models.attitude import Attitude


class Joint(NamedTuple):
    position: int
    speed: int | None  # None if no sensor gives it
    rate: float = 1.0  # the position's move in a step, for a unit of speed


def rms(table: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(table**2, axis=-1))


def ridge(terms: np.ndarray, targets: np.ndarray, strength: float = 1e-9) -> np.ndarray:
    """The weights (targets, terms) of a regression between columns."""
    sizes = np.linalg.norm(terms, axis=1, keepdims=True) + 1e-300
    gram = (terms / sizes) @ (terms / sizes).T + strength * np.eye(len(terms))
    return (np.linalg.solve(gram, (terms / sizes) @ targets.T) / sizes).T


def unexplained(terms: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The log of each target's variance about a regression, with wild errors clipped."""
    errors = targets - ridge(terms, targets) @ terms
    limits = 3 * np.quantile(np.abs(errors), 0.9, axis=1, keepdims=True)
    freedom = max(terms.shape[1] - len(terms), 1)
    variance = np.sum(np.clip(errors, -limits, limits) ** 2, axis=1) / freedom
    return np.log(variance + 1e-10 * targets.var(axis=1) + 1e-300)


def present(data: Recording) -> np.ndarray:
    """1, and the features of each step's readings."""
    states = np.vstack([data.path, data.disturbances])
    encoder = Encoder.fit(states, tuple(np.flatnonzero(data.angles).tolist()))
    return np.vstack([np.ones(len(data)), encoder(states)])


def measured_joints(data: Recording) -> list[Joint]:
    """The positions whose speeds are read, whether `rates` names them or not."""
    problem, steps = data.problem, ~data.last
    names, moves = problem.moved, data.moves[:, steps]
    speeds = (data.path + data.moves / 2)[:, steps]
    told = {
        names.index(q): names.index(v) for q, v in problem.state.rates.items() if {q, v} <= {*names}
    }
    products = moves @ speeds.T
    sizes = np.sum(speeds**2, axis=1) + 1e-300
    likeness = products**2 / sizes / (np.sum(moves**2, axis=1)[:, None] + 1e-300)
    likeness[:, data.angles | data.orientations] = likeness[data.orientations] = 0
    taken = {*told, *told.values(), *[names.index(name) for name in problem.positions or ()]}
    for place in np.argsort(-likeness, axis=None):
        q, v = divmod(int(place), len(likeness))
        if likeness[q, v] > 0.9 and q != v and not {q, v} & taken and steps.sum() >= 20:
            told[q] = v
            taken |= {q, v}
    joints = []
    for q, v in sorted(told.items()):
        rate = products[q, v] / sizes[v]
        rate_sd = abs(rate) * np.sqrt((1 / max(likeness[q, v], 1e-9) - 1 + 1e-9) / steps.sum())
        alike = abs(rate - problem.dt) < 0.25 * problem.dt + 4 * rate_sd or not rate
        joints.append(Joint(q, v, problem.dt if alike else rate))
    return joints


def attitudes(data: Recording, turned: bool) -> tuple[Attitude, ...]:
    """One for each quaternion. If they may be `turned`, each has the three readings that match its
    rates, about its own axes or the world's."""
    steps, found = ~data.last, []
    middles = np.vstack([np.ones(steps.sum()), (data.path + data.moves / 2)[:, steps]])
    others = np.flatnonzero(~data.orientations & ~data.angles) + 1
    for rows in data.quaternions:
        inverse, after = data.path[rows].T * [1, -1, -1, -1], (data.path + data.moves)[rows].T
        options = [(0.5, Attitude(rows, np.zeros((len(middles), 3))))]
        for in_body in (True, False) if turned and len(others) > 2 and steps.sum() > 10 else ():
            turns = (
                2 * (product(inverse, after) if in_body else product(after, inverse))[steps, 1:].T
            )
            likeness = np.nan_to_num(np.corrcoef(turns, middles[others])[:3, 3:]) ** 2
            turning = np.zeros((len(middles), 3))
            for axis, row in enumerate(others[likeness.argmax(axis=1)]):
                turning[[0, row], axis] = ridge(middles[[0, row]], turns[[axis]])[0]
            if likeness.max(axis=1).min() > 0.5:
                options.append((likeness.max(axis=1).mean(), Attitude(rows, turning, in_body)))
        found.append(max(options, key=lambda option: option[0])[1])
    return tuple(found)


def find_delay(data: Recording) -> int:
    """The whole number of steps after which an action explains the moves best."""
    if data.problem.delay is not None:
        return data.problem.delay
    longest = min(MAX_DELAY, int(data.ages.max()) // 6)
    now = present(data)
    steps = data.free & (data.ages >= min(longest + 1, data.ages.max() // 4))
    past = [data.earlier(data.moves, k) for k in (1, 2)]
    taps = [np.where(data.ages >= k, data.earlier(data.actions, k), 0) for k in range(longest + 2)]
    misfits = []
    for delay in range(longest + 1):
        drive = (taps[delay] + taps[delay + 1]) / 2
        options = [
            [now],
            [taps[delay]],
            past[:1],
            [taps[delay + 1]],
            past[1:],
            [now[1:] * a for a in drive],
            [now[1:] * a for a in past[0] ** 2],
        ]
        counts = np.cumsum([sum(map(len, option)) for option in options])
        # The first two groups are always used, and the others as far as there are data for them.
        affordable = (3 * counts < steps.sum()) | (counts <= counts[1])
        terms = np.vstack([term for option in options[: affordable.sum()] for term in option])
        misfits.append(unexplained(terms[:, steps], data.moves[:, steps]).sum())
    # Under feedback that repeats itself, some long delay may fit by chance.
    penalties = (0.02 + 3 / max(steps.sum(), 1)) * np.arange(longest + 1)
    return int(np.argmin(np.array(misfits) + penalties))


def coasting(data: Recording, drive: np.ndarray) -> np.ndarray:
    """For each reading, by what factor its last moves shrink the variance of its next."""
    steps = data.free & (data.ages >= 2)
    terms = np.vstack([present(data), drive, data.earlier(drive, 1)])[:, steps]
    if 2 * len(terms) > steps.sum():
        return np.ones(len(data.moves))
    past = np.stack([data.earlier(data.moves, k)[:, steps] for k in (1, 2)], axis=1)
    moves = data.moves[:, None, steps]
    return np.exp(
        [
            unexplained(terms, y)[0] - unexplained(np.vstack([terms, x]), y)[0]
            for x, y in zip(past, moves, strict=True)
        ]
    )
