import jax
import jax.numpy as jnp
import numpy as np
import pytest
from toys import explored

import fewtries as ft
from benchmarks.systems import SYSTEMS
from fewtries.dynamics import Transitions
from fewtries.policies import NETWORKS, Feedback, Policy
from fewtries.search.particles import pull_back, rollout
from fewtries.trees import cast, flatten, stack, take, unflatten

TASK, STEPS, PARTICLES = SYSTEMS["arm"], 12, 8


@pytest.fixture(scope="module")
def dynamics():
    trials = [explored(TASK.problem, TASK.system(), seed) for seed in (0, 1)]
    return ft.Recipe().fit(TASK.problem, Transitions.of(TASK.problem, trials))


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def setting(dynamics, kind="rbf", lasting=True, dtype=np.float64):
    rng = np.random.default_rng(0)
    first = 0.3 * rng.normal(size=(4, PARTICLES))
    networks = [NETWORKS[kind].random(rng, dynamics.encoder(first), 2, 6) for _ in range(2)]
    policies = stack([Policy(dynamics.encoder, cast(network, dtype)) for network in networks])
    return (
        dynamics.astype(dtype),
        policies,
        first,
        dynamics.noise(rng, STEPS, PARTICLES, dtype, lasting),
    )


def loss(states, efforts):
    return jnp.sum(jnp.cos(states[:, 0]) * states[:, 3]) + jnp.sum(efforts**2)


@jax.jit
def gradient(dynamics, policies, first, noise, limit=np.inf):
    paths = rollout(dynamics, policies, first, noise)
    slopes = jax.grad(loss, (0, 1))(paths.states, paths.efforts)
    return pull_back(dynamics, policies, paths, slopes, limit)


@pytest.mark.parametrize(("kind", "lasting"), [("rbf", True), ("rbf", False), ("linear", True)])
def test_the_gradient_agrees_with_autodiff_and_finite_differences(dynamics, kind, lasting):
    dynamics, policies, first, noise = arguments = setting(dynamics, kind, lasting)

    @jax.jit
    def total(vector):
        changed = Policy(policies.encoder, unflatten(vector, policies.network))
        paths = rollout(dynamics, changed, first, noise)
        return loss(paths.states, paths.efforts)

    ours, at = flatten(gradient(*arguments)), flatten(policies.network)
    np.testing.assert_allclose(ours, jax.grad(total)(at), rtol=1e-6, atol=1e-7)
    for direction in np.random.default_rng(1).normal(size=(3, len(at))):
        difference = (total(at + 1e-6 * direction) - total(at - 1e-6 * direction)) / 2e-6
        assert ours @ direction == pytest.approx(float(difference), rel=1e-4)


@pytest.mark.parametrize("lasting", [True, False])
def test_float32_rollouts_and_gradients_agree_with_float64(dynamics, lasting):
    single, double = (setting(dynamics, "rbf", lasting, t) for t in (np.float32, np.float64))
    paths = [jax.jit(rollout)(*arguments) for arguments in (single, double)]
    assert paths[0].efforts.dtype == np.float32
    assert np.abs((paths[0].states - paths[1].states) / dynamics.encoder.scale).max() < 0.01
    gradients = [flatten(gradient(*arguments)) for arguments in (single, double)]
    assert np.linalg.norm(gradients[0] - gradients[1]) < 0.01 * np.linalg.norm(gradients[1])


def test_clipping_shrinks_the_gradient(dynamics):
    sizes = [np.linalg.norm(flatten(gradient(*setting(dynamics), limit))) for limit in (0.1, 1e9)]
    assert sizes[0] < sizes[1] / 2


def test_the_controller_acts_as_the_simulated_policy_did(dynamics):
    _, policies, first, noise = arguments = setting(dynamics)
    paths = jax.jit(rollout)(*arguments)
    before = np.concatenate([first[None], paths.states[:-1]])
    controller = Feedback(TASK.problem, take(policies, 1))
    actions = np.array([controller(state) for state in (before + noise.sensor)[..., -1]])
    np.testing.assert_allclose(
        TASK.problem.action.normalise(actions.T).T, paths.efforts[..., -1], atol=1e-8
    )
