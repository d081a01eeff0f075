"""PILCO's long-term prediction: a Gaussian state, moment-matched at every step."""

from math import pi
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Encoder
from fewtries.costs.located import Mixture
from fewtries.costs.wells import Well
from fewtries.dynamics import Dynamics
from fewtries.gaussian import Gaussian, Moments, bell, bump_sums, pair_weights, sines
from fewtries.gp.bases import Bumps
from fewtries.policies import Policy
from fewtries.policies.networks import RBF, Linear, PureRBF
from fewtries.policies.policy import HARMONICS, SHARES
from fewtries.search.objective import Objective


def propagate(dynamics: Dynamics, policy: Policy, first: Gaussian, steps: int) -> Gaussian:
    """At each step, the joint Gaussian of the next state and the effort that leads to it."""
    size, posterior = len(first.mean), dynamics.posterior
    bumps, weights = cast(Bumps, posterior.bases[0]), posterior.mean[:, 0]
    pairs = pair_weights(weights, posterior.back @ posterior.factor)
    sensor = jnp.diag(dynamics.sensor_sd[:, 0] ** 2)
    no_efforts = (0, len(dynamics.memory.rest))
    bias, process = (jnp.pad(x[:, 0], no_efforts) for x in (dynamics.bias, dynamics.process_sd))

    def step(state: Gaussian, _: None) -> tuple[Gaussian, Gaussian]:
        joint = state.joined(Moments(state.mean, state.covariance + sensor, jnp.eye(size)))
        joint, *features = _encoded(joint, policy.encoder, range(size, 2 * size))
        joint, efforts = _efforts(joint, policy, *features)
        joint, matrix, offset = _encoded(joint, dynamics.encoder, range(size))
        matrix = jnp.vstack([matrix, _widened(efforts, joint)])
        inputs = joint.mapped(matrix, jnp.pad(offset, no_efforts))
        outputs = bump_sums(inputs, bumps, weights, pairs)
        outputs = outputs._replace(covariance=outputs.covariance + jnp.diag(posterior.floor))
        joint = joint.joined(outputs, matrix)
        kept = _widened(jnp.eye(size) + dynamics.drift, joint)
        following = kept.at[:, -len(weights) :].set(dynamics.mixing)
        mean, covariance = joint.mapped(jnp.vstack([following, _widened(efforts, joint)]), bias)
        covariance = (covariance + covariance.T) / 2 + jnp.diag(process**2)
        return Gaussian(mean[:size], covariance[:size, :size]), Gaussian(mean, covariance)

    return jax.lax.scan(step, first, length=steps)[1]


def expected_cost(objective: Objective, step: Gaussian) -> Array:
    """The mean cost under a joint Gaussian of a state and an effort."""
    scale = jnp.concatenate([jnp.ones(objective.readings), objective.half[:, 0]])
    values = step.mapped(jnp.diag(scale), jnp.pad(objective.middle[:, 0], (objective.readings, 0)))
    cost = cast(Mixture, objective.cost)
    return cost.weights @ jnp.stack([_expected(cast(Well, well), values) for well in cost.terms])


def _expected(well: Well, values: Gaussian) -> Array:
    """An angle's chord is the distance between points on the unit circle, taken as Gaussian."""
    unit, target = np.eye(len(values.mean)), well.target
    against = [0 * unit[0] if goal is None else unit[goal] for goal in target.goals]
    errors = values.mapped(unit[list(target.rows)] - np.array(against), -target.values)
    turning = [i for i, angle in enumerate(target.angles) if angle]
    order = [*range(len(target.rows)), *turning]
    circle = np.array([0.0] * len(target.rows) + [1.0] * len(turning))[:, None]
    plain = Encoder(circle, 1 / well.width[np.array(order), None], tuple(turning))
    joint, matrix, offset = _encoded(errors, plain, range(len(target.rows)))
    scaled = joint.mapped(matrix, offset)
    if well.shape == "quadratic":
        return scaled.mean @ scaled.mean + jnp.trace(scaled.covariance)
    return bell(scaled) if well.shape == "obstacle" else 1 - bell(scaled)


def _encoded(joint: Gaussian, encoder: Encoder, rows: range) -> tuple[Gaussian, Array, Array]:
    """`joint` with the sines and cosines that `encoder` needs of these rows, and the matrix and the
    offset that take it to the features."""
    chosen, size, count = list(rows), len(joint.mean), len(encoder.angles)
    if count:
        angles = np.eye(size)[[rows[i] for i in encoder.angles] * 2]
        joint = joint.joined(sines(joint, angles, np.repeat([0, pi / 2], count)))
    for k, i in enumerate(encoder.angles):
        chosen[i] = size + k
        chosen.append(size + count + k)
    matrix = encoder.gain * np.eye(len(joint.mean))[chosen]
    return joint, matrix, -(encoder.gain * encoder.offset)[:, 0]


def _efforts(
    joint: Gaussian, policy: Policy, matrix: Array, offset: Array
) -> tuple[Gaussian, Array]:
    """`joint` with the policy's inner workings, and the matrix that takes it to the efforts."""
    network = policy.network
    parts = [network.radial, network.linear] if isinstance(network, RBF) else [network]
    outputs, bias = [], 0.0
    for part in parts:
        if isinstance(part, Linear):
            outputs.append(part.gains[:, 1:] @ matrix)
            bias = part.gains[:, 0] + part.gains[:, 1:] @ offset
        elif isinstance(part, PureRBF):
            joint = joint.joined(_radial(joint.mapped(matrix, offset), part), matrix)
            outputs.append(np.eye(len(joint.mean))[-len(part.weights) :])
    total = jnp.stack([_widened(output, joint) for output in outputs]).sum(axis=0)
    phases = jnp.kron(HARMONICS, bias + jnp.zeros(len(total)))
    waves = sines(joint, jnp.kron(HARMONICS[:, None], total), phases)
    shares = np.kron(SHARES, np.eye(len(total)))
    return joint.joined(waves), np.pad(shares, [(0, 0), (len(joint.mean), 0)])


def _radial(features: Gaussian, network: PureRBF) -> Moments:
    bumps = jax.tree.map(lambda x: jnp.stack([x] * len(network.weights)), network.bumps)
    return bump_sums(features, bumps, network.weights, pair_weights(network.weights))


def _widened(matrix: Array, joint: Gaussian) -> Array:
    """`matrix`, made to ignore what has been appended to `joint` since."""
    return jnp.pad(matrix, [(0, 0), (0, len(joint.mean) - matrix.shape[1])])
