"""Which of a table's rows belong to an episode, and to a signal."""

import numpy as np


def episodes(times: np.ndarray, labels: np.ndarray, filled: np.ndarray) -> list[np.ndarray]:
    """The rows of each episode: of each label, and each time that the clock starts over.

    `filled` is (rows, signals). Signals that follow each other in blocks are of one episode.
    """
    order, found = np.argsort(labels, kind="stable"), []
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        seen = np.ones(filled.shape[1], bool)
        for i, part in enumerate(np.split(rows, _restarts(times[rows]))):
            present = filled[part].any(axis=0)
            if i and not (seen & present).any():
                found[-1], seen = np.append(found[-1], part), seen | present
            else:
                found.append(part)
                seen = present
    return found


def _restarts(times: np.ndarray) -> list[int]:
    """A step back is a restart if the rows on both sides cover the same times. Otherwise the rows
    are only out of order."""
    runs, cuts = np.split(times, backs := np.flatnonzero(np.diff(times) < 0) + 1), []
    for back, before, after in zip(backs, runs, runs[1:], strict=False):
        if min(len(before), len(after)) >= 5:
            middle = min(np.median(before), np.median(after))
            cuts += [back] if max(before[1], after[1]) <= middle else []
    return cuts if len(cuts) * 10 > len(backs) else []


def strays(times: np.ndarray) -> np.ndarray:
    """Rows whose clock fell to its start for that row alone. They would replace the first row."""
    before, own, after = times[:-2], times[1:-1], times[2:]
    lone = (own == times[0]) & (before > own) & (after > before)
    return np.pad(lone, 1)[: len(times)] & (np.mean(np.diff(times, append=np.inf) < 0) < 0.1)


def spoken_for(own: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """The rows that speak for a signal, whose filled cells are `own`: in these, an empty cell is a
    lost reading. The others are the rows of other signals, or those in which it was not sent."""
    if own.all() or 2 * np.sum(own[:-1] & ~own[1:]) > own.sum():
        return own
    counts, shared = filled.sum(axis=0), filled[own].sum(axis=0)
    apart = (counts >= 3) & (10 * shared < np.minimum(counts, own.sum()))
    return own | ~filled[:, apart].any(axis=1)
