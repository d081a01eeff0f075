"""Environments, from observations and rewards alone."""

import json

import gymnasium
import numpy as np
import pytest
from exported import InC
from gymnasium import spaces
from toys import PUCK

import fewtries as ft
from fewtries.cli import main


class Dial(gymnasium.Env):
    """A dial is turned to a goal. It breaks if it spins too fast."""

    observation_space = spaces.Dict(
        {
            key: spaces.Box(-9, 9, (size,), float)
            for key, size in [("dial", 2), ("goal", 1), ("spin", 1)]
        }
    )
    action_space, dt = spaces.Box(-3, 3, (1, 1)), 0.02

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.spin, self.goal = -1.0, 0.0, self.np_random.uniform(0.4, 0.6)
        self.steps = 0
        return self.seen(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.spin += self.dt * (3 * action.item() - 3 * self.spin)
        self.angle, self.steps = self.angle + self.dt * self.spin, self.steps + 1
        return self.seen(), np.cos(self.angle - 0.5), abs(self.spin) > 8, self.steps == 200, {}

    def seen(self):
        dial = np.array([np.cos(self.angle), np.sin(self.angle)])
        return {"dial": dial, "goal": np.array([self.goal]), "spin": np.array([self.spin])}


gymnasium.register("Dial-v0", Dial, max_episode_steps=200, disable_env_checker=True)


def miss(controller):
    env = Dial()
    observation = env.reset(seed=5)[0]
    for _ in range(100):
        observation = env.step(controller(observation))[0]
    return abs(env.angle - 0.5)


def test_an_environment_is_learned_resumed_tested_reported_and_exported(tmp_path, capsys):
    assert miss(ft.learn_env("Dial-v0", trials=3, directory=tmp_path)) < 0.25
    assert main(["learn", "Dial-v0", "--trials", "3", "--out", str(tmp_path), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert all(
        words in summary for words in ("dial[0] with dial[1]", "not change goal", "is held for")
    )
    assert main(["test", str(tmp_path), "--trials", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["return"] > 160
    assert main(["report", str(tmp_path)]) == main(["export", str(tmp_path)]) == 0
    assert "The return went from" in (tmp_path / "report.html").read_text()
    with ft.tasks.reopen(tmp_path) as job:
        trial = job.learner().trials[1]
        controller, exported = job.learner().controller(), InC(tmp_path / "policy.c", 1)
        predicted = job.learner().predict(trial.states[0], trial.actions[:30])[0]
    for state in trial.states[:12]:
        assert exported(state) == pytest.approx(controller(state), abs=0.02)
    assert np.abs(predicted - trial.states[:31])[:, :2].max() < 0.15


def test_what_cannot_be_learned_from_rewards_is_refused():
    learned = ft.Problem(PUCK.state, PUCK.action, 0.1, 1, ft.costs.Learned())
    states, actions = np.zeros((3, 2)), np.zeros((2, 1))
    for make, named in [
        (lambda: ft.learn_env("CartPole-v1"), "continuous"),
        (lambda: ft.learn_env("Pendlum-v1"), "Pendulum-v1"),
        (lambda: ft.Trial(states, actions, rewards=[1]), "a reward for each"),
        (lambda: ft.Learner(learned).tell(ft.Trial(states, actions)), "rewards="),
        (lambda: ft.Learner(learned, recipe="pilco"), "recipe"),
    ]:
        with pytest.raises(ft.InputError, match=named):
            make()
