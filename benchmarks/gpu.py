"""What a GPU would give, were the numerics not kept to the CPU: python -m benchmarks.gpu."""

import logging
from time import perf_counter
from unittest.mock import patch

import jax

from benchmarks import probes
from fewtries import Learner, Recipe, tasks


def update(recipe: Recipe) -> float:
    """The third on the cart-pole. The first two compile."""
    task = tasks.load("cartpole")
    learner, system = Learner(task.problem, recipe=recipe), task.system()
    learner.learn(system, 2)
    began = perf_counter()
    learner.learn(system, 3)
    return perf_counter() - began


WORK = {
    "update, default": lambda: update(Recipe()),
    "update, race": lambda: update(Recipe(search="race")),
    "gradient step": lambda: probes.step("float32"),
    "moment matching, 300 points": lambda: probes.moments("300"),
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for device in (jax.devices("cpu")[0], jax.devices("gpu")[0]):
        with patch("jax.devices", lambda _, device=device: [device]):
            for name, work in WORK.items():
                print(f"{device.device_kind}, {name}: {1000 * work():.1f} ms", flush=True)
