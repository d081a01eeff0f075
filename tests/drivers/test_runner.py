import signal
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from toys import PUCK

import fewtries as ft
from fewtries.drivers import Runner, watchdog

SAFE = -0.5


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


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, OSError])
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


def signalled(number):
    """A `read` that gets the signal in the middle of its call number 12, and finishes it."""
    return lambda k: (k == 12 and signal.raise_signal(number)) or [k, 0]


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "ALRM", "XCPU"])
def test_a_signal_sends_the_safe_action_and_keeps_the_trial(clock, handlers, tmp_path, name):
    number = getattr(signal, f"SIG{name}")
    usual, (made, written) = signal.getsignal(number), robot(signalled(number))
    with pytest.raises(KeyboardInterrupt if name == "INT" else SystemExit) as ending:
        ft.learn(PUCK, made, directory=tmp_path)
    assert name == "INT" or ending.value.code == 128 + number
    assert written[12:] == [SAFE] and signal.getsignal(number) is usual
    assert [len(trial) for trial in ft.Learner(PUCK, directory=tmp_path).trials] == [12]


def test_signals_during_the_safe_action_and_the_storing_lose_neither(clock, handlers, monkeypatch):
    def write(action):
        if action[0] == SAFE:
            signal.raise_signal(signal.SIGHUP)
            signal.raise_signal(signal.SIGINT)
        written.append(action[0])

    learner, written = ft.Learner(PUCK), []
    tell = learner.tell
    monkeypatch.setattr(learner, "tell", lambda t: signal.raise_signal(signal.SIGHUP) or tell(t))
    with pytest.raises(SystemExit):
        learner.learn(Runner(PUCK, lambda: [0, 0], write, SAFE, go=True), 2)
    assert written[40:] == [SAFE] and [len(trial) for trial in learner.trials] == [40]


def test_a_programs_own_handler_runs_after_the_safe_action(clock, handlers):
    made, written = robot(signalled(signal.SIGTERM))
    signal.signal(signal.SIGTERM, lambda *_: written.append("handled"))
    assert len(made.run(lambda state: [1.0])) == 12 and written[12:] == [SAFE, "handled"]


@pytest.mark.parametrize(
    ("number", "handler"), [(signal.SIGHUP, signal.SIG_IGN), (signal.SIGUSR1, lambda *_: None)]
)
def test_a_signal_that_the_program_has_another_use_for_ends_nothing(
    clock, handlers, number, handler
):
    signal.signal(number, handler)
    assert len(robot(signalled(number))[0].run(lambda state: [1.0])) == 40


def test_a_program_that_ends_while_a_thread_runs_the_trial_sends_the_safe_action():
    program = """
import threading, fewtries as ft
problem = ft.Problem(ft.Space(["x"]), ft.Space(["u"], low=-1, high=1), 60, 120, lambda *_: 0)
on = threading.Event()
made = ft.drivers.Runner(problem, lambda: [0], lambda a: print(a[0]) or on.set(), go=True)
threading.Thread(target=made.run, args=[lambda state: 1], daemon=True).start()
on.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"1.0", b"0.0"]


@pytest.mark.parametrize(("hung", "step"), [("read", 3), ("write", 3), ("write", 0)])
def test_the_safe_action_goes_out_while_a_call_hangs(clock, hung, step):
    safe, written = Event(), []

    def call(name):
        if name == hung and len(written) == step:
            clock[0] += 1
            assert safe.wait(10)

    def write(action):
        call("write") if action[0] != SAFE else None
        written.append(action[0])
        return action[0] == SAFE and safe.set()

    made = Runner(PUCK, lambda: call("read") or [clock[0], 0], write, SAFE, go=True)
    with nullcontext() if step else pytest.raises(ValueError, match="No step"):
        trial = made.run(lambda state: [1.0])
        assert trial.notes["stale"] and trial.states[:, 0].max() < 0.31  # no late reading
    assert written[step] == written[-1] == SAFE


def test_a_write_that_hangs_for_good_is_broken_off_and_the_trial_kept(monkeypatch):
    monkeypatch.setattr(watchdog, "GRACE", 0.05)
    written, unplugged = [], Event()

    def write(action):
        return unplugged.wait(60) if len(written) == 2 else written.append(action)

    made = Runner(replace(PUCK, dt=0.25), lambda: [0, 0], write, patience=0.5, go=True)
    with pytest.raises(ValueError, match="safe action is not out") as ending:
        made.run(lambda state: [1.0])
    unplugged.set()
    assert len(ending.value.trial) == 2


def test_a_safe_action_that_fails_is_sent_again(clock):
    written = []

    def write(action):
        written.append(action[0])
        if len(written) == 41:
            raise OSError

    assert len(Runner(PUCK, lambda: [0, 0], write, go=True).run(lambda state: [1.0])) == 40
    assert written[40:] == [0, 0]


def test_what_write_and_the_controller_do_to_their_arguments_is_not_recorded(clock):
    def scale(values):
        values *= 100
        return [1.0]

    made = Runner(PUCK, lambda: None if 0.25 < clock[0] < 0.35 else [1, 1], scale, SAFE, go=True)
    trial = made.run(scale)
    assert (trial.actions == 1).all() and np.nanmax(trial.states) == 1 and made.safe == SAFE


@pytest.mark.parametrize(("safe", "last"), [(None, [1700, 0, 0]), ("hold", [1700, 0.5, 1])])
def test_an_action_that_cannot_be_zero_is_held(clock, safe, last):
    action = ft.Space(["servo", "heater", "motor"], low=[1000, 0, -1], high=[2000, 1, 1])
    problem, written = replace(PUCK, action=action), []
    Runner(problem, lambda: [0, 0], written.append, safe, go=True).run(lambda _: [1700, 0.5, 1])
    assert written[40].tolist() == last
    with pytest.raises(ValueError, match="No step"):
        Runner(problem, lambda: None, written.append, safe, go=True).run(print)
    assert len(written) == 41


@pytest.mark.parametrize("action", [[np.nan], [np.inf], [1, 1, 1]])
def test_an_unfit_action_is_never_written(clock, action):
    made, written = robot(lambda k: [0, 0])
    with pytest.raises(ValueError, match="controller"):
        made.run(lambda state: action)
    assert written == [SAFE]


def test_a_reading_marked_as_lost_passes_no_bound(clock):
    problem = replace(PUCK, state=ft.Space(["x", "v"], high={"x": 4.5}))
    trial = robot(lambda k: [3.4e38 if k == 3 else 0, 0], problem)[0].run(lambda state: [1.0])
    assert len(trial) == 40 and not trial.failed and np.isnan(trial.states[3, 0])


@pytest.mark.parametrize("go", [None, False, lambda words: "no"])
def test_nothing_moves_without_a_go_ahead(go):
    made, written = robot(lambda k: [0, 0], go=go, prepare=lambda: written.append("prepared"))
    with pytest.raises(ValueError, match="go-ahead"):
        made.run(lambda state: [1.0])
    assert not written
