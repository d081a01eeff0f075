"""Whether the robot ever waits, on a quiet machine: python -m benchmarks.pace [--names ...]."""

import logging
import resource
import subprocess
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import tyro

import fewtries as ft
from benchmarks import lab
from benchmarks.probes import PROBLEM, learner, timed

LOOP = """#include <stdio.h>
#include <time.h>
#include "policy.c"
int main(void) {
    float state[POLICY_STATES] = {0}, action[POLICY_ACTIONS] = {0};
    policy_memory memory;
    clock_t began = clock();
    policy_reset(&memory);
    for (int i = 0; i < 1000000; i++) {
        for (int j = 0; j < POLICY_STATES; j++) state[j] = 0.01f * (action[0] + (i + j) % 97);
        policy_step(&memory, state, action);
    }
    printf("%g %g", (double)(clock() - began) / CLOCKS_PER_SEC, action[0]);
}"""


def _updates(name: str, seed: int) -> str:
    logging.disable(logging.WARNING)
    job, seconds = ft.tasks.Job(task := ft.tasks.load(name), seed), []

    def update(stage: str, record: object) -> None:
        began = perf_counter()
        job.learner(stage).controller()
        seconds.append(perf_counter() - began)

    job.learn(task.trials, update)
    length = next(iter(job.stages.values())).problem.duration
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return (
        f"{name:18} trial {length:5.1f} s; updates: first {seconds[0]:5.2f} s, "
        f"median {median(seconds):5.2f} s, slowest {max(seconds) / length:4.1f} trials; "
        f"{memory:.2f} GB"
    )


def updates(seed: int = 300) -> None:
    """Each built-in task in a fresh process. The first update includes compiling."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in ft.tasks.TASKS:
            if name != "toss-gazebo":
                print(pool.submit(_updates, name, seed).result(), flush=True)


def c() -> None:
    """A step of each kind of policy, exported and built with cc -O2."""
    for policy in ("default", "rbf", "linear", "mlp"):
        told = ft.Learner(PROBLEM, recipe=ft.Recipe(policy=policy)).take_over(learner(180))
        with TemporaryDirectory() as name:
            ft.export(told.controller(), Path(name, "policy.c"))
            Path(name, "loop.c").write_text(LOOP)
            subprocess.run(["cc", "-O2", "loop.c", "-lm"], cwd=name, check=True)
            microseconds = float(subprocess.check_output(Path(name, "a.out")).split()[0])
        print(f"C step, {policy}: {microseconds:.2f} us")


def runner() -> None:
    """10 s at 500 Hz, with a learned controller."""
    problem, state = replace(PROBLEM, dt=0.002, duration=10), np.full(4, 0.1)
    robot = ft.drivers.Runner(problem, lambda: state, lambda action: None, go=True)
    trial = robot.run(learner(60).controller())
    print(f"runner: {trial.notes['overruns']:.0f} overruns in {len(trial)} steps")


def tracker() -> None:
    rgb, depth = next(lab.film(np.array([[0, 0, 1.0]]), np.random.default_rng(0)))
    find, metres = ft.vision.Tracker(lab.CAMERA.matrix, lab.RED, 0.0427), depth / 1000
    print(f"tracker: {1 / timed(lambda: find(rgb, metres), 200):.0f} frames a second at 640x480")


def cores() -> None:
    """A sweep of 16 seeds and 5 trials, on one process and on two."""
    seconds = []
    for jobs in (1, 2):
        began = perf_counter()
        ft.tasks.sweep(ft.tasks.load("cartpole"), range(16), jobs=jobs)
        seconds.append(perf_counter() - began)
    print(f"sweep: {seconds[0]:.1f} s and {seconds[1]:.1f} s, {seconds[0] / seconds[1]:.2f}x")


def main(names: tuple[str, ...] = ("updates", "c", "runner", "tracker", "cores")) -> None:
    for name in names:
        globals()[name]()


if __name__ == "__main__":
    tyro.cli(main)
