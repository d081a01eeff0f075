"""Each feature through Python and the command line: python -m benchmarks.features [--names ...].

Every figure comes from a fresh process on one core (Linux). Cold means with an empty compile cache.
Python's first call includes the imports, and its second shows what is left once all is compiled.
"""

import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tyro

from benchmarks import lab
from benchmarks.timing import process
from fewtries import Learner, Trial, tasks
from fewtries.policies import Explorer

CART = "ft.tasks.load('cartpole')"


def _learn(name: str) -> tuple[str, str]:
    return f"learn {name}", f"t = ft.tasks.load('{name}'); ft.tasks.Job(t, 0, new).learn(t.trials)"


def _on_run(command: str, run: str, call: str) -> tuple[str, str]:
    return command.format(run), f"job = ft.tasks.reopen(Path('{run}')); {call}"


def _test(run: str, n: int) -> tuple[str, str]:
    return _on_run(f"test {{}} --trials {n}", run, f"ft.tasks.examine(job, {n})")


def _report(run: str) -> tuple[str, str]:
    return _on_run("report {}", run, "job.report(Path('page.html'))")


def _ask(run: str) -> tuple[str, str]:
    return _on_run("ask {}", run, "ft.export(job.learner().ask(), 'policy.c')")


def _export(run: str) -> tuple[str, str]:
    return _on_run("export {}", run, "ft.export(job.learner().controller(), 'policy.c')")


def _tell(log: str) -> tuple[str, str]:
    call = f"p = {CART}.problem; ft.Learner(p, 0, new).tell_new(ft.read_log('../{log}', p))"
    return f"tell new ../{log} --task cartpole", call


def _check(*names: str) -> tuple[str, str]:
    logs = [f"../{name}" for name in names]
    call = f"p = {CART}.problem; ft.check(p, {{log: ft.read_log(log, p) for log in {logs}}})"
    return f"check cartpole {' '.join(logs)}", call


def _track(folder: str) -> tuple[str, str]:
    size, colour = 2 * lab.BALL.radius, " ".join(map(str, lab.RED))
    return (
        f"track ../{folder} --tag {lab.TAG} --size {size} --colour {colour} --rate {lab.RATE}",
        f"ft.vision.track(Path('../{folder}'), {lab.TAG}, {size}, {lab.RED}, rate={lab.RATE}, "
        f"preview=Path('flights.mp4'))",
    )


def _sweep(n: int) -> tuple[str, str]:
    return f"sweep cartpole --seeds 1-{n} --trials 3", f"ft.tasks.sweep({CART}, range({n}), 3)"


FEATURES = {
    "learn cartpole": _learn("cartpole"),
    "learn toss": _learn("toss"),
    "learn stack": _learn("stack"),
    "test, 20 trials": _test("cartpole", 20),
    "test, 100 throws": _test("toss", 100),
    "report, cartpole": _report("cartpole"),
    "report, toss": _report("toss"),
    "report, stack": _report("stack"),
    "report, 60,000 steps": _report("large"),
    "tell, 60 rows": _tell("60-0.csv"),
    "tell, a million rows": _tell("million.csv"),
    "ask, 60 steps": _ask("told"),
    "ask, 60,000 steps": _ask("large"),
    "export, cartpole": _export("cartpole"),
    "export, toss": _export("toss"),
    "check, 2 x 60 rows": _check("60-0.csv", "60-1.csv"),
    "check, 2 x 30,000 rows": _check("30000-0.csv", "30000-1.csv"),
    "track, 2 throws": _track("2"),
    "track, 22 throws": _track("22"),
    "sweep, 1 seed": _sweep(1),
    "sweep, 8 seeds": _sweep(8),
}
"""The command's arguments, and the same in Python."""

TWICE = """
import os, sys, time
from pathlib import Path
for folder in ("../first", "../second"):
    os.chdir(folder)
    began, new = time.perf_counter(), Path("new")
    import fewtries as ft
    exec(sys.argv[1])
    print("seconds", time.perf_counter() - began)
"""


def prepare(folder: Path) -> None:
    """Logs and footage, and under `runs` the runs that each measurement gets a copy of."""
    task, rng = tasks.load("cartpole"), np.random.default_rng(0)
    problem, system = task.problem, task.system()
    header = ",".join(["time", *problem.state.names, *problem.action.names])

    def explored(steps: int) -> list[Trial]:
        return [system.run(Explorer.random(problem, rng)) for _ in range(steps // problem.steps)]

    def write(name: str, trials: list[Trial], fineness: int = 1) -> None:
        """A pause parts the trials."""
        steps = np.arange(fineness * problem.steps + 1) / fineness
        with (folder / name).open("w") as file:
            print(header, file=file)
            for k, trial in enumerate(trials):
                states = [np.interp(steps, range(len(row)), row) for row in trial.states.T]
                force = trial.actions[steps.astype(int).clip(max=len(trial) - 1), 0]
                times = problem.dt * (steps + 2 * k * problem.steps)
                np.savetxt(file, np.column_stack([times, *states, force]), "%.9g", ",")

    for k in range(2):
        write(f"60-{k}.csv", explored(60))
        write(f"30000-{k}.csv", explored(30_000))
    write("million.csv", explored(20_040), fineness=50)
    for throws in (2, 22):
        lab.record(folder / str(throws), throws, seed=0)
    for name, steps in {"told": 60, "large": 60_000}.items():
        with Learner(problem, directory=folder / "runs" / name, task=task.source) as learner:
            for trial in explored(steps):
                learner.tell(trial)
    for name in ("cartpole", "toss", "stack"):
        with tasks.Job(loaded := tasks.load(name), 0, folder / "runs" / name) as job:
            job.learn(loaded.trials)


def main(names: tuple[str, ...] = ("",)) -> None:
    """Time the features whose names begin with one of `names`."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with TemporaryDirectory() as name:
        # Apart, since a child's peak memory begins at its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(prepare, scratch := Path(name)).result()

        def copy(name: str) -> Path:
            shutil.rmtree(scratch / name, ignore_errors=True)
            return shutil.copytree(scratch / "runs", scratch / name)

        print(f"{'seconds':24} Python: first  second   CLI: cold    warm      GB")
        for k, (name, (arguments, call)) in enumerate(FEATURES.items()):
            if name.startswith(names):
                copy("second")
                script, cache = [sys.executable, "-c", TWICE, call], scratch / f"python-{k}"
                lines = process(*script, cache=cache, cwd=copy("first"))[2].splitlines()
                python = [float(line.split()[1]) for line in lines if line.startswith("seconds")]
                command, cache = [sys.executable, "-m", "fewtries"], scratch / f"cli-{k}"
                cold, warm = (
                    process(*command, *arguments.split(), cache=cache, cwd=copy("first"))
                    for _ in range(2)
                )
                row = f"{python[0]:13.2f} {python[1]:7.2f} {cold[0]:11.2f} {warm[0]:7.2f}"
                print(f"{name:24} {row} {cold[1]:7.2f}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
