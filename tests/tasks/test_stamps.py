import os
import subprocess
import sys
from dataclasses import replace

import pytest
from commands import HEATER

import fewtries as ft
from fewtries.tasks.stamps import stamp

SCRIPT = """
import abc, dataclasses, fewtries as ft
from fewtries.tasks.stamps import stamp
GAIN = 2
@dataclasses.dataclass
class Plant(abc.ABC):
    problem: ft.Problem
    def run(self, controller):
        return super().run(GAIN) if "x" in {"x", "y", "z"} else Plant
task = dataclasses.replace(ft.tasks.load("pendulum"), make_system=Plant)
print(stamp(task), *[stamp(ft.tasks.load(name)) for name in ft.tasks.TASKS])
"""


def test_a_stamp_is_the_same_in_each_process_until_the_system_changes(tmp_path):
    stamps = []
    for seed, text in enumerate([SCRIPT, f"SEEDS = 9\n{SCRIPT}", SCRIPT.replace("= 2", "= 3")]):
        (tmp_path / "study.py").write_text(text)
        options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONHASHSEED": str(seed)}}
        stamps.append(subprocess.check_output([sys.executable, "study.py"], **options).split())
    assert stamps[0] == stamps[1]
    assert stamps[2][0] != stamps[0][0] and stamps[2][1:] == stamps[0][1:]


@pytest.mark.parametrize(
    ("name", "matters"),
    [("heater.py", True), ("lab/water.py", True), ("kettle.json", True), ("plots.py", False)],
)
def test_a_stamp_covers_the_files_that_the_system_imports_or_names(tmp_path, name, matters):
    (tmp_path / "lab").mkdir()
    (tmp_path / "heater.toml").write_text(HEATER.read_text())
    (tmp_path / "heater.py").write_text("from lab import water\nopen('kettle.json')\n")
    for other in ("lab/water.py", "kettle.json", "plots.py"):
        (tmp_path / other).write_text("1")
    before = stamp(task := ft.tasks.load(tmp_path / "heater.toml"))
    (tmp_path / name).write_text("2")
    assert (stamp(task) != before) == matters


def test_a_stamp_covers_the_problem_and_the_values_that_functions_hold():
    task = ft.tasks.load("pendulum")
    costs = [lambda state, action, k=k: k * state[0] for k in (1, 1, 2)]
    stamps = [stamp(replace(task, problem=replace(task.problem, cost=cost))) for cost in costs]
    assert stamps[0] == stamps[1] != stamps[2]
