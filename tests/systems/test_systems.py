from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import PendulumEnv
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import MaxAndSkipObservation, TimeLimit
from scipy.integrate import solve_ivp
from toys import PUCK

import fewtries as ft
from benchmarks.learning import EXAMPLES, balanced_share, pendulum_return
from fewtries.systems import Gymnasium, Simulation
from fewtries.tasks import cartpole

PENDULUM = ft.tasks.load(EXAMPLES / "pendulum-v1.toml")


def test_the_cartpole_follows_its_lagrangian():
    def derivative(_, state):
        _, v, theta, w = state
        coupling = 0.125 * np.cos(theta)  # Half the pole's mass times its length.
        forces = [3 - 0.1 * v + 0.125 * w**2 * np.sin(theta), -0.125 * 9.81 * np.sin(theta)]
        push, turn = np.linalg.solve([[1, coupling], [coupling, 0.125 / 3]], forces)
        return [v, push, w, turn]

    system = Simulation(cartpole.PROBLEM, cartpole.derivative, start=[0, 0, 2, 0])
    expected = solve_ivp(derivative, (0, 3), [0, 0, 2, 0], rtol=1e-10, atol=1e-10).y[:, -1]
    np.testing.assert_allclose(system.run(lambda _: [3]).states[-1], expected, atol=1e-3)


def test_a_cosine_and_a_sine_become_an_angle():
    system = PENDULUM.system()
    trial = system.run(lambda _: [0.5])
    theta, speed = system.env.unwrapped.state
    assert len(trial) == 200 and not trial.failed
    assert np.exp(1j * trial.states[-1, 0]) == pytest.approx(np.exp(1j * theta), abs=1e-6)
    assert trial.states[-1, 1] == pytest.approx(speed, abs=1e-6)


def test_an_early_ending_is_a_failure_unless_it_is_a_goal():
    problem = ft.tasks.load(EXAMPLES / "inverted-pendulum-v5.toml").problem
    for ends_well in (False, True):
        env = gymnasium.make("InvertedPendulum-v5")
        trial = Gymnasium(problem, env, ends_well=ends_well).run(lambda _: [3])
        assert len(trial) < 10 and trial.failed is not ends_well


@pytest.mark.parametrize(
    ("problem", "env", "message"),
    [
        (PENDULUM.problem, "CartPole-v1", "continuous"),
        (PENDULUM.problem, "Pendulum-v1", r"\[cosine, sine\]"),
        (PENDULUM.problem, "Pendulum-v9", "cannot make"),
        (replace(PENDULUM.problem, dt=0.1), "Pendulum-v1", r"Give dt=0\.05"),
        (PENDULUM.problem, MaxAndSkipObservation(PendulumEnv(), 2), r"Give dt=0\.1"),
        (replace(PENDULUM.problem, duration=20), gymnasium.make("Pendulum-v1"), "limit is 200"),
        (PENDULUM.problem, TimeLimit(PendulumEnv(), 50), "limit is 50"),
        (PENDULUM.problem, gymnasium.make_vec("Pendulum-v1", 2), "vector"),
        (
            replace(PENDULUM.problem, action=ft.Space(["u"], low=-3, high=3)),
            "Pendulum-v1",
            "bounds",
        ),
    ],
)
def test_an_environment_that_does_not_fit_is_refused(problem, env, message):
    with pytest.raises(ValueError, match=message):
        Gymnasium(problem, env)


class Keyed(gymnasium.Env):
    """A Dict observation, which Gymnasium sorts by key. Its episodes end after `steps`."""

    action_space = Box(-2, 2)
    observation_space = Dict({"x": Box(-9, 9), "v": Box(-9, 9), "arm": Dict(q=Box(-9, 9, (2,)))})

    def __init__(self, steps=np.inf):
        self.steps, self.closed = steps, 0

    def reset(self, **_):
        return {"x": [1], "v": [2], "arm": {"q": [3, 4]}}, {}

    def step(self, action):
        self.steps -= 1
        return self.reset()[0], 0, False, self.steps == 0, {}

    def close(self):
        self.closed += 1


@pytest.mark.parametrize(
    ("observe", "state"), [(None, [1, 2]), ({"x": "arm.q[1]", "v": "x"}, [4, 1])]
)
def test_a_dict_observation_is_read_by_key(observe, state):
    assert Gymnasium(PUCK, Keyed(), observe).run(lambda _: [0]).states[-1].tolist() == state


def test_a_dict_is_never_read_in_the_order_of_its_keys():
    with pytest.raises(ValueError, match=r"'a' its key among arm\.q\[0\], arm\.q\[1\], v, x"):
        Gymnasium(replace(PUCK, state=ft.Space([*"axbv"])), Keyed())


def test_an_episode_that_cuts_itself_short_is_reported(caplog):
    assert not Gymnasium(PUCK, Keyed(steps=5)).run(lambda _: [0]).failed
    assert "after 5 of 40 steps" in caplog.text


def test_the_environment_is_closed_with_its_system_or_its_job(monkeypatch):
    env = Keyed()
    with Gymnasium(PUCK, env):
        pass
    with ft.tasks.Job(ft.tasks.Task(PUCK, lambda problem: Gymnasium(problem, env), print)) as job:
        job.system()
    monkeypatch.setattr(gymnasium, "make", lambda *_, **__: env)
    Gymnasium(PUCK, "Keyed-v0")
    assert env.closed == 3


def test_pendulum_v1_is_learned_in_four_episodes():
    assert pendulum_return(seed=0) > -200


def test_inverted_pendulum_v5_balances_after_ten_seconds():
    assert balanced_share(seed=0) == 1
