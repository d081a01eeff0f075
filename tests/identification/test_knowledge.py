"""A user's own parts of the model. The system has a ripple that no polynomial can follow."""

import jax.numpy as jnp
import numpy as np
import pytest
from identification.plants import excitation, problem_of, relative_error, simulate, taught

import fewtries as ft

PROBLEM = problem_of(["y"])


def true_step(y, u, xp=np):
    return 0.8 * y + 0.5 * u + 0.08 * xp.sin(6 * y)


def trial(seed, steps=150):
    rng = np.random.default_rng(seed)
    actions = excitation(rng, steps)
    return ft.Trial(
        simulate(true_step, [0], actions) + rng.normal(0, 0.002, (steps + 1, 1)), actions
    )


def error(**recipe):
    return relative_error(taught(PROBLEM, trial(0), **recipe), trial(1))


def test_a_polynomial_alone_misses_the_ripple():
    assert error(kernel="polynomial") > 0.05


def test_a_basis_is_used():
    assert error(kernel="polynomial", basis=lambda y, u: jnp.sin(6 * y)) < 0.01


def test_a_nominal_model_is_used_and_its_error_is_corrected():
    assert error(kernel="polynomial", nominal=lambda y, u: true_step(y, 0.7 * u, jnp)) < 0.01


def test_a_users_model_is_fitted_to_the_trials_and_used():
    class Ripple:
        def fit(self, problem, trials):
            y, u = trials[0].states, trials[0].actions
            a, b, c = np.linalg.lstsq(np.hstack([y[:-1], u, np.sin(6 * y[:-1])]), y[1:, 0])[0]
            return lambda y, u: a * y + b * u + c * jnp.sin(6 * y)

    assert error(kernel="polynomial", model=Ripple()) < 0.01


def test_a_users_kernel_is_used():
    def of_the_state(a, b, lengthscale):
        return jnp.exp(-(((a[0] - b[0]) / lengthscale) ** 2) / 2)

    assert error(kernel=ft.Kernel(of_the_state, lengthscale=0.3)) < 0.02


def test_a_state_depends_only_on_its_inputs():
    first = trial(0)
    alike = ft.Trial(first.states, np.tile(first.actions, 2))  # The data cannot tell u from w.
    learner = taught(problem_of(["y"], ["u", "w"]), alike, inputs={"y": ["y", "u"]})
    rest, by_u, by_w = (
        learner.predict([0], [action] * 5)[0][-1, 0] for action in ([0, 0], [1, 0], [0, 1])
    )
    assert by_u > rest + 1
    assert by_w == pytest.approx(rest, abs=1e-3)


def test_kernels_add_and_multiply():
    dot = ft.Kernel(lambda a, b, gain: gain * a @ b, gain=2.0)
    points = np.random.default_rng(0).normal(size=(4, 3))
    gram = 2 * points @ points.T
    np.testing.assert_allclose((dot * dot + dot).at(points)(points.T), gram**2 + gram)


@pytest.mark.parametrize("value", [0.0, -1.0, np.nan])
def test_a_hyperparameter_must_be_positive(value):
    with pytest.raises(ft.InputError, match="above 0"):
        ft.Kernel(lambda a, b, gain: gain * a @ b, gain=value)
