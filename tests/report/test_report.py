import csv
from dataclasses import replace
from pathlib import Path
from shutil import copytree, which

import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from toys import PUCK, explored, puck, told

import fewtries as ft
from fewtries.cli import main
from fewtries.report import plots, write_report

NAMES = ["<script>alert(1)</script>", "$\\frac{$ {{ 7 * 7 }}", "=1+1"]
ODD = replace(
    PUCK,
    state=ft.Space(NAMES[:2], rates={NAMES[0]: NAMES[1]}, high=[1.5, 1000]),
    action=ft.Space(NAMES[2:], low=-2, high=2),
    cost=ft.costs.Saturating({NAMES[0]: 1}, 0.5),
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Made in Python from a user's controller, and reported by the command."""
    folder = tmp_path_factory.mktemp("run")
    ft.learn(ODD, puck(ODD), 3, directory=folder, initial=lambda s: [0.8 * (1 - s[0] - s[1])])
    assert main(["report", str(folder)]) == 0
    return folder


@pytest.mark.skipif(not which("chromium"), reason="Chromium is not installed")
def test_the_page_works_offline_at_any_width_and_names_stay_text(run):
    with sync_playwright() as playwright:
        browser, noise = playwright.chromium.launch(executable_path=which("chromium")), []
        page = browser.new_page(viewport={"width": 360, "height": 800})
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda happening: noise.append(getattr(happening, "url", happening)))
        page.goto((run / "report.html").as_uri())
        first = page.get_attribute("#moving", "d")
        page.wait_for_function("d => moving.getAttribute('d') != d", arg=first)
        page.click("#play")
        assert page.inner_text("#play") == "Play"
        assert all(name in page.inner_text("body") for name in NAMES)
        assert "It has learned" in page.inner_text(".verdict.trusted")
        assert NAMES[0] in page.inner_text("#summary")
        assert "The controller that the run began from cost" in page.inner_text("body")
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") >= 7
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert noise == [(run / "report.html").as_uri()]


def test_the_page_is_small_and_its_table_inert(run):
    assert (run / "report.html").stat().st_size < 5e6
    header, *rows = csv.reader((run / "report.csv").read_text().splitlines())
    assert header == ["trial", "time", *NAMES[:2], "'=1+1"] and len(rows) == 3 * 41


def test_each_plot_draws_on_a_users_axis_and_a_panel_joins_the_page(run, tmp_path):
    learner = ft.Learner(ODD, directory=run)

    def lines(plot, *names):
        plot(axis := Figure().subplots(), learner, *names)
        return [list(line.get_ydata()) for line in axis.lines]

    costs = [record.cost for record in learner.history]
    assert lines(plots.costs)[0] == costs and [costs[0]] * 2 in lines(plots.costs)
    assert lines(plots.beside_own) == [learner.step_costs[k].tolist() for k in (0, 2)]
    assert lines(plots.actions, NAMES[2])[-2:] == lines(plots.rollouts, NAMES[2])[-2:]
    assert lines(plots.actions, NAMES[2])[-2:] == [[-2, -2], [2, 2]]
    assert [1.5, 1.5] in lines(plots.trials, NAMES[0])
    assert [1000, 1000] not in lines(plots.trials, NAMES[1])
    assert all(map(lines, (plots.errors, plots.search, plots.policy)))

    def ends(axis, learner):
        """Where each trial ended."""
        axis.plot([trial.states[-1, 0] for trial in learner.trials])

    write_report(learner, tmp_path / "page.html", [ends])
    assert "Where each trial ended." in (tmp_path / "page.html").read_text()


def test_a_run_with_a_cost_function_or_no_policy_is_reported_too(tmp_path, capsys):
    problem = replace(PUCK, cost=lambda state, action: (state[0] - 1) ** 2)
    for count, words in [(0, "No trial has taught"), (1, "too early")]:
        told(*[explored()] * count, problem=problem, directory=tmp_path).close()
        assert main(["report", str(tmp_path)]) == 0 and words in capsys.readouterr().out
    assert main(["ask", str(tmp_path)]) == 2 and "Go on in Python" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["format-1", "format-1-shot"])
def test_a_run_of_an_earlier_release_is_reported_with_its_policy(tmp_path, name):
    run = copytree(Path(__file__).parents[1] / "learning" / name, tmp_path / "run")
    assert main(["report", str(run)]) == 0
    assert "<h2>The policy</h2>" in (run / "report.html").read_text()
