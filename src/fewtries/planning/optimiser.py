"""Trajectory optimisation, for many paths at once.

Gauss-Newton steps minimise an augmented Lagrangian of the model's steps and of the limits. All
paths share one banded system, so an iteration has no loop over paths or knots. Arrays are
(rows, paths, knots).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewtries import banded
from fewtries.models.plant import jacobian
from fewtries.planning.collocation import Collocation, Paths
from fewtries.planning.targets import curvatures


class Merit(NamedTuple):
    value: np.ndarray  # (paths,): the augmented Lagrangian
    residuals: np.ndarray  # of the constraints, shifted by their multipliers
    gradient: np.ndarray  # of the cost
    hessian: np.ndarray  # of the cost, as Gauss-Newton has it


def improve(solver: Collocation, paths: Paths, iterations: int, penalty: float) -> Paths:
    """Each path has its own penalty and damping, and leaves the batch once it has converged."""
    count, unknowns = len(paths), paths.unknowns.copy()
    following, middle = solver.advanced(paths, unknowns)
    constraints = len(solver.scale) + len(solver.excesses(paths, unknowns))
    multipliers = np.zeros((constraints, *unknowns.shape[1:]))
    penalties, damping, broken = np.full((3, count), [[penalty], [0.1], [np.inf]])
    busy = np.arange(count)
    for left in reversed(range(iterations)):
        some = replace(paths, unknowns=unknowns)[busy]
        shifts = multipliers[:, busy] / penalties[busy, None]
        merit = _merit(solver, some, following[:, busy], shifts, penalties[busy])
        step, bend = _newton(
            solver, some, middle[:, busy], merit, shifts, penalties[busy, None], damping[busy]
        )

        # A line search, which a path leaves with its first step that is a gain.
        waiting, gains, residuals = np.arange(len(busy)), np.zeros(len(busy)), merit.residuals
        for share, factor in ((1, 0.5), (0.3, 4), (0.08, 3)):
            tried = replace(some, unknowns=some.unknowns + share * (step + share * bend))[waiting]
            advanced, before = solver.advanced(tried, tried.unknowns), merit.value[waiting]
            after = _merit(solver, tried, advanced[0], shifts[:, waiting], penalties[busy[waiting]])
            damping[busy[waiting]] *= factor
            better = after.value < before
            gains[waiting[better]] = (1 - after.value / (before + 1e-9))[better] / share
            residuals[:, waiting[better]] = after.residuals[:, better]
            news = tried.unknowns, *advanced
            for table, new in zip((unknowns, following, middle), news, strict=True):
                table[:, busy[waiting[better]]] = new[:, better]
            if not len(waiting := waiting[~better]):
                break

        errors = np.abs(residuals - shifts).max(axis=0)
        worst = errors.max(axis=1)
        # Small errors at many knots add up, and may lift what the actions cannot.
        broken[busy] = np.maximum(worst, 0.7 * np.linalg.norm(errors, axis=1))
        settled, damping = (gains < 0.03) | (left < 5), np.clip(damping, 0.1, 1e4)
        ready = settled & (worst < 0.1)
        multipliers[:, busy[ready]] = (penalties[busy, None] * residuals)[:, ready]
        growth = np.where(worst < 0.002, 1, np.where(settled, 3, 1.1))
        penalties[busy] = np.minimum(penalties[busy] * growth, 1e5)
        hopeless = (worst > 0.1) & (penalties[busy] == 1e5)
        converged = (gains < (0.0003 if solver.exact else 0.004)) & (worst < 0.002)
        if not len(busy := busy[~(hopeless | converged)]):
            break
    return replace(paths, unknowns=unknowns, broken=broken)


def _merit(
    solver: Collocation,
    paths: Paths,
    following: np.ndarray,
    shifts: np.ndarray,
    penalty: np.ndarray,
) -> Merit:
    unknowns, n = paths.unknowns, len(solver.scale)
    constraints = solver.defects(unknowns, following), solver.excesses(paths, unknowns)
    residuals = np.concatenate(constraints) + shifts
    residuals[n:] = np.maximum(residuals[n:], 0)
    arrived = np.arange(unknowns.shape[2]) >= paths.arrival[:, None]
    costs, gradient, hessian = _cost(solver, paths, arrived)
    weights, rows = _smoothing(solver, paths, arrived), range(len(unknowns))
    costs += np.sum(weights * unknowns**2, axis=0) / 2
    hessian[rows, rows] += weights
    value = costs.sum(axis=1) + penalty / 2 * np.sum(residuals**2, axis=(0, 2))
    return Merit(value, residuals, gradient + weights * unknowns, hessian)


def _cost(solver: Collocation, paths: Paths, arrived: np.ndarray) -> tuple[np.ndarray, ...]:
    """With its gradient and its Hessian. A surrogate that slopes at any distance leads to the
    target, and the true cost refines."""
    setting, targets, haste = solver.setting, paths.targets, paths.haste[:, None]
    points = solver.points(paths, paths.unknowns)
    offsets = targets.offsets(points, setting.angles)
    pulls = np.einsum("ijlk,jlk->ilk", targets.hessians, offsets)
    distance = np.sum(pulls * offsets, axis=0)
    root, weight = (
        np.sqrt(1 + distance),
        np.where(arrived, 6, (0.3 * haste + 0.01) * (not solver.exact)),
    )
    costs, curvature = weight * (root - 1), weight / root
    slopes = curvature * pulls
    if haste.any():
        true, true_slopes = (haste * table / targets.unit for table in setting.costs(points))
        costs, slopes = costs + (true - haste * targets.least / targets.unit), slopes + true_slopes
        rise = np.sum(true_slopes * offsets, axis=0) + haste * 1e-9
        curvature += np.maximum(rise, 0) / (distance + 1e-9) * (not solver.exact)
    moved, shape = _moved(solver), paths.unknowns.shape
    gradient, hessian = np.zeros(shape), np.zeros((shape[0], *shape))
    gradient[solver.costed] = slopes[moved]
    hessian[np.ix_(solver.costed, solver.costed)] = (
        curvature * targets.hessians[np.ix_(moved, moved)]
    )
    return costs, gradient, hessian


def _moved(solver: Collocation) -> np.ndarray:
    """The rows of a point that a path decides: the readings and the action."""
    setting = solver.setting
    return np.append(range(setting.readings), len(setting.order) + np.arange(len(setting.rate)))


def _smoothing(solver: Collocation, paths: Paths, arrived: np.ndarray) -> np.ndarray:
    """Weights on the unknowns, for smooth actions, and for speeds that die out on arrival."""
    setting, weights = solver.setting, np.zeros(paths.unknowns.shape)
    weights[len(solver.scale) :] = paths.smoothness[:, None] * (1 + 3 * arrived)
    changes = 2 * setting.change_weights / solver.stride**2 / paths.targets.unit
    weights[len(solver.scale) :] += changes[:, None, None] * paths.haste[:, None]
    weights[solver.model.last_action] = (1 - paths.haste[:, None]) * ~arrived
    if mechanics := solver.model.parts.plant.mechanics:
        free = ~paths.targets.costed
        speeds = [row for row in mechanics.speeds if row >= setting.readings or free[row]]
        braking = 0.01 + 2 * arrived * (setting.problem.steady and solver.rests)
        weights[speeds] = braking / solver.scale[speeds, None, None] ** 2
    return weights


def _newton(
    solver: Collocation,
    paths: Paths,
    middle: np.ndarray,
    merit: Merit,
    shifts: np.ndarray,
    penalty: np.ndarray,
    damping: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The step, and its correction of the second order."""
    _, residuals, gradient, hessian = merit
    (size, count, knots), n = gradient.shape, len(solver.scale)
    if solver.exact:
        true = curvatures(solver.setting, solver.points(paths, paths.unknowns)) / paths.targets.unit
        hessian[np.ix_(solver.costed, solver.costed)] += true[np.ix_(*[_moved(solver)] * 2)]
    weights, diagonal = solver.defect_weights(knots), np.zeros(gradient.shape)
    jacobians = solver.jacobians(paths, middle).reshape(count, knots, n, size)
    jacobians[:, -1] -= np.eye(n, size)
    jacobians *= weights.transpose(1, 2, 0)[..., None]
    hessian += penalty * (jacobians.mT @ jacobians).transpose(2, 3, 0, 1)
    diagonal[:n, :, 1:] += penalty * weights[..., :-1] ** 2
    below = np.zeros(hessian.shape)
    below[:n, :, :, :-1] = -penalty * (weights[:, None] * jacobians.transpose(2, 3, 0, 1))[..., :-1]

    def pulled(defects: np.ndarray) -> np.ndarray:
        pulls = penalty * np.einsum("lkij,ilk->jlk", jacobians, defects)
        pulls[:n, :, 1:] -= penalty * (weights * defects)[..., :-1]
        return pulls

    rows, factors, _ = solver.bounds
    if len(depths := residuals[n + len(rows) :]):
        points = solver.points(paths, paths.unknowns).reshape(-1, count * knots)
        slopes = jacobian(solver.setting.intrusions, points, _moved(solver))[1] / 4
        slopes = slopes.reshape(*slopes.shape[:2], count, knots) * (depths > 0)[:, None]
        gradient[solver.costed] += penalty * np.sum(slopes * depths[:, None], axis=0)
        curvature = np.einsum("oilk,ojlk->ijlk", slopes, slopes)
        hessian[np.ix_(solver.costed, solver.costed)] += penalty * curvature

    diagonal += damping[:, None] / np.append(solver.scale, np.ones(size - n))[:, None, None] ** 2
    diagonal[:n, :, 0] += 1e14  # The start is given.
    hessian[range(size), range(size)] += diagonal
    hessian, below = (np.nan_to_num(table, copy=False) for table in (hessian, below))
    gradient += pulled(residuals[:n])

    def solved(root: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        flat = np.nan_to_num(gradient).reshape(size, -1)
        return -banded.solve(root, flat).reshape(gradient.shape)

    levels = (solver.excesses(paths, paths.unknowns) + shifts[n:])[: len(rows)]
    places = np.eye(size)[:, rows]

    def bounded(active: np.ndarray, tries: int) -> tuple[np.ndarray, np.ndarray]:
        """Limits that the step would pass join those that are passed already."""
        total = hessian.copy()
        total[range(size), range(size)] += penalty * np.tensordot(places * factors**2, active, 1)
        root = banded.factor(total.reshape(size, size, -1), below.reshape(size, size, -1))
        step = solved(root, gradient + penalty * np.tensordot(places * factors, active * levels, 1))
        passed = levels + factors[:, None, None] * step[rows]
        done = tries == 1 or (passed[~active] < 0.02).all()
        return (root, step) if done else bounded(active | (passed > 0), tries - 1)

    root, step = bounded(levels > 0, 3)
    tried = paths.unknowns + step
    foreseen = np.einsum("lkij,jlk->ilk", jacobians, step)
    foreseen[..., :-1] -= weights[..., :-1] * step[:n, :, 1:]
    change = solver.defects(tried, solver.advanced(paths, tried)[0]) + shifts[:n] - residuals[:n]
    return step, solved(root, pulled(change - foreseen))
