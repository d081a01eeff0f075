"""Learning from a robot's file that is wrong."""

import json
from dataclasses import replace

import numpy as np
import pytest
from exported import InC, InOnnx
from robot_files import MOTORS, SERVOS, URDF, reaching, written

import fewtries as ft
from fewtries.cli import main
from fewtries.identification.comparison import parameters
from fewtries.systems import SimulatedRobot


def miss(problem, system, controller):
    assert not system.run(controller).failed
    hand = problem.pose("hand", system.truth[-10:])[:, :3]
    return np.linalg.norm(hand - [0.35, 0.35, 0.3], axis=1).max()


def after_one_trial(problem, system):
    learner = ft.Learner(problem)
    learner.tell(system.run(learner.ask()))
    return learner


@pytest.mark.parametrize("actuators", [MOTORS, SERVOS])
def test_one_planned_trial_brings_the_hand_to_its_target_in_python_and_exported(
    tmp_path, actuators
):
    problem = reaching(tmp_path, actuators)
    system = SimulatedRobot(problem, payload=0.3)
    learner = after_one_trial(problem, system)
    assert not learner.trials[0].failed
    assert "The robot's file" not in learner.summary
    ft.export(learner.controller(), tmp_path / "policy.c")
    ft.export(learner.controller(), tmp_path / "policy.onnx", "onnx")
    for controller in (
        learner.controller(),
        InC(tmp_path / "policy.c", 3),
        InOnnx(tmp_path / "policy.onnx", 3),
    ):
        assert miss(problem, system, controller) < 0.002
    if actuators is MOTORS:
        found = {each.name: each for each in parameters(learner.model.filed, problem)}
        true = system.robot.joints[1].friction
        assert (found["b: dry friction"].file, found["b: dry friction"].found) == (
            0,
            pytest.approx(true, rel=0.35),
        )


def test_the_first_trial_is_not_random(tmp_path):
    problem = reaching(tmp_path)
    first, second = (
        SimulatedRobot(problem).run(ft.Learner(problem, seed).ask()) for seed in (0, 1)
    )
    assert np.abs(first.states[:45, :3] - second.states[:45, :3]).max() < 0.01


@pytest.mark.parametrize("fault", ["sense of c reversed", "far off"])
def test_a_file_that_is_badly_wrong_is_named(tmp_path, fault):
    problem = reaching(tmp_path)
    robot, (*joints, last) = problem.robot, problem.robot.joints
    wrong = {
        "sense of c reversed": replace(robot, joints=(*joints, replace(last, axis=(0, -1, 0)))),
        "far off": replace(robot, bodies=tuple(replace(b, mass=b.mass / 3) for b in robot.bodies)),
    }
    learner = after_one_trial(
        replace(problem, robot=wrong[fault]), SimulatedRobot(problem, mass_error=0)
    )
    verdict = ft.diagnose(learner)
    assert fault in learner.summary
    assert fault in verdict.findings[0].cause
    assert not verdict.trusted


def test_the_hand_goes_round_an_obstacle(tmp_path):
    plain = reaching(tmp_path)
    ends = plain.pose("hand", plain.start.mean)[:3], np.array([0.35, 0.35, 0.3])
    centre = dict(
        zip(["hand.x", "hand.y", "hand.z"], np.mean(ends, axis=0) * [1.05, 1.05, 1], strict=True)
    )
    problem = reaching(tmp_path, cost=plain.cost + ft.costs.Sphere(centre, 0.06))
    system = SimulatedRobot(problem)
    learner = after_one_trial(problem, system)
    assert miss(problem, system, learner.controller()) < 0.002
    for states in system.truth, learner.trials[0].states:
        assert (
            np.linalg.norm(problem.pose("hand", states)[:, :3] - [*centre.values()], axis=1).min()
            > 0.06
        )


def test_three_commands_lead_from_a_urdf_to_a_reach_and_the_run_opens_without_it(tmp_path, capsys):
    urdf, task, run = written(tmp_path, URDF, "two.urdf"), tmp_path / "two.toml", tmp_path / "run"
    assert main(["init", str(urdf), "--out", str(task)]) == 0
    assert main(["init", str(urdf), "--out", str(task)]) == 2
    assert main(["learn", str(task), "--trials", "1", "--out", str(run)]) == 0
    urdf.unlink()
    capsys.readouterr()
    assert main(["test", str(run), "--trials", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] == 1
    assert main(["report", str(run)]) == 0
    assert "shoulder: load" in (run / "report.html").read_text()


def test_a_cart_pole_is_swung_up_from_its_file(tmp_path):
    text = """<mujoco><worldbody><body><joint name="x" type="slide" axis="1 0 0"/>
      <geom size="0.05" mass="0.6"/><body><joint name="theta" axis="0 -1 0"/>
      <geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.45" mass="0.4"/></body></body>
      </worldbody><actuator><motor name="force" joint="x"/></actuator></mujoco>"""
    task = ft.tasks.load("cartpole")
    problem = replace(task.problem, robot=written(tmp_path, text), start=ft.Start(0, 0.01))
    learner = after_one_trial(problem, system := task.system())
    system.run(learner.controller())
    assert task.success(problem, system.truth)
    assert not learner.model.faults
