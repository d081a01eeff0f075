import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tinygp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from fewtries import gp
from fewtries.gp.evidence import evidence
from fewtries.trees import flatten, unflatten

SE = gp.SquaredExponential(np.array(1.3), np.array([0.8, 1.1, 1.7]))
QUADRATIC = gp.Polynomial(np.array([[0.5, 0.2, 0.3, 0.1], [1.0, 0.05, 0.4, 0.2]]))
CUBIC = gp.Polynomial(np.linspace(0.1, 0.6, 12).reshape(3, 4))
LINEAR = gp.Polynomial(np.array([[0.5, 0.2, 0.3, 0.1]]))
each_kernel = pytest.mark.parametrize("kernel", [SE, LINEAR, CUBIC, gp.Sum((SE, QUADRATIC))])
NOISE = 0.02


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def data(n=25, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(n, 3))
    return inputs, np.sin(inputs[:, 0]) * inputs[:, 1] + 0.1 * rng.normal(size=n)


def oracle(kernel):
    if isinstance(kernel, gp.Sum):
        return oracle(kernel.terms[0]) + oracle(kernel.terms[1])
    if isinstance(kernel, gp.Polynomial):
        return tinygp.kernels.Custom(
            lambda a, b: jnp.prod(kernel.weights[:, 0] + kernel.weights[:, 1:] @ (a * b))
        )
    scaled = tinygp.transforms.Linear(1 / kernel.lengthscales, tinygp.kernels.ExpSquared())
    return kernel.variance * scaled


@each_kernel
def test_the_posterior_agrees_with_tinygp(kernel):
    (inputs, targets), tests = data(), 1.5 * data(seed=1)[0]
    process = tinygp.GaussianProcess(oracle(kernel), inputs, diag=NOISE)
    expected = process.condition(targets, tests, diag=0.0).gp
    mean, variance = gp.condition(kernel, NOISE, inputs, targets, size=32).predict(tests.T)
    np.testing.assert_allclose(mean, expected.loc, atol=1e-8)
    np.testing.assert_allclose(variance, expected.variance, atol=1e-8)


@each_kernel
def test_the_evidence_and_its_gradient_agree_with_tinygp_and_finite_differences(kernel):
    (inputs, targets), like = data(), (kernel, NOISE)
    logs = np.log(flatten(like))

    def theirs(logs):
        kernel, noise = unflatten(jnp.exp(logs), like)
        return tinygp.GaussianProcess(oracle(kernel), inputs, diag=noise).log_probability(targets)

    def ours(logs):
        return evidence(*unflatten(np.exp(logs), like), inputs, targets)

    value, gradient = ours(logs)
    assert value == pytest.approx(float(theirs(logs)), rel=1e-6)
    np.testing.assert_allclose(gradient, jax.grad(theirs)(logs), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(gradient, approx_fprime(logs, lambda x: ours(x)[0], 1e-6), atol=2e-3)


@each_kernel
@pytest.mark.parametrize("method", ["along", "beside"])
def test_slopes_agree_with_autodiff_and_finite_differences(kernel, method):
    rng, tests = np.random.default_rng(0), data(7, seed=1)[0].T
    posterior = gp.condition(kernel, NOISE, *data(), size=16)
    normal = rng.normal(size=(posterior.root.shape[1], 7))
    draws = posterior.draw(normal) if method == "along" else normal[0]

    def sample(inputs):
        return getattr(posterior, method)(inputs, draws)

    slopes = sample(tests)[1]
    np.testing.assert_allclose(slopes, jax.grad(lambda x: sample(x)[0].sum())(tests), atol=1e-9)
    steps = 1e-5 * np.eye(3)[..., None]
    differences = [(sample(tests + h)[0] - sample(tests - h)[0]) / 2e-5 for h in steps]
    np.testing.assert_allclose(slopes, differences, atol=1e-6)


@each_kernel
def test_drawn_functions_have_the_posteriors_moments(kernel):
    rng, point, n = np.random.default_rng(0), np.array([[0.3], [-1.0], [0.5]]), 40_000
    posterior = gp.condition(kernel, NOISE, *data(), size=16)
    weights = posterior.draw(rng.normal(size=(posterior.root.shape[1], n)))
    values = posterior.along(np.tile(point, n), weights)[0]
    (mean, variance) = posterior.predict(point)
    assert values.mean() == pytest.approx(mean[0], abs=4 * np.sqrt(variance[0] / n))
    assert values.var() + posterior.remainder(point)[0] == pytest.approx(variance[0], rel=0.03)


def test_the_sparse_posterior_keeps_its_size_and_gains_from_all_data():
    tests = data(200, seed=1)[0]
    truth = np.sin(tests[:, 0]) * tests[:, 1]
    kernel = gp.SquaredExponential(SE.variance, np.full(3, 3.0))
    few, many = (gp.condition(kernel, 0.01, *data(n), size=64) for n in (100, 10_000))
    assert flatten(few).size == flatten(many).size
    errors = [np.abs(posterior.predict(tests.T)[0] - truth).mean() for posterior in (few, many)]
    assert errors[1] < errors[0] / 2


def test_the_fit_finds_the_noise_and_the_idle_input():
    spread = gp.SquaredExponential(np.array(2.0), np.full(3, 2.0))
    kernel, noise = gp.fit(SE, spread, *data(200))
    assert np.sqrt(noise) == pytest.approx(0.1, rel=0.2)
    assert kernel.lengthscales[2] > 5 * kernel.lengthscales[0]


@given(st.integers(0, 1000), st.integers(1, 30), st.sampled_from([np.float32, np.float64]))
def test_the_variance_at_repeated_noiseless_training_points_is_never_negative(seed, n, dtype):
    inputs = np.repeat(data(n, seed)[0], 3, axis=0)
    prior = gp.Sum((SE, QUADRATIC))
    fitted = gp.fit(prior, jax.tree.map(lambda x: 0 * x + 5, prior), inputs, inputs[:, 0] ** 2)
    posterior = gp.condition(*fitted, inputs, inputs[:, 0] ** 2, size=64)
    mean, variance = jax.tree.map(lambda x: x.astype(dtype), posterior).predict(
        inputs.T.astype(dtype)
    )
    assert (variance >= 0).all()
    np.testing.assert_allclose(mean, inputs[:, 0] ** 2, atol=0.05)
