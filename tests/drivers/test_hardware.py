"""Each driver against the other end of its protocol."""

import os
import re
import struct
import sys
import tty
from select import select
from threading import Event, Thread

import numpy as np
import pytest

import fewtries as ft
from fewtries import drivers
from fewtries.drivers import realsense
from fewtries.scenes.stack import World
from fewtries.tasks import Job, examine, stack


class Board:
    """A servo controller on a pty, which moves the simulated arm."""

    def __init__(self, world, level):
        self.world, self.level, self.commands, self.heard = world, level, None, Event()
        self.jumps = []  # the sizes of moves at full speed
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
    """As the manual says, it ignores times until it has had an untimed move."""

    middle, per_radian, timed = 1500, 1000 / (np.pi / 2), False

    def parse(self):
        line, ended, rest = self.buffer.partition(b"\r")
        if ended and line == b"Q":
            os.write(self.master, b".")
        elif ended and line == b"QP0 QP1 QP2 QP3 QP4":
            os.write(self.master, bytes(pulse // 10 for pulse in self.commands or [0] * 5))
        elif ended:
            move = re.fullmatch(rb"#0P(\d+)#1P(\d+)#2P(\d+)#3P(\d+)#4P(\d+)(T\d+)?", line)
            *pulses, timing = move.groups()
            before, self.commands = self.commands, [*map(int, pulses)]
            if before and not (timing and self.timed):
                self.jumps.append(np.abs(np.subtract(before, self.commands)).max())
            self.timed |= not timing
            if timing:
                self.heard.set()
        self.buffer = rest if ended else self.buffer
        return ended


class Feetech(Board):
    """An SO-101's six servos, each as its table of registers."""

    middle, per_radian = 2048, 4096 / (2 * np.pi)

    def __init__(self, world=None, level=None, numbers=range(1, 7)):
        self.tables, self.status = {number: bytearray(90) for number in numbers}, {}
        for number in numbers:
            for address, value in {16: 1000, 28: 500, 36: 80, 55: 1, 56: 2048}.items():
                self[number, address] = value
        super().__init__(world, level)

    def __getitem__(self, place):
        return struct.unpack_from("<H", self.tables[place[0]], place[1])[0]

    def __setitem__(self, place, value):
        struct.pack_into("<H", self.tables[place[0]], place[1], value)

    def parse(self):
        if len(self.buffer) < 4 or len(self.buffer) < (size := 4 + self.buffer[3]):
            return False
        packet, self.buffer = self.buffer[:size], self.buffer[size:]
        assert packet[:2] == b"\xff\xff" and sum(packet[2:]) % 256 == 255
        number, _, instruction, address, *data, _ = packet[2:]
        if (number, instruction, address) == (254, 0x83, 42):
            goals = list(struct.iter_unpack("<BHHH", bytes(data[1:])))
            for number, position, _, speed in goals:
                self[number, 42], self[number, 46] = position, speed
            if [goal[0] for goal in goals] == [1, 2, 3, 4, 6]:
                assert min(goal[3] for goal in goals) > 0
                self.commands = [goal[1] for goal in goals]
                self.heard.set()
        elif table := self.tables.get(number):
            if instruction == 3 and (address >= 40 or not (table[40] or table[55])):
                table[address : address + len(data)] = data
            if (instruction, address, data) == (3, 40, [1]):
                self.jumps.append(abs(self[number, 42] - self[number, 56]))
            read = table[address : address + data[0]] if instruction == 2 else b""
            answer = bytes([number, len(read) + 2, self.status.get(number, 0), *read])
            os.write(self.master, b"\xff\xff" + answer + bytes([~sum(answer) % 256]))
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
    assert max(board.jumps) < 10
    with pytest.raises(ValueError, match="go-ahead"):
        driver(board.port).begin(np.zeros(4), 1)
    assert not board.heard.is_set()
    for port, words in [("/dev/none", "cannot be opened"), (os.ttyname(os.openpty()[1]), "answer")]:
        with pytest.raises(ValueError, match=words):
            driver(port)


def feetech(board, then=lambda: None):
    pytest.importorskip("scservo_sdk")
    return drivers.Feetech(board.port, go=True, wait=lambda _: board.heard.wait(5) and then())


@pytest.mark.parametrize("numbers", [range(1, 7), (1, 2, 3, 4, 6)])
def test_feetech_servos_are_set_up_after_the_go_ahead(numbers):
    board = Feetech(numbers=numbers)
    board[2, 33], board[3, 18] = 1, 0x1C  # It spins as a wheel; it counts many turns.
    arm = feetech(board)
    assert not any(table[40] for table in board.tables.values())
    arm.begin(np.zeros(4), 1)
    assert {(table[33], table[40], table[55]) for table in board.tables.values()} == {(0, 1, 1)}
    assert [board[6, 16], board[6, 28], board[6, 36]] == [500, 250, 25]
    assert (board[1, 16], board[3, 18]) == (1000, 0x0C)
    assert 5 not in numbers or board[5, 42] == 2048


def test_a_feetech_position_below_zero_gives_the_right_speed():
    board, speeds = Feetech(), []
    board[1, 56] = 0x8000 | 52
    feetech(board, then=lambda: speeds.append(board[1, 46])).begin(np.zeros(4), 1)
    assert speeds[0] == (2048 + 52) / 1.2 + 30


def test_a_feetech_fault_stops_the_arm_but_a_gripper_may_stall_on_its_block(caplog):
    arm = feetech(board := Feetech())
    board.status[6] = 32
    arm.begin(np.zeros(4), 1)
    assert caplog.text.count("gripper is overloaded") == 1
    for number, status, words in [
        (6, 4, "6 reports overheating"),
        (2, 32, "2 reports an overload"),
    ]:
        board.status = {number: status}
        with pytest.raises(ValueError, match=words):
            arm.move(np.zeros(4), 0.5)


@pytest.mark.parametrize("sensors", [2, 1], ids=["D435", "D405"])
def test_the_block_is_seen_through_a_realsense_software_device(sensors, monkeypatch):
    rs, world = pytest.importorskip("pyrealsense2", exc_type=ImportError), World()
    world.begin(np.array([0.3, 0.2, -0.3, 0.1]), 2)
    (rgb, depth), device, lens, streams = world.frame(), rs.software_device(), rs.intrinsics(), []
    lens.width, lens.height, lens.model = 128, 128, rs.distortion.none
    (lens.fx, _, lens.ppx), (_, lens.fy, lens.ppy), _ = world.matrix
    pictures = [
        (rs.stream.depth, rs.format.z16, np.nan_to_num(4000 * depth.clip(0, 9)).astype(np.uint16)),
        (rs.stream.color, rs.format.rgb8, rgb),
    ]
    made = [device.add_sensor(f"sensor {i}") for i in range(sensors)]
    for uid, (kind, encoding, pixels) in enumerate(pictures):
        sensor, stream = made[uid % sensors], rs.video_stream()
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
    with monkeypatch.context() as patch:
        patch.setattr(realsense, "STARTING", 10)
        assert np.isnan(see(2)).all()

    def film():
        for number in range(3000):
            for sensor, profile, pixels in streams:
                frame = rs.software_video_frame()
                frame.bpp = pixels[0, 0].nbytes
                frame.stride = pixels[0].nbytes
                frame.pixels = pixels * (number > 20)  # The exposure has yet to settle.
                frame.timestamp = number * 1000 / 30
                frame.frame_number = number
                frame.depth_units = 0.00025
                frame.domain = rs.timestamp_domain.hardware_clock
                frame.profile = profile.as_video_stream_profile()
                sensor.on_video_frame(frame)
            if done.wait(0.005):
                return

    (thread := Thread(target=film)).start()
    seen = see(2)
    done.set()
    thread.join()
    camera.close()
    assert seen == pytest.approx(world.block, abs=0.006)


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
