"""The easier systems, each with a drawn size, units, noise, step and delay.

python -m benchmarks.variants [--seeds A B]: each seed makes one variant, and learns it once.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tyro
from joblib import Parallel, delayed

from benchmarks.learning import trials_needed
from benchmarks.systems import SYSTEMS
from fewtries import Space, Trial, costs, tasks
from fewtries.tasks import Task

BASES = {"cartpole": tasks.load("cartpole"), "pendulum": tasks.load("pendulum"), **SYSTEMS}
MOST_TRIALS = 6


class Converted:
    """A simulation in its own units, read and driven in others."""

    def __init__(self, system: Callable, units: np.ndarray, push: np.ndarray) -> None:
        self._system, self._units, self._push, self.reseed = system, units, push, system.reseed

    def run(self, controller: Callable) -> Trial:
        controller.reset()
        trial = self._system.run(lambda state: controller(state * self._units) / self._push)
        self.truth = self._system.truth
        return Trial(trial.states * self._units, trial.actions * self._push)


def variant(seed: int) -> tuple[str, Task]:
    """A description, and the task. The learner is told neither the delay nor the noise."""
    rng, name = np.random.default_rng([seed, 9]), list(BASES)[seed % len(BASES)]
    base, problem = BASES[name], BASES[name].problem
    state = problem.state
    action = problem.action
    cost = problem.cost
    sensing = base.make_system.keywords

    def drawn(low: float, high: float, size: int | None = None) -> np.ndarray:
        return np.exp(rng.uniform(np.log(low), np.log(high), size))

    # A larger machine is slower, and its motors are stronger or weaker for its size.
    slowness = drawn(0.3, 3)
    strength = drawn(0.9, 1.4)
    noise = drawn(0.3, 2)
    delay = rng.integers(3)
    steps = round(problem.steps * drawn(0.85, 1.6))
    units = np.where(np.isin(state.names, state.angles), 1, drawn(1e-2, 1e3, len(state)))
    for position, speed in map(state.indices, state.rates.items()):
        units[speed] = units[position] / slowness
    push, dt = drawn(1e-2, 1e2, len(action)), problem.duration / steps
    own = replace(
        problem,
        dt=dt,
        action=Space(
            action.names, low=strength * np.array(action.low), high=strength * np.array(action.high)
        ),
    )
    scale = dict(zip(state.names, units, strict=True))
    told = replace(
        problem,
        action=Space(action.names, low=push * own.action.low, high=push * own.action.high),
        dt=dt * slowness,
        duration=problem.duration * slowness,
        cost=costs.Saturating(
            *({n: scale[n] * v for n, v in table.items()} for table in (cost.target, cost.width))
        ),
    )

    def system(_: object) -> Converted:
        inner = base.make_system(own, noise=noise * np.array(sensing["noise"]), delay=int(delay))
        return Converted(inner, units, push)

    words = f"{name:9} time x{slowness:.2f}, motor x{strength:.2f}, noise x{noise:.2f}, "
    words += f"{steps:3} steps, delay {delay}"
    return words, Task(told, system, lambda _, truth: base.success(own, truth))


def needed(seed: int) -> tuple[str, float]:
    words, task = variant(seed)
    return words, trials_needed(task, MOST_TRIALS, seed)


def main(seeds: tuple[int, int] = (900, 935)) -> None:
    chosen, counts = range(seeds[0], seeds[1] + 1), []
    results = Parallel(-1, return_as="generator")(delayed(needed)(seed) for seed in chosen)
    for seed, (words, trials) in zip(chosen, results, strict=True):
        counts.append(trials)
        print(f"{seed:4} {words}: {trials}", flush=True)
    print(
        f"solved of {len(counts)}:",
        *[np.sum(np.array(counts) <= k) for k in range(1, MOST_TRIALS + 1)],
    )


if __name__ == "__main__":
    tyro.cli(main)
