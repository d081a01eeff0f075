"""Whether a log's numbers can be the problem's. A few wild readings never decide that."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from fewtries.core import InputError, Problem, Space
from fewtries.logs.columns import Column
from fewtries.logs.signals import Signal
from fewtries.logs.units import split

Takes = Sequence[Mapping[str, Signal]]
TURN = 2 * np.pi
UNITS = {
    TURN / 360: "degrees",
    TURN / 60: "rpm",
    TURN: "turns",
    0.001: "thousandths, such as mm",
    0.01: "hundredths, such as cm",
}


def check_numbers(problem: Problem, columns: Mapping[str, Column], takes: Takes) -> None:
    """`takes` hold the numbers as the file has them."""
    takes = [{n: s.genuine.scaled(columns[n].scale) for n, s in take.items()} for take in takes]
    doubted = {name: column for name, column in columns.items() if not column.trusted}
    for name, column in doubted.items():
        signals = [take[name] for take in takes]
        if name in problem.state.angles and name not in problem.goals:
            _check_angle(name, column, signals, problem.dt)
        elif name in problem.state.names:  # A real system may well pass a limit.
            _check_bounds(name, column, signals, problem.state, reach=10, share=0.5)
        else:
            _check_bounds(name, column, signals, problem.action, reach=2, share=0.05)
    for position, speed in problem.state.rates.items():
        if position in doubted and speed in doubted:
            _check_rate(position, speed, columns, takes, problem)


def _refuse(finding: str, name: str, column: Column, change: float | None) -> NoReturn:
    """`change` is the factor that would mend the column, where one is known."""
    factor = f"{change * (column.factor or 1):.6g}" if change else "FACTOR"
    raise InputError(
        f"{finding} Give the column a factor in `columns`, as with --columns "
        f"'{name}={column.label}*{factor}'. If its numbers are right, give the factor 1."
    )


def _check_bounds(
    name: str, column: Column, signals: list[Signal], space: Space, reach: float, share: float
) -> None:
    """Refuse it if over a `share` of it is over `reach` half ranges from the bounds' middle."""
    (place,) = space.indices([name])
    low, high = space.low[place], space.high[place]
    values = np.concatenate([signal.values for signal in signals])
    values = values[values != 0]  # Zero is the same in any unit.
    if not np.isfinite(high - low) or not len(values):
        return

    def unfit(factor: float) -> bool:
        far = np.abs(values * factor - (low + high) / 2) > reach * (high - low) / 2
        return far.sum() > max(share * len(far), min(2, len(far) - 1))

    if unfit(1):
        unit, (least, most) = split(column.label)[1], np.quantile(values, [0.02, 0.98])
        percent = unit in ("%", "percent", "pct")
        sizes = {"m": 0.001, "c": 0.01, "d": TURN / 360, "°": TURN / 360}
        change = max(-low, high) / 100 if percent else sizes.get(unit[:1])
        cause = (
            f"It is in {unit!r}, and the problem seems to have another unit."
            if unit
            else "It is likely in another unit, such as thousandths, percent or counts."
        )
        _refuse(
            f"The column {column.label!r} runs from {least:.4g} to {most:.4g}, far outside the "
            f"bounds of {name!r}, {low:g} to {high:g}. {cause}",
            name,
            column,
            change if change and not unfit(change) else None,
        )


def _check_angle(name: str, column: Column, signals: list[Signal], dt: float) -> None:
    """In radians, it is no whole number, and turns by less than half a turn in a step."""
    from scipy.ndimage import median_filter

    if not (signals := [signal for signal in signals if len(signal.times) > 2]):
        return
    values, steps = [], []
    for signal in signals:
        stride = max(min(round(dt / signal.spacing), len(signal.times) // 5), 1)
        values.append(median_filter(signal.values[::stride], 5, mode="mirror"))
        unbroken = np.diff(signal.times[::stride]) < 1.6 * max(dt, signal.spacing)
        steps.append(np.abs(np.diff(values[-1]))[unbroken])
    values, steps = np.concatenate(values), np.concatenate(steps)
    span, most = np.ptp(values), np.abs(values).max()
    fast = span > 2.2 * TURN and np.sum(steps > np.pi) > max(2, 0.02 * len(steps))
    wraps = 340 < span <= 360 and (steps > 340).any()
    whole = most > TURN and span > 1 and (values == np.round(values)).all()
    if fast or wraps or whole:
        degrees = most <= 360 or (most < 1000 and not whole)
        _refuse(
            f"The angle {name!r} must be in radians, but the column {column.label!r} runs from "
            f"{values.min():.4g} to {values.max():.4g}, in steps of up to "
            f"{steps.max(initial=0):.3g}. It is likely in "
            + ("degrees, or an encoder's ticks." if degrees else "an encoder's ticks, or degrees."),
            name,
            column,
            TURN / 360 if degrees else None,
        )


def _check_rate(
    position: str, speed: str, columns: Mapping[str, Column], takes: Takes, problem: Problem
) -> None:
    """A speed that follows its position's change closely must do so at the same size."""
    pairs = [(take[position], take[speed]) for take in takes]
    pairs = [(p, v) for p, v in pairs if min(len(p.times), len(v.times)) > 2]
    if position in problem.state.angles:
        pairs = [(p.unwrapped(), v) for p, v in pairs]
    for steps in (1, 5) if pairs else ():  # The longer span sees through more noise.
        slopes = np.hstack([_slopes(*pair, steps, problem.dt) for pair in pairs])
        if (ratio := _ratio(*slopes)) and not 1 / 1.7 < ratio < 1.7:
            break
    else:
        return
    name, change, cause = speed, ratio, "Their units differ, or the times' unit is wrong."
    if np.isclose(ratio, -1, rtol=0.2):
        change, cause = -1, "Their signs are opposite."
    for size, unit in UNITS.items():
        for suspect, own in [(speed, ratio), (position, 1 / ratio)]:
            if np.isclose(abs(own), size, rtol=0.15, atol=0) and (suspect, unit) != (
                position,
                "rpm",
            ):
                name, change = suspect, np.sign(own) * size
                cause = f"If the times are right, {columns[name].label!r} is likely in {unit}."
    _refuse(
        f"The column {columns[position].label!r} changes {ratio:.3g} times as fast as its speed "
        f"{columns[speed].label!r} says. {cause}",
        name,
        columns[name],
        change,
    )


def _slopes(position: Signal, speed: Signal, steps: int, dt: float) -> np.ndarray:
    """The mean speed through spans of about so many steps: by the position, and by the speed."""
    stride = steps * max(min(round(dt / position.spacing), len(position.times) // 50), 1)
    times, values = position.times[::stride], position.values[::stride]
    areas = np.diff(speed.times) * (speed.values[1:] + speed.values[:-1]) / 2
    travel = np.interp(times, speed.times, np.append(0, np.cumsum(areas)))
    unbroken = np.diff(times) < 1.6 * stride * position.spacing
    return (np.diff([values, travel]) / np.diff(times))[:, unbroken]


def _ratio(found: np.ndarray, stated: np.ndarray) -> float | None:
    """The slope of the line through the points, if they lie near one."""
    if len(found) < 10:
        return None
    points = np.array([found, stated])
    tame = (np.abs(points) <= 5 * np.quantile(np.abs(points), 0.9, axis=1, keepdims=True)).all(0)
    (a, both), (_, b) = np.cov(points[:, tame])
    return float(np.sign(both) * np.sqrt(a / b)) if a * b > 0 and both**2 > 0.85 * a * b else None
