"""From an episode's signals to trials at a problem's step."""

from collections.abc import Mapping

import numpy as np

from fewtries.core import InputError, Problem, Trial
from fewtries.core.quaternions import continuous
from fewtries.logs.signals import Signal

GAP, DROP_OUT = 5, 20
"""Steps. A pause of up to the first never ends a trial, and one of up to the second seldom does."""


def trials(problem: Problem, signals: Mapping[str, Signal]) -> list[Trial]:
    dt = problem.dt
    sensed = [name for name in problem.physical if name in signals]
    for name in sensed:
        if 1.5 * dt < (spacing := signals[name].known.spacing) < np.inf:
            raise InputError(
                f"The readings of {name!r} are {spacing:.3g} s apart, and dt is {dt:g} s. If the "
                f"times are not in seconds, give `time_unit`. Otherwise use a longer dt."
            )
    if not all(len(signals[name].times) for name in sensed):
        return []
    # Signals that are written in turn, and an action just after its state, are of one row.
    times, row = signals[sensed[0]].times, min(signals[sensed[0]].spacing, dt)
    signals = {
        name: (
            signal.unwrapped() if name in {*problem.state.angles} & {*sensed} else signal
        ).snapped(times, row * (0.1 if name in sensed else 0.25))
        for name, signal in signals.items()
    }
    for group in problem.state.quaternions:
        signals |= _unflipped({name: signals[name] for name in group if name in sensed})
    first = max(signals[name].times[0] for name in sensed)
    last = min(signals[name].times[-1] for name in sensed)
    found = []
    for part in _parts(times[(first <= times) & (times <= last)], problem):
        if len(part) and len(grid := _grid(part, dt)) > 1:
            near = {name: s.within(part[0] - dt, part[-1] + dt) for name, s in signals.items()}
            found.append(_resampled(problem, near, grid))
    return found


def _unflipped(parts: Mapping[str, Signal]) -> dict[str, Signal]:
    """A quaternion without its jumps to -q, across which nothing could be interpolated."""
    times = [signal.times for signal in parts.values()]
    if len(parts) < 4 or not all(np.array_equal(times[0], each) for each in times):
        return {}
    table = continuous(np.transpose([signal.values for signal in parts.values()]), [range(4)])
    if np.isnan(table).all():
        raise InputError(
            f"{', '.join(parts)} are never a quaternion of unit length. Check their columns."
        )
    return {name: Signal(times[0], column) for name, column in zip(parts, table.T, strict=True)}


def _parts(times: np.ndarray, problem: Problem) -> list[np.ndarray]:
    """The times of each trial. A pause is a drop-out within one if both its sides fit in the
    problem's duration, or if it is short and does not come just as that duration ends."""
    steps = times / problem.dt
    starts = np.flatnonzero(np.diff(steps) > GAP) + 1
    cuts = [0]
    for start, stop in zip(starts, [*starts[1:], len(times)], strict=False):
        before, pause = steps[start - 1] - steps[cuts[-1]], steps[start] - steps[start - 1]
        fits = steps[stop - 1] - steps[cuts[-1]] < 1.05 * problem.steps
        short = pause < min(DROP_OUT + 1.5, problem.steps) and abs(before - problem.steps) > 1.5
        cuts += [] if fits or short else [start]
    return np.split(times, cuts[1:])


def _grid(rows: np.ndarray, dt: float) -> np.ndarray:
    """The times of the steps. Where there is a row for each, those rows are taken as they are."""
    places = (rows - rows[0]) / dt
    steps = np.rint(places).astype(int)
    if not (np.all(np.diff(steps) > 0) and np.abs(places - steps).max() < 0.1):
        return rows[0] + dt * np.arange(int(places[-1] + 1e-4) + 1)
    return np.interp(np.arange(steps[-1] + 1), steps, rows)


def _resampled(problem: Problem, signals: dict[str, Signal], grid: np.ndarray) -> Trial:
    space, dt = problem.state, problem.dt
    table = {name: np.full(len(grid), np.nan) for name in (*space.names, *problem.action.names)}
    for name, signal in signals.items():
        if name in problem.action.names:
            table[name][:-1] = signal.held(grid)
        elif name in problem.goals:
            table[name] = signal.held(np.append(grid, grid[-1] + dt))
        else:
            table[name], slopes = signal.sampled(grid, dt)
            if name in space.rates and space.rates[name] not in signals:
                table[space.rates[name]] = slopes
    if not problem.shot:  # Where nothing at all was logged, the action may have changed unseen.
        unseen = np.isnan([table[n] for n in problem.physical if n in signals]).all(axis=0)
        for name in problem.action.names:
            before, after = np.searchsorted(signals[name].times, [grid - dt / 2, grid + dt / 2])
            table[name][unseen & (before == after)] = np.nan
    states, actions = (
        np.column_stack([table[n] for n in s.names]) for s in (space, problem.action)
    )
    return Trial(states, actions[:-1])
