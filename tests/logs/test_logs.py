from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.io import savemat
from toys import PUCK, explored

import fewtries as ft
from fewtries.logs import reader, write_table

TRIAL = explored()
TABLE = pd.DataFrame(
    {
        "time": np.arange(41) * 0.1,
        "x": TRIAL.states[:, 0],
        "v": TRIAL.states[:, 1],
        "u": np.append(TRIAL.actions, np.nan),
    }
)
CLEAN = TABLE.to_csv(index=False)
DATES = pd.Timestamp("2026-03-14 23:59:58") + pd.to_timedelta(np.arange(41) * 100, "ms")
HEADER, BODY = CLEAN.split("\n", 1)


def timed(times, name="time"):
    return TABLE.assign(time=times).rename(columns={"time": name}).to_csv(index=False)


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "spaces": "# " + TABLE.to_csv(index=False, sep=" "),
    "an index": TABLE.to_csv(),
    "capitals and units": "Time [s], X (m), V (m/s), U (N)\n" + BODY,
    "a row of units": f"{HEADER}\ns,m,m/s,N\n{BODY}",
    "units twice": f"t (s),x (m),v (m/s),u\ns,-,m/s,N\n{BODY}",
    "typeset minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "a time without a unit": f"{HEADER}\n-,m,m/s,N\n{BODY}",
    "a title and empty rows": f"Puck, run 3\nMade on 14.3.2026\n\n{HEADER}\n,,,\n"
    + BODY.replace("\n", "\n\n"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "a footer": CLEAN + "Total,1,2,3\nSaved on day 3\n",
    "out of order": TABLE.sample(frac=1, random_state=0).to_csv(index=False),
    "halves swapped": pd.concat([TABLE[20:], TABLE[:20]]).to_csv(index=False),
    "repeated rows": pd.concat([TABLE, TABLE[5:7]]).to_csv(index=False),
    "jitter": timed(TABLE.time + np.random.default_rng(0).uniform(0, 0.003, 41)),
    "milliseconds": timed(np.arange(41) * 100, "t_ms"),
    "nanoseconds since 1970": timed(DATES.as_unit("ns").astype("int64"), "stamp"),
    "ISO dates": timed(DATES),
    "day-first dates": timed(DATES.strftime("%d.%m.%Y %H:%M:%S.%f")),
    "a date and a time": TABLE.assign(time=DATES.time, date=DATES.date).to_csv(index=False),
}


def read(tmp_path, text, problem=PUCK, **options):
    (path := tmp_path / "log.csv").write_bytes(text.encode())
    return ft.read_log(path, problem, **options)


def assert_is_the_trial(trials):
    """To the last digit but one, which pandas 2 may round wrongly."""
    (trial,) = trials
    assert trial.states == pytest.approx(TRIAL.states, abs=1e-14)
    assert trial.actions == pytest.approx(TRIAL.actions, abs=1e-14)


@pytest.mark.parametrize("how", SAVED)
def test_a_log_as_people_save_it_reads_like_a_clean_one(tmp_path, how):
    assert_is_the_trial(read(tmp_path, SAVED[how]))


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_arrays_read_alike(tmp_path, suffix):
    arrays = {"t": TABLE.time.values, "q": TRIAL.states.T, "u": TRIAL.actions}
    path = tmp_path / f"log.{suffix}"
    savemat(path, {"log": arrays}) if suffix == "mat" else np.savez(path, **arrays)
    assert ft.read_log(path, PUCK, {"x": "q[0]", "v": "q[1]"}) == [TRIAL]


@pytest.mark.parametrize("kind", ["ros1", "ros2", "mcap"])
def test_bags_read_alike(tmp_path, kind):
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.LATEST)
    types, path = store.types, tmp_path / ("log.bag" if kind == "ros1" else "log")
    plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
    joints, number = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64"
    encode = store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    with (
        rosbag1.Writer(path)
        if kind == "ros1"
        else rosbag2.Writer(path, version=9, storage_plugin=plugin) as bag
    ):
        states, actions = (
            bag.add_connection(*topic, typestore=store)
            for topic in [("/joints", joints), ("/u", number)]
        )
        for i, (_, x, v, u) in enumerate(TABLE.values):
            time = 1_700_000_000 * 10**9 + i * 10**8
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
            header = types["std_msgs/msg/Header"](*[0] * (kind == "ros1"), stamp, "")
            message = types[joints](header, ["slide"], np.array([x]), np.array([v]), np.zeros(0))
            bag.write(states, time, encode(message, joints))
            if i == 0 or u != TABLE.u[i - 1]:  # A command is sent only when it changes.
                bag.write(actions, time, encode(types[number](u), number))
    for each in [path, *path.glob("*.mcap"), *path.glob("*.db3")]:
        assert ft.read_log(each, PUCK, {"x": "position.slide", "v": "velocity.slide"}) == [TRIAL]


def test_a_garbled_time_is_named_and_its_row_not_dropped(tmp_path):
    with pytest.raises(ValueError, match=r"Line 7 has '0\.5x' as its time"):
        read(tmp_path, CLEAN.replace("\n0.5,", "\n0.5x,"))


def test_an_empty_column_is_named_unless_it_is_a_speed(tmp_path):
    with pytest.raises(ValueError, match="The column 'u' is empty"):
        read(tmp_path, TABLE.assign(u=np.nan).to_csv(index=False))
    without = read(tmp_path, TABLE.drop(columns="v").to_csv(index=False))
    assert read(tmp_path, TABLE.assign(v=np.nan).to_csv(index=False)) == without


def test_a_fast_uneven_log_is_resampled_and_its_speed_estimated(tmp_path):
    times = np.sort(np.append(0, np.random.default_rng(0).uniform(0, 4.05, 4000)))
    log = pd.DataFrame({"t": times, "x (deg)": np.degrees(3 * times) % 360, "u": np.sin(times)})
    problem = replace(PUCK, state=ft.Space(["x", "v"], angles=["x"], rates={"x": "v"}))
    (trial,), grid = read(tmp_path, log.to_csv(index=False), problem), TABLE.time.values
    assert trial.states == pytest.approx(np.column_stack([3 * grid, 3 + 0 * grid]), abs=1e-3)
    assert trial.actions[:, 0] == pytest.approx(-np.diff(np.cos(grid)) / 0.1, abs=0.003)


def test_names_that_look_like_formulas_are_written_inert_and_read_back(tmp_path):
    problem = replace(PUCK, action=ft.Space(["=1+1"], low=-2, high=2))
    write_table(path := tmp_path / "log.csv", ["time", "x", "v", "=1+1"], TABLE.values.tolist())
    assert path.read_text().startswith("time,x,v,'=1+1\n")
    assert_is_the_trial(ft.read_log(path, problem))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("x,", "place,", 1),
            r"no column 'x'.*'time', 'place', 'v', 'u'.*--columns x=",
        ),
        (CLEAN.replace("time", "k", 1), "no column of times.*rate"),
        (timed(np.arange(41) * 100), "100 s apart.*time_unit"),
        (CLEAN.replace("\n0.2,", "\n0.2,oops", 1), "Line 4 has 'oops"),
        (
            CLEAN.replace("v,", "X,", 1).replace("x,", "x (m),", 1).replace("X,", "x (mm),", 1),
            "could be any",
        ),
        (CLEAN.replace(".", ","), "4 names but the rows have 8 fields.*decimal comma"),
        (timed([f"0{1 + i // 20}/02/2026 00:00:{i:02}" for i in range(41)]), "day or the month"),
        (BODY, "no row of column names"),
        ("", "no row of column names"),
        ("\0\1\2", "UTF-8"),
    ],
)
def test_a_bad_log_names_itself_the_cause_and_the_remedy(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"log.csv: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "name", ["a.npz", "a.mat", "a.bag", "a.mcap", "a.xlsx", "a.parquet", "a.ulg"]
)
def test_a_damaged_file_is_a_users_error(tmp_path, name):
    (tmp_path / name).write_text("not what its name says")
    with pytest.raises(ft.InputError, match="cannot be read"):
        ft.read_log(tmp_path / name, PUCK)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(reader.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="the limit is 500 MB"):
        ft.read_log(tmp_path / "big.csv", PUCK)


def test_a_real_file_with_more_names_than_fields_says_so(data):
    with pytest.raises(ValueError, match=r"17 names but the rows have 14 fields.*Edit the header"):
        ft.read_log(data / "log_formats/bagpy_odometry.csv", PUCK)
