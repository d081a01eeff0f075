"""From paths to a policy: linear-quadratic-Gaussian control along each, with offset-free rest.

A steady load on each reading joins the state (Muske and Badgwell, 2002). The regulator then aims
at the nearest rest that the loads and the context allow. Matrices are (paths, knots, rows, columns).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewtries.models.parts import Parts
from fewtries.models.plant import jacobian
from fewtries.planning.collocation import Collocation, Paths
from fewtries.planning.riccati import riccati
from fewtries.policies.tracker import Entrances, Observer, Tracker


class Tuning(NamedTuple):
    control_weight: float
    process_noise: float  # a factor on the observer's variances
    load_rate: float  # how many times in a trial the loads' estimates settle


@dataclass(frozen=True, eq=False)
class Design:
    solver: Collocation
    paths: Paths

    @cached_property
    def _steps(self) -> np.ndarray:
        """(stride, paths, knots, rows): the state, the action and the state's change at each step."""
        solver, n, unknowns = self.solver, len(self.solver.scale), self.paths.unknowns.copy()
        unknowns[n:, :, -1] = 0
        flat, steps = unknowns.reshape(len(unknowns), -1), []
        for _ in range(solver.stride):
            following = solver._step(flat, self._given)
            steps.append(
                np.vstack([flat[:n], following[solver.model.last_action], following - flat[:n]])
            )
            flat[:n] = following
        steps = np.array(steps).mT.reshape(solver.stride, *unknowns.shape[1:], -1)
        steps[:, :, -1] = steps[0, :, -1]
        return steps

    @cached_property
    def _given(self) -> np.ndarray:
        context = self.paths.context
        return context[: self.solver.model.parts.plant.disturbances].reshape(
            -1, np.prod(context.shape[1:])
        )

    @cached_property
    def linear(self) -> tuple[np.ndarray, np.ndarray]:
        """The transition of the state, the loads and the context; and the action's effect.

        Dry friction is left out: its slope at rest holds for next to no speed.
        """
        model, given = self.solver.model, self._given
        plant, n, m = model.parts.plant.without_stops(), model.size, len(self.solver.setting.rate)
        plant = replace(plant, mechanics=plant.mechanics and plant.mechanics.without_dry_friction())
        model = replace(model, parts=Parts(model.parts.actuator, plant))
        middle = self._steps[(len(self._steps) - 1) // 2]
        flat = middle.reshape(-1, middle.shape[-1]).T
        point = np.vstack([flat[:n], given, flat[n : n + m]])
        slopes = jacobian(lambda x: model.step(x[:n], x[n:]), point, np.arange(len(point)))[1]
        slopes = slopes.transpose(2, 0, 1).reshape(*middle.shape[:2], n, -1)
        size = n + model.loads.shape[1] + len(self.paths.context)
        a, b = (
            np.tile(np.eye(size), (*middle.shape[:2], 1, 1)),
            np.zeros((*middle.shape[:2], size, m)),
        )
        first = size - len(self.paths.context)
        a[..., :n, :n], a[..., :n, n:first], b[..., :n, :] = (
            slopes[..., :n],
            model.loads,
            slopes[..., -m:],
        )
        a[..., :n, first : first + len(given)] = slopes[..., n:-m]
        return a, b

    @cached_property
    def _hessians(self) -> np.ndarray:
        """Of the cost, by the state, the loads and the context. The largest entry, in the states'
        scales, is 1."""
        solver, size, p = self.solver, self.linear[0].shape[-1], self.solver.setting.readings
        rows = np.concatenate(
            [range(p), range(size - len(self.paths.context), size), solver.model.last_action]
        ).astype(int)
        hessians = np.zeros(self.linear[0].shape)
        hessians[..., rows[:, None], rows] = self.paths.targets.hessians.transpose(2, 3, 0, 1)
        largest = (np.diagonal(hessians, 0, -2, -1)[..., :p] * solver.scale[:p] ** 2).max(axis=-1)
        return hessians / (largest[..., None, None] + 1e-9)

    @cached_property
    def _spread(self) -> np.ndarray:
        """(paths, 1, states): a plain weight for each. A joint that turns at the end has none."""
        solver, n = self.solver, len(self.solver.scale)
        turning = (
            np.abs(self._steps[0, :, -1:, -n:]) * solver.setting.problem.steps > 3 * solver.scale
        )
        return np.where(
            turning & (solver.resting == 0) & solver.setting.problem.steady, 0, 1 / solver.scale**2
        )

    @cached_property
    def _errors(self) -> np.ndarray:
        """From an offset to its distance from the rest that the loads and the context allow."""
        (a, b), n = (table[:, -1:] for table in self.linear), len(self.solver.scale)
        a = a + b @ np.eye(a.shape[-1])[self.solver.model.last_action]
        drift = ((a - np.eye(a.shape[-1]))[..., :n, :]) / self.solver.model.changes[:, None]
        wanted = self._hessians[:, -1:] + 1e-5 * _diagonal(1 / self.solver.scale**2, a.shape[-1])
        total = wanted + 1e5 * drift.mT @ drift
        errors = np.tile(np.eye(n, a.shape[-1]), (*a.shape[:2], 1, 1))
        errors[..., n:] = np.linalg.solve(total[..., :n, :n], total[..., :n, n:])
        return errors

    def _regulator(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each control weight, (weights, paths, knots, ...): the feedback and the cost-to-go."""
        solver, (a, b), steps = self.solver, self.linear, self.solver.setting.problem.steps
        n, p, last = (
            len(solver.scale),
            solver.setting.readings,
            np.eye(a.shape[-1])[solver.model.last_action],
        )
        shares = np.where(np.arange(n) < solver.model.parts.plant.size, 0.003, 0)
        shares[:p] = 0.1
        if mechanics := solver.model.parts.plant.mechanics:
            shares[mechanics.speeds] = 0.01
        near = np.zeros(n)
        near[:p] = (solver.near / solver.room**2).max(axis=0)
        q = self._hessians[..., :n, :n] + _diagonal(shares * self._spread + near / 2, n)
        q = q + weights[:, None, None, None, None] * (last.T @ last)[:n, :n]
        q = self._errors.mT @ q @ self._errors
        slow = np.maximum(steps / 120, 0.2 / solver.setting.rate)
        r = weights[:, None, None, None] * np.diag(slow**2)
        a, repeats = (
            a + b @ last,
            [min(steps, 20 * solver.stride + 100)] + [solver.stride] * (a.shape[1] - 1),
        )
        backwards = [np.moveaxis(table, -3, 0)[::-1] for table in (a, b, q)]
        gains, values = (
            np.moveaxis(table[::-1], 0, 2) for table in riccati(*backwards, r, repeats)
        )
        return last - gains @ a, values

    def _observer(self, factors: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """For each factor on the process noise, the Kalman gains (factors, paths, knots, ...)."""
        solver, model, steps = (
            self.solver,
            self.solver.setting.model,
            self.solver.setting.problem.steps,
        )
        size, p = sum(model.loads.shape), solver.setting.readings
        rows = model.loaded
        process = (
            np.maximum(
                model.process_sd[:, 0], 0.02 * model.changes * np.isin(range(model.size), rows)
            )
            ** 2
        )
        loads = rates[:, None] ** 2 * np.maximum(
            process[rows] / (steps * model.changes[rows]) ** 2, 0.01**2 / steps
        )
        q = _diagonal(
            factors[:, None] * np.hstack([np.tile(process, (len(rates), 1)), loads]) + 1e-18, size
        )[:, None]
        a = np.moveaxis(self.linear[0][..., :size, :size].mT, 1, 0)
        repeats = (
            [min(steps, 5 * solver.stride + 30)]
            + [solver.stride] * (len(a) - 2)
            + [min(2 * steps, 20 * solver.stride + 100)]
        )
        gains = riccati(
            a,
            [np.eye(size, p)] * len(a),
            [q] * len(a),
            np.diag(model.sensor_sd[:, 0] ** 2),
            repeats,
        )[0]
        return np.moveaxis(gains, 0, 2).mT

    @cached_property
    def _barriers(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each limit will be passed after a while, if an offset of the action is held: for
        the path itself, and the slopes. The unit is the action that mends it."""
        solver, (a, b) = self.solver, self.linear
        setting, stride, size = solver.setting, solver.stride, a.shape[-1]
        sides, rows = np.nonzero(solver.near)
        factors, knots = (2 * sides - 1) / solver.room[sides, rows], np.arange(a.shape[1])
        whole = np.tile(np.eye(size + b.shape[-1]), (*a.shape[:2], 1, 1))
        whole[..., :size, :] = np.concatenate([a, b], axis=-1)
        levels, slopes, pending = [], [], np.ones((2, len(rows)), bool)
        power, steps = whole, 1
        squared = whole
        for doubling in range(int(np.log2(setting.problem.steps)) if len(rows) else 0):
            for power, steps in [(squared, 2**doubling)] + (
                [(squared @ half, 3 * 2 ** (doubling - 1))] if doubling else []
            ):
                reach = np.median(
                    np.linalg.norm(power[..., rows, size:], axis=-1), axis=(0, 1)
                ) * np.abs(factors)
                due = pending & (reach > np.array([[0.08], [0.4]]))
                pending &= ~due
                for k in np.flatnonzero(due.any(axis=0)):
                    ahead = self._steps[0][
                        :, np.minimum(knots + round(steps / stride + 0.5), knots[-1]), rows[k]
                    ]
                    margin = np.minimum(self.paths.margin[:, None] / 2, 0.1)
                    slope = factors[k] * power[..., rows[k], :]
                    unit = np.maximum(np.linalg.norm(slope[..., size:], axis=-1), reach[k] / 2)
                    levels.append(
                        (factors[k] * (ahead - setting.limits[sides[k], rows[k]]) + margin) / unit
                    )
                    slopes.append(slope / unit[..., None])
            half, squared = squared, np.clip(squared @ squared, -1e6, 1e6)
        shape = (len(levels), *a.shape[:2])
        return np.moveaxis(np.reshape(levels, shape), 0, -1), np.moveaxis(
            np.reshape(slopes, (*shape, whole.shape[-1])), 0, -2
        )

    def policy(self, tunings: list[Tuning], prices: np.ndarray | None = None) -> Tracker:
        """With a copy of all paths for each tuning. Without `prices`, no path is ever left."""
        solver, setting, (a, b) = self.solver, self.solver.setting, self.linear
        n, p, m, stride = len(solver.scale), setting.readings, b.shape[-1], solver.stride
        (weights, *noises), size = np.transpose(tunings), n + p
        weights = np.unique(weights, return_inverse=True)
        feedback, values = (table[weights[1]] for table in self._regulator(weights[0]))

        def flat(table: np.ndarray, matrices: int = 2) -> np.ndarray:
            table = np.broadcast_to(
                table, (len(tunings), *a.shape[:2], *table.shape[table.ndim - matrices :])
            )
            return table.reshape(-1, *table.shape[3:])

        phases = np.arange(stride) / stride
        fitted = np.einsum(
            "js,slkr->lkrj",
            np.linalg.pinv(np.vander(phases, 3, True)[:, : min(stride, 3)]),
            self._steps,
        )
        fitted = np.pad(fitted, [(0, 0)] * 3 + [(0, 3 - fitted.shape[-1])])
        context = self.paths.context.transpose(1, 2, 0)
        context = np.stack(
            [context, np.diff(context, axis=1, append=context[:, -1:]), 0 * context], axis=-1
        )
        loads, (levels, slopes) = 0 * fitted[:, :, :p], self._barriers
        references = np.concatenate(
            [
                fitted[:, :, :n],
                loads,
                context,
                fitted[:, :, n:],
                loads,
                levels[..., None] * [1, 0, 0],
            ],
            axis=2,
        )
        outputs = np.concatenate(
            [np.concatenate([a - np.eye(a.shape[-1]), b], axis=-1)[..., :size, :], slopes], axis=-2
        )
        periodic = np.pad(
            setting.angles & ~np.isfinite(setting.limits).any(axis=0), (0, a.shape[-1] - p)
        )
        pace = np.where(np.arange(a.shape[1]) < a.shape[1] - 1, 1 / stride, 0)
        actuator = setting.model.parts.actuator
        entrances = self._entrances(
            flat(references)[:, : a.shape[-1]],
            flat(self._metric(values)),
            periodic,
            flat(pace, 0),
            prices,
        )
        return Tracker(
            self._sensing(flat(self._observer(*noises))),
            entrances,
            flat(references),
            flat(feedback),
            flat(outputs),
            flat(pace, 0),
            periodic / (2 * np.pi),
            solver.model.last_action,
            setting.rate,
            actuator.zero[:, 0],
            actuator.dead_band[:, 0],
            np.zeros((0, m)),
        )

    def _metric(self, values: np.ndarray) -> np.ndarray:
        """The cost-to-go tells which offsets are easily mended, but only while they are small."""
        size, n = values.shape[-1], len(self.solver.scale)
        plain = (
            self._errors.mT
            @ _diagonal(self._spread * (np.arange(n) < self.solver.model.parts.plant.size), n)
            @ self._errors
        )
        context = np.diag(np.arange(size) >= size - len(self.paths.context))
        return values * 10 / self.solver.setting.problem.steps + 0.3 * plain + 0.3 * context

    def _entrances(
        self,
        references: np.ndarray,
        metric: np.ndarray,
        periodic: np.ndarray,
        pace: np.ndarray,
        prices: np.ndarray | None,
    ) -> Entrances:
        size, angles = len(periodic), np.flatnonzero(periodic)
        centres = np.matvec(references, (0.5 * (pace > 0) * (pace < 1))[:, None] ** np.arange(3))
        lift = np.hstack([np.zeros((size, 1)), np.eye(size), np.eye(size)[:, angles]])
        phases = np.concatenate([[1], np.zeros(size), np.full(len(angles), np.pi / 2)])
        # From the features to the offset. For an angle that is its sine, and 1 - cos tells the rest.
        offsets = np.tile(lift * (np.arange(len(phases)) <= size), (len(centres), 1, 1))
        offsets[:, :, 0] = -centres * ~periodic
        radial, sines, cosines = (
            np.zeros((len(centres), len(angles), len(phases))),
            1 + angles,
            1 + size + np.arange(len(angles)),
        )
        sin, cos, which = (
            np.sin(centres[:, angles]),
            np.cos(centres[:, angles]),
            np.arange(len(angles)),
        )
        offsets[:, angles, sines], offsets[:, angles, cosines] = cos, -sin
        radial[:, :, 0], radial[:, which, sines], radial[:, which, cosines] = 1, -sin, -cos
        forms = offsets.mT @ metric @ offsets + radial.mT @ (
            3 * metric[:, angles, angles, None] * radial
        )
        rows, columns = np.triu_indices(len(phases))
        forms = forms[:, rows, columns] * np.where(rows == columns, 1, 2)
        made = Entrances(
            lift,
            phases,
            np.concatenate([[False], periodic, periodic[angles]]),
            forms,
            0 * pace,
            pace + 1e30,
        )
        if prices is None:
            return made
        patience = 1 + 4 * np.vecdot(forms, made.features(references[..., 0]))
        patience = np.where(self.solver.setting.problem.steady | (pace == 0), patience, 1e30)
        return replace(made, prices=prices.ravel(), patience=patience)

    def _sensing(self, gains: np.ndarray) -> Observer:
        setting, model, p = (
            self.solver.setting,
            self.solver.setting.model,
            self.solver.setting.readings,
        )
        units, count, given = setting.units, len(setting.order), model.parts.plant.disturbances
        reading = np.vstack(
            [-(units.offset / units.scale).T, np.eye(count)[:, setting.order] / units.scale.T]
        )
        # The first estimate is a regression on the usual starts, which keeps the readings as they are.
        readings, context = setting.draw(64)
        values = np.vstack([np.ones(64), readings, context[0]])
        values[1 : 1 + p] += (
            0.01 * self.solver.scale[:p, None] * setting.rng.standard_normal(readings.shape)
        )
        first = np.linalg.lstsq(
            values.T, model.start(values[1 : 1 + p], context[0, :given]).T, rcond=1e-6
        )[0]
        first[:, :p] = np.eye(1 + count, p, -1)
        seen = np.hstack([model.visited[:p], self.paths.unknowns[:p].reshape(p, -1), readings])
        solver, span = self.solver, np.ptp(seen, axis=1)
        gate = (
            np.where(setting.angles, np.minimum(span / 2, 0.7), span / 2)
            + 8 * (model.sensor_sd + model.process_sd[:p])[:, 0]
        )
        # Limits say what it is made for, where there are any. An angle may turn for ever.
        middle, reach = seen.mean(axis=1), np.abs(setting.limits - seen.mean(axis=1))
        reach = (
            np.where(solver.near, np.minimum(2 * reach, 1e30), 0)
            .max(axis=0)
            .clip(5 * span + 5 * gate)
        )
        envelope = np.array(
            [
                middle,
                np.where(setting.angles | (self._spread[:, 0, :p] == 0).any(axis=0), 1e30, reach),
            ]
        )
        return Observer(
            reading,
            np.pad(first, [(0, 0), (0, p)]),
            setting.angles / (2 * np.pi),
            gate,
            envelope,
            gains,
        )


def _diagonal(entries: np.ndarray, size: int) -> np.ndarray:
    return np.pad(entries, [(0, 0)] * (entries.ndim - 1) + [(0, size - entries.shape[-1])])[
        ..., None
    ] * np.eye(size)
