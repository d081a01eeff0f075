"""Fitting `Mechanics` to transitions, keeping only the terms that the data ask for."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_banded

from fewtries.core import Problem
from fewtries.dynamics.mechanics import Mechanics, harmonics, solve
from fewtries.dynamics.transitions import Transitions

SIMPSON = np.array([1, 4, 1]) / 6
ROUNDS, ITERATIONS, MEMORY = 4, 6, 0.8

TEMPER = 0.5
"""Errors count this much. A real one repeats from step to step, and would buy spurious terms."""


def identify(problem: Problem, data: Transitions) -> Mechanics:
    """The most probable model, and its doubt.

    Each step is compared with Simpson's rule between its two readings, which treats their noise
    alike. Levenberg-Marquardt steps alternate with MacKay's updates of the weights' priors.
    """
    model, groups, variances = _blank(problem, data)
    positions, speeds, units = list(model.positions), list(model.speeds), model.units
    q, dq = (x[positions] / units[0] for x in (data.states, data.changes))
    v, dv = (x[speeds] / units[1] for x in (data.states, data.changes))
    n, steps, centre = len(speeds), len(data), model.weights
    places, efforts = np.hstack([q, q + dq / 2 - dv / 8, q + dq]), np.tile(data.efforts, 3)
    bend, damping, noise, trust, memory = 0, 1e-2, np.full((n, 1), 0.3), np.ones(steps), np.zeros(n)
    follows, covariance = np.diff(data.times) == 1, np.diag(variances)

    def whiten(errors: np.ndarray) -> np.ndarray:
        """A reading's noise enters two steps with opposite signs. A leaky sum undoes that."""
        bands = [np.array([np.ones(steps), np.append(-share * follows, 0)]) for share in memory]
        summed = [
            solve_banded((1, 0), b, e, check_finite=False)
            for b, e in zip(bands, errors, strict=True)
        ]
        return (np.array(summed).T * (trust / noise).T).T * TEMPER

    for turn in range(ROUNDS):
        paces = np.hstack([v, v + dv / 2 + bend, v + dv])
        masses, forces = replace(model, weights=np.eye(len(centre))).balance(places, paces, efforts)
        heavy = np.flatnonzero(np.abs(masses[..., 0]).any(axis=(1, 2)))

        def judge(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            inertia = np.tensordot(weights[heavy], masses[heavy], 1)  # noqa: B023
            rates = solve(inertia, np.tensordot(weights, forces, 1))  # noqa: B023
            return dv - SIMPSON @ rates.reshape(n, 3, steps), rates, inertia

        def cost(errors: np.ndarray, weights: np.ndarray) -> float:
            return np.sum(whiten(errors) ** 2) + np.sum((weights - centre) ** 2 / variances)  # noqa: B023

        weights = model.weights
        errors, rates, inertia = judge(weights)
        for _ in range(ITERATIONS):
            slopes = forces.copy()
            slopes[heavy] -= np.einsum("pijt,jt->pit", masses[heavy], rates)
            inverse = solve(inertia, np.eye(n)[..., None] * np.ones(3 * steps))
            slopes = SIMPSON @ np.einsum("jit,pjt->pit", inverse, slopes).reshape(-1, n, 3, steps)
            slopes = whiten(slopes.transpose(1, 2, 0)).reshape(-1, len(weights))
            curvature = slopes.T @ slopes + np.diag(1 / variances)
            downhill = slopes.T @ whiten(errors).ravel() - (weights - centre) / variances
            for _ in range(8):
                factor = cho_factor(curvature + damping * np.diag(curvature.diagonal()))
                tried = weights + cho_solve(factor, downhill)
                outcome = judge(tried)
                if cost(outcome[0], tried) < cost(errors, weights):
                    weights = tried
                    errors, rates, inertia = outcome
                    damping = max(damping / 30, 1e-10)
                    break
                damping *= 10
            damping = min(damping, 1)
            covariance = np.linalg.inv(curvature)
            settled = np.clip(1 - covariance.diagonal() / variances, 1e-6, 1)
            if turn:
                wanted = np.bincount(groups, weights**2) / np.bincount(groups, settled)
                variances = np.where(groups > 0, np.clip(wanted[groups], 1e-10, 1e6), variances)
            white = whiten(errors) * noise / TEMPER
            spare = max(1 - settled.sum() / errors.size, 0.1)
            noise = np.sqrt(np.mean(white**2, axis=1, keepdims=True) / spare + 1e-8)
            trust = np.sqrt(5 / (4 + np.mean((white / trust / noise) ** 2, axis=0)))  # Student's t
        lagged = np.sum((errors * trust)[:, 1:] * (errors * trust)[:, :-1] * follows, axis=1)
        memory = np.clip(-2 * lagged / np.sum((errors * trust) ** 2, axis=1), 0, MEMORY)
        model, bend = replace(model, weights=weights), (rates[:, :steps] - rates[:, -steps:]) / 8
    strengths, axes = np.linalg.eigh(covariance)
    return replace(model, root=axes * np.sqrt(np.maximum(strengths, 0)))


def _blank(problem: Problem, data: Transitions) -> tuple[Mechanics, np.ndarray, np.ndarray]:
    """Unit masses and no forces; which weights share a prior, and their variances at first.

    Group 0 keeps its prior. One mass is held near 1, since only ratios show in the motion.
    """
    space, n = problem.state, len(problem.state.rates)
    positions, speeds = tuple(space.rate_indices), tuple(space.rate_indices.values())
    kicks = np.sqrt(np.mean(data.changes[list(speeds)] ** 2, axis=1))
    units = np.array([kicks * problem.dt, kicks])[..., None]
    # A position that is no angle gets a long wave, which is about a polynomial over the data.
    spread = 4 * data.visited[list(positions)].std(axis=1)
    turns = np.where(np.isin(positions, space.angle_indices), 1, 1 / spread) * units[0, :, 0]
    orders = harmonics(n)
    waves = np.vstack([np.zeros(n), (orders * turns).repeat(2, axis=0)])
    phases = np.pi / 2 * (1 - np.append(0, np.arange(2 * len(orders)) % 2))[:, None]
    rows, columns = np.triu_indices(n)
    pace = np.sqrt(np.mean(data.states[list(speeds)] ** 2, axis=1)) / kicks

    term = np.arange(len(waves))
    masses = np.outer(rows == columns, term == 0).astype(float)
    sizes = np.append(1, np.abs(orders).sum(axis=1).repeat(2) ** -2.0)
    mass_sd = np.tile(0.3 * sizes, (len(rows), 1))
    mass_sd[:, 0], mass_sd[0, 0] = 1, 1e-3
    potential_sd = sizes / np.append(np.inf, np.linalg.norm(waves[1:], axis=1)) + 1e-5
    drive_sd = np.hstack(
        [
            np.full((n, 1), 0.1),
            np.tile(0.1 / pace, (n, 1)),
            np.eye(n) * 0.1 + 1e-5,
            np.ones((n, len(problem.action))),
        ]
    )
    shared = (term + 1) // 2 + len(waves) * np.arange(len(rows) + 1)[
        :, None
    ]  # a sine and its cosine
    shared[: len(rows), 0] = 0
    labels = np.append(shared, shared.max() + 1 + np.arange(drive_sd.size))
    variances = np.concatenate([mass_sd.ravel(), potential_sd, drive_sd.ravel()]) ** 2
    weights = np.pad(masses.ravel(), (0, len(variances) - masses.size))
    fastest = np.abs(data.changes[list(space.angle_indices)]).max()
    substeps = np.clip(np.ceil(fastest / 0.6), 1, 3).astype(int)
    model = Mechanics(
        weights, None, waves, phases, units, 0.05 * pace[:, None], substeps, positions, speeds
    )
    return model, np.unique(labels, return_inverse=True)[1], variances
