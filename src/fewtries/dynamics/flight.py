"""The model of a free flight: GPs for the change of each speed, fitted to whole arcs.

Differences of noisy positions say almost nothing one step at a time. So each arc is reduced to the
changes at a few moments, by a polynomial, and the GPs are told how the errors of those go together.
"""

from collections.abc import Sequence

import jax
import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import block_diag

from fewtries import gp
from fewtries.core import Array, Encoder, Problem, namespace, times
from fewtries.dynamics.arcs import Arc
from fewtries.dynamics.priors import prior
from fewtries.gp.posterior import spread
from fewtries.trees import stack, static, take, tree

EVIDENCE_ARCS = 32


@tree
class Luck:
    """What stays the same through one flight. Particles are the last axis."""

    functions: Array  # (outputs, functions, particles)
    gusts: Array  # (outputs, particles): added to each GP's value


@tree
class Flight:
    """change = drift @ state + bias + mixing @ (gp(state) + gust)."""

    encoder: Encoder  # of the `inputs`
    posterior: gp.Posterior  # with a first axis of outputs
    drift: Array  # (states, states)
    bias: Array  # (states, 1)
    mixing: Array  # (states, outputs)
    gust_sd: Array  # (outputs, 1): how flights differ, as by spin or a draught
    sensor_sd: Array  # (states, 1)
    inputs: tuple[int, ...] = static()

    def luck(self, rng: np.random.Generator, n: int, size: float = 1.0) -> Luck:
        """Draws for `n` flights. With `size` zero, they follow the mean."""
        outputs, _, rank = self.posterior.root.shape
        functions = self.posterior.draw(size * rng.standard_normal((outputs, rank, n)))
        return Luck(functions, size * self.gust_sd * rng.standard_normal((outputs, n)))

    def step(self, states: Array, luck: Luck) -> Array:
        xp = namespace(states)
        features = self.encoder(states[np.array(self.inputs, int)]).astype(luck.functions.dtype)
        if xp is np:
            parts = [take(self.posterior, i) for i in range(len(luck.gusts))]
            values = [gp.along(features, w)[0] for gp, w in zip(parts, luck.functions, strict=True)]
        else:
            # The GPs give their slopes cheaply, so autodiff is shown their tangents alone.
            fixed = jax.lax.stop_gradient(features)
            along = jax.vmap(gp.Posterior.along, (0, None, 0))
            values, slopes = along(self.posterior, fixed, luck.functions)
            values += times(slopes, features - fixed)
        outputs = xp.asarray(values) + luck.gusts
        return states + self.bias + times(self.drift, states) + times(self.mixing, outputs)

    def fly(self, first: Array, luck: Luck, steps: int) -> Array:
        """The paths from `first` (states, n): (steps + 1, states, n)."""
        if isinstance(first, np.ndarray):
            path = [first]
            for _ in range(steps):
                path.append(self.step(path[-1], luck))
            return np.array(path)
        return jax.lax.scan(lambda now, _: (self.step(now, luck), now), first, length=steps + 1)[1]


def fit_flight(
    problem: Problem,
    arcs: Sequence[Arc],
    paths: Sequence[np.ndarray],
    launches: np.ndarray,
    kernel: str,
    inducing: int,
) -> Flight:
    """`paths` give the GPs' inputs: each arc's states at steps 0, 1 and so on, (steps, states).
    `launches` (states, n) are first states that may be asked for: they widen the scales."""
    space, dt, unit = problem.state, problem.dt, np.eye(len(problem.state))
    nodes, rows = [_nodes(arc) for arc in arcs], space.indices(problem.measured)
    speeds = space.rate_indices
    measured = [_changes(arcs, nodes, row, order=1 + (row in speeds)) for row in rows]
    sensor = unit[:, rows] @ np.c_[[sd for _, _, sd in measured]]
    drift = sum((dt * np.outer(unit[row], unit[speed]) for row, speed in speeds.items()), 0 * unit)
    # The trapezoid rule, for a position's second difference.
    effects = np.transpose(
        [unit[r] / 2 + unit[speeds[r]] / dt if r in speeds else unit[r] for r in rows]
    )

    # A step's change is that of its middle, and the model's input is the state at its start.
    states = np.hstack(
        [
            [np.interp(at - 0.5, range(len(path)), row) for row in path.T]
            for path, at in zip(paths, nodes, strict=True)
        ]
    )
    states = np.where(np.isfinite(states), states, launches.mean(axis=1, keepdims=True))
    # No scale is finer than what one step's readings can tell apart.
    blur = 2 * (sensor + drift.T @ sensor / dt**2) * (-1) ** np.arange(launches.shape[1])
    asked = np.tile(launches + blur, -(-states.shape[1] // launches.shape[1]))
    inputs = space.indices((problem.shot and problem.shot.inputs) or problem.physical)
    angles = tuple(k for k, row in enumerate(inputs) if row in space.angle_indices)
    encoder = Encoder.fit(np.hstack([states, asked])[[*inputs]], angles)

    features = encoder(states[[*inputs]]).T
    fits = [
        _regress(features, changes, errors, kernel, inducing) for changes, errors, _ in measured
    ]
    posteriors, means, scales, gusts = zip(*fits, strict=True)
    bias, mixing = effects @ np.c_[[*means]], effects * scales
    return Flight(encoder, stack(posteriors), drift, bias, mixing, np.c_[[*gusts]], sensor, inputs)


def steady_paths(problem: Problem, arcs: Sequence[Arc]) -> list[np.ndarray]:
    """A first guess at each arc's states, under one steady acceleration for all.

    Speeds from an arc's own curve would share the noise of its accelerations, and the GPs would
    take that for a force.
    """
    space, paths = problem.state, [arc.at(np.arange(arc.steps[-1] + 1.0)).T for arc in arcs]
    for position, speed in space.rate_indices.items():
        pull = np.median([arc.curves[position].deriv(2)(arc.steps.mean()) for arc in arcs])
        for arc, path in zip(arcs, paths, strict=True):
            pace = np.polyfit(arc.steps, arc.readings[position] - pull * arc.steps**2 / 2, 1)[0]
            path[:, speed] = (pace + pull * np.arange(len(path))) / problem.dt
    return paths


def _nodes(arc: Arc) -> np.ndarray:
    """The steps at which an arc's changes are taken."""
    places = legendre.leggauss(int(np.clip(len(arc.steps) // 5, 1, 6)))[0]
    return np.interp(places, [-1, 1], arc.steps[[0, -1]])


def _changes(
    arcs: Sequence[Arc], nodes: Sequence[np.ndarray], row: int, order: int
) -> tuple[list[np.ndarray], list[np.ndarray], float]:
    """Each arc's derivative of this `order` at its nodes, their covariances, and the noise sd."""
    changes, covariances, squares, freedom = [], [], 0.0, 0
    for arc, at in zip(arcs, nodes, strict=True):
        (first, last), degree = arc.steps[[0, -1]], len(at) + order - 1
        steps, at = ((2 * each - first - last) / (last - first) for each in (arc.steps, at))
        terms, values = legendre.legvander(steps, degree), arc.readings[row]
        solver = np.linalg.pinv(terms)
        slopes = legendre.legder(np.eye(degree + 1), order, scl=2 / (last - first))
        reader = legendre.legval(at, slopes).T @ solver
        changes.append(reader @ values)
        covariances.append(reader @ reader.T)
        squares += np.sum((terms @ solver @ values - values) ** 2)
        freedom += len(steps) - degree - 1
    extent = max(np.ptp(arc.readings[row]) for arc in arcs)
    variance = max(squares / freedom, (1e-5 * extent) ** 2, 1e-100)
    return changes, [variance * each for each in covariances], np.sqrt(variance)


def _regress(
    inputs: np.ndarray,
    changes: list[np.ndarray],
    errors: list[np.ndarray],
    kernel: str,
    inducing: int,
) -> tuple[gp.Posterior, float, float, float]:
    """The posterior of (change - mean) / scale; that mean and scale; and the sd of the gusts."""
    weights = [np.linalg.solve(error, np.ones(len(error))) for error in errors]
    means = np.array([w @ change / w.sum() for w, change in zip(weights, changes, strict=True)])
    targets, doubts = np.concatenate(changes), np.concatenate([e.diagonal() for e in errors])
    mean = float(np.median(means))
    scale = float(np.sqrt(np.average((targets - mean) ** 2, weights=1 / doubts)) + 1e-50)
    scale = max(scale, np.sqrt(np.median([1 / w.sum() for w in weights])))
    targets, errors = (targets - mean) / scale, [error / scale**2 for error in errors]

    owners = np.repeat(np.arange(len(errors)), [len(error) for error in errors])
    sample = spread(np.arange(len(errors)), EVIDENCE_ARCS)
    chosen, misread = np.isin(owners, sample), np.array(block_diag(*[errors[i] for i in sample]))
    together = owners[chosen, None] == owners[chosen]
    noises = gp.Fixed(np.array(1.0), lambda: misread), gp.Fixed(np.array(1e-3), lambda: together)
    spreads = [gp.Fixed(np.array(sd), n.matrix) for sd, n in zip((2.0, 6.0), noises, strict=True)]
    median, sd = prior(kernel, np.ones(inputs.shape[1], bool), 0)
    # Forces in flight are smooth, so the prior is firm. A loose one would learn a tracker's errors.
    sd = jax.tree.map_with_path(
        lambda path, x: 0.3 * x if path[-1].name == "lengthscales" else x, sd
    )
    priors = gp.Sum((median, *noises)), gp.Sum((sd, *spreads))
    fitted, white = gp.fit(*priors, inputs[chosen], targets[chosen], least=1e-8, upward=0.3)
    _, misreading, gust = fitted.terms  # pyright: ignore[reportAttributeAccessIssue]
    blocks = [misreading.variance * e + gust.variance + white * np.eye(len(e)) for e in errors]
    posterior = gp.condition(fitted, blocks, inputs, targets, inducing)
    # An arc that the others do not explain, such as a roll along the floor, loses its weight.
    residuals = np.split(targets - posterior.mean_at(inputs.T), np.flatnonzero(np.diff(owners)) + 1)
    misfits = [r @ np.linalg.solve(b, r) / len(r) for r, b in zip(residuals, blocks, strict=True)]
    if max(misfits) > 9:
        blocks = [b * max(1, misfit / 3) for b, misfit in zip(blocks, misfits, strict=True)]
        posterior = gp.condition(fitted, blocks, inputs, targets, inducing)
    return posterior, mean, scale, float(np.sqrt(gust.variance))
