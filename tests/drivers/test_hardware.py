"""Each driver against the other end of its protocol."""

import os
import re
import struct
import subprocess
import sys
import time
import tty
from select import select
from threading import Event, Thread

import numpy as np
import pytest

import fewtries as ft
from fewtries import drivers
from fewtries.robots import panda, throws
from fewtries.scenes.stack import World
from fewtries.tasks import Job, examine, stack


class Board:
    """A servo controller on a pty, which moves the simulated arm."""

    def __init__(self, world, level):
        self.world, self.level, self.commands, self.heard = world, level, None, Event()
        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port, self.holding, self.buffer = os.ttyname(self._slave), False, b""
        Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        while select([self.master], [], [], 60)[0]:
            self.buffer += os.read(self.master, 1000)
            while self.parse():
                pass

    def wait(self, seconds):
        """In place of sleeping: the simulation runs for that long."""
        assert self.heard.wait(5)
        self.heard.clear()
        *angles, grip = (np.array(self.commands) - self.middle) / self.per_radian
        if grip < 0:
            self.world.move(np.array(angles), seconds) if self.holding else self.world.begin(
                np.array(angles), self.level
            )
        elif self.holding:
            self.world.release()
        self.holding = grip < 0


class SSC32(Board):
    middle, per_radian = 1500, 1000 / (np.pi / 2)

    def parse(self):
        line, ended, rest = self.buffer.partition(b"\r")
        if ended and line == b"Q":
            os.write(self.master, b".")
        elif ended:
            self.commands = [
                *map(
                    int,
                    re.fullmatch(rb"#0P(\d+)#1P(\d+)#2P(\d+)#3P(\d+)#4P(\d+)T\d+", line).groups(),
                )
            ]
            self.heard.set()
        self.buffer = rest if ended else self.buffer
        return ended


class Feetech(Board):
    middle, per_radian = 2048, 4096 / (2 * np.pi)

    def parse(self):
        if len(self.buffer) < 4 or len(self.buffer) < (size := 4 + self.buffer[3]):
            return False
        packet, self.buffer = self.buffer[:size], self.buffer[size:]
        assert packet[:2] == b"\xff\xff" and sum(packet[2:]) % 256 == 255
        if packet[4:7] == bytes([2, 56, 2]):
            answer = bytes([packet[2], 4, 0, 0, 8])
            os.write(self.master, b"\xff\xff" + answer + bytes([~sum(answer) % 256]))
        else:
            assert packet[2] == 254 and packet[4:7] == bytes([0x83, 42, 6])
            numbers, self.commands, _, speeds = zip(
                *struct.iter_unpack("<BHHH", packet[7:-1]), strict=True
            )
            assert numbers == (1, 2, 3, 4, 6) and min(speeds) > 0
            self.heard.set()
        return True


@pytest.mark.parametrize("kind", [SSC32, Feetech])
def test_stacking_is_learned_through_a_serial_driver(kind):
    pytest.importorskip("scservo_sdk")
    world, asked = World(), []
    board, driver = kind(world, level=2), getattr(drivers, kind.__name__)
    arm = driver(board.port, go=lambda words: not asked.append(words), wait=board.wait)
    job = Job(
        stack.task(
            stack.Stack(),
            2,
            lambda setup, level: stack.Stacking(setup, level, arm, stack.eye(world, world.base)),
        )
    )
    job.learn(4)
    assert examine(job, 3)["success_rate"] == 1 and len(asked) == 2 * 7
    with pytest.raises(ValueError, match="go-ahead"):
        driver(board.port).begin(np.zeros(4), 1)
    assert not board.heard.is_set()
    for port, words in [("/dev/none", "cannot be opened"), (os.ttyname(os.openpty()[1]), "answer")]:
        with pytest.raises(ValueError, match=words):
            driver(port)


def test_the_block_is_seen_through_a_realsense_software_device():
    rs, world = pytest.importorskip("pyrealsense2", exc_type=ImportError), World()
    world.begin(np.array([0.3, 0.2, -0.3, 0.1]), 2)
    (rgb, depth), device, lens, streams = world.frame(), rs.software_device(), rs.intrinsics(), []
    lens.width, lens.height, lens.model = 128, 128, rs.distortion.none
    (lens.fx, _, lens.ppx), (_, lens.fy, lens.ppy), _ = world.matrix
    pictures = [
        (rs.stream.depth, rs.format.z16, np.nan_to_num(4000 * depth.clip(0, 9)).astype(np.uint16)),
        (rs.stream.color, rs.format.rgb8, rgb),
    ]
    for uid, (kind, encoding, pixels) in enumerate(pictures):
        sensor, stream = device.add_sensor(kind.name), rs.video_stream()
        stream.type, stream.uid, stream.width, stream.height, stream.fps = kind, uid, 128, 128, 30
        stream.bpp, stream.fmt, stream.intrinsics = pixels[0, 0].nbytes, encoding, lens
        streams.append((sensor, sensor.add_video_stream(stream), pixels))
    streams[0][0].add_read_only_option(rs.option.depth_units, 0.00025)
    same = rs.extrinsics()
    same.rotation, same.translation = np.eye(3).ravel().tolist(), [0, 0, 0]
    streams[0][1].register_extrinsics_to(streams[1][1], same)
    device.create_matcher(rs.matchers.default)
    camera, done = drivers.RealSense((128, 128), device=device), Event()
    see = stack.eye(camera, world.base)
    assert np.isnan(see(2)).all()

    def film():
        for number in range(300):
            for sensor, profile, pixels in streams:
                frame = rs.software_video_frame()
                frame.bpp = pixels[0, 0].nbytes
                frame.stride = pixels[0].nbytes
                frame.pixels = pixels
                frame.timestamp = number * 1000 / 30
                frame.frame_number = number
                frame.depth_units = 0.00025
                frame.domain = rs.timestamp_domain.hardware_clock
                frame.profile = profile.as_video_stream_profile()
                sensor.on_video_frame(frame)
            if done.wait(1 / 30):
                return

    (thread := Thread(target=film)).start()
    seen = see(2)
    done.set()
    thread.join()
    camera.close()
    assert seen == pytest.approx(world.block, abs=0.006)


def test_a_throw_runs_against_franky_sim():
    pytest.importorskip("franky_sim")
    seen, throw = [], throws.plan(1.0, 0.3, mount="table")

    def watch():
        state = arm.robot.current_joint_state
        seen.extend([state.position, state.velocity, arm.gripper.width])
        return "positions"

    with pytest.raises(ValueError, match="start franky-sim"):
        drivers.Franka("127.0.0.1", watch, realtime=False)
    command = [
        sys.executable,
        "-m",
        "franky_sim.run_server",
        "--hostname",
        "127.0.0.1",
        "-s",
        "mujoco",
    ]
    with subprocess.Popen(command) as server:
        try:
            for _ in range(60):
                try:
                    arm = drivers.Franka(
                        "127.0.0.1", watch, diameter=0.002, go=True, realtime=False
                    )
                    break
                except ValueError:
                    time.sleep(0.5)
            with pytest.raises(ValueError, match=r"dips 0\.1\d m below"):
                arm(throws.plan(1.0, 0.3), np.zeros(3))
            assert arm(throw, np.zeros(3)) == "positions"
            assert os.sched_getscheduler(0) == os.SCHED_OTHER
            time.sleep(1)
            assert arm.gripper.width > 0.05
            assert arm.robot.current_joint_positions == pytest.approx(throw.angles[-1], abs=0.03)
        finally:
            server.kill()
    speed = (panda.grip(seen[0] + 1e-6 * seen[1]) - panda.grip(seen[0])) / 1e-6
    # The simulator's arm lags its commands, so at the signal it is still speeding up.
    along = speed @ [np.cos(0.3), np.sin(0.3), 1] / np.sqrt(2)
    assert 0.3 < along < 1.2 and along > 0.9 * np.linalg.norm(speed)


@pytest.mark.parametrize(
    ("module", "name", "use"),
    [
        ("franky", "franka", lambda: drivers.Franka("127.0.0.1", print)),
        ("serial", "servos", lambda: drivers.SSC32("/dev/none")),
        ("pyrealsense2", "realsense", drivers.RealSense),
        ("mujoco", "sim", lambda: ft.tasks.load("toss").system()),
    ],
)
def test_a_missing_extra_gives_one_line(monkeypatch, module, name, use):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=rf'^[^\n]*pip install "\.\[{name}\]"$'):
        use()
