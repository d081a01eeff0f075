"""RealAIGym's simulation boards, by DFKI's own code: python -m benchmarks.realai FOLDER.

FOLDER is your copy of github.com/dfki-ric-underactuated-lab/double_pendulum. Its code needs pandas,
sympy and PyYAML. The controller that is scored is the C export.
"""

import ctypes
import logging
import resource
import runpy
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from timeit import timeit
from typing import Any

import numpy as np
import tyro
from joblib import Parallel, delayed

from fewtries import Learner, export, tasks
from fewtries.tasks.job import Judged
from fewtries.tasks.realai import JOINTS, STEP


class Exported:
    """A compiled policy, with the methods that their simulator calls. It holds each action."""

    def __init__(self, library: Path, joint: int, dt: float) -> None:
        self.library, self.joint, self.every = ctypes.CDLL(str(library)), joint, round(dt / STEP)
        self.memory, self.action = (ctypes.c_double * 1024)(), (ctypes.c_float * 1)()
        self.reset()

    def reset(self) -> None:
        self.library.policy_reset(self.memory)
        self.calls = 0

    init = init_ = reset_ = reset

    def step(self, state: Any) -> None:
        self.library.policy_step(self.memory, (ctypes.c_float * 4)(*state), self.action)

    def get_control_output(self, x: Any, t: float) -> np.ndarray:
        if self.calls % self.every == 0:
            self.step(x)
        self.calls += 1
        return self.action[0] * np.eye(2)[self.joint]

    get_control_output_ = get_control_output


def settings(board: Path) -> dict[str, Any]:
    with chdir(board):
        return runpy.run_path("sim_parameters.py")


def scored(controller: Any, given: dict[str, Any], folder: Path, **options: Any) -> float:
    """One simulation, and its score."""
    from double_pendulum.analysis.leaderboard import leaderboard_scores
    from double_pendulum.model.plant import DoublePendulumPlant
    from double_pendulum.simulation.simulation import Simulator
    from double_pendulum.utils.csv_trajectory import save_trajectory

    simulator = Simulator(DoublePendulumPlant(model_pars=given.get("mpar_nolim", given["mpar"])))
    times, states, torques = simulator.simulate(
        0.0, given["x0"], given["t_final"], STEP, controller
    )
    save_trajectory(path := str(folder / "run.csv"), T=times, X_meas=states, U_con=torques)
    entry = {"csv_path": path, "name": "", "short_description": "", "username": ""}
    leaderboard_scores({"": entry}, folder / "score.csv", given["mpar"], **options)
    return float((folder / "score.csv").read_text().split(",")[-2])


def performance(controller: Exported, boards: Path, folder: Path) -> float:
    scales = {
        "swingup_time": 20,
        "energy": 60,
        "tau_cost": 20,
        "tau_smoothness": 0.1,
        "velocity_cost": 400,
    }
    options = {"weights": dict.fromkeys(scales, 1), "normalize": scales, "score_version": "v2"}
    return scored(controller, settings(boards / "simulation_v2"), folder, **options)


def uptime(controller: Exported, boards: Path, folder: Path) -> float:
    from double_pendulum.controller.global_policy_testing_controller import (
        GlobalPolicyTestingControllerV2 as Knocking,
    )

    given = settings(boards / "simulation_v3")
    knocking = Knocking(controller, given["goal"], 15, 60, 0.2, mpar=given["mpar_nolim"])
    options = {"weights": {"uptime": 1}, "normalize": {"uptime": 60}, "score_version": "v3"}
    return scored(knocking, given, folder, **options)


def robustness(
    controller: Exported, boards: Path, levels: int, repetitions: int
) -> dict[str, float]:
    """The board has 21 `levels` of each test, and 10 `repetitions` of those with noise."""
    from double_pendulum.analysis import benchmark_scores as scores
    from double_pendulum.analysis.benchmark import benchmarker

    given, ramp = settings(boards / "robustness_v2"), np.linspace(0, 1, levels)
    p, around, swing = given["mpar"], 0.75 + ramp / 2, 2 * ramp - 1
    tests = benchmarker(
        controller, given["x0"], STEP, 10.0, given["goal"], [0.35, 0.35, 1, 1], True
    )
    tests.set_model_parameter(model_pars=p)
    sizes = {
        "m1r1": p.m[0] * p.r[0],
        "m2r2": p.m[1] * p.r[1],
        "m2": p.m[1],
        "I1": p.I[0],
        "I2": p.I[1],
    }
    lists = {name: size * around for name, size in sizes.items()} | {"Ir": 1e-4 * ramp}
    lists |= {"b1": swing / 10, "b2": swing / 10, "cf1": swing / 5, "cf2": swing / 5}
    with redirect_stdout(StringIO()):
        results = {
            "model_robustness": tests.check_modelpar_robustness(list(lists), lists),
            "meas_noise_robustness": tests.check_meas_noise_robustness(
                repetitions, "vel", ramp / 2
            ),
            "u_noise_robustness": tests.check_unoise_robustness(repetitions, 1.1 * ramp),
            "u_responsiveness_robustness": tests.check_uresponsiveness_robustness(0.1 + 1.9 * ramp),
            "delay_robustness": tests.check_delay_robustness("posvel", 0.04 * ramp),
            "perturbation_robustness": tests.check_perturbation_robustness(
                round(50 * levels / 21), 3, 1.0, [0.05, 0.1], [0.5, 5.0]
            ),
        }
    names = "model", "measurement_noise", "unoise", "uresponsiveness", "delay", "perturbation"
    parts = {name: float(getattr(scores, f"get_{name}_score")(results)) for name in names}
    return {"robustness": float(np.mean(list(parts.values()))), **parts}


def study(code: Path, name: str, seed: int, levels: int, repetitions: int) -> dict[str, float]:
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    sys.path.append(str(code / "src" / "python"))
    np.random.seed(seed)
    task, robot, began = tasks.load(name), name.split("-")[1], process_time()
    learner = Learner(task.problem, seed)
    controller = learner.learn(Judged(task, task.system()), task.trials)
    found = {"learning (s)": process_time() - began}
    found["failed trials"] = sum(trial.failed for trial in learner.trials)
    found["GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with TemporaryDirectory() as temporary:
        folder, boards = Path(temporary), code / "leaderboard" / robot
        export(controller, folder / "policy.c")
        command = "cc -O1 -shared -fPIC policy.c -o policy.so -lm"
        subprocess.run(command.split(), cwd=folder, check=True)
        exported = Exported(folder / "policy.so", JOINTS[robot], task.problem.dt)
        found["C source (MB)"] = (folder / "policy.c").stat().st_size / 1e6
        found["C step (us)"] = 1e4 * timeit(lambda: exported.step([0, 0, 0, 0]), number=100)
        exported.reset()
        if name.endswith("global"):
            return found | {"uptime": uptime(exported, boards, folder)}
        found["performance"] = performance(exported, boards, folder)
        return found | (robustness(exported, boards, levels, repetitions) if levels else {})


def main(
    code: tyro.conf.Positional[Path],
    names: tuple[str, ...] = tuple(tasks.realai.TASKS),
    seeds: tuple[int, int] = (1300, 1304),
    levels: int = 21,
    repetitions: int = 10,
) -> None:
    """The whole robustness test takes 722 simulations. With no `levels` it is left out."""
    chosen = range(seeds[0], seeds[1] + 1)
    jobs = [
        delayed(study)(code.resolve(), n, seed, levels, repetitions)
        for n in names
        for seed in chosen
    ]
    results = Parallel(-1, return_as="generator")(jobs)
    for name in names:
        studies = [next(results) for _ in chosen]
        print(name)
        for key in studies[0]:
            values = [each[key] for each in studies]
            print(
                f"  {key} {median(values):.3g} ({min(values):.3g} to {max(values):.3g})", flush=True
            )


if __name__ == "__main__":
    tyro.cli(main)
