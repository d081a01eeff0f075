"""Predicting the rest of a flight from its first readings."""

from collections.abc import Callable, Sequence
from itertools import compress, pairwise

import numpy as np

from fewtries.core import Problem
from fewtries.dynamics import Shots
from fewtries.dynamics.arcs import Arc
from fewtries.dynamics.shots import traced_back

PARTICLES = 256


def foresee(model: Shots, starts: Sequence[Arc], rng: np.random.Generator) -> list[np.ndarray]:
    """For each of `starts`, the paths (steps + 1, states, particles) that may follow it.

    The first states of the model's own flights are the prior. Those flights also show how a first
    stretch alone misjudges a first state: a real tracker's errors last, and depend on the place.
    """
    flight, firsts, usual = model.flight, model.firsts, model.firsts.mean(axis=1)
    shorter = [arc.until(max(start.steps[-1] for start in starts)) for arc in model.arcs]
    enough = [len(arc.steps) >= 3 for arc in shorter]
    guesses, doubts = traced_back(flight, [*compress(shorter, enough), *starts], usual)
    errors = guesses[:, : sum(enough)] - firsts[:, enough]
    bias = errors.sum(axis=1) / max(sum(enough), 1)
    prior, paths = _covariance(firsts) + np.diag(doubts.min(axis=1) ** 2 / 4), []
    luck, shifts = model.luck(rng, PARTICLES)
    for guess, doubt in zip(guesses.T[sum(enough) :], doubts.T[sum(enough) :], strict=True):
        noise = _covariance(errors) + np.diag(doubt**2)
        gain = prior @ np.linalg.pinv(prior + noise)
        mean, covariance = usual + gain @ (guess - bias - usual), prior - gain @ prior
        first = rng.multivariate_normal(mean, covariance, PARTICLES, check_valid="ignore").T
        paths.append(flight.fly(first + shifts, luck, model.problem.steps))
    return paths


def _covariance(columns: np.ndarray) -> np.ndarray:
    n = columns.shape[1]
    return np.cov(columns) * (1 + 1 / n) if n > 1 else np.zeros((len(columns),) * 2)


def baselines(problem: Problem, known: Sequence[Arc]) -> dict[str, Callable[[Arc], np.ndarray]]:
    """Simple models of the `known` flights: each maps a first stretch to the event's state."""
    ends = np.array([arc.ending for arc in known if arc.ending is not None])
    models: dict[str, Callable[[Arc], np.ndarray]] = {
        "the mean ending": lambda _: ends.mean(axis=0)
    }
    space, dt = problem.state, problem.dt
    if set(problem.measured) != set(space.rates):
        return models
    rows, speeds = list(space.rate_indices), list(space.rate_indices.values())
    paces, pulls = (
        np.hstack([[arc.curves[r].deriv(k)(arc.steps) / dt**k for r in rows] for arc in known])
        for k in (1, 2)
    )
    # Each axis's steady pull, and then the drag that they share.
    terms = np.column_stack([np.eye(len(rows)).repeat(paces.shape[1], 0), _drag(paces).ravel()])
    upright = np.append(np.array(rows) == problem.event.row, False)
    choices = {
        "parabola": upright,
        "drag": upright | (np.arange(len(upright)) == len(rows)),
        "drag with free gravity": upright | True,
    }
    for name, used in choices.items():
        weights = np.linalg.lstsq(terms * used, pulls.ravel())[0]

        def fly(arc: Arc, weights: np.ndarray = weights) -> np.ndarray:
            path = np.tile(arc.at(arc.steps[:1]).T, (problem.steps + 1, 1))
            for _ in range(4):  # Fly, and mend the first state by the line through the errors.
                for now, then in pairwise(path):
                    then[speeds] = now[speeds] + dt * (
                        weights[:-1] + weights[-1] * _drag(now[speeds])
                    )
                    then[rows] = now[rows] + dt * (now[speeds] + then[speeds]) / 2
                slope, offset = np.polyfit(
                    arc.steps * dt, arc.readings[rows].T - path[arc.steps][:, rows], 1
                )
                path[0, rows], path[0, speeds] = path[0, rows] + offset, path[0, speeds] + slope
            return problem.event.state(path[..., None])[:, 0]

        models[name] = fly
    return models


def _drag(speeds: np.ndarray) -> np.ndarray:
    return -np.linalg.norm(speeds, axis=0) * speeds
