"""ROS 1 runs for real, on Debian's packages. ROS 2 has none, so rclpy is stood in for."""

import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from shutil import which
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from toys import PUCK

import fewtries as ft
from fewtries.drivers import Node, Topics, Trajectories, ros, trajectories
from fewtries.drivers.joints import Joints
from fewtries.robots import throws

DEBIAN = "/usr/lib/python3/dist-packages"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    if not (which("rosmaster") and Path(DEBIAN, "rospy").is_dir()):
        pytest.skip("Debian's ROS 1 packages are not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, DEBIAN])
        settings = {
            "MASTER_URI": f"http://127.0.0.1:{port}",
            "IP": "127.0.0.1",
            "HOME": tmp_path_factory.mktemp("ros"),
        }
        for name, value in settings.items():
            patch.setenv(f"ROS_{name}", str(value))
        with pytest.raises(ValueError, match="Start roscore"):
            Node(1)
        plain = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        commands = [
            ["rosmaster", "--core", "-p", str(port)],
            ["/usr/bin/python3", Path(__file__).with_name("ros_plant.py")],
        ]
        processes = [
            subprocess.Popen(command, env=plain, stdout=subprocess.DEVNULL) for command in commands
        ]
        try:
            for _ in range(200):
                time.sleep(0.1)
                if sys.modules["rosgraph"].is_master_online():
                    break
            with Node(1) as made:
                yield made
        finally:
            sys.modules["rospy"].signal_shutdown("done")
            for process in processes:
                process.kill()


def test_a_plant_in_another_node_is_learned_and_a_silent_one_gets_the_safe_action(node):
    reset, array, forces = node.publisher("/reset", ros.ARRAY), ros.message(ros.ARRAY), []
    robot = Topics(
        PUCK, node, "/state", "/force", prepare=lambda: reset(array()) or time.sleep(0.3), go=True
    )
    trial = robot.run(ft.learn(PUCK, robot, trials=3))
    assert np.nanmax(np.abs(trial.states[-10:, 0] - 1)) < 0.1

    def controller(state):
        if len(forces) == 5:
            reset(array(data=[1]))
        forces.append(1.0)
        return [1.0]

    heard = []
    node.subscribe("/force", ros.ARRAY, lambda message: heard.append(message.data[0]))
    time.sleep(0.5)
    assert robot.run(controller).notes["stale"]
    time.sleep(0.3)
    assert heard[-1] == 0 and 6 <= heard.count(1) <= 6 + 2


def test_a_throw_runs_through_a_real_master(node, monkeypatch):
    monkeypatch.setattr(trajectories, "CRUISE", 9)  # A busy machine may let go late.
    throw, seen = throws.plan(1.0, 0.2, mount="table"), Joints(node, "/joint_states")
    arm = Trajectories(node, "/arm/command", list, lambda: "positions", go=True)
    assert arm(throw, np.zeros(3)) == "positions"
    assert ros.awaited(lambda: np.allclose(seen.newest(seen.names).position, throw.angles[-1]))


def test_ros_2_gets_a_context_and_an_executor_of_its_own_and_ends_them(monkeypatch):
    rclpy = MagicMock()
    messages = MagicMock(Float64MultiArray=SimpleNamespace, Duration=SimpleNamespace)
    for name in ("rclpy", "rclpy.qos", "rclpy.signals", "rclpy.executors"):
        monkeypatch.setitem(sys.modules, name, rclpy)
    for name in ("std_msgs.msg", "builtin_interfaces.msg"):
        monkeypatch.setitem(sys.modules, name, messages)
    made, context = rclpy.create_node.return_value, rclpy.Context.return_value
    with Node(2) as node:
        robot = Topics(replace(PUCK, dt=0.5), node, "/state", "/force", go=True)
        made.create_subscription.call_args.args[2](SimpleNamespace(data=[1, 0.2]))
        assert robot.run(lambda state: [state[1]]).states[0].tolist() == [1, 0.2]
    sent = [call.args[0].data for call in made.create_publisher.return_value.publish.call_args_list]
    assert (sent[0], sent[-1]) == ([0.2], [0.0])
    assert vars(node.duration(1.5)) == {"sec": 1, "nanosec": 500_000_000}
    rclpy.SingleThreadedExecutor.assert_called_once_with(context=context)
    assert rclpy.SingleThreadedExecutor.return_value.shutdown.called and not rclpy.spin.called
    assert made.destroy_node.called and context.try_shutdown.called


def test_without_ros_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    with pytest.raises(ValueError, match=r"^ROS's rclpy is missing\. Install ROS"):
        Node(2)
