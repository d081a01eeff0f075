"""The manual's examples run, its names exist and its links lead somewhere."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import MagicMock, create_autospec

import numpy as np
import pytest

import fewtries as ft

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
WITH_EXAMPLES = [page for page in PAGES if re.search("```(python|sh)", page.read_text())]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    """A driver only has its arguments checked. A `console` block needs the reader's own files."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ft.drivers.__all__:
        monkeypatch.setattr(ft.drivers, name, create_autospec(getattr(ft.drivers, name)))
    ft.drivers.RealSense.return_value.matrix = np.eye(3)
    monkeypatch.setattr(ft.vision, "find_tag", create_autospec(ft.vision.find_tag))
    names = {name: MagicMock() for name in ("device", "camera", "gripper")}
    for kind, block in re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.S):
        exec(block, names) if kind == "python" else subprocess.run(["sh", "-ec", block], check=True)
        if "problem" in names:
            assert ft.Learner(names["problem"]).ask()


def test_the_first_example_reaches_its_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(ROOT / "examples/puck.py"))
    assert names["robot"].truth[-1, 0] == pytest.approx(1, abs=0.05)


def test_each_function_that_the_maths_names_exists():
    names = re.findall(r"`(\w+\.[\w.]+)`", (ROOT / "docs/maths.md").read_text())
    assert len(names) > 20
    assert all(resolve_name(f"fewtries.{name}") is not None for name in names)


def test_the_reference_has_every_public_name_and_no_other():
    names = re.findall(r"`ft\.([\w.]+)", (ROOT / "docs/reference.md").read_text())
    assert all(resolve_name(f"fewtries.{name}") is not None for name in names)
    assert {name.partition(".")[0] for name in names} == set(ft.__all__)


def test_each_link_leads_to_a_file_and_a_heading():
    for page in [*PAGES, *ROOT.glob("*.md")]:
        for file, heading in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists()
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert heading in anchors, page
