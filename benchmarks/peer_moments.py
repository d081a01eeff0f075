"""Times a user's copy of nrontsis/PILCO on the work of `probes.moments`. `timing` runs this.

It prints two times: as shipped, and with the GPs factorised once instead of at every step.
"""

import sys
from statistics import median
from timeit import repeat

import numpy as np
import tensorflow as tf


def seconds(model: object) -> float:
    @tf.function
    def work() -> object:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(model.controller.trainable_variables)
            loss = model.training_loss()
        return loss, tape.gradient(loss, model.controller.trainable_variables)

    work()
    return median(repeat(work, number=1, repeat=5))


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    from pilco.models import PILCO

    inputs = np.random.default_rng(0).normal(size=(int(sys.argv[2]), 5))
    data = inputs, 0.1 * np.sin(inputs[:, :4] + inputs[:, 4:])
    peer = PILCO(data, horizon=40, m_init=np.zeros((1, 4)), S_init=1e-4 * np.eye(4))
    shipped, factors = seconds(peer), peer.mgpr.calculate_factorizations()
    peer.mgpr.calculate_factorizations = lambda: factors
    print(shipped, seconds(peer))
