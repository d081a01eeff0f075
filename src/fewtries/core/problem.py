"""What is to be learned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fewtries.core import quaternions
from fewtries.core.assembly import COMMAND, Assembly, assemble
from fewtries.core.checks import InputError, count, number, numbers
from fewtries.core.goals import Range, checked_goal, draw_goals
from fewtries.core.margins import Margins
from fewtries.core.robot import Robot
from fewtries.core.robot_file import read_robot
from fewtries.core.shot import Event, Shot
from fewtries.core.space import Space
from fewtries.core.trial import Trial

MAX_STEPS, MAX_DELAY, MAX_NAMES = 10_000, 10, 32
MAX_REWARDED = 64
"""The most states and actions of a problem whose cost is learned."""


@runtime_checkable
class NamedCost(Protocol):
    """A cost that refers to states and actions by name."""

    def locate(self, state: Space, action: Space) -> Any:
        """The cost with its names resolved, or an `InputError`."""

    def describe(self) -> Any:
        """The cost as JSON data."""

    @property
    def names(self) -> list[str]:
        """All that it refers to."""
        ...

    @property
    def obstacles(self) -> list[dict[str, tuple[float, float]]]:
        """For each one that stands still, the least and the greatest of each of its names."""
        ...


@dataclass(frozen=True)
class Start:
    """A Gaussian over first states. Each of the two is a number, a sequence or a mapping."""

    mean: Any
    sd: Any = 0.0


@dataclass(frozen=True)
class Problem:
    """A system's states and actions, its step `dt` and a trial's `duration` in seconds, and a cost.

    `cost` comes from `fewtries.costs`, or is any JAX function of one state and one action.
    Without `start`, trials are expected to begin as the earlier ones did.

    `goals` maps entries of the state that only say what is wanted to a `Range`, or to a moving
    reference. `delay` is how many steps an action takes to arrive, and `positions` names the states
    whose speed no sensor gives: both are found from the data, unless they are given.
    `disturbances` names the states that are measured, and that no action affects. `margins` say
    what the policy must withstand beyond what trials show.

    `robot` is an MJCF or URDF file. Positions are named as its joints, and actions as its
    actuators, or as its joints where it has none. Costs may then name a site's or a body's pose, as
    in "hand.x" or "hand.qw". An action that has a state's name gets "_cmd" added to it.

    With a `shot`, a trial has one action, and its cost is that of the state at the shot's event.
    """

    state: Space
    action: Space
    dt: float
    duration: float
    cost: NamedCost | Callable[[Any, Any], Any]
    start: Start | None = None
    goals: Mapping[str, Any] = field(default_factory=dict)
    delay: int | None = None
    positions: Sequence[str] | None = None
    shot: Shot | None = None
    disturbances: Sequence[str] = ()
    margins: Margins = field(default_factory=Margins)
    robot: Any = None

    def __post_init__(self) -> None:
        if not (isinstance(self.state, Space) and isinstance(self.action, Space)):
            raise InputError("state and action must each be a Space, as in Space(['x', 'v']).")
        if not np.isfinite([self.action.low, self.action.high]).all():
            raise InputError(
                "Every action needs finite bounds, as in Space(['force'], low=-10, high=10)."
            )
        if np.isfinite(self.state.max_rate).any():
            raise InputError("max_rate is for actions. To limit a state's speed, bound that speed.")
        most = MAX_REWARDED if self.rewarded else MAX_NAMES
        if (size := len(self.state) + len(self.action)) > most:
            raise InputError(
                f"The problem has {size} states and actions, and the limit is {most}. Keep "
                f"those that the task depends on."
            )
        if self.robot:  # A file often gives a joint and its motor one name.
            names = [name + COMMAND * (name in self.state.names) for name in self.action.names]
            vars(self)["action"] = replace(self.action, names=names)
        if shared := set(self.state.names) & set(self.action.names):
            raise InputError(f"{min(shared)!r} names both a state and an action. Rename one.")
        vars(self)["dt"] = number(self.dt, "dt", above=0)
        vars(self)["duration"] = number(self.duration, "duration", above=0)
        self._check_steps()
        if isinstance(self.robot, str | PathLike):
            vars(self)["robot"] = read_robot(self.robot)
        if not isinstance(self.robot, Robot | None):
            raise InputError("robot must be the path of an MJCF or URDF file.")
        if self.action.quaternions:
            raise InputError(
                "quaternions is for the state. Give an action as a rate, or as angles."
            )
        if isinstance(self.cost, NamedCost):
            self.cost.locate(self.extended(self.cost.names), self.action)
        elif not callable(self.cost):
            raise InputError("cost must come from fewtries.costs, or be a function(state, action).")
        self.extended([])
        self._check_roles()
        if not isinstance(self.margins, Margins):
            raise InputError("margins must be Margins, as in Margins(delay=0.02).")
        self.margins.check(self.moved, self.duration)
        if self.shot is not None:
            self._check_shot(self.shot)
        if self.start is not None:
            vars(self)["start"] = self._checked_start(self.start)

    @property
    def steps(self) -> int:
        """The number of actions in a whole trial."""
        return round(self.duration / self.dt)

    @property
    def physical(self) -> list[str]:
        """The states that the system moves: all but the goals."""
        return [name for name in self.state.names if name not in self.goals]

    @property
    def moved(self) -> list[str]:
        """The states that actions can move: neither goals nor measured disturbances."""
        return [name for name in self.physical if name not in self.disturbances]

    @property
    def modelled(self) -> list[str]:
        """The states whose change is learned: neither goals, nor positions named in rates."""
        return [name for name in self.moved if name not in self.state.rates]

    @property
    def measured(self) -> list[str]:
        """The states that a one-shot trial must read: neither goals, nor speeds named in rates."""
        return [name for name in self.physical if name not in self.state.rates.values()]

    @property
    def steady(self) -> bool:
        """Whether what is wanted at a trial's end is still wanted after it."""
        return not self.shot and all(isinstance(goal, Range) for goal in self.goals.values())

    @property
    def rewarded(self) -> bool:
        """Whether its cost is learned from the trials' rewards."""
        terms = getattr(self.cost, "terms", ())
        return any(getattr(term, "shape", None) == "learned" for _, term in terms)

    @property
    def seen(self) -> list[str]:
        """What a controller is given: the state, or the goals alone before a shot."""
        return list(self.goals if self.shot else self.state.names)

    @property
    def event(self) -> Event:
        """What ends a one-shot trial."""
        assert self.shot
        return Event.of(self.shot, self.state)

    @property
    def assembly(self) -> Assembly | None:
        """The robot, with the joints that the state names."""
        return self.robot and assemble(self.robot, self.state, tuple(self.action.names))

    def extended(self, names: Sequence[str]) -> Space:
        """The state's names, and then those of the poses of any sites or bodies in `names`."""
        assembly = self.assembly
        return assembly.extended(assembly.frames_in(names)) if assembly else self.state

    def pose(self, name: str, states: Any) -> Any:
        """The x, y, z, qw, qx, qy and qz of one of the robot's sites or bodies, by its file.

        `states` is one state or rows of them, in NumPy or JAX, so a cost function may call this.
        """
        if not self.assembly:
            raise InputError("A pose needs a problem with `robot`.")
        traced = hasattr(states, "__array_namespace__")
        return self.assembly.pose(name, states if traced else numbers(states, "states"))

    def draw_goals(self, rng: np.random.Generator, n: int) -> dict[int, np.ndarray]:
        """For each goal's place in the state, its values through `n` trials, (steps + 1, n)."""
        paths = draw_goals(self.goals.values(), self.steps, rng, n)
        return dict(zip(self.state.indices(self.goals), paths, strict=True))

    def goal_states(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """`n` states, as columns, that hold the goals as trials begin, and zero elsewhere."""
        states = np.zeros((len(self.state), n))
        for row, paths in self.draw_goals(rng, n).items():
            states[row] = paths[0]
        return states

    def check(self, trial: Trial) -> None:
        """Refuse a trial that does not belong to this problem."""
        if not isinstance(trial, Trial):
            raise InputError(f"Expected a Trial(states, actions); got a {type(trial).__name__}.")
        tables = [("states", trial.states, self.state), ("actions", trial.actions, self.action)]
        for what, table, space in tables:
            if table.shape[1] != len(space):
                raise InputError(
                    f"The trial's {what} have {table.shape[1]} columns, but the problem has "
                    f"{len(space)}: {', '.join(space.names)}. Give one row for each step."
                )
        if self.rewarded and trial.rewards is None:
            raise InputError(
                "This problem's cost is learned. Give Trial(states, actions, rewards=...)."
            )

    def _check_steps(self) -> None:
        steps = self.duration / self.dt
        if steps > MAX_STEPS + 0.5:
            raise InputError(
                f"duration={self.duration:g} at dt={self.dt:g} is {steps:,.0f} steps, and the "
                f"limit is {MAX_STEPS:,}. Both are in seconds: if you meant {self.duration:g} "
                f"steps, give duration={self.duration * self.dt:g}. Otherwise use a longer dt."
            )
        if abs(steps - self.steps) > 1e-6 * steps:
            raise InputError(
                f"duration={self.duration:g} is {steps:.6g} steps of dt={self.dt:g}, not a whole "
                f"number. Both are in seconds: try duration={max(self.steps, 1) * self.dt:.10g}."
            )

    def _check_roles(self) -> None:
        if not isinstance(self.goals, Mapping):
            raise InputError("goals must map names of the state to a Range or a reference.")
        names = self.state.subset(self.goals, "goals")
        vars(self)["goals"] = {
            n: checked_goal(n, self.goals[n], self.steps, self.dt) for n in names
        }
        if self.positions is not None:
            vars(self)["positions"] = self.state.subset(self.positions, "positions")
        vars(self)["disturbances"] = self.state.subset(self.disturbances, "disturbances")
        names = [*names, *self.disturbances]
        roles = [*names, *(self.positions or ()), *self.state.rates, *self.state.rates.values()]
        if len(set(roles)) < len(roles) or len(names) == len(self.state):
            raise InputError(
                "A state may stand in only one of rates, goals, positions and disturbances, and "
                "some state must be neither a goal nor a disturbance."
            )
        if self.delay is not None:
            vars(self)["delay"] = count(self.delay, "delay, in steps,", least=0)
            if (self.delay or 0) >= min(self.steps, MAX_DELAY + 1):
                raise InputError(
                    f"delay is in steps: at most {MAX_DELAY}, and fewer than a trial has. Give "
                    f"fewer, or use a longer dt."
                )

    def _check_shot(self, shot: Shot) -> None:
        if not isinstance(shot, Shot):
            raise InputError("shot must be a Shot(launch, falls={'z': 0}).")
        Event.of(shot, self.state)
        self.state.subset(shot.inputs or (), "inputs")
        unfit = {
            "a start": self.start,
            "a robot's file": self.robot,
            "a delay": self.delay,
            "positions (name their speeds in rates)": self.positions,
            "bounds on the state": self.state.bounded,
            "moving goals": not all(isinstance(goal, Range) for goal in self.goals.values()),
        }
        if parts := [name for name in unfit if unfit[name]]:
            raise InputError(f"A one-shot problem cannot have {parts[0]}. Leave that out.")

    def _checked_start(self, start: Start) -> Start:
        if not isinstance(start, Start):
            raise InputError("start must be a Start(mean, sd).")
        mean = start.mean
        mean = {**dict.fromkeys(self.goals, 0), **mean} if isinstance(mean, Mapping) else mean
        mean = self.state.vector(mean, "The start's mean")
        mean = quaternions.continuous(mean[None], self.state.quaternion_indices)[0]
        sd = self.state.vector(start.sd, "The start's sd", default=0.0)
        if not np.isfinite([mean, sd]).all() or (sd < 0).any():
            raise InputError(
                "The start's mean and sd must be finite, the sd not negative, and a "
                "quaternion of unit length."
            )
        return Start(tuple(mean.tolist()), tuple(sd.tolist()))
