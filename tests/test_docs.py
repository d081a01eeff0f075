import re
import runpy
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]


def test_the_manuals_python_runs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/problems.md").read_text(), re.S):
        exec(block, names)
        assert names["ft"].Learner(names["problem"]).ask()


def test_the_first_example_reaches_its_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(ROOT / "examples/puck.py"))
    assert names["robot"].truth[-1, 0] == pytest.approx(1, abs=0.05)


def test_each_function_that_the_maths_names_exists():
    names = re.findall(r"`(\w+\.[\w.]+)`", (ROOT / "docs/maths.md").read_text())
    assert len(names) > 20
    assert all(resolve_name(f"fewtries.{name}") is not None for name in names)
