"""A search problem, in the model's normalised units.

A column of `values` holds the readings that actions move, and then the context: the measured
disturbances and the goals.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import nan
from typing import Any

import jax
import numpy as np

from fewtries.core import Array, Problem, wrap
from fewtries.costs import Located, change_weights, evaluate
from fewtries.identification.fit import Fit
from fewtries.models.interface import Units
from fewtries.models.state_space import StateSpace
from fewtries.policies import greatest_change
from fewtries.trees import in_chunks


@dataclass(frozen=True, eq=False)
class Setting:
    problem: Problem
    fit: Fit
    cost: Located
    worst: float  # what a step costs once a trial has failed
    rng: np.random.Generator
    max_risk: float = 0.02
    thorough: bool = False  # whether the model has earned a longer search
    trace: list[tuple[float, ...]] = field(default_factory=list)

    def note(self, cost: float) -> None:
        """Record how the search is going, for the report."""
        self.trace.append((len(self.trace) + 1, cost, nan, nan, nan))

    @cached_property
    def model(self) -> StateSpace:
        """Past the data, a nonlinear term that went on growing could reverse an action."""
        model: Any = self.fit.members[0].calibrated
        return model.within_data() if isinstance(model, StateSpace) else model

    @property
    def readings(self) -> int:
        return len(self.problem.moved)

    @cached_property
    def order(self) -> list[int]:
        """The row of the problem's state that each value comes from."""
        problem = self.problem
        return list(problem.state.indices([*problem.moved, *problem.disturbances, *problem.goals]))

    @cached_property
    def units(self) -> Units:
        paths = self.problem.draw_goals(np.random.default_rng(0), 16).values()
        goals = np.reshape([(path.mean(), path.std() or 1) for path in paths], (-1, 2, 1))
        model = self.model
        offset = np.vstack([model.units.offset, model.given.offset, goals[:, 0]])
        return Units(offset, np.vstack([model.units.scale, model.given.scale, goals[:, 1]]))

    @cached_property
    def angles(self) -> np.ndarray:
        """Which readings are angles."""
        return np.isin(self.problem.moved, self.problem.state.angles)

    @cached_property
    def pushed(self) -> np.ndarray:
        """Which readings may bear a load. One whose speed is read just follows that."""
        plant = self.model.parts.plant
        following = [*plant.joints, *[row for each in plant.attitudes for row in each.rows]]
        return ~np.isin(self.model.loaded, following)

    @cached_property
    def limits(self) -> np.ndarray:
        """(2, readings): the least and the greatest that each may be."""
        space, rows = self.problem.state, self.order[: self.readings]
        return self.model.units.normalised(np.array([space.low, space.high]).T[rows]).T

    @cached_property
    def rate(self) -> np.ndarray:
        """(actions,): the greatest change in a step."""
        return greatest_change(self.problem)

    @cached_property
    def change_weights(self) -> np.ndarray:
        """(actions,): the cost's, on the square of each one's change in a step."""
        return change_weights(self.cost) * self.problem.action.box[1][:, 0] ** 2

    def in_readings(self, sizes: Mapping[str, float]) -> np.ndarray:
        """(readings, 1): sizes by name, and zero for the others."""
        return np.c_[[sizes.get(name, 0) for name in self.problem.moved]] / self.model.units.scale

    @cached_property
    def limited(self) -> bool:
        """Whether there is a risk to speak of."""
        return bool(np.isfinite(self.limits).any() or self.intruded)

    @cached_property
    def intruded(self) -> bool:
        """Whether there are obstacles."""
        return len(self.intrusions(np.zeros((len(self.order) + len(self.rate), 1)))) > 0

    def states(self, values: Array) -> Array:
        """(..., values, n) as the problem's states."""
        return self.units.physical(values)[..., np.argsort(self.order), :]

    def actions(self, normalised: np.ndarray) -> np.ndarray:
        middle, half = self.problem.action.box
        return middle + half * normalised

    def draw(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """For `n` trials: the first readings, and each step's context, (steps + 1, rows, n)."""
        problem, data, rng, p = self.problem, self.fit.recording, self.rng, self.readings
        normal = rng.standard_normal((p, n))
        if problem.start:
            mean, sd = (
                np.c_[list(part)][self.order[:p]] for part in (problem.start.mean, problem.start.sd)
            )
            readings = self.model.units.normalised(mean + sd * normal)
        else:
            owners = data.origins[0]
            firsts = data.path[:, np.append(True, np.diff(owners) > 0)]
            offsets = np.where(
                self.angles[:, None], wrap(firsts - firsts[:, :1]), firsts - firsts[:, :1]
            )
            # A few starts understate the spread, and one start says nothing of it.
            least = 0.03 * np.minimum(data.path.std(axis=1, keepdims=True), 1) / firsts.shape[1]
            spread = offsets.std(axis=1, keepdims=True) * (2 / max(firsts.shape[1] - 1, 2)) ** 0.5
            readings = rng.choice(firsts, n, axis=1) + np.hypot(spread, least) * normal
        readings = np.clip(readings, *self.model.stops)
        given = np.broadcast_to(
            rng.choice(data.disturbances, n, axis=1), (problem.steps + 1, len(data.disturbances), n)
        )
        goals = np.reshape(
            list(problem.draw_goals(rng, n).values()), (-1, problem.steps + 1, n)
        ).swapaxes(0, 1)
        rows = slice(p + given.shape[1], None)
        return readings, np.concatenate(
            [given, (goals - self.units.offset[rows]) / self.units.scale[rows]], axis=1
        )

    def starts(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The same, with the model's whole first states."""
        readings, context = self.draw(n)
        return self.model.start(readings, context[0, : len(self.model.given.scale)]), context

    def costs(self, points: np.ndarray, surrogate: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The cost of each column of values and actions, and its gradient."""
        shape, size = points.shape, len(self.order)
        points = points.reshape(len(points), -1)
        states, actions = self.states(points[:size]), self.actions(points[size:])
        chunk = 64 if self.problem.robot else 512  # Kinematics make each column dear.
        table = in_chunks(
            partial(_with_gradient, self._cost, surrogate), states, actions, size=chunk
        )
        table = np.nan_to_num(table, posinf=1e100, neginf=-1e100)
        gradient = np.vstack(
            [
                table[1:][self.order] * self.units.scale,
                table[1 + size :] * self.problem.action.box[1],
            ]
        )
        return table[0].reshape(shape[1:]), gradient.reshape(shape)

    def values(self, points: np.ndarray) -> np.ndarray:
        """The cost alone."""
        size, flat = len(self.order), points.reshape(len(points), -1)
        costs = evaluate(self.cost, self.states(flat[:size]), self.actions(flat[size:]))
        return np.nan_to_num(costs, nan=self.worst, posinf=1e100).reshape(points.shape[1:])

    def intrusions(self, points: np.ndarray) -> np.ndarray:
        """(obstacles, n): above 0 inside each, and above -1 near it."""
        size = len(self.order)
        if vars(self).get("intruded") is False:
            return points[:0]
        return np.reshape(
            self.cost.intrusions(self.states(points[:size]), self.actions(points[size:])),
            (-1, points.shape[1]),
        )

    @cached_property
    def _cost(self) -> Located:
        return jax.device_put(self.cost)


@jax.jit
def _with_gradient(cost: Located, surrogate: Array, states: Array, actions: Array) -> Array:
    def chosen(states: Array, actions: Array) -> Array:
        return jax.numpy.where(surrogate, cost.surrogate(states, actions), cost(states, actions))

    values, back = jax.vjp(chosen, states, actions)
    return jax.numpy.vstack([values, *back(jax.numpy.ones_like(values))])
