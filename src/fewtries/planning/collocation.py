"""Paths as knots, for multiple shooting, and the constraints on them.

The unknowns are each knot's state, and the action's change until the next knot. Arrays are
(rows, paths, knots).
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import ceil
from typing import Any, Self

import numpy as np

from fewtries.models.plant import jacobian
from fewtries.models.state_space import StateSpace
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets

RATE = 0.7
"""The share of `max_rate` that paths may use. Feedback needs the rest to catch up with them."""


KNOTS = 100


def stride_for(steps: int) -> int:
    return ceil(steps / KNOTS)


def at_knots(context: np.ndarray) -> np.ndarray:
    """(steps + 1, rows, paths) to (rows, paths, knots)."""
    stride = stride_for(steps := len(context) - 1)
    return context[np.minimum(np.arange(0, steps + stride, stride), steps)].transpose(1, 2, 0)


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
    broken: np.ndarray  # (paths,): by how much it breaks the model's steps or a limit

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
        def join(items: list, kind: type) -> dict[str, Any]:
            names = [f.name for f in fields(kind) if f.name not in ("targets", "unit")]
            tables = {name: [getattr(item, name) for item in items] for name in names}
            return {name: np.concatenate(t, max(t[0].ndim - 2, 0)) for name, t in tables.items()}

        targets = replace(parts[0].targets, **join([part.targets for part in parts], Targets))
        return cls(**join(parts, cls), targets=targets)


@dataclass(frozen=True, eq=False)
class Collocation:
    setting: Setting
    stride: int  # steps from a knot to the next
    scale: np.ndarray  # (states,): how much each varies along a path
    room: np.ndarray  # (2, readings): the unit of the distance to each limit
    near: np.ndarray  # (2, readings): which limits a path may come near
    aimed: np.ndarray  # (readings,): which the cost depends on
    stopped: bool = True  # whether the model keeps its stops
    rests: bool = True  # whether a path to a steady target must end at rest
    exact: bool = False  # whether the true cost alone shapes a path before its arrival

    @cached_property
    def model(self) -> StateSpace:
        model = self.setting.model.smoothed(self.stride)
        return model if self.stopped else model.with_plant(model.parts.plant.without_stops())

    @cached_property
    def costed(self) -> np.ndarray:
        """The state's rows that a cost sees: the readings, and the last action."""
        return np.append(range(self.setting.readings), self.model.last_action)

    def points(self, paths: Paths, unknowns: np.ndarray) -> np.ndarray:
        p = self.setting.readings
        return np.concatenate([unknowns[:p], paths.context, unknowns[self.model.last_action]])

    def disturbances(self, paths: Paths) -> np.ndarray:
        """The measured ones, with a column for each knot of each path."""
        given = paths.context[: self.model.parts.plant.disturbances]
        return given.reshape(len(given), given.shape[1] * given.shape[2])

    def step(self, unknowns: np.ndarray, given: np.ndarray) -> np.ndarray:
        """One step of the model. The action changes evenly between knots."""
        n = len(self.scale)
        action = unknowns[self.model.last_action] + unknowns[n:] / self.stride
        return self.model.step(unknowns[:n], np.concatenate([given, action]))

    def advanced(self, paths: Paths, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state at the next knot, and the unknowns half way there."""
        n, flat = len(self.scale), unknowns.reshape(len(unknowns), -1).copy()
        given, middle = self.disturbances(paths), flat
        for step in range(self.stride):
            middle = flat.copy() if step == (self.stride - 1) // 2 else middle
            flat[:n] = np.clip(self.step(flat, given), -1e4, 1e4)
        return flat[:n].reshape(n, *unknowns.shape[1:]), middle.reshape(unknowns.shape)

    def jacobians(self, paths: Paths, middle: np.ndarray) -> np.ndarray:
        """Of the next knot's state: that of the step half way, raised to the stride."""
        size, flat = len(middle), middle.reshape(len(middle), -1)
        point = np.vstack([flat, self.disturbances(paths)])
        slopes = jacobian(lambda x: self.step(x[:size], x[size:]), point, np.arange(size))[1]
        whole = np.tile(np.eye(size), (flat.shape[1], 1, 1))
        whole[:, : len(slopes)] = slopes.transpose(2, 0, 1)
        return np.clip(np.linalg.matrix_power(whole, self.stride)[:, : len(slopes)], -1e4, 1e4)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each linear limit's row of the unknowns, and (factor, level): factor * row <= level."""
        setting, n, m = self.setting, len(self.scale), len(self.setting.rate)
        sides, rows = np.nonzero(np.isfinite(setting.limits))
        factors = (2 * sides - 1) / self.room[sides, rows]
        limited = np.flatnonzero(setting.rate * self.stride < 2)
        rates = 1 / (RATE * setting.rate[limited] * self.stride)
        return (
            np.concatenate([rows, np.tile(self.model.last_action, 2), np.tile(n + limited, 2)]),
            np.concatenate([factors, np.repeat([1, -1], m), rates, -rates]),
            factors * setting.limits[sides, rows],
        )

    def excesses(self, paths: Paths, unknowns: np.ndarray) -> np.ndarray:
        """By how much each limit is passed. The start cannot be helped."""
        (rows, factors, levels), reach = self.bounds, paths.reach[:, None]
        linear = factors[:, None, None] * unknowns[rows]
        linear[: len(levels)] -= levels[:, None, None] - paths.margin[:, None]
        linear[len(levels) :] -= reach
        points = self.points(paths, unknowns)
        depths = self.setting.intrusions(points.reshape(len(points), -1)).reshape(
            -1, *points.shape[1:]
        )
        excesses = np.concatenate([linear, depths / 4 + paths.margin[:, None]])
        return excesses - np.maximum(excesses[..., :1], 0) * 0.8 ** np.arange(unknowns.shape[2])

    def defects(self, unknowns: np.ndarray, following: np.ndarray) -> np.ndarray:
        """The last knot must lead to itself."""
        n = len(self.scale)
        later = np.concatenate([unknowns[:n, :, 1:], unknowns[:n, :, -1:]], axis=2)
        return (following - later) * self.defect_weights(unknowns.shape[2])

    def defect_weights(self, knots: int) -> np.ndarray:
        weights = np.tile(1 / self.scale[:, None, None], knots)
        weights[..., -1] *= self.resting[:, None]
        return weights

    @cached_property
    def resting(self) -> np.ndarray:
        """How firmly each row must stand still at the end. A joint whose position costs nothing
        may turn at a steady speed."""
        joints, problem = self.model.parts.plant.joints, self.setting.problem
        resting = np.full(len(self.scale), float(problem.steady and self.rests))
        resting[joints] *= 5 * self.aimed[joints]
        return resting
