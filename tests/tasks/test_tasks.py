import numpy as np
import pytest

import fewtries as ft
from benchmarks.learning import EXAMPLES, TASKS, trials_needed

TEXT = (EXAMPLES / "pendulum-v1.toml").read_text()


@pytest.mark.parametrize("name", TASKS)
def test_the_defaults_solve_each_system(name):
    assert trials_needed(TASKS[name], most=6, seed=0) <= 6


def test_cartpole_success_covers_the_whole_last_second():
    task, upright = TASKS["cartpole"], np.tile([0.09, 0, -np.pi + 0.17, 0], (61, 1))
    assert task.success(task.problem, upright)
    for row, column, succeeds in [(39, 0, True), (40, 0, False), (60, 2, False)]:
        states = upright.copy()
        states[row, column] += 0.02
        assert task.success(task.problem, states) is succeeds


def test_a_file_may_hold_several_costs_goals_and_a_delay(tmp_path):
    text = TEXT.replace('"theta_dot"]', '"theta_dot", "aim"]').replace("[cost]", "[[cost]]")
    text = "delay = 1\ngoals.aim = { low = 0, high = 1 }\n" + text.replace(
        "theta = 0 }", 'theta = "aim" }'
    )
    text += '[[cost]]\ntype = "obstacle"\ntarget = { theta = 2 }\nwidth = 0.1\nweight = 3\n'
    (path := tmp_path / "task.toml").write_text(text)
    problem = ft.tasks.load(path).problem
    assert (problem.delay, problem.goals) == (1, {"aim": ft.Range(0, 1)})
    assert problem.cost == ft.costs.Saturating({"theta": "aim"}, 1) + 3 * ft.costs.Obstacle(
        {"theta": 2}, 0.1
    )


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (path := tmp_path / "task.TOML").write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    assert ft.tasks.load(path).problem == ft.tasks.load(EXAMPLES / "pendulum-v1.toml").problem


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("duration", "durration", "Did you mean 'duration'"),
        ("angles", "angle", r"key in \[state\].*Valid names: names, low, high, angles, rates"),
        ("dt = 0.05", "", "'dt' is missing"),
        ("dt = 0.05", "dt = 0,05", "not valid TOML.*line 2"),
        ("dt = 0.05", 'dt = "fast"', "dt must hold only numbers"),
        ("width = 1.0", 'width = 1\ntype = "cubic"', "saturating, quadratic"),
        ('gymnasium = "Pendulum-v1"', "", "exactly one of"),
        ('gymnasium = "Pendulum-v1"', 'builtin = "cartpole"', "give names"),
        ('gymnasium = "Pendulum-v1"', 'python = "gone.py:make"', "FILE.py:FUNCTION"),
        ("[system]", "[success]\nwithin = { thetta = 1 }\n[system]", "Valid names: theta"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause(tmp_path, old, new, message):
    (path := tmp_path / "task.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(ValueError, match=f"task.toml: .*{message}"):
        ft.tasks.load(path)
