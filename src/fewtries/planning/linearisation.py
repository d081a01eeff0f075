"""The model and the cost along paths, to first and second order.

A steady load on each reading joins the state (Muske and Badgwell, 2002), and then the context does.
Matrices are (paths, knots, rows, columns).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtries.models.plant import jacobian
from fewtries.planning.collocation import Collocation, Paths


@dataclass(frozen=True, eq=False)
class Linearisation:
    solver: Collocation
    paths: Paths

    @cached_property
    def steps(self) -> np.ndarray:
        """(stride, paths, knots, rows): each step's state, action and change of state."""
        solver, n, unknowns = self.solver, len(self.solver.scale), self.paths.unknowns.copy()
        unknowns[n:, :, -1] = 0
        flat, steps = unknowns.reshape(len(unknowns), -1), []
        for _ in range(solver.stride):
            following = solver.step(flat, solver.disturbances(self.paths))
            action = following[solver.model.last_action]
            steps.append(np.vstack([flat[:n], action, following - flat[:n]]))
            flat[:n] = following
        steps = np.array(steps).mT.reshape(solver.stride, *unknowns.shape[1:], -1)
        steps[:, :, -1] = steps[0, :, -1]
        return steps

    @cached_property
    def system(self) -> tuple[np.ndarray, np.ndarray]:
        """The transition of the state, the loads and the context; and the action's effect.

        Dry friction is left out: its slope at rest holds for next to no speed.
        """
        model, given = self.solver.model, self.solver.disturbances(self.paths)
        plant, n, m = model.parts.plant.without_stops(), model.size, len(self.solver.setting.rate)
        plant = replace(plant, mechanics=plant.mechanics and plant.mechanics.without_dry_friction())
        model = model.with_plant(plant)
        middle = self.steps[(len(self.steps) - 1) // 2]
        flat, knots = middle.reshape(-1, middle.shape[-1]).T, middle.shape[:2]
        point = np.vstack([flat[:n], given, flat[n : n + m]])
        slopes = jacobian(lambda x: model.step(x[:n], x[n:]), point, np.arange(len(point)))[1]
        slopes = slopes.transpose(2, 0, 1).reshape(*knots, n, -1)

        context = n + model.loads.shape[1]
        size = context + len(self.paths.context)
        a, b = np.tile(np.eye(size), (*knots, 1, 1)), np.zeros((*knots, size, m))
        a[..., :n, :n] = slopes[..., :n]
        a[..., :n, n:context] = model.loads
        a[..., :n, context : context + len(given)] = slopes[..., n:-m]
        b[..., :n, :] = slopes[..., -m:]
        return a, b

    @cached_property
    def effects(self) -> np.ndarray:
        """(states, actions): what an action changes in a step, on the first path's last knot.

        It may reach a joint through other states, such as a motor's current. So the joints are
        held, and the others have a tenth of a trial to settle.
        """
        (a, b), parts = (table[0, -1] for table in self.system), self.solver.model.parts
        mechanics, effects = parts.plant.mechanics, b
        held = [*mechanics.positions, *mechanics.speeds] if mechanics else []
        free = ~np.isin(range(len(a)), held)
        for _ in range(self.solver.setting.problem.steps // 10 + parts.actuator.size):
            effects = np.clip(a[:, free] @ effects[free] + b, -1e6, 1e6)
        return effects

    @cached_property
    def hessians(self) -> np.ndarray:
        """Of the cost. The largest entry, in the states' scales, is 1."""
        solver, size, p = self.solver, self.system[0].shape[-1], self.solver.setting.readings
        context = range(size - len(self.paths.context), size)
        rows = np.concatenate([range(p), context, solver.model.last_action]).astype(int)
        hessians = np.zeros(self.system[0].shape)
        hessians[..., rows[:, None], rows] = self.paths.targets.hessians.transpose(2, 3, 0, 1)
        largest = (np.diagonal(hessians, 0, -2, -1)[..., :p] * solver.scale[:p] ** 2).max(axis=-1)
        return hessians / (largest[..., None, None] + 1e-9)

    @cached_property
    def weights(self) -> np.ndarray:
        """(paths, 1, states): a plain weight for each. A joint that turns at the end has none."""
        solver, problem = self.solver, self.solver.setting.problem
        change = self.steps[0, :, -1:, -len(solver.scale) :]
        turning = (np.abs(change) * problem.steps > 3 * solver.scale) & (solver.resting == 0)
        return np.where(turning & problem.steady, 0, 1 / solver.scale**2)

    @cached_property
    def errors(self) -> np.ndarray:
        """From an offset to its distance from the rest that the loads and the context allow."""
        (a, b), model = (table[:, -1:] for table in self.system), self.solver.model
        n, unit = model.size, np.eye(a.shape[-1])
        drift = (a + b @ unit[model.last_action] - unit)[..., :n, :] / model.changes[:, None]
        wanted = self.hessians[:, -1:] + 1e-5 * diagonal(1 / self.solver.scale**2, len(unit))
        # On a path that has run away, rounding would cost the sum its rank.
        total = (wanted + 1e5 * drift.mT @ drift) * (1 + 1e-13 * unit)
        errors = np.tile(unit[:n], (*a.shape[:2], 1, 1))
        errors[..., n:] = np.linalg.solve(total[..., :n, :n], total[..., :n, n:])
        return errors


def diagonal(entries: np.ndarray, size: int) -> np.ndarray:
    """Matrices of this size, whose diagonals begin with `entries`."""
    padding = [(0, 0)] * (entries.ndim - 1) + [(0, size - entries.shape[-1])]
    return np.pad(entries, padding)[..., None] * np.eye(size)
