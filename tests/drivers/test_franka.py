"""franky plans with Ruckig. Here Ruckig replays what it is sent, and then franky itself runs."""

import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import ruckig

from fewtries import drivers
from fewtries.robots import panda, strokes, throws

HOME = np.array([0, -np.pi / 4, 0, -3 * np.pi / 4, 0, np.pi / 2, np.pi / 4])
ORDERS = "velocity", "acceleration", "jerk"


@pytest.fixture
def franky(monkeypatch):
    """Its `paths` are the commands of each motion, and `opened` those at which it let go."""
    franky = MagicMock(ControlException=OSError, paths=[], opened=[])
    franky.JointWaypoint = lambda target, **options: SimpleNamespace(target=target, **options)
    franky.RelativeDynamicsFactor = lambda *factors: factors
    franky.JointWaypointMotion = lambda points: MagicMock(points=points)
    robot = franky.Robot.return_value
    robot.current_joint_positions = HOME

    def move(motion, asynchronous):
        franky.paths.append(path := [robot.current_joint_positions + 0.003])  # It has sagged.
        for point in motion.points:
            asked, planned = ruckig.InputParameter(7), ruckig.Trajectory(7)
            asked.current_position, asked.target_position = path[-1], point.target
            for order, factor in zip(ORDERS, point.relative_dynamics_factor, strict=True):
                (limit,) = getattr(robot, f"joint_{order}_limit").set.call_args.args
                setattr(asked, f"max_{order}", factor * limit)
            ruckig.Ruckig(7).calculate(asked, planned)
            times = np.arange(0, planned.duration + 0.01, 0.001)
            path += [planned.at_time(t)[0] for t in times]
        for (tick,), _ in motion.register_callback.call_args_list:
            for franky.sample, command in enumerate(path):
                tick(None, None, None, None, SimpleNamespace(q=command))
        robot.current_joint_positions = np.array(path[-1])

    robot.move.side_effect = move
    gripper = franky.Gripper.return_value
    gripper.open_async.side_effect = lambda _: franky.opened.append(franky.sample)
    monkeypatch.setitem(sys.modules, "franky", franky)
    return franky


@pytest.mark.parametrize("mount", throws.MOUNTS)
def test_the_replanned_motions_keep_both_arms_limits_and_release_as_asked(franky, mount):
    arm = drivers.Franka("127.0.0.1", list, free_below=0.25, go=True)
    for speed in [0, 1e-5, *np.linspace(-0.3, throws.MOUNTS[mount].top_speed, 7)]:
        arm(throws.plan(speed, yaw := speed / 2, mount=mount), np.zeros(3))
        for path in franky.paths[-2:]:
            panda.check(np.array(path), "franky's motion", "", panda.BOTH)
        before, at, after = panda.grip(np.array(path))[franky.opened[-1] - 1 :][:3]
        heading = np.array([np.cos(yaw), np.sin(yaw), 0])
        place = throws.RADIUS * heading + [0, 0, throws.MOUNTS[mount].height]
        assert at == pytest.approx(place, abs=0.002)
        assert (after - before) * 500 == pytest.approx(
            speed * np.array([*heading[:2], 1]) / np.sqrt(2), abs=0.005
        )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("motion", [1, 2])
def test_a_signal_stops_the_arm_and_keeps_the_ball(franky, handlers, number, motion):
    robot, moves = franky.Robot.return_value, []

    def move(planned, asynchronous):
        moves.append(planned)
        return len(moves) == motion and signal.raise_signal(number)

    robot.move.side_effect, throw = move, throws.plan(1, 0, mount="table")
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        drivers.Franka("127.0.0.1", list, go=True)(throw, np.zeros(3))
    for (tick,), _ in moves[-1].register_callback.call_args_list:
        for command in strokes.throwing(throw)[1].angles:
            tick(None, None, None, None, SimpleNamespace(q=command))
    assert robot.stop.called and not franky.Gripper.return_value.open_async.called


def test_a_throw_runs_against_franky_sim():
    pytest.importorskip("franky_sim")
    throw = throws.plan(1.0, 0.3, mount="table")
    with pytest.raises(ValueError, match="start franky-sim"):
        drivers.Franka("127.0.0.1", list, realtime=False)
    command = [sys.executable, "-m", "franky_sim.run_server", "--hostname=127.0.0.1", "-smujoco"]
    with subprocess.Popen(command) as server:
        try:
            for _ in range(120):
                try:
                    arm = drivers.Franka("127.0.0.1", list, 0.002, go=True, realtime=False)
                    break
                except ValueError:
                    time.sleep(0.5)
            with pytest.raises(ValueError, match=r"dips 0\.\d\d m below"):
                arm(throws.plan(1.0, 0.3), np.zeros(3))
            assert arm(throw, np.zeros(3)) == []
            assert os.sched_getscheduler(0) == os.SCHED_OTHER
            end = strokes.throwing(throw)[0].end
            for _ in range(200):
                if arrived := arm.gripper.width > 0.05 and np.allclose(
                    arm.robot.current_joint_positions, end, atol=0.03
                ):
                    break
                time.sleep(0.1)
            assert arrived
        finally:
            server.kill()
