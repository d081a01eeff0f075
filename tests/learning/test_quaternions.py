"""Orientations, on a body whose actions are its own rates."""

import numpy as np
import pytest
from exported import InC
from scipy.spatial.transform import Rotation

import fewtries as ft
from fewtries.costs import locate

NAMES = ["qw", "qx", "qy", "qz"]
WANTED = Rotation.from_rotvec([0.5, -0.4, 0.3])
TARGET = dict(zip(NAMES, -WANTED.as_quat(scalar_first=True), strict=True))
PROBLEM = ft.Problem(
    ft.Space([*NAMES, *"pqr"], quaternions=[NAMES]),
    ft.Space(["a", "b", "c"], low=-4, high=4),
    dt=0.1,
    duration=4,
    cost=ft.costs.Saturating(TARGET, 0.4),
)


def spin(controller):
    """Its sensor gives the quaternion with any sign, and at about unit length."""
    controller.reset()
    rng, turned, rates, states, actions = (
        np.random.default_rng(0),
        Rotation.identity(),
        np.zeros(3),
        [],
        [],
    )
    for _ in range(PROBLEM.steps + 1):
        read = turned.as_quat(scalar_first=True) * rng.choice([-1.02, 0.98])
        states.append(np.append(read, rates) + rng.normal(0, 1e-4, 7))
        actions.append(controller(states[-1]))
        after = 0.8 * rates + PROBLEM.dt * actions[-1]
        turned, rates = turned * Rotation.from_rotvec(PROBLEM.dt * (rates + after) / 2), after
    return ft.Trial(states, actions[:-1]), (turned.inv() * WANTED).magnitude()


@pytest.mark.parametrize("factor", [1, -1, 1.1])
def test_a_cost_sees_the_angle_between_two_orientations(factor):
    state = (WANTED * Rotation.from_rotvec([0, 0.1, 0])).as_quat(scalar_first=True) * factor
    cost = locate(PROBLEM)(np.c_[[*state, 0, 0, 0]], np.zeros((3, 1)))
    assert cost == pytest.approx(1 - np.exp(-((0.1 / 0.4) ** 2) / 2), rel=1e-3)


def test_a_body_is_turned_to_its_target_whatever_the_sign_of_its_readings(tmp_path):
    learner = ft.Learner(PROBLEM)
    learner.tell(spin(learner.ask())[0])
    ft.export(learner.controller(), tmp_path / "policy.c")
    assert spin(learner.controller())[1] < 0.02
    assert spin(InC(tmp_path / "policy.c", 3))[1] < 0.02
    predicted = learner.predict(learner.trials[0], np.ones((10, 3)))[0]
    assert np.allclose(np.linalg.norm(predicted[:, :4], axis=1), 1, atol=0.01)


def test_a_log_is_not_interpolated_across_a_jump_to_minus_q(tmp_path):
    times = np.arange(0, 2, 0.03)
    turns = Rotation.from_rotvec(np.outer(times, [0, 0, 1])).as_quat(scalar_first=True)
    table = np.c_[times, turns * np.resize([1, -1], (len(times), 1)), np.zeros((len(times), 6))]
    np.savetxt(
        path := tmp_path / "log.csv",
        table,
        delimiter=",",
        header="time,qw,qx,qy,qz,p,q,r,a,b,c",
        comments="",
    )
    (trial,) = ft.read_log(path, PROBLEM)
    assert np.allclose(trial.states[:, 3], np.sin(0.05 * np.arange(len(trial) + 1)), atol=1e-3)
