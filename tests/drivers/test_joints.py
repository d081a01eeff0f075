"""Joint states and a trajectory controller, in a world whose time passes only while we sleep."""

import signal
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline
from toys import PUCK

import fewtries as ft
from fewtries.drivers import (
    Topics,
    Trajectories,
    joints,
    ros,
    runner,
    topics,
    trajectories,
    watchdog,
)
from fewtries.robots import panda, throws

THROW = throws.plan(1.2, 0.3, mount="table")


def stamped(stamp=0, **fields):
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp), **fields)


class World:
    """A node, and behind it an arm and its gripper. Both publish at 100 Hz, without speeds, and the
    arm's joints are in reverse. The controller takes what that of ROS 2 does."""

    def __init__(self, monkeypatch):
        self.ticks, self.pace, self.active, self.events = 0, 1.0, True, {}
        self.names = [f"panda_joint{i}" for i in range(1, 8)]
        self.motion, self.sent = lambda _: np.array([0, -0.3, 0, -2.4, 0, 2.4, 0.8]), []
        for module in (joints, ros, runner, topics, trajectories, watchdog):
            monkeypatch.setattr(module, "perf_counter", lambda: self.ticks / 1e4)
            monkeypatch.setattr(module, "sleep", self.sleep, raising=False)
            monkeypatch.setattr(module, "message", lambda _: stamped, raising=False)

    @property
    def now(self):
        return 100 + self.pace * self.ticks / 1e4

    def sleep(self, seconds):
        for _ in range(max(round(seconds * 1e4), 1)):
            self.ticks += 1
            self.events.pop(self.ticks, list)()
            if self.ticks % 100 == 0:
                for names, angles in [(["finger"], [0.04]), (self.names, self.motion(self.now))]:
                    fields = {"name": names[::-1], "position": angles[::-1]}
                    self.deliver(stamped(self.now, **fields, velocity=[], effort=[]))

    def subscribe(self, topic, kind, callback):
        self.deliver = callback

    def publisher(self, topic, kind):
        return self.follow if "Trajectory" in kind else self.sent.append

    def duration(self, seconds, kind=None):
        return seconds

    def seconds(self, stamp):
        return stamp

    def follow(self, message):
        self.sent.append(message)
        if self.active and message.points and not any(message.points[-1].velocities):
            pose, began = self.motion(self.now), message.header.stamp or self.now
            rows = [(self.now, pose, (pose - self.motion(self.now - 1e-6)) * 1e6)]
            rows += [(began + p.time_from_start, p.positions, p.velocities) for p in message.points]
            path = CubicHermiteSpline(*zip(*rows, strict=True))
            self.motion = lambda t: path(np.clip(t, path.x[0], path.x[-1]))


@pytest.fixture
def world(monkeypatch):
    return World(monkeypatch)


def thrower(world, **options):
    def let_go():
        world.released.append(world.motion(world.now))

    world.released = []
    return Trajectories(world, "/arm", let_go, list, **{"go": True, "free_below": 0.25, **options})


@pytest.mark.parametrize("pace", [0.3, 1, 2])
def test_the_release_follows_the_robots_clock(world, pace):
    world.pace = pace
    thrower(world)(THROW, None)
    assert world.released[0] == pytest.approx(THROW.angles[THROW.release], abs=0.001)


@pytest.mark.parametrize("mount", throws.MOUNTS)
@pytest.mark.parametrize(
    ("prefix", "model", "arm"),
    [
        ("panda_joint", None, panda.PANDA),
        ("fr3_joint", None, panda.FR3),
        ("panda_joint", "fr3", panda.FR3),
    ],
)
def test_what_the_controller_runs_keeps_the_arms_limits(world, mount, prefix, model, arm):
    world.names = [f"{prefix}{i}" for i in range(1, 8)]
    throw = throws.plan(throws.MOUNTS[mount].top_speed, 0.7, mount=mount)
    thrower(world, joints=prefix, model=model)(throw, None)
    panda.check(world.motion(100.0004 + np.arange(8000) / 1000), "It", "", [arm])
    assert world.released[0] == pytest.approx(throw.angles[throw.release], abs=0.001)


@pytest.mark.parametrize("speed", [1.2, 0.3])
def test_an_inactive_controller_keeps_the_ball_even_at_the_start(world, speed):
    throw = throws.plan(speed, 0, mount="table")
    world.active, world.motion = False, lambda _: throw.angles[0]
    with pytest.raises(ft.InputError, match="does not follow /arm"):
        thrower(world)(throw, None)
    assert not world.released


def test_wrong_joint_names_are_refused_with_the_right_ones(world):
    with pytest.raises(ft.InputError, match=r"not tell of fr3_joint1.*finger, panda_joint7"):
        thrower(world, joints="fr3_joint")(THROW, None)
    assert not world.sent


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("early", [1.0, 0.1])
def test_a_signal_brakes_the_arm_and_keeps_the_ball(monkeypatch, handlers, number, early):
    thrower(whole := World(monkeypatch))(THROW, None)
    world = World(monkeypatch)
    world.events[whole.ticks - round(early * 1e4)] = lambda: signal.raise_signal(number)
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        thrower(world)(THROW, None)
    braking = world.motion(world.now + np.arange(1000) / 1000)
    assert not world.released and np.ptp(braking[300:], axis=0).max() < 1e-9
    assert np.all(np.abs(np.diff(braking, 2, axis=0)) * 1e6 < panda.JOINT_LIMITS["acceleration"])


@pytest.mark.parametrize(
    ("names", "chosen"),
    [("abcd", ["panda_joint2", "panda_joint4"]), (["panda_joint2", "panda_joint4", *"cd"], None)],
)
def test_a_state_is_picked_by_name_and_a_missing_speed_is_derived(world, names, chosen):
    world.motion = lambda t: np.arange(7) + (t - 100) * np.arange(7) / 10
    problem = replace(PUCK, state=ft.Space([*names]), cost=np.dot, duration=0.3)
    arguments = "/joints", "/force", "sensor_msgs/JointState", ("position", "velocity")
    states = Topics(problem, world, *arguments, chosen, go=True).run(lambda state: [1]).states
    assert states == pytest.approx(np.tile([1, 3, 0.1, 0.3], (4, 1)), abs=0.3)
    assert states[:, 2:] == pytest.approx(np.tile([0.1, 0.3], (4, 1)))


def test_joints_are_never_taken_in_a_messages_order(world):
    arguments = "/joints", "/force", "sensor_msgs/msg/JointState", ("position", "velocity")
    with pytest.raises(ft.InputError, match="Name yours as joints"):
        Topics(PUCK, world, *arguments, go=True).run(lambda state: [1])
