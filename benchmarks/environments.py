"""Gymnasium environments from rewards alone: python -m benchmarks.environments [--names ...].

DeepMind Control needs the extra "control", and the lander Box2D.
"""

import logging
import resource
from time import process_time

import numpy as np
import tyro
from joblib import Parallel, delayed

from fewtries import tasks

EPISODES = {
    "Pendulum-v1": 4,
    "InvertedDoublePendulum-v5": 12,
    "LunarLanderContinuous-v3": 30,
    "dm_control/cartpole-swingup-v0": 5,
    "dm_control/pendulum-swingup-v0": 5,
    "dm_control/reacher-hard-v0": 10,
    "dm_control/acrobot-swingup-v0": 10,
    "dm_control/ball_in_cup-catch-v0": 10,
    "dm_control/finger-spin-v0": 12,
    "dm_control/cheetah-run-v0": 25,
}


def study(name: str, seed: int, tests: int) -> dict[str, float]:
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    with tasks.Job(tasks.load(name), seed) as job:
        job.learn(EPISODES[name] - 1)
        learner, system = job.learner(), job.system()
        learner.tell(system.run(learner.ask()))
        began = process_time()
        learner.controller()
        seconds = process_time() - began
        returns = tasks.evaluate(job.plain, learner, system, tests, seed)["return"]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"return": returns, "last update (s)": seconds, "GB": memory}


def main(
    names: tuple[str, ...] = tuple(EPISODES), seeds: tuple[int, int] = (1100, 1102), tests: int = 20
) -> None:
    """Each figure is a mean, and then each seed's."""
    chosen = range(seeds[0], seeds[1] + 1)
    results = Parallel(-1, return_as="generator")(
        delayed(study)(n, s, tests) for n in names for s in chosen
    )
    for name in names:
        studies = [next(results) for _ in chosen]
        print(f"{name}, after {EPISODES[name]} episodes")
        for key in studies[0]:
            values = [each[key] for each in studies]
            print(
                f"  {key} {np.mean(values):.4g}:", *[f"{value:.4g}" for value in values], flush=True
            )


if __name__ == "__main__":
    tyro.cli(main)
