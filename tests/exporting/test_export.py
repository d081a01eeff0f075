import ctypes
import json
import os
import resource
import runpy
import subprocess
from dataclasses import replace
from shutil import which

import numpy as np
import pytest
from commands import fewtries
from toys import PUCK, explored, told

import fewtries as ft
from benchmarks.learning import EXAMPLES, TASKS
from benchmarks.probes import brief
from fewtries.learning import RECIPES
from fewtries.policies import Feedback

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytestmark = pytest.mark.skipif(not which("gcc"), reason="there is no C compiler")
GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O2"]
NAMES = ['*/ #error """ \\', "??/\né"]


def untrained(task, recipe, **changes):
    problem, trial = replace(task.problem, **changes), explored(task.problem, task.system())
    return Feedback(problem, brief(recipe, problem, [trial]).newcomer()), trial.states


def planned():
    system = (task := TASKS["delayed"]).system()
    controller = ft.learn(task.problem, system, trials=2)
    assert controller.policy.squash == "clip" and controller.policy.memory.delay == 2
    return controller, system.run(controller).states


def tossing():
    task = ft.tasks.load("toss")
    return ft.learn(task.problem, task.system(), trials=1), np.array([[0.1, -0.3], [0.45, 0.5]])


def odd():
    space, cost = ft.Space(NAMES), ft.costs.Saturating({NAMES[0]: 1}, 1)
    problem = replace(PUCK, state=space, cost=cost, action=ft.Space(["u"], low=0.1, high=0.7))
    return told(explored(), problem=problem).controller(), explored().states


def filtered():
    controller, states = untrained(
        TASKS["positions_only"], ft.Recipe(), delay=2, positions=["x", "theta"]
    )
    return controller, np.column_stack([states[:, 0], (states[:, 1] + 0.2) % (2 * np.pi)])


CASES = {
    **{
        name: lambda name=name: untrained(TASKS["arm"], ft.Recipe(policy=name))
        for name in ("rbf", "pure-rbf", "linear", "mlp")
    },
    "pilco": lambda: untrained(TASKS["cartpole"], RECIPES["pilco"]),
    "exploring": lambda: (ft.Learner(PUCK).ask(), np.zeros((40, 2))),
    **{make.__name__: make for make in (planned, tossing, odd, filtered)},
}


def in_c(path, actions):
    subprocess.run(
        [*GCC, "-shared", "-fPIC", path, "-o", path.with_suffix(".so"), "-lm"], check=True
    )
    library, memory = ctypes.CDLL(str(path.with_suffix(".so"))), np.full(400, np.nan)
    library.policy_reset(memory.ctypes)

    def step(state):
        library.policy_step(
            memory.ctypes, state.ctypes, (action := np.zeros(actions, np.float32)).ctypes
        )
        return action

    return step


def in_onnx(path, actions):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    inputs = {"memory": np.zeros(session.get_inputs()[1].shape)}

    def step(state):
        action, inputs["memory"] = session.run(None, {**inputs, "state": state})
        return action

    return step


RUNNERS = {"c": in_c, "onnx": in_onnx, "numpy": lambda path, _: runpy.run_path(path)["Policy"]()}


@pytest.mark.parametrize("case", CASES)
def test_each_export_matches_python_through_an_episode_and_survives_nan(case, tmp_path):
    controller, states = CASES[case]()
    states, space = np.array(states, np.float32, order="C"), controller.problem.action
    controller.reset()
    wanted = [controller(state) for state in states]
    low = np.array(space.low)
    high = np.array(space.high)
    assert np.ptp(wanted) > 0.01
    for format, runner in RUNNERS.items():
        ft.export(controller, path := tmp_path / f"policy.{format}", format)
        step, actions = runner(path, len(space)), []
        for state in states:
            held = actions[-1] if actions else (low + high) / 2
            assert step(state * np.nan) == pytest.approx(held if case == "odd" else 0 * low)
            actions.append(step(state))
        assert np.abs((np.array(actions) - wanted) / (high - low)).max() < 1e-5
        assert np.all((low <= actions) & (actions <= high))


ARM = replace(
    PUCK, action=ft.Space(["pulse", "torque", "heat"], low=[1e3, -1, 0], high=[2e3, 1, 5])
)


@pytest.mark.parametrize("format", RUNNERS)
@pytest.mark.parametrize("safe", [None, [1200, 0.5, 1]])
def test_a_bad_state_and_an_explorers_end_get_the_safe_action(format, safe, tmp_path):
    ft.export(explorer := ft.Learner(ARM).ask(), path := tmp_path / f"p.{format}", format, safe)
    step, (good, bad) = RUNNERS[format](path, 3), np.float32([[0, 0], [0, np.inf]])
    assert step(bad).tolist() == (safe or [1500, 0, 0])
    for _ in range(ARM.steps):
        assert (action := step(good)) == pytest.approx(explorer(good), rel=1e-6)
        assert step(bad).tolist() == (safe or [action[0], 0, 0])
    for _ in range(2 * ARM.steps):
        assert step(good).tolist() == (safe or [action[0], 0, 0])


def test_every_action_can_be_told_to_hold(tmp_path):
    ft.export(ft.Learner(ARM).ask(), path := tmp_path / "policy.py", "numpy", safe="hold")
    step = RUNNERS["numpy"](path, 3)
    assert step([np.nan, 0]).tolist() == [1500, 0, 2.5]
    assert step([0, 0]).tolist() == step([np.nan, 0]).tolist()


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
