import numpy as np
import pandas as pd
import pytest
from logs.samples import SWING, TIMES, assert_swings, read

import fewtries as ft


def apart(delays):
    """Each signal on rows of its own, so much after its row's time."""
    return pd.concat(
        pd.DataFrame({"time": TIMES + delay, name: SWING.get(name, 12.0)})
        for name, delay in delays.items()
    )


SPARSE = {
    "in turn": apart({"theta": 0, "omega": 0.001, "torque": 0.008}).sort_values("time"),
    "action first": apart({"torque": 0, "theta": 0.001, "omega": 0.002}).sort_values("time"),
    "at one time": apart({"theta": 0, "omega": 0, "torque": 0}).sort_values("time"),
    "in blocks": apart({"theta": 0, "omega": 0, "torque": 0}),
    "among a slower one's": pd.concat([SWING, apart({"volts": 0.02})[::7]]).sort_values("time"),
}


@pytest.mark.parametrize("how", SPARSE)
def test_signals_on_rows_of_their_own_read_like_the_dense_log(tmp_path, how):
    assert_swings(read(tmp_path, SPARSE[how]))


def test_an_action_that_is_logged_on_change_is_held_and_a_lost_one_is_not(tmp_path):
    dense = SWING.assign(torque=SWING.torque[::4].reindex(SWING.index).ffill())
    assert read(tmp_path, SWING.assign(torque=SWING.torque[::4])) == read(tmp_path, dense)
    (trial,) = read(tmp_path, SWING.assign(torque=SWING.torque.drop([7, 8])))
    assert np.isnan(trial.actions[:, 0]).nonzero()[0].tolist() == [7, 8]


def test_an_action_that_begins_after_the_readings_is_refused(tmp_path):
    with pytest.raises(ft.InputError, match=r"'torque' has no value.*one clock"):
        read(tmp_path, apart({"theta": 0, "omega": 0, "torque": 100}))


@pytest.mark.parametrize("name", ["episode_index", "Trial", "run id", "lap"])
@pytest.mark.parametrize("clock", [{}, {"rate": 20}])
def test_episodes_on_one_clock_are_a_trial_each(tmp_path, name, clock):
    table = pd.concat(SWING.assign(time=TIMES + 4.05 * k, **{name: "abc"[k]}) for k in range(3))
    assert_swings(read(tmp_path, table, **clock, episode="lap" * (name == "lap")), count=3)


@pytest.mark.parametrize("lost", [range(30, 31), range(30, 36), range(20, 60)])
def test_a_drop_out_is_lost_rows_in_one_trial(tmp_path, lost):
    assert_swings(read(tmp_path, SWING.drop(lost)), lost=lost)


def test_a_drop_out_does_not_split_a_log_that_is_longer_than_a_trial(tmp_path):
    table = pd.concat([SWING, SWING.assign(time=TIMES + 4.05).drop(range(30, 36))])
    assert [len(trial) for trial in read(tmp_path, table)] == [161]


@pytest.mark.parametrize("start", [0, 4.5, 60])
def test_a_restart_or_a_pause_after_a_whole_trial_begins_another(tmp_path, start):
    assert_swings(read(tmp_path, pd.concat([SWING, SWING.assign(time=TIMES + start)])), count=2)


@pytest.mark.parametrize("separator", [",", " ", '","'])
@pytest.mark.parametrize("field", range(4))
def test_a_row_that_lacks_a_field_is_lost(tmp_path, separator, field):
    rows, quote = [list(SWING), *SWING.values.tolist()], separator[:-2]
    del rows[41][field], rows[-1][3]  # The last action may be left off.
    text = "".join(f"{quote}{separator.join(map(str, row))}{quote}\n" for row in rows)
    assert_swings(read(tmp_path, text), lost=[40])


def test_many_short_rows_are_refused(tmp_path):
    lines = SWING.to_csv(index=False).splitlines()
    lines[1::3] = [line.rpartition(",")[0] for line in lines[1::3]]
    with pytest.raises(ft.InputError, match="Line 2 and 26 more have fewer than 4 fields"):
        read(tmp_path, "\n".join(lines))


def test_a_file_cut_by_a_loss_of_power_loses_only_its_last_row(tmp_path):
    assert_swings(read(tmp_path, SWING.to_csv(index=False) + "4.05,-0." + "\0" * 512))


def test_a_row_whose_time_is_zero_does_not_replace_the_first(tmp_path):
    assert_swings(read(tmp_path, SWING.assign(time=TIMES * (SWING.index != 40))), lost=[40])


DURATIONS = pd.to_timedelta(np.arange(81) * 50, "ms")
CLOCKS = {
    "durations": SWING.assign(time=DURATIONS),
    "an index of durations": SWING.assign(time=DURATIONS).rename(columns={"time": ""}),
    "past midnight": SWING.assign(time=(pd.Timestamp("2026-01-01 23:59:58") + DURATIONS).time),
    "minutes and seconds": SWING.assign(time=[f"12:{t:05.2f}" for t in TIMES]),
    "two columns": SWING.drop(columns="time").assign(
        secs=np.arange(81) // 20, nsecs=np.arange(81) % 20 * 50_000_000
    ),
}


@pytest.mark.parametrize("how", CLOCKS)
def test_times_read_however_they_are_written(tmp_path, how):
    assert_swings(read(tmp_path, CLOCKS[how]))
