"""A Gymnasium environment as a system."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from fewtries.core import InputError, Problem, Trial, check_names


class Gymnasium:
    """Runs an environment with continuous actions, given by its id or as an object.

    By default the state is the observation. `observe` may instead map each state's name to its
    index in the observation, or an angle's to the indices of its (cosine, sine). An episode that
    terminates is a failed trial, unless `ends_well` says that it does so at a goal.
    """

    def __init__(
        self,
        problem: Problem,
        env: Any,
        observe: Mapping[str, Any] | None = None,
        ends_well: bool = False,
        seed: int = 0,
    ) -> None:
        env = _make(env, problem.steps) if isinstance(env, str) else env
        if not isinstance(env.action_space, gymnasium.spaces.Box):
            raise InputError(f"Actions must be continuous (a Box); these are {env.action_space}.")
        self.problem, self.ends_well = problem, ends_well
        self.env: Any = gymnasium.wrappers.FlattenObservation(env)
        self._check_actions()
        self._sources = self._locate(observe, self.env.observation_space.shape[0])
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
            actions.append(controller(states[-1]))
            command = np.reshape(actions[-1], space.shape).astype(space.dtype)
            observation, reward, terminated, truncated, _ = self.env.step(command)
            states.append(self._state(observation))
            self.reward += float(reward)
        return Trial(states, actions, failed=terminated and not self.ends_well)

    def _state(self, observation: np.ndarray) -> np.ndarray:
        values = observation.astype(float)
        parts = [values[i] for i in self._sources]
        return np.array([p[0] if len(p) == 1 else np.arctan2(p[1], p[0]) for p in parts])

    def _check_actions(self) -> None:
        ours, theirs = self.problem.action, self.env.action_space
        low, high = (np.array(bound, theirs.dtype) for bound in (ours.low, ours.high))
        if len(ours) != theirs.low.size or any((low < theirs.low.flat) | (high > theirs.high.flat)):
            raise InputError(
                f"The environment takes actions from {theirs.low} to {theirs.high}, but the "
                f"problem's go from {low} to {high}. Give as many actions, within those bounds."
            )

    def _locate(self, observe: Mapping[str, Any] | None, size: int) -> list[np.ndarray]:
        names = self.problem.state.names
        if observe is None and len(names) == size:
            observe = {name: i for i, name in enumerate(names)}
        observe = observe if isinstance(observe, Mapping) else {}
        check_names(observe, names, "state in observe")
        sources = [np.ravel(observe.get(name, [])) for name in names]
        for name, i in zip(names, sources, strict=True):
            if len(i) not in (1, 2) or i.dtype.kind != "i" or not all((i >= 0) & (i < size)):
                raise InputError(
                    f"The observation has {size} entries and the state {len(names)}. In `observe`, "
                    f"give {name!r} its index from 0, or the indices of its [cosine, sine]."
                )
        return sources


def _make(name: str, steps: int) -> Any:
    try:
        return gymnasium.make(name, max_episode_steps=steps)
    except (gymnasium.error.Error, ImportError) as error:
        if isinstance(error, gymnasium.error.NameNotFound):
            check_names([name], gymnasium.registry, "environment")
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from error
