from dataclasses import replace

import numpy as np
import pytest

import fewtries as ft
from fewtries.drivers import LeRobot, Runner


class Kiwi:
    """LeRobot's interface, on an arm with wheels. As on a LeKiwi, an action needs every feature."""

    def __init__(self):
        self.values, self.sent = {"pan.pos": 10.0, "lift.pos": -40.0, "x.vel": 0.3}, []
        self.action_features = dict.fromkeys(self.values, float)
        self.observation_features = {"front": (4, 4, 3), **self.action_features}
        self.is_connected = True

    def get_observation(self):
        return {"front": np.zeros((4, 4, 3)), **dict(reversed(self.values.items()))}

    def send_action(self, action):
        self.sent.append([action[name] for name in self.action_features])
        assert {type(value) for value in action.values()} == {float}
        self.values = {**action, "lift.pos": action["lift.pos"] - 1}  # It sags.
        return action


def problem(states, actions):
    action = ft.Space(actions, low=-30, high=30)
    return ft.Problem(ft.Space(states), action, 0.1, 0.3, lambda state, action: 0)


def test_by_itself_it_reads_and_writes_every_number_in_the_robots_order():
    arm = LeRobot(robot := Kiwi())
    assert arm.read().tolist() == [10, -40, 0.3]
    arm.write(np.array([1, 2, 3]))
    assert robot.sent == [[1, 2, 3]]


def test_a_runner_picks_features_by_name_and_ends_with_positions_held_and_speeds_zero(clock):
    arm = LeRobot(robot := Kiwi())
    named = problem(["lift", "pan"], ["x.vel", "pan.pos"])
    trial = Runner(named, arm.read, arm.write, go=True).run(lambda state: [1, 20])
    assert trial.states[:2].tolist() == [[-40, 10], [-41, 20]]
    assert robot.sent == [[20, -40, 1]] * 3 + [[20, -40, 0]]


def test_other_joints_stay_where_each_trial_finds_them(clock):
    arm = LeRobot(robot := Kiwi(), states=["pan.pos"], actions=["pan.pos"])
    runner = Runner(problem(["angle"], ["goal"]), arm.read, arm.write, go=True)
    for lift in (-40, 25):
        robot.values["lift.pos"] = lift
        runner.run(lambda state: [5])
        assert robot.sent[-4:] == [[5, lift, 0]] * 4


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (ft.Space(["pan", "tilt"]), "Unknown observation feature 'tilt'"),
        (ft.Space(["front", "pan.pos"]), "Unknown observation feature 'front'"),
        (ft.Space(["angle"]), "has pan.pos, lift.pos, x.vel"),
        (ft.Space(["pan.pos"], angles=["pan.pos"]), "degrees"),
    ],
)
def test_a_problem_that_does_not_fit_is_refused(state, words):
    arm = LeRobot(Kiwi())
    with pytest.raises(ft.InputError, match=words):
        Runner(replace(problem(["a"], ["x.vel"]), state=state), arm.read, arm.write)


def test_a_robot_must_be_one_and_be_connected():
    with pytest.raises(ft.InputError, match="no LeRobot robot"):
        LeRobot("so101")
    (robot := Kiwi()).is_connected = False
    with pytest.raises(ft.InputError, match=r"connect\(\)"):
        LeRobot(robot).read()
