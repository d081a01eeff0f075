"""A cost on an action's change, margins, and RealAIGym's plant."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from toys import PUCK, explored, miss, puck, told

import fewtries as ft
from fewtries.learning.records import describe, problem_of
from fewtries.planning.stress import Stress
from fewtries.systems import Simulation
from fewtries.tasks import pendulum, realai


def test_a_change_is_charged_in_a_trials_cost_and_smooths_the_policy():
    problem = replace(PUCK, cost=PUCK.cost + ft.costs.Change({"u": 0.2}))
    trial = explored()
    plain, smooth = told(trial), told(trial, problem=problem)
    squares = np.sum(np.diff(trial.actions[:, 0]) ** 2) / 0.2**2
    assert smooth.score(trial) - plain.score(trial) == pytest.approx(squares / len(trial))
    tests = [puck().run(learner.controller()) for learner in (plain, smooth)]
    assert smooth.score(tests[1]) < 0.6 * smooth.score(tests[0])
    assert smooth.forecast.cost == pytest.approx(smooth.score(tests[1]), rel=0.15)
    assert miss(smooth.controller()) < 0.1


def test_margins_and_changes_are_stored():
    margins = ft.Margins(delay=0.2, noise={"v": 0.1}, model=0.1, knocks={"x": 1})
    problem = replace(PUCK, margins=margins, cost=PUCK.cost + ft.costs.Change({"u": 0.2}))
    assert describe(problem_of(describe(problem))) == describe(problem)
    assert "margins" not in describe(PUCK)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ft.Margins(model=1),
        lambda: ft.Margins(noise=0.1),
        lambda: replace(PUCK, margins=ft.Margins(knocks={"y": 1})),
        lambda: replace(PUCK, margins=ft.Margins(delay=40)),
        lambda: replace(PUCK, cost=ft.costs.Change({"x": 1})),
    ],
)
def test_bad_margins_are_refused(make):
    with pytest.raises(ft.InputError):
        make()


def test_a_late_reading_lies_between_two_earlier_ones():
    past = np.arange(5.0)[:, None, None] ** 2 + np.zeros((1, 3))
    stress = Stress(np.array([0, 1.5, 9]), np.zeros((1, 3)), np.zeros((1, 3)))
    assert np.allclose(past[-1] + stress.lateness(past), [[16, 6.5, 0]])


def test_a_margin_makes_a_policy_withstand_a_delay_that_no_trial_showed():
    late = Simulation(PUCK, puck().derivative, start=0, noise=0.002, delay=4)
    plain, tough = (
        told(explored(), problem=replace(PUCK, margins=ft.Margins(delay=d))) for d in (0, 0.5)
    )
    assert miss(tough.controller(), late) < 0.1 < miss(plain.controller(), late)


def test_with_knocks_a_pendulum_comes_up_from_any_angle_and_spin():
    task, (angle, speed) = pendulum.TASK, pendulum.TASK.problem.state.names
    problem = replace(task.problem, margins=ft.Margins(knocks={angle: 3, speed: 4}))
    controller = ft.learn(problem, task.make_system(problem), trials=2)
    system = task.make_system(problem, start_sd=[3, 4])
    assert all(system.run(controller) and task.success(problem, system.truth) for _ in range(20))


@pytest.mark.parametrize("joint", [0, 1])
def test_the_double_pendulum_accelerates_as_in_mujoco(joint):
    links = zip(realai.MASSES, realai.CENTRES, realai.INERTIAS, (0, realai.LENGTHS[0]), strict=True)
    bodies = "".join(
        f'<body pos="0 0 {-above}"><joint axis="0 -1 0"/><inertial pos="0 0 {-centre}" '
        f'mass="{mass}" diaginertia="{f"{inertia - mass * centre**2} " * 3}"/>'
        for mass, centre, inertia, above in links
    )
    model = mujoco.MjModel.from_xml_string(
        f"<mujoco><worldbody>{bodies}</body></body></worldbody></mujoco>"
    )
    data, state = mujoco.MjData(model), np.array([0.7, -1.9, 3.0, -5.0])
    data.qpos, data.qvel, data.qfrc_applied[joint] = state[:2], state[2:], 2.0
    mujoco.mj_forward(model, data)
    assert np.allclose(realai.derivative(joint, state, [2.0])[2:], data.qacc)
