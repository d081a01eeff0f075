"""Reaching with public robot files: python -m benchmarks.arms FOLDER.

FOLDER holds panda.urdf and ur5_robot.urdf (example-robot-data), ur5e.xml (MuJoCo Menagerie), and
so101_new_calib.xml (TheRobotStudio/SO-ARM100). No mesh is needed.
"""

import logging
import resource
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np
import tyro
from joblib import Parallel, delayed

import fewtries as ft
from fewtries.core.robot_file import read_robot
from fewtries.systems import SimulatedRobot


@dataclass(frozen=True)
class Arm:
    file: str
    hand: str
    start: tuple[float, ...]
    payload: float  # kg
    reach: float  # targets lie this far from the hand's start, in each direction
    speeds: bool = True  # whether they are read
    noise: float = 1e-4


ARMS = {
    "panda": Arm("panda.urdf", "panda_hand_tcp", (0, -0.3, 0, -2, 0, 1.9, 0.8), 1, 0.15),
    "ur5": Arm("ur5_robot.urdf", "ee_link", (0, -1.4, 1.7, -1.8, -1.57, 0), 1.5, 0.15),
    "ur5e": Arm("ur5e.xml", "attachment_site", (0, -1.4, 1.7, -1.8, -1.57, 0), 1.5, 0.15),
    "so101": Arm(
        "so101_new_calib.xml", "gripperframe", (0, -0.5, 0.6, 0.8, 0), 0.1, 0.05, False, 4e-4
    ),
}


def problem_for(arm: Arm, folder: Path) -> ft.Problem:
    robot = read_robot(folder / arm.file)
    joints, motors = robot.joints[: len(arm.start)], robot.motors[: len(arm.start)]
    rates = {joint.name: f"{joint.name}_dot" for joint in joints if arm.speeds}
    limits = {joint.name: joint.range for joint in joints if joint.range}
    limits |= {rates[j.name]: (-j.speed, j.speed) for j in joints if j.speed and rates}
    low, high = ({name: ends[side] for name, ends in limits.items()} for side in (0, 1))
    names = [*[joint.name for joint in joints], *rates.values(), "gx", "gy", "gz"]
    mean = np.pad(arm.start, (0, len(names) - len(joints)))
    bounds = np.transpose([motor.range for motor in motors])
    problem = ft.Problem(
        ft.Space(names, low=low, high=high, rates=rates),
        ft.Space([motor.name for motor in motors], low=bounds[0], high=bounds[1]),
        dt=0.02,
        duration=3,
        cost=ft.costs.Saturating({f"{arm.hand}.{axis}": f"g{axis}" for axis in "xyz"}, 0.05),
        start=ft.Start(mean, {joint.name: 0.02 for joint in joints}),
        robot=robot,
    )
    hand = zip("xyz", problem.pose(arm.hand, mean), strict=False)
    return replace(
        problem, goals={f"g{a}": ft.Range(at - arm.reach, at + arm.reach) for a, at in hand}
    )


def spoiled(problem: ft.Problem, fault: str, seed: int) -> ft.Problem:
    """With a file that has a joint's sense reversed, or all masses off by a factor of 3."""
    robot = problem.robot
    if fault == "sign":
        joints, k = list(robot.joints), 1 + seed % (len(problem.action) - 2)
        joints[k] = replace(joints[k], axis=tuple(np.negative(joints[k].axis)))
        robot = replace(robot, joints=tuple(joints))
    elif fault == "mass":
        factor = 3 ** (-1) ** seed
        bodies = [
            replace(b, mass=factor * b.mass, inertia=tuple(np.multiply(factor, b.inertia)))
            for b in robot.bodies
        ]
        robot = replace(robot, bodies=tuple(bodies))
    return replace(problem, robot=robot)


def study(name: str, folder: Path, seed: int, fault: str, tests: int) -> dict[str, float]:
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    arm, problem = ARMS[name], problem_for(ARMS[name], folder)
    system = SimulatedRobot(problem, seed, payload=arm.payload, noise=arm.noise)
    learner, found, seconds = ft.Learner(spoiled(problem, fault, seed), seed), {}, []

    def misses(controller: ft.Controller, count: int) -> list[float]:
        """In mm: the hand's greatest true distance from each target in the last half second."""
        distances = []
        for _ in range(count):
            failed, last = system.run(controller).failed, system.truth[-25:]
            errors = problem.pose(arm.hand, last)[:, :3] - last[:, -3:]
            distances.append(np.inf if failed else 1000 * np.linalg.norm(errors, axis=1).max())
        return distances

    began = process_time()
    learner.ask()
    found["first ask (s)"] = process_time() - began
    for number in range(3):
        system.reseed(1000 * seed + number)
        learner.tell(system.run(learner.ask()))
        began = process_time()
        controller = learner.controller()
        seconds.append(process_time() - began)
        if not number:
            found["miss after 1 (mm)"] = median(misses(controller, 3))
    distances = misses(controller, tests)
    return found | {
        "miss after 3 (mm)": median(distances),
        "within 2 mm (%)": 100 * np.mean(np.less(distances, 2)),
        "failed trials": sum(trial.failed for trial in learner.trials),
        "file named as wrong": "file has" in learner.summary
        or "file is" in learner.summary
        or "file does" in learner.summary,
        "first update (s)": seconds[0],
        "later update (s)": max(seconds[1:]),
        "GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def main(
    folder: tyro.conf.Positional[Path],
    names: tuple[str, ...] = tuple(ARMS),
    seeds: tuple[int, int] = (1100, 1109),
    fault: str = "none",
    tests: int = 20,
) -> None:
    """`fault` is none, sign or mass. Each figure is a mean, with its range over the seeds."""
    for name in names:
        run = delayed(partial(study, name, folder, fault=fault, tests=tests))
        studies = Parallel(-1)(map(run, range(seeds[0], seeds[1] + 1)))
        print(name)
        for key in studies[0]:
            values = [each[key] for each in studies]
            print(
                f"  {key} {np.mean(values):.3g} ({min(values):.3g} to {max(values):.3g})",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
