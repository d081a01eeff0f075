import sqlite3
from contextlib import closing

import numpy as np
import pytest
from logs.samples import PENDULUM, SWING, assert_swings
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import fewtries as ft

JOINTS, MOTOR = "sensor_msgs/msg/JointState", "lab/msg/Motor"
STORE = get_typestore(Stores.LATEST)
STORE.register(get_types_from_msg("std_msgs/Header header\nfloat64 torque", MOTOR))
COLUMNS = {"theta": "position.rod", "omega": "velocity.rod", "torque": "/motor.torque"}
EPOCH = 1_700_000_000 * 10**9


def record(path, motor_clock=lambda time: time, gripper=None):
    def header(time):
        stamp = STORE.types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
        return STORE.types["std_msgs/msg/Header"](stamp, "")

    with rosbag2.Writer(path, version=9) as bag:
        joints = bag.add_connection("/joints", JOINTS, typestore=STORE)
        motor = bag.add_connection("/motor", MOTOR, typestore=STORE)
        for i, (_, theta, omega, torque) in enumerate(SWING.values):
            time = EPOCH + i * 50_000_000
            for name in filter(None, [gripper, "rod"]):
                arrays = np.array([theta]), np.array([omega]), np.zeros(0)
                message = STORE.types[JOINTS](header(time), [name], *arrays)
                bag.write(joints, time + 10**6, STORE.serialize_cdr(message, JOINTS))
            message = STORE.types[MOTOR](header(motor_clock(time)), torque)
            bag.write(motor, time + (2 + i % 3) * 10**6, STORE.serialize_cdr(message, MOTOR))
    return path


CLOCKS = {
    "since its start": lambda time: time - EPOCH + 10**9,
    "a second ahead": lambda time: time + 10**9,
    "at half the pace": lambda time: time // 2,
    "standing": lambda time: EPOCH,
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_topic_on_another_clock_is_aligned(tmp_path, clock):
    assert_swings(ft.read_log(record(tmp_path / "log", CLOCKS[clock]), PENDULUM, COLUMNS))


@pytest.mark.parametrize("gripper", ["jaw", "a_longer_name"])
def test_columns_come_from_all_messages(tmp_path, gripper):
    assert_swings(ft.read_log(record(tmp_path / "log", gripper=gripper), PENDULUM, COLUMNS))


def test_a_bag_without_type_definitions_says_so(tmp_path):
    path = record(tmp_path / "log")
    with closing(sqlite3.connect(path / "log.db3")) as base, base:
        base.execute("DELETE FROM message_definitions")
    with pytest.raises(ft.InputError, match=r"no type definitions for /motor \(lab/msg/Motor\)"):
        ft.read_log(path, PENDULUM, COLUMNS)


def test_a_bag_without_its_metadata_says_so_and_its_file_still_reads(tmp_path):
    (record(path := tmp_path / "log") / "metadata.yaml").unlink()
    with pytest.raises(ft.InputError, match=r"no metadata\.yaml.*reindex"):
        ft.read_log(path, PENDULUM, COLUMNS)
    assert_swings(ft.read_log(path / "log.db3", PENDULUM, COLUMNS))
