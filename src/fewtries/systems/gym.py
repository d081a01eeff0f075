"""A Gymnasium environment as a system."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from math import isclose
from typing import Any, Self
from weakref import finalize

import gymnasium
import numpy as np
from gymnasium import spaces

from fewtries.core import InputError, Problem, Trial, check_names

logger = logging.getLogger("fewtries")

REPEATERS = {"RepeatAction": "num_repeats", "MaxAndSkipObservation": "_skip"}
"""Gymnasium's wrappers that take several steps at once, and where each keeps the number."""


class Gymnasium:
    """Runs an environment with continuous actions, given by its id or as an object.

    By default the state is the observation, or the entries of a Dict that have the states' names.
    `observe` may instead map each state's name to its index in the observation, or an angle's to
    the indices of its (cosine, sine). In a Dict an index may be a key, as "speed" or "joints[2]".
    An episode that terminates is a failed trial, unless `ends_well` says that it does so at a goal.

    `close()`, or the end of a `with` block, closes the environment.
    """

    def __init__(
        self,
        problem: Problem,
        env: Any,
        observe: Mapping[str, Any] | None = None,
        ends_well: bool = False,
        seed: int = 0,
    ) -> None:
        made = _make(env, problem.steps) if isinstance(env, str) else env
        if not isinstance(made, gymnasium.Env):
            raise InputError(
                f"A {type(made).__name__} is not one Gymnasium environment. Give an id, or what "
                "gymnasium.make returns: a vector of environments cannot run one trial."
            )
        self.problem, self.ends_well = problem, ends_well
        # One that is made here is closed when this system is dropped, at the latest.
        self._close = made.close if made is env else finalize(self, made.close)
        _check_actions(problem, made.action_space)
        _check_timing(problem, made)
        self._sources = _locate(problem, observe, made.observation_space)
        self.env: Any = gymnasium.wrappers.FlattenObservation(made)
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self._seed: int | None = seed

    def run(self, controller: Callable[[np.ndarray], np.ndarray]) -> Trial:
        """One episode. `reward` then holds its return, which the learner never sees."""
        getattr(controller, "reset", lambda: None)()
        observation, _ = self.env.reset(seed=self._seed)
        self._seed, self.reward = None, 0.0
        states, actions, space = [self._state(observation)], [], self.env.action_space
        terminated = truncated = False
        while len(actions) < self.problem.steps and not (terminated or truncated):
            actions.append(np.array(controller(states[-1].copy()), float))
            command = np.reshape(actions[-1], space.shape).astype(space.dtype)
            observation, reward, terminated, truncated, _ = self.env.step(command)
            states.append(self._state(observation))
            self.reward += float(reward)
        if not terminated and len(actions) < self.problem.steps:
            logger.warning(
                "The environment cut the trial short after %d of %d steps. Lengthen its episodes.",
                len(actions),
                self.problem.steps,
            )
        return Trial(states, actions, failed=terminated and not self.ends_well)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _state(self, observation: np.ndarray) -> np.ndarray:
        values = observation.astype(float)
        parts = [values[i] for i in self._sources]
        return np.array([p[0] if len(p) == 1 else np.arctan2(p[1], p[0]) for p in parts])


def _check_actions(problem: Problem, theirs: spaces.Space) -> None:
    if not isinstance(theirs, spaces.Box):
        raise InputError(f"Actions must be continuous (a Box); these are {theirs}.")
    ours = problem.action
    low, high = (np.array(bound, theirs.dtype) for bound in (ours.low, ours.high))
    if len(ours) != theirs.low.size or any((low < theirs.low.flat) | (high > theirs.high.flat)):
        raise InputError(
            f"The environment takes actions from {theirs.low} to {theirs.high}, but the "
            f"problem's go from {low} to {high}. Give as many actions, within those bounds."
        )


def _check_timing(problem: Problem, env: Any) -> None:
    """From the outermost wrapper inwards. One that repeats actions lengthens the step."""
    repeats, dt = 1, None
    while env is not None:
        if dt is None and isinstance(own := getattr(env, "dt", None), int | float | np.number):
            dt = float(own) * repeats
        limit = env._max_episode_steps if isinstance(env, gymnasium.wrappers.TimeLimit) else np.inf
        if limit < problem.steps * repeats:
            raise InputError(
                f"The environment's time limit is {limit} steps, and a trial takes "
                f"{problem.steps * repeats}. Make it with that max_episode_steps, or shorten the "
                "duration."
            )
        repeats *= getattr(env, REPEATERS.get(type(env).__name__, ""), 1)
        env = env.env if isinstance(env, gymnasium.Wrapper) else None
    if dt and not isclose(dt, problem.dt, rel_tol=1e-3):
        raise InputError(
            f"The environment steps by {dt:g} s, and the problem by dt={problem.dt:g}. Give "
            f"dt={dt:g}. If a wrapper of yours changes the step, give it an attribute dt."
        )


def _locate(problem: Problem, observe: Any, space: spaces.Space) -> list[np.ndarray]:
    """For each state, its one or two indices in the flattened observation."""
    names, keys = problem.state.names, list(observation_names(space))
    keyed = len({re.sub(r"\[\d+\]", "", key) for key in keys}) > 1
    if observe is None and keyed:  # The order of a Dict is often that of the alphabet.
        observe = {name: name for name in names if name in keys}
    elif observe is None and len(names) == len(keys):
        observe = {name: i for i, name in enumerate(names)}
    observe = observe if isinstance(observe, Mapping) else {}
    check_names(observe, names, "state in observe")
    sources = []
    for name in names:
        given = np.array(observe.get(name, []), object).ravel()
        i = np.array([keys.index(each) if each in keys else each for each in given])
        if i.shape not in [(1,), (2,)] or i.dtype.kind != "i" or any((i < 0) | (i >= len(keys))):
            among = f"its key among {', '.join(keys)}, " if keyed else ""
            raise InputError(
                f"The observation has {len(keys)} entries and the state {len(names)}. In "
                f"`observe`, give {name!r} {among}its index from 0, or those of its [cosine, sine]."
            )
        sources.append(i)
    return sources


def observation_names(space: spaces.Space, key: str = "") -> Iterator[str]:
    """A name for each entry of the flattened observation."""
    if isinstance(space, spaces.Dict):
        for name, part in space.spaces.items():
            yield from observation_names(part, f"{key}.{name}" if key else str(name))
    elif isinstance(space, spaces.Tuple):
        for i, part in enumerate(space.spaces):
            yield from observation_names(part, f"{key}[{i}]")
    elif (size := spaces.flatdim(space)) == 1:
        yield key
    else:
        yield from (f"{key}[{i}]" for i in range(size))


def _make(name: str, steps: int) -> Any:
    try:
        return gymnasium.make(name, max_episode_steps=steps)
    except (gymnasium.error.Error, ImportError) as error:
        if isinstance(error, gymnasium.error.NameNotFound):
            check_names([name], gymnasium.registry, "environment")
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from error
