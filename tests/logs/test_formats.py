import json
import struct

import numpy as np
import pandas as pd
import pytest
from logs.samples import DEGREES, PENDULUM, SWING, TIMES, assert_swings, read

import fewtries as ft
from fewtries.logs import source


def test_without_a_header_columns_have_numbers(tmp_path):
    text = SWING.to_csv(index=False, header=False)
    assert_swings(read(tmp_path, text, columns={"theta": 2, "omega": "3", "torque": 4}, time=1))
    unnamed = pd.DataFrame(SWING.values).to_csv()
    assert_swings(read(tmp_path, unnamed, columns={"theta": 1, "omega": 2, "torque": 3}, time=0))


def test_without_a_header_a_garbled_first_row_is_no_title(tmp_path):
    text = "about " + SWING.to_csv(index=False, header=False)
    with pytest.raises(ft.InputError, match="Line 1 has 'about 0"):
        read(tmp_path, text, columns={"theta": 2, "omega": 3, "torque": 4}, time=1)


def test_big_endian_arrays_are_read(tmp_path):
    np.savez(tmp_path / "log.npz", **{name: SWING[name].values.astype(">f8") for name in SWING})
    # MATLAB's version 4: the type, the shape, no imaginary part, and the name's length.
    (tmp_path / "log.mat").write_bytes(
        b"".join(
            struct.pack(f">5i{len(n) + 1}s81d", 1000, 81, 1, 0, len(n) + 1, n.encode(), *SWING[n])
            for n in SWING
        )
    )
    for name in ("log.npz", "log.mat"):
        assert_swings(ft.read_log(tmp_path / name, PENDULUM))


def test_each_sheet_that_has_the_columns_is_read(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "log.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="notes")
        pd.DataFrame({"mass": [1, 2], "length": [3, 4]}).to_excel(book, sheet_name="rods")
        SWING.to_excel(book, sheet_name="monday", startrow=2, startcol=1)
        dated = SWING.assign(
            time=pd.Timestamp("2026-03-14") + pd.to_timedelta(TIMES, "s").round("ms")
        )
        turned = dated.assign(theta=SWING.theta * DEGREES).rename(columns={"theta": "theta (°)"})
        turned.to_excel(book, sheet_name="tuesday", index=False)
    assert_swings(ft.read_log(path, PENDULUM), count=2)


def test_a_parquet_file_may_have_its_times_as_its_index(tmp_path):
    table = SWING.drop(columns="time").set_index(pd.to_timedelta(np.arange(81) * 50, "ms"))
    table.to_parquet(path := tmp_path / "log.parquet")
    assert_swings(ft.read_log(path, PENDULUM))


@pytest.mark.parametrize(
    "names", [["wrist.pos", "wrist.vel"], {"motors": ["wrist.pos", "wrist.vel"]}]
)
def test_a_lerobot_data_set_is_read_whole_or_by_the_file(tmp_path, names):
    (tmp_path / "meta").mkdir()
    (tmp_path / "data/chunk-000").mkdir(parents=True)
    features = {"observation.state": {"names": names}, "timestamp": {"names": None}}
    (tmp_path / "meta/info.json").write_text(json.dumps({"features": features}))
    frames = {
        "observation.state": list(SWING[["theta", "omega"]].to_numpy("float32")),
        "observation.image": [{"bytes": b"\x89PNG", "path": "a.png"}] * 81,
        "action": list(SWING[["torque"]].to_numpy("float32")),
        "timestamp": TIMES.astype("float32"),
    }
    for k in range(2):
        episodes = [pd.DataFrame(frames).assign(episode_index=2 * k + i) for i in range(2)]
        pd.concat(episodes).to_parquet(file := tmp_path / f"data/chunk-000/file-00{k}.parquet")
    columns = {"theta": "state.wrist.pos", "omega": "observation.state[1]", "torque": "action[0]"}
    assert_swings(ft.read_log(tmp_path, PENDULUM, columns), count=4, tolerance=1e-6)
    assert_swings(ft.read_log(file, PENDULUM, columns), count=2, tolerance=1e-6)


def test_a_ulog_is_read(tmp_path):
    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [message(b"F", b"rod:uint64_t timestamp;double[2] q;")]
    parts += [message(b"F", b"motor:uint64_t timestamp;double torque;")]
    parts += [message(b"A", b"\0\0\0rod"), message(b"A", b"\1\1\0motor")]
    for i, (_, theta, omega, torque) in enumerate(SWING.values):
        parts += [message(b"D", struct.pack("<HQ2d", 0, 10**7 + 50_000 * i, theta, omega))]
        parts += [message(b"D", struct.pack("<HQd", 1, 10**7 + 50_000 * i + 300, torque))]
    (path := tmp_path / "log.ulg").write_bytes(b"".join(parts))
    columns = {"theta": "rod.q[0]", "omega": "rod.q[1]", "torque": "motor.1.torque"}
    assert_swings(ft.read_log(path, PENDULUM, columns))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_of_too_many_cells_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(source, "MAX_CELLS", 300)
    getattr(SWING, f"to_{kind}")(path := tmp_path / f"log.{kind}")
    with pytest.raises(ft.InputError, match="cells, and the limit is 300"):
        ft.read_log(path, PENDULUM)


def test_the_awkward_logs_read_alike(data):
    task = ft.tasks.load(data / "awkward_logs/joint.toml")
    dense = task.trials_in(data / "awkward_logs/dense_rows.csv")
    for name in ("sparse_rows.csv", "big_endian.npz"):
        assert task.trials_in(data / "awkward_logs" / name) == dense


@pytest.mark.parametrize(
    ("file", "dt", "column", "options", "steps", "first"),
    [
        ("log_formats/imu_units_in_header.csv", 0.01, "gyroscope x", {}, 929, 0.01644619),
        ("log_formats/optitrack_markers.csv", 1 / 360, "1037 Position Z", {}, 177, 724.494568),
        ("log_formats/optitrack_rigid_body.csv", 1 / 120, "Body 1 Rotation W", {}, 249, -1),
        ("log_formats/qualisys_markers.tsv", 1 / 120, "right_ankle Z", {}, 719, 102.815),
        ("log_formats/ur3_semicolon_iso.csv", 1, "Current_J1", {}, 421, -2.024668694),
        ("log_formats/vicon_markers.csv", 0.01, "gauche_int Y", {}, 79, -243.141),
        ("log_formats/bagpy_odometry.csv", 0.1, 12, {"time": 1}, 408, 0.01534586),
        ("log_formats/px4.ulg", 0.2, "actuator_outputs.output[0]", {}, 32, 1596),
        ("rosbag/husky.bag", 0.1, "odom.twist.twist.linear.x", {}, 3953, 0.1777984),
        ("sysid/cascaded_tanks/dataBenchmark.csv", 4, "yEst", {"rate": 0.25}, 1023, 5.205),
        ("sysid/daisy/dryer.dat", 1, 2, {"rate": 1}, 999, 4.7660989),
        ("sysid/silverbox/SNLS80mV.csv", 1, "V2", {"rate": 1}, 131071, 0.0093978),
        ("sysid/tclab/data_no_headers.csv", 1, 4, {"time": 1}, 599, 20.8),
        ("sysid/tclab/data_step_test.xlsx", 1, 3, {"time": 1}, 572, 299.53),
        ("sysid/tclab/energy_balance.txt", 1, "Temperature 1", {}, 599, 20.83),
    ],
)
def test_real_instruments_files_read(data, file, dt, column, options, steps, first):
    action = ft.Space(["u"], low=-2000, high=2000)
    problem = ft.Problem(ft.Space(["x"]), action, dt, dt, ft.costs.Saturating({"x": 0}, 1))
    trials = ft.read_log(data / file, problem, {"x": column, "u": column}, **options)
    assert sum(map(len, trials)) == pytest.approx(steps, abs=2)
    assert trials[0].states[0, 0] == pytest.approx(first)
