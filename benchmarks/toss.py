"""Tossing: python -m benchmarks.toss [--names ...] [--seeds A B] [--targets N] [--thesis]."""

import logging

import numpy as np
import tyro
from joblib import Parallel, delayed

from fewtries import Learner, Recipe, tasks
from fewtries.dynamics.arcs import arc_of
from fewtries.robots import panda
from fewtries.scenes.toss import FLIGHT
from fewtries.tasks import toss
from fewtries.tasks.toss import thesis

THROWS = {
    "toss": (3, 5),
    "toss-table-tennis": (8,),
    "toss-foam": (8,),
    "toss-heights": (5,),
    "toss-gazebo": (8,),
}
DIFFERENCES = """
Each set-up learns its flight from one throw, as in the thesis, and none learns the release.
- Our fingers really open, 10 to 70 ms late as the seed decides. On this joint-space path the ball
  then lands at most 1.5 cm long, which the bin forgives. So even the formula hits, and only a model
  that errs the wrong way loses throws. The thesis detached the ball by a plugin, and fitted
  "overshoot" to that plugin's larger error. Our Cartesian path errs by up to 6.5 cm: see `toss`.
- Our bin is 9 cm across inside, and we throw with all three of the arm's pitch joints.
- Our policy's inputs are the scaled distance and bearing, and the crossing is interpolated.
- Each particle keeps one function drawn from the flight's GP."""


def share(task: tasks.Task, controller: object, system: object, targets: int, seed: int) -> float:
    return np.mean(
        [t.notes["success"] for t in tasks.tries(task, controller, system, targets, seed)]
    )


def measure(name: str, seed: int, targets: int) -> dict[str, float]:
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    task, found = tasks.load(name), {}
    learner, system = Learner(task.problem, seed), task.system(seed)
    for throws in THROWS[name]:
        controller, tests, strays = learner.learn(system, throws), [], []
        for trial in tasks.tries(task, controller, system, targets, seed):
            tests.append(trial)
            if hasattr(arm := system.arm, "angles") and len(strays) < 10:
                hands = [
                    panda.grip(each[-round(1300 * FLIGHT) : -700])
                    for each in (arm.angles, arm.wanted)
                ]
                strays.append(np.mean(np.sum(np.subtract(*hands) ** 2, axis=1)))
        found[f"hits after {throws}"] = np.mean([trial.notes["success"] for trial in tests])
    if name == "toss-gazebo":
        return found
    found["formula"] = share(task, toss.formula(system.setup), system, targets, seed)
    found["formula, corrected"] = share(
        task, toss.formula(system.setup, learner.trials), system, targets, seed
    )
    arcs = [arc for trial in tests[:25] if (arc := arc_of(task.problem, trial))]
    errors = [
        np.median(learner.landings(arc.ending[6:], 128), axis=0)[:2] - arc.ending[:2]
        for arc in arcs
    ]
    found["predicted hits"] = np.mean(
        [toss.hit_chance(learner, arc.ending[6:], arm.ball.radius) for arc in arcs]
    )
    found["landing error (mm)"] = 1000 * np.linalg.norm(errors, axis=1).mean()
    return found | {"tracking RMSE (mm)": 1000 * np.sqrt(np.mean(strays))}


def setup(parts: tuple | None, seed: int, targets: int) -> float:
    """One row of Table 3.1. With None, the formula; with no parts, our default on 5 throws."""
    task = toss.task(thesis.SETUP)
    system = task.system(seed)
    if parts is None:
        return share(task, toss.formula(thesis.SETUP), system, targets, seed)
    learner = Learner(task.problem, seed, recipe=thesis.recipe(*parts) if parts else Recipe())
    return share(task, learner.learn(system, 1 if parts else 5), system, targets, seed)


def table(seeds: range, targets: int) -> None:
    rows = [("formula", None, 0.72)]
    rows += [
        (f"{i} {row[0]}, {row[1]}, {'dropout' if row[2] else 'no dropout'}", row[:3], row[3])
        for i, row in enumerate(thesis.TABLE, 1)
    ]
    delays = [f"{1000 * toss.task(thesis.SETUP).system(seed).arm.delay:.0f} ms" for seed in seeds]
    print(f"{'set-up':34} thesis  ours, simulated, by the gripper's delay: {', '.join(delays)}")
    rows.append(("default recipe, learned release", (), np.nan))
    work = (delayed(setup)(parts, seed, targets) for _, parts, _ in rows for seed in seeds)
    results = Parallel(-1, return_as="generator")(work)
    for name, _, theirs in rows:
        ours = [next(results) for _ in seeds]
        cited = "" if np.isnan(theirs) else f"{theirs:.0%}"
        print(
            f"{name:34} {cited:>6}  {np.mean(ours):4.0%}  ",
            *[f"{each:4.0%}" for each in ours],
            flush=True,
        )
    print(DIFFERENCES)


def main(
    names: tuple[str, ...] = tuple(THROWS)[:-1],
    seeds: tuple[int, int] = (500, 509),
    targets: int = 100,
    thesis: bool = False,
) -> None:
    """Hits beside the formula's, or with --thesis the nine set-ups of the thesis's Table 3.1."""
    chosen = range(seeds[0], seeds[1] + 1)
    if thesis:
        return table(chosen, targets)
    for name in names:
        results = Parallel(-1)(delayed(measure)(name, seed, targets) for seed in chosen)
        for key in results[0]:
            values = [result[key] for result in results]
            print(
                f"{name:18} {key:20} {np.mean(values):7.3f}  ({min(values):.3f} to "
                f"{max(values):.3f})",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
