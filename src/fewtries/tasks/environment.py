"""Any Gymnasium environment with continuous actions, from its observations and rewards alone."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from fewtries.core import InputError, Problem, Space, Trial, check_names, extra
from fewtries.costs import Learned
from fewtries.learning import Learner, Record
from fewtries.policies import Controller
from fewtries.systems.gym import observation_names
from fewtries.tasks.task import Task

STEPS = 1000
"""The length of a trial, if the environment names none."""


def is_id(text: str) -> bool:
    """An id with a colon would import a module, so it is not taken for one."""
    return bool(re.fullmatch(r"([\w-]+/)?[\w.-]+-v\d+", text))


def make(name: str) -> gymnasium.Env:
    if name.startswith("dm_control/"):
        extra("shimmy", "control")
    try:
        return gymnasium.make(name)
    except (gymnasium.error.Error, ImportError) as error:
        if isinstance(error, gymnasium.error.NameNotFound | gymnasium.error.NamespaceNotFound):
            check_names([name], gymnasium.registry, "environment")
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from error


def problem_for(env: gymnasium.Env) -> Problem:
    """Without a `dt` of the environment's own, time is counted in steps."""
    if not isinstance(env, gymnasium.Env):
        raise InputError(
            f"A {type(env).__name__} is not one Gymnasium environment. Give one, or its id."
        )
    if not (isinstance(actions := env.action_space, spaces.Box) and actions.is_bounded()):
        raise InputError(f"Actions must be continuous and bounded (a Box); these are {actions}.")
    names = [
        re.sub(r"^(?=\[|$)", "observation", key) for key in observation_names(env.observation_space)
    ]
    action = Space(
        [f"action[{k}]" for k in range(actions.low.size)],
        low=actions.low.ravel(),
        high=actions.high.ravel(),
    )
    dt, steps = float(getattr(env.unwrapped, "dt", 1)), env.spec and env.spec.max_episode_steps
    return Problem(Space(names), action, dt, dt * (steps or STEPS), Learned())


class Episodes:
    """An episode that terminates has failed, unless its last reward is its greatest."""

    def __init__(self, env: gymnasium.Env | str, problem: Problem) -> None:
        self.env, self.problem = make(env) if isinstance(env, str) else env, problem
        self.close = self.env.close if isinstance(env, str) else lambda: None
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._seed: int | None = seed

    def run(self, controller: Controller) -> Trial:
        env = self.env
        getattr(controller, "reset", lambda: None)()
        observations, actions, rewards = [_flat(env, env.reset(seed=self._seed)[0])], [], []
        self._seed, terminated, truncated = None, False, False
        while len(actions) < self.problem.steps and not (terminated or truncated):
            actions.append(controller(observations[-1]))
            observation, reward, terminated, truncated, _ = env.step(_shaped(env, actions[-1]))
            observations.append(_flat(env, observation))
            rewards.append(float(reward))
        failed = terminated and rewards[-1] <= max(rewards[:-1], default=np.inf)
        return Trial(observations, actions, failed, {"return": sum(rewards)}, rewards)


class Acting(Controller):
    """A controller that takes an environment's own observations, and gives its own actions."""

    def __init__(self, controller: Controller, env: gymnasium.Env) -> None:
        super().__init__(controller.problem, controller.policy, controller.fallback)
        self._env = env

    def __call__(self, state: Any = ()) -> np.ndarray:
        return _shaped(self._env, super().__call__(_flat(self._env, state)))


def _flat(env: gymnasium.Env, observation: Any) -> np.ndarray:
    return np.array(spaces.flatten(env.observation_space, observation), float)


def _shaped(env: gymnasium.Env, action: np.ndarray) -> np.ndarray:
    return np.reshape(action, env.action_space.shape or ()).astype(env.action_space.dtype)


def task_for(name: str) -> Task:
    """A trial succeeds if it does not fail. Its note "return" says how well it went."""
    problem = problem_for(env := make(name))
    env.close()
    return Task(problem, partial(Episodes, name), lambda *_: True, {"gymnasium": name}, trials=10)


def learn_env(
    env: gymnasium.Env | str,
    trials: int = 10,
    seed: int = 0,
    callback: Callable[[Record], Any] | None = None,
    **options: Any,
) -> Controller:
    """Learn from `trials` episodes of an environment, given by its id or as an object.

    The controller is called with each raw observation. `Learner` takes `options`.
    """
    source = {"gymnasium": env} if isinstance(env, str) and is_id(env) else None
    made = make(env) if isinstance(env, str) else env
    try:
        with Learner(problem := problem_for(made), seed, **{"task": source, **options}) as learner:
            return Acting(learner.learn(Episodes(made, problem), trials, callback), made)
    finally:
        if made is not env:
            made.close()
