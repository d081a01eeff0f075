from dataclasses import replace

import numpy as np
import pytest
from logs.samples import DEGREES, PENDULUM, SWING, TIMES, assert_swings, headed, read

import fewtries as ft
from fewtries.cli.options import Reading

RPM = 30 / np.pi
IN_DEGREES = [1, DEGREES, DEGREES, 1]


@pytest.mark.parametrize(
    ("header", "factors"),
    [
        ("time,theta °,omega °/s,torque", IN_DEGREES),
        ("time,theta (º),omega (dps),torque (N*m)", IN_DEGREES),
        ("time,theta_deg,omega_deg_s,torque_Nm", IN_DEGREES),
        ("time,thetaDeg,omega_deg_per_sec,torque (0-2.5)", IN_DEGREES),
        ("time / s,theta / deg,omega / deg/s,torque / N m", IN_DEGREES),
        ("time,theta in degrees,omega [deg s^-1],torque", IN_DEGREES),
        ("time,theta\uff08deg\uff09,omega (in °/s),torque", IN_DEGREES),
        ("time,theta,omega,torque\nseconds,degrees,degrees/s,%", IN_DEGREES),
        ("time,theta,omega,torque\n[s],[°],[°/s],[dyne furlongs]", IN_DEGREES),
        ("time,theta,omega,torque\ns,deg,rpm,1", [1, DEGREES, RPM, 1]),
        ("time (msec),theta (rev),omega (1/min),torque", [1e3, 0.5 / np.pi, RPM, 1]),
        ("timeMicroseconds,theta (mrad),omega_rpm,torque", [1e6, 1e3, RPM, 1]),
        ("millis,theta_rad,omega (rad/s),torque", [1e3, 1, 1, 1]),
    ],
)
def test_a_unit_counts_wherever_it_stands(tmp_path, header, factors):
    assert_swings(read(tmp_path, headed(header, factors)))


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_degree_sign_is_read_in_any_encoding(tmp_path, encoding):
    text = headed("t (µs),theta (°),omega (°/s),torque", [1e6, DEGREES, DEGREES, 1])
    assert_swings(read(tmp_path, text, encoding=encoding))


def test_units_follow_their_names_between_spaces(tmp_path):
    text = headed("time (s),theta (deg),omega (deg/s),torque", IN_DEGREES)
    assert_swings(read(tmp_path, text.replace(",", "  ")))


@pytest.mark.parametrize(
    ("factor", "logged"), [(-1, -DEGREES), (0.25, 4 * DEGREES), (np.pi / 180, DEGREES)]
)
def test_a_factor_comes_on_top_of_the_unit_unless_it_is_that_units_size(tmp_path, factor, logged):
    text = headed("time,angle_deg,omega,torque", [1, logged, 1, 1])
    assert_swings(read(tmp_path, text, columns={"theta": ("angle", factor)}))


def test_a_star_in_a_unit_is_no_factor(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        headed("t,a (deg),omega,M (N*m)", [1, -DEGREES, 1, 1])
    )
    reading = Reading(("theta=a (deg)*-1", "torque=M (N*m)"))
    assert_swings(reading.trials(ft.tasks.Task(PENDULUM, None, None), path))


def test_only_a_unit_is_ignored_in_a_name(tmp_path):
    table = SWING.rename(columns={"theta": "theta (rad)"})
    for other in ("theta (target)", "theta_m", "theta [cmd]"):
        table.insert(1, other, 3.14)
    assert_swings(read(tmp_path, table))
    with pytest.raises(ft.InputError, match="no column 'theta'"):
        read(tmp_path, table.drop(columns="theta (rad)"))


@pytest.mark.parametrize(
    ("header", "factors", "message"),
    [
        ("time,theta,omega,torque", IN_DEGREES, r"'theta' must be in radians.*degrees.*\*0\.01745"),
        ("time,theta (ticks),omega,torque", 1, "'ticks', and 'theta' must be in radians"),
        ("time,theta,omega,torque", [1, 1, DEGREES, 1], r"'omega' is likely in degrees"),
        ("time,theta,omega,torque", [1, 1, RPM, 1], r"'omega' is likely in rpm.*\*0\.1047"),
        ("time,theta,omega,torque", [1, 1, -1, 1], r"signs are opposite.*omega\*-1"),
        ("time,theta,omega,torque", [0.25, 1, 1, 1], "times as fast.*the times' unit"),
        ("time,theta,omega,torque (mNm)", [1, 1, 1, 1e3], r"outside the bounds.*\*0\.001'"),
        ("time,theta,omega,torque (%)", [1, 1, 1, 40], r"outside the bounds.*\*0\.025'"),
        ("time,theta,omega,torque", [1, 1, 1, 40], "bounds of 'torque'.*percent"),
    ],
)
def test_numbers_that_cannot_be_the_problems_are_refused_with_the_cause(
    tmp_path, header, factors, message
):
    with pytest.raises(ft.InputError, match=message):
        read(tmp_path, headed(header, factors))


@pytest.mark.parametrize(
    ("angles", "cause"),
    [(2048 + np.round(3 * np.sin(TIMES)), "ticks"), ((10 * TIMES - 20.1) % 360, "degrees")],
)
def test_a_slow_angle_is_known_by_its_whole_numbers_or_its_wrap(tmp_path, angles, cause):
    with pytest.raises(ft.InputError, match=f"likely in (an encoder's )?{cause}"):
        read(tmp_path, SWING.assign(theta=angles).drop(columns="omega"))


def test_a_state_far_outside_its_limits_is_refused(tmp_path):
    problem = replace(PENDULUM, state=ft.Space(["theta", "omega"], low=-1, high=1))
    assert_swings(read(tmp_path, SWING, problem))
    with pytest.raises(ft.InputError, match="far outside the bounds of 'theta'"):
        read(tmp_path, SWING * [1, 1e3, 1e3, 1], problem)


def test_a_factor_of_one_vouches_for_a_column(tmp_path):
    (trial,) = read(tmp_path, SWING * [1, 1, 1, 9], columns={"torque": ("torque", 1)})
    assert trial.actions[:, 0] == pytest.approx(9 * SWING.torque[:-1])


@pytest.mark.parametrize("column", ["theta", "omega", "torque"])
@pytest.mark.parametrize(("rows", "wild"), [([40], 50.0), ([0], 1e6), (range(30, 42), -9999.0)])
def test_wild_readings_stay_as_they_are_and_refuse_no_log(tmp_path, column, rows, wild):
    table = SWING.copy()
    table.loc[rows, column] = wild
    (trial,) = read(tmp_path, table)
    assert np.hstack([trial.states[:-1], trial.actions]) == pytest.approx(table.values[:-1, 1:])


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_fast_spin_and_a_torque_a_little_past_its_bounds_are_read(tmp_path, wrapped):
    angles = 30 * TIMES + SWING.theta
    table = SWING.assign(theta=angles % (2 * np.pi) if wrapped else angles, omega=30 + SWING.omega)
    (trial,) = read(tmp_path, table * [1, 1, 1, 1.3])
    assert trial.states[:, 0] == pytest.approx(angles)
