"""Knowing a trial when it is told again: from a log that has grown, or that was saved anew."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fewtries.core import Trial, wrap
from fewtries.learning.run import Run

logger = logging.getLogger("fewtries.runs")

LONG = 10
"""Fewer steps than this may be alike in two trials by chance, as when both begin at rest."""


class Recording:
    """A trial as one table, with how far rounding may have moved each of its numbers."""

    def __init__(self, trial: Trial) -> None:
        table = np.hstack([trial.states, np.vstack([trial.actions, trial.actions[-1]])])
        self.trial, self.known = trial, np.abs(table) < 1e38
        self.table = np.where(self.known, table, 0)
        size = np.abs(self.table).max(axis=0)
        spread = np.ptp(np.where(self.known, table, self.table.max(axis=0)), axis=0)
        # Resampling and other units hide the decimals, so a little is always allowed.
        least = 1e-4 * spread + 1e-6 * size
        self.slack = least + np.minimum(_last_place(self.table) / 2, size / 20)

    def repeats(self, other: "Recording") -> bool:
        """Whether the shorter of the two is how the other begins, but for rounding."""
        rows = min(len(self.table), len(other.table))
        actions = self.trial.actions.shape[1]
        compared = np.ones((rows, self.table.shape[1]), bool)
        compared[-1, -actions:] = False
        if len(self.table) != len(other.table):
            if rows <= LONG and self.trial.failed != other.trial.failed:
                return False
            compared[-1] &= rows <= LONG  # A log that is being written may end within a number.
        ours, theirs = self.known[:rows] & compared, other.known[:rows] & compared
        gaps = np.abs(self.table[:rows] - other.table[:rows])
        near = gaps <= np.maximum(self.slack[:rows], other.slack[:rows])
        both = ours & theirs
        return bool(near[both].all() and both.sum() >= 0.9 * (ours | theirs).sum())


def news(run: Run, trials: Sequence[Trial]) -> Iterator[tuple[int | None, Trial]]:
    """Each trial that is new, and each fuller record of a kept one with that one's number.

    The caller stores each before it asks for the next.
    """
    run.catch_up()
    held = {number: Recording(entry.trial) for number, entry in run.entries.items()}
    for told in map(Recording, trials):
        alike = [number for number in sorted(held) if told.repeats(held[number])]
        if number := next((n for n in alike if n in run.kept), None):
            trial = _fuller(held[number], told)
            if trial != held[number].trial:
                yield number, trial
                held[number] = Recording(trial)
        elif number := next((n for n in alike if _no_other(held[n], told)), None):
            logger.warning("Trial %d was dropped, so it is not added again.", number)
        else:
            yield None, told.trial
            held[run.count] = told


def _fuller(held: Recording, told: Recording) -> Trial:
    trial = max(held, told, key=lambda recording: recording.known.sum()).trial
    failed = held.trial.failed or told.trial.failed
    return replace(trial, failed=failed, notes={**held.trial.notes, **told.trial.notes})


def _no_other(dropped: Recording, told: Recording) -> bool:
    """Whether nothing was mended: not its length, its lost readings, its rounding or its ending."""
    return (
        np.array_equal(dropped.known, told.known)
        and dropped.trial.failed == told.trial.failed
        and bool(np.all(np.abs(dropped.table - told.table) <= told.slack))
    )


def _last_place(table: np.ndarray) -> np.ndarray:
    """The worth of each number's last decimal as it was logged, before angles were converted or
    unwrapped. It is zero if there are more than six."""
    logged = [(table, 1), (wrap(table), 1), (table % (2 * np.pi), 1), (table, np.pi / 180)]
    worth = np.zeros_like(table)
    for values, unit in logged:
        for place in unit * 10.0 ** -np.arange(7):
            whole = np.abs(values / place - np.round(values / place)) < 1e-6
            worth = np.maximum(worth, whole * place)
    return worth
