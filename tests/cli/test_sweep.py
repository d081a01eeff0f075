import csv
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from commands import COMMAND, HEATER, fewtries

import fewtries as ft
from fewtries.tasks import workers

SWEEP = ["sweep", HEATER, "--seeds", "3-6", "--trials", "2", "--tests", "3", "--json"]


def results(done):
    return {key: value for key, value in json.loads(done).items() if key != "out"}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return results(fewtries(*SWEEP, "--jobs", 1, cwd=tmp_path_factory.mktemp("local")).stdout)


def test_a_killed_sweep_keeps_its_finished_runs_and_ends_like_an_unbroken_one(local, tmp_path):
    with subprocess.Popen(
        [*COMMAND, *SWEEP, "--jobs", "1"], stderr=subprocess.PIPE, text=True, cwd=tmp_path
    ) as process:
        next(line for line in process.stderr if line.startswith("seed 3"))
        process.kill()
    done = fewtries(*SWEEP, "--jobs", 2, cwd=tmp_path)
    assert "seed 3" not in done.stderr and results(done.stdout) == local
    assert local["seeds"] == [3, 4, 5, 6] and local["success_by_trial"][-1] == 1
    (folder,) = tmp_path.glob("runs/*")
    last = [*csv.DictReader((folder / "table.csv").read_text().splitlines())][-1]
    assert float(last["cost_low"]) < local["cost_by_trial"][-1] < float(last["cost_high"])
    assert (folder / "curves.png").is_file()
    fewtries("report", folder / "base/seed-4")


def test_dask_gives_the_local_results_though_a_worker_is_killed(local, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    assert (
        "dask scheduler" in fewtries(*SWEEP, "--scheduler", address, status=2, cwd=tmp_path).stderr
    )
    dask = [sys.executable, "-m", "dask"]
    private = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [
        *dask,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        *private,
    ]
    with ExitStack() as stack:
        commands = [[*dask, "scheduler", "--host", address, *private], worker, worker]
        processes = [subprocess.Popen(c, stderr=subprocess.DEVNULL, cwd=tmp_path) for c in commands]
        for process in processes:
            stack.callback(process.kill)
        pipes = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "cwd": tmp_path,
        }
        with subprocess.Popen([*COMMAND, *SWEEP, "--scheduler", address], **pipes) as sweep:
            next(line for line in sweep.stderr if line.startswith("seed"))
            processes[-1].kill()
            assert results(sweep.stdout.read()) == local


def test_settings_are_crossed_and_a_failing_or_dying_run_stops_no_other(tmp_path):
    task = ft.tasks.load(HEATER)

    def system(problem, seed):
        if seed == 1:
            raise OSError("the heater is unplugged")
        if seed == 2 and not Path(tmp_path, "died").exists():
            Path(tmp_path, "died").touch()
            os._exit(1)
        return task.make_system(problem)

    faulty, vary = (
        replace(task, make_system=system, seeded=True),
        {"kernel": ["se", "se+polynomial"]},
    )
    result = ft.tasks.sweep(faulty, range(3), trials=1, tests=1, jobs=1, vary=vary)
    assert [(s["setting"], s["seeds"]) for s in result["settings"]] == [
        ("kernel=se", [0, 2]),
        ("kernel=se+polynomial", [0, 2]),
    ]
    assert [failure["error"] for failure in result["failed"]] == [
        "OSError: the heater is unplugged"
    ] * 2


def test_a_run_is_made_again_if_its_system_has_changed_or_its_curve_is_damaged(
    tmp_path, monkeypatch
):
    def here(work, inputs, jobs):
        made.append(len(inputs))
        for i in range(len(inputs)):
            yield i, ({"success": [0], "cost": [len(made)]}, {"manifest.json": b"{}"})

    def cost():
        task = ft.tasks.load(tmp_path / HEATER.name)
        return ft.tasks.sweep(task, [0], 1, 1, directory=tmp_path / "sweep")["cost_by_trial"][0]

    made = []
    monkeypatch.setattr(workers, "local", here)
    shutil.copy(HEATER, tmp_path)
    system = Path(shutil.copy(HEATER.with_suffix(".py"), tmp_path))
    assert [cost(), cost()] == [1, 1]
    system.write_text(system.read_text().replace("4200", "420000"))
    assert [cost(), cost()] == [3, 3]
    for text in ("", "[]", '{"success": [1]}'):
        (tmp_path / "sweep/base/seed-0/curve.json").write_text(text)
        assert cost() == len(made)
    assert made == [1, 0, 1, 0, 1, 1, 1]
    assert len(list(tmp_path.glob("sweep/base/seed-0.old-*/manifest.json"))) == 4


def test_a_busy_worker_ends_with_its_killed_sweep():
    code = (
        "import time; from fewtries.tasks import workers\n"
        "list(workers.local(lambda: print(flush=True) or time.sleep(100), [()], 1))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        process.communicate(timeout=90)  # The worker holds this pipe for as long as it lives.


def test_a_cluster_without_workers_is_named(monkeypatch, caplog):
    from distributed import LocalCluster

    monkeypatch.setattr(workers, "PATIENCE", 0)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        pytest.raises(ft.InputError, match=r"no workers\. Start some with `dask worker"),
    ):
        list(workers.remote(abs, [(1,)], cluster.scheduler_address))
    assert "has no workers. Waiting" in caplog.text


def test_a_worker_compiles_once_for_all_its_seeds():
    task = ft.tasks.load(HEATER)

    def compiled_once(problem, states):
        return sys.modules["fewtries.planning.setting"]._with_gradient._cache_size() == 1

    problem = replace(task.problem, cost=lambda state, action: state[0] ** 2)
    result = ft.tasks.sweep(
        replace(task, problem=problem, success=compiled_once), range(3), 1, 1, jobs=1
    )
    assert result["success_by_seed"] == [[1]] * 3
