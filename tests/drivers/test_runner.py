from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from toys import PUCK

import fewtries as ft
from fewtries.drivers import Runner, runner

SAFE = -0.5


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when the runner sleeps, or a test says so."""
    now = [0.0]
    monkeypatch.setattr(runner, "perf_counter", lambda: now[0])
    monkeypatch.setattr(runner, "sleep", lambda s: now.__setitem__(0, now[0] + max(s, 1e-4)))
    return now


def robot(read, problem=PUCK, **options):
    written, reads = [], iter(range(10**6))
    made = Runner(
        problem,
        lambda: read(next(reads)),
        lambda a: written.append(a[0]),
        SAFE,
        **{"go": True, **options},
    )
    return made, written


def test_steps_come_at_the_rate_and_the_safe_action_follows(clock):
    made, written = robot(lambda k: [clock[0], k])
    trial = made.run(lambda state: [9.0])
    assert trial.states[:, 0] == pytest.approx(np.arange(41) * 0.1, abs=2e-4)
    assert written == [2] * 40 + [SAFE] and trial.notes == {"overruns": 0, "stale": 0}


def test_a_slow_step_is_counted_and_the_rest_stay_on_time(clock):
    made, _ = robot(lambda k: [clock[0], k], patience=1)
    trial = made.run(lambda state: [clock.__setitem__(0, clock[0] + 0.26 * (state[1] == 5)) or 0.0])
    assert trial.notes["overruns"] == 1
    assert np.isnan(trial.states[:, 0]).nonzero()[0].tolist() == [6, 7]
    assert trial.states[8:, 0] == pytest.approx(np.arange(8, 41) * 0.1, abs=2e-4)


def test_one_lost_reading_is_bridged_and_a_stale_sensor_ends_the_trial(clock):
    made, written = robot(lambda k: None if k == 3 or k > 9 else [0, 0])
    trial = made.run(lambda state: [1.0])
    assert set(written[:11]) == {1} and set(written[11:]) == {SAFE}
    assert trial.notes["stale"] and not trial.failed and np.isnan(trial.states[3]).all()


def test_passing_a_bound_is_a_failure(clock):
    problem = replace(PUCK, state=ft.Space(["x", "v"], high={"x": 4.5}))
    made, written = robot(lambda k: [k, 0], problem)
    assert made.run(lambda state: [1.0]).failed and written == [1] * 5 + [SAFE]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_an_error_sends_the_safe_action_and_the_part_that_ran_is_kept(clock, tmp_path, error):
    def read(k):
        if k == 12:
            raise error
        return [k, 0]

    made, written = robot(read)
    with pytest.raises(error):
        ft.learn(PUCK, made, directory=tmp_path)
    assert written[-1] == SAFE
    assert [len(trial) for trial in ft.Learner(PUCK, directory=tmp_path).trials] == [11]


def test_the_watchdog_acts_while_read_hangs():
    safe, written = Event(), []

    def read():
        return [0, 0] if len(written) < 3 or safe.wait(10) else None

    def write(action):
        written.append(action[0])
        return action[0] == 0 and safe.set()

    trial = Runner(PUCK, read, write, go=True).run(lambda state: [1.0])
    assert trial.notes["stale"] and written[:3] == [1] * 3 and set(written[3:]) == {0}


@pytest.mark.parametrize("go", [None, False, lambda words: "no"])
def test_nothing_moves_without_a_go_ahead(go):
    made, written = robot(lambda k: [0, 0], go=go, prepare=lambda: written.append("prepared"))
    with pytest.raises(ValueError, match="go-ahead"):
        made.run(lambda state: [1.0])
    assert not written
