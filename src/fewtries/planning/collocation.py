"""Trajectory optimisation by multiple shooting, for many paths at once.

The unknowns are each knot's state, and the action's change until the next knot. Gauss-Newton steps
minimise an augmented Lagrangian of the model's steps and of the limits. All paths share one banded
system, so an iteration has no loop over paths or knots. Arrays are (rows, paths, knots).
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewtries import banded
from fewtries.models.plant import jacobian
from fewtries.models.state_space import StateSpace
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets


@dataclass(frozen=True, eq=False)
class Paths:
    unknowns: np.ndarray  # the state, and then the action's change
    context: np.ndarray
    targets: Targets
    arrival: np.ndarray  # (paths,): the knot from which each must rest on its target
    reach: np.ndarray  # (paths,): the share of the actions' range that it may use
    margin: np.ndarray  # (paths,): the share of the room to a limit that it must leave
    smoothness: np.ndarray  # (paths,): the weight of the action's change
    haste: np.ndarray  # (paths,): the weight of the cost before the arrival
    broken: np.ndarray  # (paths,): the most by which it breaks a step or a limit

    def __len__(self) -> int:
        return len(self.arrival)

    def __getitem__(self, paths: np.ndarray) -> Self:
        tables = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "targets"}
        tables = {
            name: table[paths] if table.ndim == 1 else table[:, paths]
            for name, table in tables.items()
        }
        return type(self)(**tables, targets=self.targets.of_paths(paths))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        def join(items: list, name: str) -> np.ndarray:
            tables = [getattr(item, name) for item in items]
            return np.concatenate(tables, axis=max(tables[0].ndim - 2, 0))

        targets = [part.targets for part in parts]
        joined = Targets(
            *[join(targets, name) for name in ("points", "hessians", "least")], targets[0].unit
        )
        return cls(
            **{f.name: join(parts, f.name) for f in fields(cls) if f.name != "targets"},
            targets=joined,
        )


@dataclass(frozen=True, eq=False)
class Collocation:
    setting: Setting
    stride: int  # steps from a knot to the next
    scale: np.ndarray  # (states,): how much each varies along a path
    room: np.ndarray  # (2, readings): the unit of the distance to each limit
    near: np.ndarray  # (2, readings): which limits a path may come near
    stopped: bool = True  # whether the model keeps its stops

    @cached_property
    def model(self) -> StateSpace:
        model = self.setting.model.smoothed(self.stride)
        return model if self.stopped else model.with_plant(model.parts.plant.without_stops())

    @cached_property
    def costed(self) -> np.ndarray:
        """The state's rows that a cost sees: the readings, and the last action."""
        return np.append(range(self.setting.readings), self.model.last_action)

    def at_knots(self, context: np.ndarray) -> np.ndarray:
        """(steps + 1, rows, paths) to (rows, paths, knots)."""
        steps = len(context) - 1
        return context[np.minimum(np.arange(0, steps + self.stride, self.stride), steps)].transpose(
            1, 2, 0
        )

    def points(self, paths: Paths, unknowns: np.ndarray) -> np.ndarray:
        p = self.setting.readings
        return np.concatenate([unknowns[:p], paths.context, unknowns[self.model.last_action]])

    def _step(self, unknowns: np.ndarray, given: np.ndarray) -> np.ndarray:
        """One step of the model. The action changes evenly between knots."""
        n = len(self.scale)
        action = unknowns[self.model.last_action] + unknowns[n:] / self.stride
        return self.model.step(unknowns[:n], np.concatenate([given, action]))

    def advanced(self, paths: Paths, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state at the next knot, and the unknowns half way there."""
        n, flat = len(self.scale), unknowns.reshape(len(unknowns), -1).copy()
        given, middle = (
            paths.context[: self.model.parts.plant.disturbances].reshape(-1, flat.shape[1]),
            flat,
        )
        for step in range(self.stride):
            middle = flat.copy() if step == (self.stride - 1) // 2 else middle
            flat[:n] = np.clip(self._step(flat, given), -1e4, 1e4)
        return flat[:n].reshape(n, *unknowns.shape[1:]), middle.reshape(unknowns.shape)

    def jacobians(self, paths: Paths, middle: np.ndarray) -> np.ndarray:
        """Of the next knot's state: that of the step half way, raised to the stride."""
        size, flat = len(middle), middle.reshape(len(middle), -1)
        given = paths.context[: self.model.parts.plant.disturbances].reshape(-1, flat.shape[1])
        slopes = jacobian(
            lambda x: self._step(x[:size], x[size:]), np.vstack([flat, given]), np.arange(size)
        )[1]
        whole = np.tile(np.eye(size), (flat.shape[1], 1, 1))
        whole[:, : len(slopes)] = slopes.transpose(2, 0, 1)
        return np.clip(np.linalg.matrix_power(whole, self.stride)[:, : len(slopes)], -1e4, 1e4)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each linear limit's row of the unknowns, and (factor, level): factor * row <= level."""
        setting, n, m = self.setting, len(self.scale), len(self.setting.rate)
        sides, rows = np.nonzero(np.isfinite(setting.limits))
        factors = (2 * sides - 1) / self.room[sides, rows]
        limited = np.flatnonzero(setting.rate * self.stride < 2)
        rates = 1 / (setting.rate[limited] * self.stride)
        return (
            np.concatenate([rows, np.tile(self.model.last_action, 2), np.tile(n + limited, 2)]),
            np.concatenate([factors, np.repeat([1, -1], m), rates, -rates]),
            factors * setting.limits[sides, rows],
        )

    def excesses(self, paths: Paths, unknowns: np.ndarray) -> np.ndarray:
        """By how much each limit is passed. The start cannot be helped."""
        (rows, factors, levels), reach = self._bounds, paths.reach[:, None]
        linear = factors[:, None, None] * unknowns[rows]
        linear[: len(levels)] -= levels[:, None, None] - paths.margin[:, None]
        linear[len(levels) :] -= reach
        points = self.points(paths, unknowns)
        depths = self.setting.intrusions(points.reshape(len(points), -1)).reshape(
            -1, *points.shape[1:]
        )
        excesses = np.concatenate([linear, depths / 4 + paths.margin[:, None]])
        return excesses - np.maximum(excesses[..., :1], 0) * 0.8 ** np.arange(unknowns.shape[2])

    def improve(self, paths: Paths, iterations: int, penalty: float) -> Paths:
        """Each path has its own penalty and damping, and leaves the batch once it has converged."""
        count, unknowns = len(paths), paths.unknowns.copy()
        following, middle = self.advanced(paths, unknowns)
        multipliers = np.zeros(
            (len(self.scale) + len(self.excesses(paths, unknowns)), *unknowns.shape[1:])
        )
        penalties, damping, broken = np.full((3, count), [[penalty], [0.1], [np.inf]])
        busy = np.arange(count)
        for left in reversed(range(iterations)):
            some, shifts = (
                replace(paths, unknowns=unknowns)[busy],
                multipliers[:, busy] / penalties[busy, None],
            )
            merit, residuals, *terms = self._merit(
                some, some.unknowns, following[:, busy], shifts, penalties[busy]
            )
            step, bend = self._newton(
                some,
                self.jacobians(some, middle[:, busy]),
                residuals,
                *terms,
                shifts,
                penalties[busy],
                damping[busy],
            )
            waiting, gains = np.arange(len(busy)), np.zeros(len(busy))
            for share, factor in ((1, 0.5), (0.3, 4), (0.08, 3)):
                tried = (some.unknowns + share * (step + share * bend))[:, waiting]
                advanced = self.advanced(some[waiting], tried)
                outcome = self._merit(
                    some[waiting], tried, advanced[0], shifts[:, waiting], penalties[busy[waiting]]
                )
                damping[busy[waiting]] *= factor
                better = outcome[0] < merit[waiting]
                gains[waiting[better]] = (1 - outcome[0] / (merit[waiting] + 1e-9))[better] / share
                residuals[:, waiting[better]] = outcome[1][:, better]
                for table, new in zip(
                    (unknowns, following, middle), (tried, *advanced), strict=True
                ):
                    table[:, busy[waiting[better]]] = new[:, better]
                if not len(waiting := waiting[~better]):
                    break
            broken[busy] = worst = np.abs(residuals - shifts).max(axis=(0, 2))
            settled, damping = (gains < 0.03) | (left < 5), np.clip(damping, 0.1, 1e4)
            ready = settled & (worst < 0.1)
            multipliers[:, busy[ready]] = (penalties[busy, None] * residuals)[:, ready]
            penalties[busy] = np.minimum(
                penalties[busy] * np.where(worst < 0.002, 1, np.where(settled, 3, 1.1)), 1e5
            )
            hopeless = (worst > 0.1) & (penalties[busy] == 1e5)
            if not len(busy := busy[~(hopeless | ((gains < 0.004) & (worst < 0.002)))]):
                break
        return replace(paths, unknowns=unknowns, broken=broken)

    def _defects(self, unknowns: np.ndarray, following: np.ndarray) -> np.ndarray:
        """The last knot must lead to itself."""
        n = len(self.scale)
        later = np.concatenate([unknowns[:n, :, 1:], unknowns[:n, :, -1:]], axis=2)
        return (following - later) * self._weights(unknowns.shape[2])

    def _weights(self, knots: int) -> np.ndarray:
        weights = np.tile(1 / self.scale[:, None, None], knots)
        weights[..., -1] *= self.resting[:, None]
        return weights

    @cached_property
    def resting(self) -> np.ndarray:
        """How firmly each row must stand still at the end. A joint may turn at a steady speed."""
        mechanics, problem = self.model.parts.plant.mechanics, self.setting.problem
        resting = np.full(len(self.scale), float(problem.steady))
        resting[mechanics.positions if mechanics else []] = 0
        return resting

    def _merit(
        self,
        paths: Paths,
        unknowns: np.ndarray,
        following: np.ndarray,
        shifts: np.ndarray,
        penalty: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        """Each path's augmented Lagrangian; the constraints' shifted residuals; and the gradient
        and the Gauss-Newton Hessian of the cost."""
        setting, targets, (size, _, knots) = self.setting, paths.targets, unknowns.shape
        n, p, points = len(self.scale), setting.readings, self.points(paths, unknowns)
        haste = paths.haste[:, None]
        residuals = (
            np.concatenate([self._defects(unknowns, following), self.excesses(paths, unknowns)])
            + shifts
        )
        residuals[n:] = np.maximum(residuals[n:], 0)

        # A surrogate that slopes at any distance leads to the target, and the true cost refines.
        offsets = targets.offsets(points, setting.angles)
        pulls = np.einsum("ijlk,jlk->ilk", targets.hessians, offsets)
        distance, arrived = (
            np.sum(pulls * offsets, axis=0),
            np.arange(knots) >= paths.arrival[:, None],
        )
        root = np.sqrt(1 + distance)
        guided = np.where(arrived, 6, 0.3 * haste + 0.01)
        costs, curvature = guided * (root - 1), guided / root
        slopes = curvature * pulls
        if haste.any():
            true, true_slopes = (haste * table / targets.unit for table in setting.costs(points))
            true = true - haste * targets.least / targets.unit
            costs, slopes = costs + true, slopes + true_slopes
            curvature += np.maximum(np.sum(true_slopes * offsets, axis=0) + haste * 1e-9, 0) / (
                distance + 1e-9
            )
        moving = np.append(range(p), range(len(points) - size + n, len(points)))
        gradient, hessian = np.zeros(unknowns.shape), np.zeros((size, size, *unknowns.shape[1:]))
        gradient[self.costed] = slopes[moving]
        hessian[np.ix_(self.costed, self.costed)] = (
            curvature * targets.hessians[np.ix_(moving, moving)]
        )

        # Smooth actions, and speeds that die out on arrival.
        weights = np.zeros(unknowns.shape)
        weights[n:] = paths.smoothness[:, None] * (1 + 3 * arrived)
        weights[self.model.last_action] = (1 - haste) * ~arrived
        if mechanics := self.model.parts.plant.mechanics:
            unwanted = ~np.diagonal(targets.hessians).any(axis=(0, 1))
            speeds = [row for row in mechanics.speeds if row >= p or unwanted[row]]
            weights[speeds] = (0.01 + 2 * arrived * setting.problem.steady) / self.scale[
                speeds, None, None
            ] ** 2
        costs += np.sum(weights * unknowns**2, axis=0) / 2
        hessian[range(size), range(size)] += weights
        merit = costs.sum(axis=1) + penalty / 2 * np.sum(residuals**2, axis=(0, 2))
        return merit, residuals, gradient + weights * unknowns, hessian

    def _newton(
        self,
        paths: Paths,
        jacobians: np.ndarray,
        residuals: np.ndarray,
        gradient: np.ndarray,
        hessian: np.ndarray,
        shifts: np.ndarray,
        penalty: np.ndarray,
        damping: np.ndarray,
    ) -> np.ndarray:
        (size, count, knots), n, penalty = gradient.shape, len(self.scale), penalty[:, None]
        weights, diagonal = self._weights(knots), np.zeros(gradient.shape)
        jacobians = jacobians.reshape(count, knots, n, size)
        jacobians[:, -1] -= np.eye(n, size)
        jacobians *= weights.transpose(1, 2, 0)[..., None]
        hessian += penalty * (jacobians.mT @ jacobians).transpose(2, 3, 0, 1)

        def pulled(defects: np.ndarray) -> np.ndarray:
            pulls = penalty * np.einsum("lkij,ilk->jlk", jacobians, defects)
            pulls[:n, :, 1:] -= penalty * (weights * defects)[..., :-1]
            return pulls

        diagonal[:n, :, 1:] += penalty * weights[..., :-1] ** 2
        below = np.zeros(hessian.shape)
        below[:n, :, :, :-1] = (
            -penalty * (weights[:, None] * jacobians.transpose(2, 3, 0, 1))[..., :-1]
        )

        rows, factors, _ = self._bounds
        if len(depths := residuals[n + len(rows) :]):
            points, p = self.points(paths, paths.unknowns), self.setting.readings
            moving = np.append(range(p), range(len(points) - size + n, len(points)))
            slopes = (
                jacobian(self.setting.intrusions, points.reshape(len(points), -1), moving)[1] / 4
            )
            slopes = slopes.reshape(*slopes.shape[:2], count, knots) * (depths > 0)[:, None]
            gradient[self.costed] += penalty * np.sum(slopes * depths[:, None], axis=0)
            hessian[np.ix_(self.costed, self.costed)] += penalty * np.einsum(
                "oilk,ojlk->ijlk", slopes, slopes
            )

        diagonal += damping[:, None] / np.append(self.scale, np.ones(size - n))[:, None, None] ** 2
        diagonal[:n, :, 0] += 1e14  # The start is given.
        hessian[range(size), range(size)] += diagonal
        hessian, below = (np.nan_to_num(table, copy=False) for table in (hessian, below))
        gradient += pulled(residuals[:n])

        def solved(gradient: np.ndarray) -> np.ndarray:
            return -banded.solve(root, np.nan_to_num(gradient).reshape(size, -1)).reshape(
                gradient.shape
            )

        # Limits that the step would pass join those that are passed already.
        levels = (self.excesses(paths, paths.unknowns) + shifts[n:])[: len(rows)]
        places, active, step = np.eye(size)[:, rows], levels > 0, 0
        for _ in range(3):
            bounded = hessian.copy()
            bounded[range(size), range(size)] += penalty * np.tensordot(
                places * factors**2, active, 1
            )
            root = banded.factor(bounded.reshape(size, size, -1), below.reshape(size, size, -1))
            step = solved(gradient + penalty * np.tensordot(places * factors, active * levels, 1))
            passed = levels + factors[:, None, None] * step[rows]
            if (passed[~active] < 0.02).all():
                break
            active |= passed > 0
        # The steps' curvature, as the whole step meets it, gives a correction of the second order.
        tried = paths.unknowns + step
        foreseen = np.einsum("lkij,jlk->ilk", jacobians, step)
        foreseen[..., :-1] -= weights[..., :-1] * step[:n, :, 1:]
        change = self._defects(tried, self.advanced(paths, tried)[0]) + shifts[:n] - residuals[:n]
        return step, solved(pulled(change - foreseen))
