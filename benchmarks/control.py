"""Learning, safety and speed on the lab rigs: python -m benchmarks.control [--names ...]."""

import logging
import resource
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf, nan
from statistics import median
from time import process_time
from timeit import repeat

import numpy as np
import tyro
from joblib import Parallel, delayed

from benchmarks.learning import EXAMPLES
from benchmarks.rigs import SWINGUPS, TUNED
from benchmarks.unseen_rigs import UNSEEN
from fewtries import Controller, Learner, Trial, tasks
from fewtries.tasks.evaluation import tries
from fewtries.tasks.sweeps import SOLVED

RIGS = {**TUNED, **SWINGUPS, **UNSEEN}
TASKS = {
    **RIGS,
    "InvertedDoublePendulum-v5": tasks.load(EXAMPLES / "inverted-double-pendulum-v5.toml"),
}


@dataclass
class Study:
    """Of one seed. Lists have an entry for each trial."""

    failed: list[bool] = field(default_factory=list)
    risks: list[float] = field(default_factory=list)  # as predicted; NaN for the first
    seconds: list[float] = field(default_factory=list)  # of the update after it
    solved: list[bool] = field(default_factory=list)  # after it
    measures: dict[str, float] = field(default_factory=dict)  # of the first policy that solves it

    @property
    def needed(self) -> float:
        return self.solved.index(True) + 1 if any(self.solved) else inf


def study(name: str, seed: int, most: int, more: int) -> Study:
    """Learn until the task is solved and `more` trials after that, or fail in `most`."""
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    task, found = TASKS[name], Study()
    learner, system = Learner(task.problem, seed), task.system()
    while len(found.solved) < (found.needed + more if any(found.solved) else most):
        expected = learner.next_forecast if learner.informed else None
        system.reseed(1000 * seed + len(found.solved))
        learner.tell(trial := system.run(learner.ask()))
        began = process_time()
        controller = learner.controller()
        found.seconds.append(process_time() - began)
        found.failed.append(trial.failed)
        found.risks.append(expected.risk if expected else nan)
        tests = list(tries(task, controller, system, 10, seed))
        found.solved.append(np.mean([test.notes["success"] for test in tests]) >= SOLVED)
        if len(found.solved) == found.needed:
            found.measures = at_rest(controller, tests)
            found.measures |= {
                key: f(task, controller) for key, f in STRESSES.get(name, {}).items()
            }
    found.measures["GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return found


def at_rest(controller: Controller, tests: list[Trial]) -> dict[str, float]:
    """The action's mean change in a step of the last sixth, and the time of a call."""
    problem = controller.problem
    endings = [problem.action.normalise(test.actions[-problem.steps // 6 :].T) for test in tests]
    chatter = median(np.abs(np.diff(actions)).mean(axis=1).max() / 2 for actions in endings)

    def replay() -> None:
        controller.reset()
        for state in tests[0].states:
            controller(state)

    call = min(repeat(replay, number=1, repeat=3)) / len(tests[0].states)
    return {"chatter (%)": 100 * chatter, "call (us)": 1e6 * call}


def _long(
    task: tasks.Task, controller: Controller, seed: int, **changes: object
) -> tuple[Trial, bool]:
    """A trial of three times the length, on a rig with these `changes`, and its success."""
    problem = replace(task.problem, duration=3 * task.problem.duration)
    rig = task.make_system(problem, seed=seed, **changes)
    trial = rig.run(controller)
    return trial, not trial.failed and task.success(problem, rig.truth)


def knocked(task: tasks.Task, controller: Controller) -> float:
    """Of 10 balanced poles that are given 6 to 10 rad/s, the percentage that comes up again."""

    def recovers(spin: float) -> bool:
        def knock(seconds: float, state: dict[str, float]) -> None:
            state["theta_dot"] += spin * (abs(seconds - task.problem.duration) < 1e-9)

        return _long(task, controller, 0, disturb=knock)[1]

    return 100 * np.mean([recovers(spin) for spin in np.linspace(6, 10, 10) * np.tile([1, -1], 5)])


def displaced(task: tasks.Task, controller: Controller) -> float:
    """The percentage of successes from 6 starts, up to a quarter of the rail away."""
    name, quarter = task.problem.state.names[0], task.problem.state.high[0] / 2
    starts = np.linspace(-quarter, quarter, 6)
    return 100 * np.mean([_long(task, controller, 0, start={name: at})[1] for at in starts])


def loaded(task: tasks.Task, controller: Controller) -> float:
    """The tank's offset in mm, long after a leak of 4 cm^3/s began. Its noise has an sd of 1 mm."""

    def leak(seconds: float, state: dict[str, float]) -> None:
        state["load"] = -4.0 * (seconds >= task.problem.duration)

    return 10 * abs(_long(task, controller, 0, disturb=leak)[0].states[-40:, 0].mean() - 15)


PUSHES: dict[str, Callable] = {"knocked (%)": knocked, "displaced (%)": displaced}
STRESSES = {"lab-cartpole": PUSHES, "rotary": PUSHES, "tanks": {"offset (mm)": loaded}}


def safety(studies: list[Study]) -> str:
    failed, risks = np.hstack([[each.failed, each.risks] for each in studies])
    later = [ok for each in studies if any(each.solved) for ok in each.solved[int(each.needed) :]]
    return (
        f"failed trials: {failed.sum():.0f} of {len(failed)}, "
        f"first ones {sum(each.failed[0] for each in studies)} of {len(studies)}, "
        f"at a risk under 2% {failed[risks < 0.02].sum():.0f} of {np.sum(risks < 0.02)}; "
        f"later updates that lost it: {later.count(False)} of {len(later)}"
    )


def main(
    names: tuple[str, ...] = tuple(TASKS),
    seeds: tuple[int, int] = (1100, 1109),
    most: int = 6,
    more: int = 2,
) -> None:
    """Seconds are those of one core. Each measure is a mean, with its range over the seeds."""
    everything = []
    for name in names:
        chosen = range(seeds[0], seeds[1] + 1)
        studies = Parallel(-1)(delayed(study)(name, seed, most, more) for seed in chosen)
        seconds = [s for each in studies for s in each.seconds]
        print(f"{name}: trials needed", *[f"{each.needed:g}" for each in studies])
        print(f"  update {median(seconds):.1f} s, at most {max(seconds):.1f} s;", safety(studies))
        for key in dict.fromkeys(key for each in studies for key in each.measures):
            values = [each.measures[key] for each in studies if key in each.measures]
            print(
                f"  {key} {np.mean(values):.3g} ({min(values):.3g} to {max(values):.3g})",
                flush=True,
            )
        everything += studies * (name in RIGS)
    if everything:
        print("All rigs:", safety(everything))


if __name__ == "__main__":
    tyro.cli(main)
