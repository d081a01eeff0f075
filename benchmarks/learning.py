"""Learning curves over seeds: python -m benchmarks.learning [--names ...] [--plot FILE]."""

import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from joblib import Parallel, delayed

from benchmarks.realistic import REALISTIC
from benchmarks.systems import SYSTEMS
from fewtries import Learner, Problem, tasks
from fewtries.systems import Gymnasium
from fewtries.tasks.sweeps import SOLVED

EXAMPLES = Path(__file__).parents[1] / "examples"
TASKS = {
    "cartpole": tasks.load("cartpole"),
    "pendulum": tasks.load("pendulum"),
    **SYSTEMS,
    **REALISTIC,
}
HARD = {"furuta": 6, "pendubot": 10, "double-cartpole": 20, "panda-reach": 6}
"""Each gets so many trials at most."""


def pendulum_return(seed: int) -> float:
    """Pendulum-v1's mean return over 100 episodes, after learning from 4."""
    task = tasks.load(EXAMPLES / "pendulum-v1.toml")
    return _return(task.problem, task.system(), 4, seed)


def _return(problem: Problem, system: Gymnasium, trials: int, seed: int) -> float:
    controller = Learner(problem, seed).learn(system, trials)
    system.reseed(seed)
    return np.mean([system.run(controller) and system.reward for _ in range(100)])


def balanced_share(seed: int) -> float:
    """The share of 10 InvertedPendulum-v5 episodes that last 1,000 steps, after at most 10 s."""
    task = tasks.load(EXAMPLES / "inverted-pendulum-v5.toml")
    learner, system, problem = Learner(task.problem, seed), task.system(), task.problem
    while (sum(map(len, learner.trials)) + problem.steps) * problem.dt <= 10:
        learner.learn(system, len(learner.trials) + 1)
    test = task.make_system(replace(problem, duration=1000 * problem.dt))
    test.reseed(seed)
    return np.mean([not test.run(learner.controller()).failed for _ in range(10)])


def reached_share(seed: int) -> float:
    """The share of 100 fresh goals that the arm reaches, after 6 trials."""
    task = TASKS["reach"]
    learner, system = Learner(task.problem, seed), task.system()
    learner.learn(system, trials=6)
    return tasks.evaluate(task, learner, system, 100, seed)["success_rate"]


def retargeted_share(seed: int) -> float:
    """The share of 10 trials that hold x = 0.3, by a 5-trial cart-pole run given that new cost."""
    task, moved = TASKS["cartpole"], tasks.load(EXAMPLES / "cartpole-moved.toml")
    source = Learner(task.problem, seed)
    source.learn(task.system(), trials=5)
    learner = Learner(moved.problem, seed).take_over(source)
    return tasks.evaluate(moved, learner, moved.system(), 10, seed)["success_rate"]


def trials_needed(task: tasks.Task, most: int, seed: int) -> float:
    """Until 9 of 10 tests succeed. Infinite, if `most` are too few."""
    learner, system = Learner(task.problem, seed), task.system()
    for trials in range(1, most + 1):
        learner.learn(system, trials)
        if tasks.evaluate(task, learner, system, 10, seed)["success_rate"] >= SOLVED:
            return trials
    return np.inf


def reacher_return(seed: int) -> float:
    """Reacher-v5's mean return over 100 episodes, after learning from 6."""
    example = runpy.run_path(str(EXAMPLES / "reacher.py"))
    return _return(example["problem"], example["system"], 6, seed)


MEASURES = {
    **{name: partial(trials_needed, tasks.load(name), most) for name, most in HARD.items()},
    "MountainCarContinuous-v0": partial(
        trials_needed, tasks.load(EXAMPLES / "mountain-car.toml"), 5
    ),
    "Reacher-v5": reacher_return,
    "Pendulum-v1": pendulum_return,
    "InvertedPendulum-v5": balanced_share,
    "goals": reached_share,
    "retarget": retargeted_share,
}


def main(
    names: tuple[str, ...] = (*TASKS, *MEASURES),
    seeds: tuple[int, int] = (900, 909),
    trials: int = 5,
    recipe: str = "default",
    plot: Path | None = None,
) -> None:
    """Print how many of the seeds are solved after each trial."""
    chosen, curves = range(seeds[0], seeds[1] + 1), {}
    for name in names:
        if name in MEASURES:
            values = Parallel(-1)(delayed(MEASURES[name])(seed) for seed in chosen)
            listed = " ".join(f"{value:.3g}" for value in sorted(values))
            print(f"{name}: mean {np.mean(values):.4g}, by seed {listed}", flush=True)
            continue
        curve = curves[name] = tasks.sweep(TASKS[name], chosen, trials, recipe=recipe)
        solved = " ".join(f"{share * len(chosen):3.0f}" for share in curve["solved_by_trial"])
        cost = f"{curve['cost_by_trial'][-1]:.3f}, sd {curve['cost_sd_by_trial'][-1]:.3f}"
        print(f"{name:18} solved of {len(chosen)}: {solved}   last cost {cost}", flush=True)
    if plot:
        draw(curves, plot)


def draw(curves: dict[str, dict], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axis = figure.subplots()
    for name, curve in curves.items():
        trials = np.arange(1, len(curve["cost_by_trial"]) + 1)
        axis.errorbar(trials, curve["cost_by_trial"], curve["cost_sd_by_trial"], label=name)
        axis.set(xticks=trials, xlabel="trials learned from", ylabel="cost, mean and sd over seeds")
    figure.legend(loc="outside right upper")
    figure.savefig(path)


if __name__ == "__main__":
    tyro.cli(main)
