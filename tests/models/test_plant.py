"""The mechanics and the Jacobians, on a double pendulum in joint angles."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from fewtries.core import Encoder
from fewtries.models.mechanics import Lagrangian, Mechanics, solve
from fewtries.models.plant import Plant
from fewtries.models.residual import Residual
from fewtries.models.weights import Weights

DT, GRAVITY = 0.02, 9.81
M1, M2, L1, L2 = 1.0, 0.7, 0.5, 0.4


def derivative(_, state, torques):
    """The textbook equations (Tedrake, Underactuated Robotics, appendix B)."""
    q1, q2, v1, v2 = state
    coupling, outer = M2 * L1 * L2, M2 * L2**2
    shared = outer + coupling * np.cos(q2)
    inertia = [[(M1 + M2) * L1**2 + 2 * shared - outer, shared], [shared, outer]]
    coriolis = coupling * np.sin(q2) * np.array([-(2 * v1 + v2) * v2, v1**2])
    weight = GRAVITY * (M2 * L2 * np.sin(q1 + q2) + np.array([(M1 + M2) * L1 * np.sin(q1), 0]))
    return [v1, v2, *np.linalg.solve(inertia, torques - coriolis - weight)]


def pendulum(substeps=1):
    """The same as a Lagrangian. Its coordinates are the angles over DT, so speeds are in rad/s."""
    terms = [  # the wave, the pair of speeds, and the factor on the cosine
        ((0, 0), (0, 0), ((M1 + M2) * L1**2 + M2 * L2**2 - 1) / 2),
        ((0, 0), (1, 1), (M2 * L2**2 - 1) / 2),
        ((0, 0), (0, 1), M2 * L2**2),
        ((0, 1), (0, 0), M2 * L1 * L2),
        ((0, 1), (0, 1), M2 * L1 * L2),
        ((1, 0), (2, 2), (M1 + M2) * GRAVITY * L1),
        ((1, 1), (2, 2), M2 * GRAVITY * L2),
    ]
    waves, pairs, values = (np.array(column) for column in zip(*terms, strict=True))
    lagrangian = Lagrangian(DT * waves, np.full((7, 1), np.pi / 2), pairs, values[:, None])
    drive = Weights(2, 11, np.array([0, 1]), np.array([9, 10]), np.full((2, 1), DT))
    ones = np.ones((2, 1))
    mechanics = Mechanics(
        np.array([0, 1]), np.array([2, 3]), DT * ones, lagrangian, drive, 0 * ones, ones, substeps
    )
    endless = np.array([-np.inf, np.inf])[:, None, None]
    encoder = Encoder(np.zeros((6, 1)), np.ones((6, 1)), (0, 1))
    nothing = Weights.blank(np.zeros((4, 1), bool))
    residual = Residual(encoder, endless + np.zeros((8, 1)), np.zeros((1, 3), int), nothing)
    return Plant(residual, mechanics, endless + np.zeros((4, 1)), 0)


@pytest.fixture
def points():
    """States, and drives that are constant during the step."""
    rng = np.random.default_rng(0)
    return rng.uniform(-3, 3, (4, 6)), np.vstack([rng.normal(size=(2, 6)), np.zeros((2, 6))])


@pytest.mark.parametrize(("substeps", "tolerance"), [(0, 3e-2), (1, 1e-4), (3, 1e-6)])
def test_a_step_follows_the_double_pendulums_equations(points, substeps, tolerance):
    states, drives = points
    expected = [
        solve_ivp(derivative, (0, DT), state, args=(torques,), rtol=1e-11, atol=1e-11).y[:, -1]
        for state, torques in zip(states.T, drives[:2].T, strict=True)
    ]
    assert_allclose(pendulum(substeps).step(states, drives).T, expected, atol=tolerance)


def test_the_regressors_balance_at_the_true_accelerations(points):
    (states, drives), mechanics = points, pendulum().mechanics
    true = [derivative(0, x, u)[2:] for x, u in zip(states.T, drives[:2].T, strict=True)]
    accelerations = DT * np.transpose(true)
    regressors = mechanics.regressors(*mechanics.coordinates(states), drives[:2], accelerations)
    weights = np.append(mechanics.lagrangian.values, mechanics.drive.values)
    assert_allclose(np.tensordot(weights, regressors, 1), accelerations, atol=1e-12)


def test_the_jacobians_agree_with_autodiff_and_with_central_differences(points):
    plant, arguments = pendulum(), [*points, np.zeros((4, 6))]
    following, *jacobians = plant.linearised(*points)
    for k, jacobian in enumerate(jacobians):
        moves = [np.zeros((4, 6)) for _ in arguments]
        moves[k] = np.random.default_rng(k).normal(size=(4, 6))
        ahead, behind = (
            plant.step(*[x + h * move for x, move in zip(arguments, moves, strict=True)])
            for h in (1e-4, -1e-4)
        )
        slope = np.einsum("ijt,jt->it", jacobian, moves[k])
        assert_allclose(slope, (ahead - behind) / 2e-4, atol=1e-4)
    with jax.enable_x64():
        value, back = jax.vjp(jax.jit(plant.step), *map(jnp.asarray, points))
        assert_allclose(value, following, atol=1e-8)
        assert_allclose(back(jnp.ones_like(value))[0], jacobians[0].sum(axis=0), atol=1e-4)


def test_a_joint_that_hits_its_stop_rests_there():
    stops = pendulum().stops.copy()
    stops[1, 0] = 0.5
    state, drive = np.array([[0.49], [0.0], [3.0], [1.0]]), np.zeros((4, 1))
    free, held = (
        plant.step(state, drive) for plant in (pendulum(), replace(pendulum(), stops=stops))
    )
    assert_allclose(held[:, 0], [0.5, free[1, 0], 0, free[3, 0]])


def test_elimination_agrees_with_a_dense_solve():
    rng = np.random.default_rng(0)
    roots, forces = rng.normal(size=(5, 3, 3)), rng.normal(size=(3, 5))
    inertia = roots @ roots.mT
    expected = np.linalg.solve(np.eye(3) + inertia, forces.T[..., None])[..., 0].T
    assert_allclose(solve(inertia.reshape(5, 9).T, forces), expected, atol=1e-12)
