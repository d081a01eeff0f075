import csv
from dataclasses import replace
from shutil import which

import pytest
from commands import fewtries
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from toys import PUCK, explored, puck, told

import fewtries as ft
from fewtries.report import plots, write_report

NAMES = ["<script>alert(1)</script>", "$\\frac{$ {{ 7 * 7 }}", "=1+1"]
ODD = replace(
    PUCK,
    state=ft.Space(NAMES[:2], rates={NAMES[0]: NAMES[1]}),
    action=ft.Space(NAMES[2:], low=-2, high=2),
    cost=ft.costs.Saturating({NAMES[0]: 1}, 0.5),
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Made in Python, and reported by the command."""
    ft.learn(ODD, puck(ODD), trials=3, directory=(folder := tmp_path_factory.mktemp("run")))
    assert "It has learned" in fewtries("report", folder).stdout
    return folder


@pytest.mark.skipif(not which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_works_offline_at_any_width_and_names_stay_text(run, width):
    with sync_playwright() as playwright:
        browser, noise = playwright.chromium.launch(executable_path=which("chromium")), []
        page = browser.new_page(viewport={"width": width, "height": 800})
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda happening: noise.append(getattr(happening, "url", happening)))
        page.goto((run / "report.html").as_uri())
        first = page.get_attribute("#moving", "d")
        page.wait_for_function("d => moving.getAttribute('d') != d", arg=first)
        page.click("#play")
        assert page.inner_text("#play") == "Play"
        assert all(name in page.inner_text("body") for name in NAMES)
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") >= 7
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert noise == [(run / "report.html").as_uri()]


def test_the_page_is_small_and_its_table_inert(run):
    assert (run / "report.html").stat().st_size < 5e6
    header, *rows = csv.reader((run / "report.csv").read_text().splitlines())
    assert header == ["trial", "time", *NAMES[:2], "'=1+1"] and len(rows) == 3 * 41


def test_each_plot_draws_on_a_users_axis_and_a_panel_joins_the_page(run, tmp_path):
    learner, axes = ft.Learner(ODD, directory=run), Figure().subplots(5)
    for plot, axis in zip(
        (plots.costs, plots.errors, plots.search, plots.policy), axes, strict=False
    ):
        plot(axis, learner)
    plots.trials(axes[4], learner, NAMES[0])
    assert axes[0].lines[0].get_ydata().tolist() == [record.cost for record in learner.history]
    assert all(axis.lines for axis in axes)

    def ends(axis, learner):
        """Where each trial ended."""
        axis.plot([trial.states[-1, 0] for trial in learner.trials])

    write_report(learner, tmp_path / "page.html", [ends])
    assert "Where each trial ended." in (tmp_path / "page.html").read_text()


def test_a_run_with_a_cost_function_or_no_policy_is_reported_too(tmp_path):
    problem = replace(PUCK, cost=lambda state, action: (state[0] - 1) ** 2)
    for count, words in [(0, "No trial has taught"), (1, "too early")]:
        told(*[explored()] * count, problem=problem, directory=tmp_path).close()
        assert words in fewtries("report", tmp_path).stdout
    assert "Go on in Python" in fewtries("ask", tmp_path, status=2).stderr
