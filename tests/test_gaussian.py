"""Each closed form against Monte Carlo, on drawn Gaussians."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import explored

from benchmarks.probes import brief
from benchmarks.systems import SYSTEMS
from fewtries import gp
from fewtries.costs import Obstacle, Quadratic, Saturating, locate
from fewtries.gaussian import Gaussian, bell, bump_sums, pair_weights, sines
from fewtries.learning import RECIPES
from fewtries.policies.policy import SQUASHES
from fewtries.search import Objective
from fewtries.search.lbfgs import matched_cost
from fewtries.search.moments import expected_cost, propagate
from fewtries.trees import flatten, stack, take

N, ARM = 100_000, SYSTEMS["arm"]
seeds = given(st.integers(0, 10_000))
few = settings(max_examples=8)


@pytest.fixture(autouse=True, scope="module")
def double_precision():
    with jax.enable_x64():
        yield


def drawn(rng, size, spread=0.5):
    root, mean = spread * rng.normal(size=(size, size)), rng.normal(size=size)
    return Gaussian(mean, root @ root.T), mean[:, None] + root @ rng.normal(size=(size, N))


def agree(gaussian, samples, slack=0.0):
    """Means and all covariances, to within five standard errors."""
    centred = samples - samples.mean(axis=1, keepdims=True)
    sd, products = centred.std(axis=1), centred[:, None] * centred
    assert np.all(np.abs(gaussian.mean - samples.mean(axis=1)) <= (5 / N**0.5 + slack) * sd)
    allowed = 5 * products.std(axis=2) / N**0.5 + slack * np.outer(sd, sd)
    assert np.all(np.abs(gaussian.covariance - products.mean(axis=2)) <= allowed)


@few
@seeds
def test_sines(seed):
    rng = np.random.default_rng(seed)
    (x, samples), matrix, phases = drawn(rng, 3), rng.normal(size=(4, 3)), rng.normal(size=4)
    outputs = np.sin(matrix @ samples + phases[:, None])
    agree(x.joined(sines(x, matrix, phases)), np.vstack([samples, outputs]))


@few
@seeds
def test_the_bell(seed):
    x, samples = drawn(np.random.default_rng(seed), 3)
    assert float(bell(x)) == pytest.approx(np.exp(-(samples**2).sum(axis=0) / 2).mean(), abs=0.005)


@few
@seeds
def test_gps_with_their_own_uncertainty(seed):
    rng = np.random.default_rng(seed)
    (x, samples), inputs = drawn(rng, 3), rng.normal(size=(20, 3))
    kernels = [gp.SquaredExponential(np.array(v), rng.uniform(0.7, 2, 3)) for v in (0.5, 1, 2)]
    each = [gp.condition(k, 0.05, inputs, np.sin(inputs @ rng.normal(size=3)), 12) for k in kernels]
    outputs = [posterior.beside(samples, rng.normal(size=N))[0] for posterior in each]
    whole = jax.device_put(stack(each))
    pairs = pair_weights(whole.mean[:, 0], whole.back @ whole.factor)
    moments = bump_sums(x, whole.bases[0], whole.mean[:, 0], pairs)
    moments = moments._replace(covariance=moments.covariance + np.diag(whole.floor))
    agree(x.joined(moments), np.vstack([samples, *outputs]))


@pytest.fixture(scope="module", params=["linear", "pure-rbf", "rbf"])
def arm(request):
    recipe = replace(RECIPES["pilco"], policy=request.param, units=8, inducing=30)
    return brief(recipe, ARM.problem, [explored(ARM.problem, ARM.system())])


@few
@seeds
def test_a_whole_step_through_a_squashed_policy(arm, seed):
    """Narrow, since each stage treats the one before as Gaussian."""
    rng, policy, dynamics = np.random.default_rng(seed), arm.newcomer(), arm.dynamics
    first, states = drawn(rng, 4, spread=0.004)
    seen = states + dynamics.sensor_sd * rng.normal(size=states.shape)
    efforts = SQUASHES["sine"](policy.network.bind()(policy.encoder(seen), None)[0])
    inputs = np.vstack([dynamics.encoder(states), efforts])
    outputs = [take(dynamics.posterior, i).beside(inputs, rng.normal(size=N))[0] for i in (0, 1)]
    following = dynamics.advance(states, np.array(outputs)) + dynamics.process_sd * rng.normal(
        size=(4, N)
    )
    matched = jax.jit(propagate, static_argnums=3)(dynamics, policy, first, 1)
    agree(take(matched, 0), np.vstack([following, efforts]), slack=0.03)


def test_the_gradient_of_the_matched_cost_agrees_with_finite_differences(arm):
    policy, first = arm.newcomer(), Gaussian(np.zeros(4), 0.01 * np.eye(4))
    at, world = flatten(policy.network), (policy, arm.dynamics, arm.objective, first, 10)
    _, gradient = matched_cost(at, *world)
    for direction in np.random.default_rng(0).normal(size=(3, len(at))):
        up, down = (matched_cost(at + h * direction, *world)[0][0] for h in (1e-4, -1e-4))
        assert float(gradient @ direction) == pytest.approx(float(up - down) / 2e-4, rel=2e-3)


@pytest.mark.parametrize(
    ("cost", "spread"),
    [
        (Saturating({"v1": 0.5, "torque2": 1}, {"v1": 1, "torque2": 5}), 0.5),
        (Quadratic({"q1": 1, "v2": "v1"}, 2), 0.5),
        (sum(Saturating({"v1": 0}, w) * 0.5 for w in (0.3, 2)) + 2 * Obstacle({"v2": 0}, 1), 0.5),
        (
            Saturating({"q1": 1, "q2": -1, "v1": 0}, 1),
            0.1,
        ),  # Its sine and cosine are taken as Gaussian.
    ],
)
@few
@seeds
def test_expected_costs(cost, spread, seed):
    problem = replace(ARM.problem, cost=cost)
    objective = Objective.of(problem, locate(problem), 1.0, np.ones((4, 1)))
    step, samples = drawn(np.random.default_rng(seed), 6, spread)
    costs = objective.cost(samples[:4], objective.middle + objective.half * samples[4:])
    assert float(expected_cost(objective, step)) == pytest.approx(costs.mean(), rel=0.01, abs=0.004)
