"""The model of a one-shot problem: a release, and then a flight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewtries.core import Problem, Trial, wrap
from fewtries.dynamics.arcs import Arc, arc_of
from fewtries.dynamics.flight import Flight, Luck, fit_flight, steady_paths
from fewtries.dynamics.release import Assumed, Launch, Learned, Release, Slips

BATCH = 256
"""Launches are computed this many at a time, so that one compiled program serves any number."""


@dataclass(frozen=True, eq=False)
class Shots:
    problem: Problem
    flight: Flight
    release: Release
    firsts: np.ndarray  # (states, flights): each one's first state, as the model sees it
    arcs: Sequence[Arc]

    @classmethod
    def fit(
        cls, problem: Problem, trials: Sequence[Trial], kernel: str, inducing: int, release: str
    ) -> Self:
        flights = [(trial, arc) for trial in trials if (arc := arc_of(problem, trial))]
        rng = np.random.default_rng(0)
        anywhere = launched(
            problem, problem.goal_states(rng, 32), rng.uniform(-1, 1, (len(problem.action), 32))
        )
        arcs = [arc for _, arc in flights]
        flight = fit_flight(problem, arcs, steady_paths(problem, arcs), anywhere, kernel, inducing)
        firsts = traced_back(flight, arcs, anywhere.mean(axis=1))[0]
        luck = flight.luck(rng, len(arcs), 0)
        paths = flight.fly(firsts, luck, max(arc.steps[-1] for arc in arcs)).transpose(2, 0, 1)
        flight = fit_flight(problem, arcs, list(paths), anywhere, kernel, inducing)
        firsts, doubts = traced_back(flight, arcs, anywhere.mean(axis=1))
        efforts = problem.action.normalise(np.transpose([t.actions[0] for t, _ in flights]))
        aimed = np.isfinite(efforts).all(axis=0)
        if release != "learned" or not aimed.any():
            return cls(
                problem, flight, Assumed(problem, release.replace("learned", "none")), firsts, arcs
            )
        errors = firsts[:, aimed] - launched(problem, firsts[:, aimed], efforts[:, aimed])
        angles = list(problem.state.angle_indices)
        errors[angles] = wrap(errors[angles])
        # Noiseless sensors would leave every hypothesis too narrow.
        units = np.maximum(np.median(doubts[:, aimed], axis=1), np.abs(errors).min(axis=1) / 300)
        conditions = Launch.of(problem).conditions(firsts[:, aimed], efforts[:, aimed])
        return cls(problem, flight, Learned.fit(conditions, errors, units), firsts, arcs)

    def luck(self, rng: np.random.Generator, n: int) -> tuple[Luck, np.ndarray]:
        """Luck for `n` flights, and how much to shift each one's first state by.

        First states were traced back under the mean model. Under another they would have come out
        otherwise, since the flights must still pass through their readings.
        """
        usual = sorted(self.arcs, key=lambda arc: arc.steps[-1])[len(self.arcs) // 2]
        flight, steps, first = self.flight, usual.steps, self.firsts.mean(axis=1, keepdims=True)
        luck, shifts = flight.luck(rng, n), np.zeros((len(first), n))
        drifts = flight.fly(np.tile(first, n), luck, steps[-1])
        drifts -= flight.fly(first, flight.luck(rng, 1, size=0), steps[-1])
        for rows, solver in _solvers(flight, usual):
            shifts[rows] = -solver @ drifts[steps, rows[0]]
        return luck, shifts

    def draw(self, rng: np.random.Generator, n: int) -> tuple[Slips, Luck]:
        """All that is random in `n` shots."""
        slips, (luck, shifts) = self.release.draw(rng, n), self.luck(rng, n)
        slips.offsets[:, 0] += shifts * isinstance(self.release, Learned)
        return slips, luck

    def paths(
        self, states: np.ndarray, efforts: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A random flight, (steps + 1, states, n), for each column of goals and efforts."""
        slips, luck = self.draw(rng, states.shape[1])
        first = np.asarray(Launch.of(self.problem)(states, efforts, slips))
        return self.flight.fly(first, luck, self.problem.steps)

    def forecast(
        self, state: np.ndarray, efforts: np.ndarray, rng: np.random.Generator, particles: int = 512
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of the readings that follow `state`, for as many steps as `efforts`."""
        first, luck = np.tile(state[:, None], particles), self.flight.luck(rng, particles)
        paths = self.flight.fly(first, luck, efforts.shape[1])
        return paths.mean(axis=2), np.hypot(paths.std(axis=2), self.flight.sensor_sd.T)


def launched(problem: Problem, states: np.ndarray, efforts: np.ndarray) -> np.ndarray:
    """The first states that `efforts` ask for."""
    n, launch = states.shape[1], Launch.of(problem)
    tables = [np.pad(table, [(0, 0), (0, -n % BATCH)], "edge") for table in (states, efforts)]
    parts = [launch(*[table[:, i : i + BATCH] for table in tables]) for i in range(0, n, BATCH)]
    return np.hstack(parts)[:, :n]


def traced_back(
    flight: Flight, arcs: Sequence[Arc], usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The state at step 0 from which the model best follows each arc, and its sd from the sensor.

    Goals that an arc lacks take their `usual` values.
    """
    luck = flight.luck(np.random.default_rng(0), len(arcs), size=0)
    firsts = np.hstack([arc.at(arc.steps[:1]) for arc in arcs])
    firsts = np.where(np.isfinite(firsts), firsts, usual[:, None])
    doubts, solvers = np.zeros_like(firsts), [list(_solvers(flight, arc)) for arc in arcs]
    for _ in range(6):  # Newton's method, with the slopes of a flight that no force acts on.
        paths = flight.fly(firsts, luck, max(arc.steps[-1] for arc in arcs))
        for k, arc in enumerate(arcs):
            for rows, solver in solvers[k]:
                firsts[rows, k] += solver @ (arc.readings[rows[0]] - paths[arc.steps, rows[0], k])
                doubts[rows, k] = flight.sensor_sd[rows[0]] * np.linalg.norm(solver, axis=1)
    return firsts, doubts


def _solvers(flight: Flight, arc: Arc) -> Iterator[tuple[list[int], np.ndarray]]:
    """For each measured state: its row and its speed's, and from readings to a line's weights."""
    for row in arc.problem.state.indices(arc.problem.measured):
        rows = [row, *np.flatnonzero(flight.drift[row]).tolist()]
        yield rows, np.linalg.pinv(np.vander(arc.steps * arc.problem.dt, len(rows), True))
