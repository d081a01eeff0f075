"""All trials end to end, without the readings that cannot be true."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries.core import Problem, Trial, wrap
from fewtries.core.quaternions import continuous
from fewtries.models.actuator import TAPS, Actuator
from fewtries.models.interface import Units
from fewtries.models.plant import unbounded


@dataclass(frozen=True, eq=False)
class Recording:
    """A column for each state of each trial. It is cut into segments, with no step between."""

    problem: Problem
    readings: np.ndarray  # of the states that actions move; angles unwrapped; NaN if unusable
    disturbances: np.ndarray
    first: np.ndarray  # where segments begin
    origins: np.ndarray  # (2, steps): the trial's place among all, and the step within it
    wild: np.ndarray  # like `readings`
    stale: np.ndarray
    places: np.ndarray  # of the steps in `played`
    played: np.ndarray  # the actions of all trials, whole

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial]) -> Self:
        space = problem.state
        states = np.concatenate([continuous(t.states, space.quaternion_indices) for t in trials]).T
        actions = np.concatenate([np.vstack([t.actions, t.actions[-1:]]) for t in trials]).T
        steps = np.concatenate([np.arange(len(trial) + 1) for trial in trials])
        origins = np.array([np.cumsum(steps == 0) - 1, steps])
        actions = problem.action.normalise(np.where(np.abs(actions) < 1e38, actions, np.nan))
        lost = ~(np.abs(actions) < 10).all(axis=0)
        first = (origins[1] == 0) | np.roll(lost, 1)

        states = np.where(np.abs(states) < 1e38, states, np.nan)  # Drivers mark lost readings.
        wild, stale = np.zeros((2, *states.shape), bool)
        for i in space.indices(problem.physical):
            angle = i in space.angle_indices
            wild[i] = find_wild(states[i], origins[0], angle)
            states[i, wild[i]] = np.nan
            if angle:
                for part in np.split(states[i], np.flatnonzero(origins[1] == 0)[1:]):
                    part[np.isfinite(part)] = np.unwrap(part[np.isfinite(part)])
            stale[i] = find_stale(states[i], first)
        moved = list(space.indices(problem.moved))
        given = list(space.indices(problem.disturbances))
        stale[moved] |= _stale_frames(states[moved], stale[moved])
        readings = np.where(stale, np.nan, states)[moved]
        whole = cls(
            problem=problem,
            readings=readings,
            disturbances=filled(states[given], first),
            first=first,
            origins=origins,
            wild=wild[moved],
            stale=stale[moved],
            places=np.arange(len(first)),
            played=np.where(lost, 0, actions),
        )
        # A segment needs a step, and a reading of everything.
        counts = np.add.reduceat(np.isfinite(readings), np.flatnonzero(first), axis=1)
        return whole.only((counts.min(axis=0) > 1)[np.cumsum(first) - 1])

    @staticmethod
    def without_wild(problem: Problem, trial: Trial) -> Trial:
        """The trial, with NaN for each reading that cannot be true."""
        states, space = continuous(trial.states, problem.state.quaternion_indices), problem.state
        for i in space.indices(problem.physical):
            values = np.where(np.abs(states[:, i]) < 1e38, states[:, i], np.nan)
            states[find_wild(values, np.zeros(len(values)), i in space.angle_indices), i] = np.nan
        return replace(trial, states=states)

    def normalised(self, units: Units, given: Units) -> Self:
        return replace(
            self,
            readings=units.normalised(self.readings),
            disturbances=given.normalised(self.disturbances),
        )

    def only(self, kept: np.ndarray) -> Self:
        first = self.first | ~np.roll(kept, 1)
        tables = {
            name: table[..., kept]
            for name, table in vars(replace(self, first=first)).items()
            if name not in ("problem", "played")
        }
        return replace(self, **tables)

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def ages(self) -> np.ndarray:
        """Steps since the segment began."""
        times = np.arange(len(self))
        return times - np.maximum.accumulate(times * self.first)

    @cached_property
    def actions(self) -> np.ndarray:
        """The normalised actions. That of a segment's last step is unused."""
        return self.played[:, self.places]

    @cached_property
    def inputs(self) -> np.ndarray:
        return np.vstack([self.disturbances, self.actions])

    @cached_property
    def angles(self) -> np.ndarray:
        """Which readings are angles."""
        return np.isin(self.problem.moved, self.problem.state.angles)

    @cached_property
    def quaternions(self) -> np.ndarray:
        """(quaternions, 4): the rows of each that actions move."""
        moved, groups = self.problem.moved, self.problem.state.quaternions
        rows = [[moved.index(name) for name in group] for group in groups if {*group} <= {*moved}]
        return np.array(rows, int).reshape(-1, 4)

    @cached_property
    def orientations(self) -> np.ndarray:
        """Which readings are parts of quaternions."""
        return np.isin(range(len(self.readings)), self.quaternions)

    def driven(self, actuator: Actuator) -> tuple[np.ndarray, np.ndarray]:
        """The actuator's state before each step, and its drive."""
        return actuator.run(*self._history, self.first)

    @cached_property
    def _history(self) -> tuple[np.ndarray, np.ndarray]:
        lags, steps = np.arange(TAPS)[:, None], self.origins[1]
        past = self.played[:, np.maximum(self.places - lags, 0)].swapaxes(0, 1)
        return np.where((lags <= steps)[:, None], past, np.nan), self.played[:, self.places - steps]

    @cached_property
    def last(self) -> np.ndarray:
        return np.roll(self.first, -1)

    @cached_property
    def path(self) -> np.ndarray:
        """The readings with their gaps filled."""
        return filled(self.readings, self.first)

    @cached_property
    def moves(self) -> np.ndarray:
        """The change of `path` to the next step, and 0 at a segment's end."""
        return (np.roll(self.path, -1, axis=1) - self.path) * ~self.last

    @cached_property
    def stops(self) -> np.ndarray:
        """(2, readings, 1): each reading's extremes where they look like end stops, or infinity.

        At a stop, a reading dwells although the actions vary.
        """
        stops = unbounded(len(self.path))
        inner = ~self.last & ~np.roll(self.last, -1)
        for row, (path, tolerance) in enumerate(zip(self.path, self.tolerances[:, 0], strict=True)):
            for side, sign in enumerate((-1, 1)):
                near = sign * path > (sign * path).max() - 2 * tolerance
                dwelling = near & np.roll(near, -1) & np.roll(near, -2) & inner
                arrivals = dwelling & ~np.roll(near, 1) & ~self.first
                abrupt = (self.earlier(np.abs(self.moves[row]), 2)[arrivals] > 3 * tolerance).any()
                long = dwelling.sum() > (3 if abrupt else 8)
                held = long and self.actions[:, dwelling].std(axis=1).max() > 0.1
                # A speed dwells at each of its peaks, so it must do so more exactly.
                least = 20 if self.problem.moved[row] in self.problem.state.rates.values() else 10
                if held and not self.orientations[row] and np.ptp(path) > least * tolerance:
                    stops[side, row] = np.median(path[dwelling])
        return stops

    @cached_property
    def contacts(self) -> np.ndarray:
        """(2, readings, steps): where each lies at its stop."""
        return np.abs(self.path - self.stops) < 1.5 * self.tolerances

    @cached_property
    def free(self) -> np.ndarray:
        """The steps that end away from all stops, unless those are too few to learn from."""
        free = ~self.last & ~np.roll(self.contacts.any(axis=(0, 1)), -1)
        return free if free.sum() >= 10 else ~self.last

    @cached_property
    def tolerances(self) -> np.ndarray:
        """About three sds of each reading's noise."""
        rough = np.abs(np.diff(self.path, min(3, len(self) - 1), axis=1))
        floor = 1e-9 * np.ptp(self.path, axis=1, keepdims=True)
        return 2 * np.quantile(rough, 0.3, axis=1, keepdims=True) + floor

    def earlier(self, table: np.ndarray, steps: int) -> np.ndarray:
        """What `table` held so many steps before, or else at the segment's start."""
        return table[..., np.arange(len(self)) - np.minimum(steps, self.ages)]

    def lively(self) -> Self:
        """The recording with its long standstills shortened, if they make up most of it. They
        would make all motion look like noise."""
        table = np.vstack([self.path, self.inputs])
        ranges = np.ptp(table, axis=1, keepdims=True)
        moved = np.abs(table - self.earlier(table, 8)) > 0.003 * ranges
        near = np.convolve(moved.any(axis=0), np.ones(17), "full")[8:-8] > 0
        return self.only(near) if 50 < near.sum() < len(self) / 2 else self

    def sample(self, steps: int, windows: int = 8) -> Self:
        """About so many steps, in whole windows: the liveliest ones, and others spread evenly."""
        if len(self) <= 1.15 * steps:
            return self
        owners = np.cumsum(self.ages % max(steps // windows, 2) == 0) - 1
        sizes = np.bincount(owners)
        shares = self.moves**2 / (np.sum(self.moves**2, axis=1, keepdims=True) + 1e-300)
        lively = np.argsort(-np.bincount(owners, shares.sum(axis=0)), kind="stable")
        even = (np.arange(len(sizes)) * 0.618 % 1 * len(sizes)).astype(int)
        order = np.column_stack([lively, len(sizes) - 1 - even]).ravel()
        order = order[np.sort(np.unique(order, return_index=True)[1])]
        order = order[sizes[order] > 1]
        return self.only(np.isin(owners, order[np.cumsum(sizes[order]) - sizes[order] < steps]))


def filled(table: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The table with each NaN interpolated linearly within its segment."""
    table = table.copy()
    for row in table:
        if np.isnan(row).any():
            usual = np.median(row[~np.isnan(row)]) if not np.isnan(row).all() else 0.0
            for part in np.split(row, np.flatnonzero(first)[1:]):
                known = np.flatnonzero(~np.isnan(part))
                part[:] = np.interp(range(len(part)), known, part[known]) if len(known) else usual
    return table


def find_wild(values: np.ndarray, trials: np.ndarray, angle: bool) -> np.ndarray:
    """Readings that lie far from those on both sides, in steps far larger than any usual one."""
    wild, known = np.zeros(len(values), bool), np.flatnonzero(np.isfinite(values))
    if len(known) < 5:
        return wild
    values, trials = values[known], trials[known]
    low, high = np.quantile(values, [0.1, 0.9])
    steps = np.diff(values)
    sizes = np.abs(wrap(steps) if angle else steps)[np.diff(trials) == 0]
    usual = np.quantile(sizes, 0.8) if len(sizes) else 0
    # A driver's mark for a lost reading may last for many steps.
    marks = np.abs(values - (low + high) / 2) > (30 * (high - low) + 1000 * usual or np.inf)
    marks &= np.isin(values, values[np.abs(np.append(0, steps)) > 20 * (high - low)])
    # Each reading among its six neighbours, with the series mirrored at a trial's ends.
    times = np.arange(len(values))
    ends = np.searchsorted(trials, trials), np.searchsorted(trials, trials, "right") - 1
    near = times + np.array([-3, -2, -1, 1, 2, 3])[:, None]
    near = np.clip(np.where((near < ends[0]) | (near > ends[1]), 2 * times - near, near), *ends)
    offsets = wrap(values[near] - values) if angle else values[near] - values
    far = np.abs(np.median(offsets, axis=0))
    spread = np.sort(np.abs(offsets - np.median(offsets, axis=0)), axis=0)[3]
    least = 0.1 * min(high - low, np.pi if angle else np.inf)
    spikes = far > np.maximum(8 * np.maximum(spread, usual), least)
    wild[known] = marks | (spikes & (usual > 0 or high > low))
    return wild


def find_stale(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Repeats of the last reading in the midst of a motion, which then makes up for them."""
    steps = np.where(first, np.inf, np.diff(values, prepend=0))
    fresh = np.flatnonzero(steps != 0)
    sizes, waits = np.abs(steps[fresh]), np.diff(fresh, prepend=-1)
    if len(fresh) == len(values) or not np.isfinite(sizes).any():
        return np.zeros(len(values), bool)
    quantum = sizes[np.isfinite(sizes)].min()
    speeds = np.where(np.isfinite(sizes), steps[fresh], 0) / waits
    before, after = np.roll(speeds, 1), np.roll(speeds, -1)
    # A joint that sticks slows down first, and sets off slowly.
    steady = np.abs(speeds - (before + after) / 2) < 0.5 * np.abs(speeds)
    # An encoder may read the same on both sides of a turning point.
    turning = (waits == 2) & (before * speeds < 0)
    late = (waits > 1) & steady & ~turning & (np.abs(speeds) > 3 * quantum)
    late |= _frozen(values[fresh], sizes, waits, quantum)
    # A sensor that is slower than the loop repeats itself at any speed.
    quick = np.isfinite(sizes) & (sizes > 6 * quantum)
    if quick.sum() > 10 and np.mean(waits[quick] > 1) > 0.3:
        late |= waits <= np.quantile(waits[quick], 0.9)
    return (steps == 0) & np.append(late, False)[np.searchsorted(fresh, range(len(values)))]


def _frozen(values: np.ndarray, sizes: np.ndarray, waits: np.ndarray, quantum: float) -> np.ndarray:
    """Which of the fresh `values` end a freeze that was too long for the speed to stay steady.

    Each came after `waits` steps, with a jump of one of `sizes`. A freeze shows in a signal that
    hardly ever repeats itself, and is not at zero or at an extreme, where it may really be held.
    """
    if np.mean(waits > 1) > 0.05:
        return np.zeros(len(values), bool)
    held = np.roll(values, 1)
    inside = (np.nanmin(values) < held) & (held < np.nanmax(values)) & (held != 0)
    # The signal ran into the freeze at speed, or left it with a jump. Sticking does neither.
    before, earlier, after = (np.roll(sizes, shift) for shift in (1, 2, -1))
    usual = np.median(sizes[np.isfinite(sizes)])
    abrupt = (before > np.maximum(earlier, usual)) | (sizes > 2 * after)
    moving = np.isfinite(sizes) & (np.fmin(before, sizes) > 3 * quantum)
    return (waits > 2) & inside & abrupt & moving


def _stale_frames(readings: np.ndarray, stale: np.ndarray) -> np.ndarray:
    """The steps at which one reading is stale, and all others freeze and resume along with it."""
    repeats = np.diff(readings, axis=1, prepend=np.nan) == 0
    fresh = np.flatnonzero(~repeats.all(axis=0))
    resumes = np.append(~repeats[:, fresh].any(axis=0), False)
    following = np.searchsorted(fresh, np.arange(readings.shape[1]))
    return repeats.all(axis=0) & stale.any(axis=0) & resumes[following]
