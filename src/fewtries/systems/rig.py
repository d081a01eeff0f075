"""A simulation with the troubles of a lab's hardware."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, copysign
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, number
from fewtries.systems.simulation import Simulation, runge_kutta

STICKING = 0.005
"""The time constant, in seconds, with which dry friction takes the last of a body's speed."""


class Rig(Simulation):
    """A plant behind a drive, of which sensors read only a part.

    `derivative(state, drive)` takes lists of floats. Its state is the problem's, less the goals,
    followed by the `hidden` names. The true state adds what the drive delivers, under the actions'
    names. `start` and `start_sd` map any of these names to values, and the others start at zero.

    An action is clipped to its bounds, loses `dead_band` of its size, arrives `latency` seconds
    late, and passes a first-order `lag`, in seconds too. A reading gets `noise`, and is rounded to
    `resolution`. `stops` maps a state to the two values at which it comes to rest, with no failure:
    there, the speed NAME_dot is lost.

    `disturb(seconds, state)` is called before each step, and may change the true state, a dict.
    It and `start` may be set anew between trials.
    """

    def __init__(
        self,
        problem: Problem,
        derivative: Callable[[list[float], list[float]], Sequence[float]],
        *,
        hidden: Sequence[str] = (),
        start: Any = 0.0,
        start_sd: Any = 0.0,
        stops: Mapping[str, tuple[float, float]] | None = None,
        dead_band: float = 0.0,
        latency: float = 0.0,
        lag: float = 0.0,
        noise: Any = 0.0,
        resolution: Any = 0.0,
        disturb: Callable[[float, dict[str, float]], None] | None = None,
        substeps: int = 5,
        seed: int = 0,
    ) -> None:
        if problem.shot:
            raise InputError("A Rig cannot run a one-shot problem. Use a Simulation.")
        for name, value in {"dead_band": dead_band, "latency": latency, "lag": lag}.items():
            if number(value, name) < 0:
                raise InputError(f"{name} must be zero or more; got {value}.")
        self._hidden, self._plant = [*hidden, *problem.action.names], derivative
        whole, self._late = divmod(latency, problem.dt)
        super().__init__(problem, self._rates, 0, start_sd, noise, int(whole) + 1, substeps, seed)
        self.names, self.start, self.disturb = self._space.names, start, disturb
        self.dead_band, self.lag = dead_band, lag
        self.resolution = problem.state.vector(resolution, "resolution", default=0.0)
        self._quantum = np.where(self.resolution > 0, self.resolution, 1.0)
        self._drive, self._stops = -len(problem.action), []
        for name, (low, high) in (stops or {}).items():
            speed = [row for row, other in enumerate(self.names) if other == f"{name}_dot"]
            self._stops.append((*self._space.indices([name], "name in stops"), speed, low, high))

    def step(self, state: np.ndarray, earlier: Any, later: Any) -> np.ndarray:
        """The true state a step on, during which the action `later` takes over from `earlier`."""
        dt = self.problem.dt
        longest, state = min(dt / self.substeps, self.lag or dt), state.copy()
        for action, seconds in [(earlier, self._late), (later, dt - self._late)]:
            command, substeps = self._command(action), ceil(seconds / longest - 1e-9)
            if not self.lag:
                state[self._drive :] = command
            for _ in range(substeps):
                state = self._stop(runge_kutta(self._rates, state, command, seconds / substeps))
        return state

    def _command(self, action: Any) -> list[float]:
        bounds = self.problem.action
        asked = zip(np.ravel(action).tolist(), bounds.low, bounds.high, strict=True)
        clipped = [clip(value, low, high) for value, low, high in asked]
        return [copysign(max(abs(value) - self.dead_band, 0), value) for value in clipped]

    def _rates(self, state: np.ndarray, command: Any) -> list[float]:
        values = state.tolist()
        drive = values[self._drive :]
        rates = [*self._plant(values[: self._drive], drive)]
        for wanted, delivered in zip(command, drive, strict=True):
            rates.append((wanted - delivered) / self.lag if self.lag else 0.0)
        return rates

    def _stop(self, state: np.ndarray) -> np.ndarray:
        for row, speed, low, high in self._stops:
            if not low <= state[row] <= high:
                state[row], state[speed] = clip(state.item(row), low, high), 0
        return state

    def _begin(self, start: Any, scatter: np.ndarray) -> np.ndarray:
        return self._stop(self._space.vector(start, "start", default=0.0) + scatter)

    def _read(self, signals: np.ndarray) -> np.ndarray:
        rounded = np.rint(signals / self._quantum) * self._quantum
        return np.where(self.resolution > 0, rounded, signals)

    def _advance(self, state: np.ndarray, actions: list, step: int) -> np.ndarray:
        if self.disturb:
            named = dict(zip(self.names, state.tolist(), strict=True))
            self.disturb(step * self.problem.dt, named)
            state = self._space.vector(named, "the disturbed state")
        return self.step(state, actions[step], actions[step + 1])


def clip(value: float, low: float, high: float) -> float:
    """As `numpy.clip`, which is many times slower on one number."""
    return low if value < low else high if value > high else value


def dry_friction(force: float, momentum: float, most: float) -> float:
    """Coulomb friction, to be taken from `force`. A body at rest sticks until that passes `most`.

    It needs substeps of 10 ms or less.
    """
    return clip(force + momentum / STICKING, -most, most)
