import json
import resource
import subprocess
from dataclasses import replace
from shutil import which

import numpy as np
import pytest
from commands import fewtries
from exported import FORMATS, GCC, exported
from toys import PUCK

import fewtries as ft
from benchmarks.learning import EXAMPLES

pytestmark = pytest.mark.skipif(not which("gcc"), reason="there is no C compiler")
ARM = replace(
    PUCK, action=ft.Space(["pulse", "torque", "heat"], low=[1e3, -1, 0], high=[2e3, 1, 5])
)
GOOD, BAD = [0, 0], [0, np.inf]


class Root:
    """Its action is NaN left of zero."""

    size = 0

    def act(self, memory, state):
        return state.__array_namespace__().sqrt(state[..., :1]), memory


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("safe", [None, [1200, 0.5, 1]])
def test_a_bad_state_and_an_explorers_end_get_the_safe_action(format, safe, tmp_path):
    step = exported(explorer := ft.Learner(ARM).ask(), format, tmp_path, safe)
    assert step(BAD).tolist() == (safe or [1500, 0, 0])
    for _ in range(ARM.steps):
        assert (action := step(GOOD)) == pytest.approx(explorer(GOOD), rel=1e-6)
        assert not step.guarding
        assert step(BAD) == pytest.approx(safe or [action[0], 0, 0], rel=1e-15, abs=0)
        assert step.guarding
    for _ in range(2 * ARM.steps):
        assert step(GOOD) == pytest.approx(safe or [action[0], 0, 0], rel=1e-15, abs=0)
        assert step.guarding
    step.reset()
    explorer.reset()
    assert step(GOOD) == pytest.approx(explorer(GOOD), rel=1e-6)


def test_every_action_can_be_told_to_hold(tmp_path):
    step = exported(ft.Learner(ARM).ask(), "numpy", tmp_path, safe="hold")
    assert step(BAD).tolist() == [1500, 0, 2.5]
    assert step(GOOD) == pytest.approx(step(BAD), rel=1e-15)


@pytest.mark.parametrize("format", FORMATS)
def test_safe_actions_keep_max_rate_and_the_law_goes_on_from_them(format, tmp_path):
    problem = replace(PUCK, action=ft.Space(["u"], low=-2, high=2, max_rate=4))
    step = exported(ft.Controller(problem, Root()), format, tmp_path, safe=-1)
    states = [BAD] + [[1, 0]] * 6 + [BAD] * 4 + [[-1, 0]] * 5 + [[1, 0]] * 2
    actions = np.array([step(state)[0] for state in states], float)
    wanted = [-4, 0, 4, 8, 12, 16, 20, 16, 12, 8, 4, 0, -4, -8, -10, -10, -6, -2]
    assert actions == pytest.approx(np.array(wanted) / 10, abs=1e-5)
    assert np.abs(np.diff(actions, prepend=0)).max() <= 0.4 and actions[-3] == -1


@pytest.mark.parametrize("format", FORMATS)
def test_names_stay_text_and_actions_stay_within_bounds_that_no_float_holds(format, tmp_path):
    names = ['*/ #error """ \\', "??/\né"]
    problem = replace(
        PUCK,
        state=ft.Space(names),
        action=ft.Space(["u"], low=0.1, high=0.3),
        cost=ft.costs.Saturating({names[0]: 1}, 1),
    )
    step = exported(ft.Controller(problem, Root()), format, tmp_path)
    assert step(BAD) == pytest.approx(0.2)
    assert 0.3 - 1e-7 < float(step([4, 0])[0]) <= 0.3


def test_a_users_function_is_refused(tmp_path):
    own = ft.Learner(PUCK, initial=lambda state: [0.0]).ask()
    for controller in (own, lambda state: [0.0]):
        with pytest.raises(ft.InputError, match="A controller of your own is Python code"):
            ft.export(controller, tmp_path / "policy.c")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not which("g++"), reason="there is no C++ compiler")
def test_a_program_in_cpp_links_to_the_c_file(tmp_path):
    ft.export(ft.Learner(PUCK).ask(), tmp_path / "policy.c")
    (tmp_path / "main.cpp").write_text(
        '#define POLICY_HEADER_ONLY\n#include "policy.c"\n'
        "int main() { policy_memory memory; policy_reset(&memory); }\n"
    )
    subprocess.run([*GCC, "-c", "policy.c"], cwd=tmp_path, check=True)
    subprocess.run(["g++", "main.cpp", "policy.o"], cwd=tmp_path, check=True)


def test_an_export_that_fails_leaves_the_last_good_file(tmp_path):
    ft.export(ft.Learner(PUCK).ask(), path := tmp_path / "policy.c")
    good, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    explorer = ft.Learner(PUCK, seed=1).ask()
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))  # as a full disk would
    try:
        with pytest.raises(ft.InputError, match="cannot be written"):
            ft.export(explorer, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == good and list(tmp_path.iterdir()) == [path]


def test_a_pendulum_in_c_is_taught_by_ask_and_tell(tmp_path):
    run, robot = tmp_path / "run", tmp_path / "robot"
    for trial in range(4):
        fewtries("ask", run, "--task", EXAMPLES / "c/pendulum.toml")
        subprocess.run([*GCC, "-I", run, EXAMPLES / "c/pendulum.c", "-o", robot, "-lm"], check=True)
        (log := tmp_path / f"{trial}.csv").write_bytes(
            subprocess.check_output([robot, str(trial + 1)])
        )
        assert json.loads(fewtries("tell", run, log, log, "--json").stdout)["known"] == 1
    assert np.cos(np.loadtxt(log, delimiter=",", skiprows=1)[-20:, 1]).max() < -0.98

    before = {path: path.read_bytes() for path in run.iterdir()}
    (new := tmp_path / "new.csv").write_bytes(subprocess.check_output([robot, "9"]))
    (bad := tmp_path / "bad.csv").write_text("time,theta\n0,1\n1,2\n")
    assert "no column 'torque'" in fewtries("tell", run, new, bad, status=2).stderr
    assert "Already in the run: 1" in fewtries("tell", run, log).stdout
    assert before == {path: path.read_bytes() for path in run.iterdir()}
    assert "no [system]" in fewtries("test", run, status=2).stderr
