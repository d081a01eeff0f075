import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from fewtries import banded

SHAPES = pytest.mark.parametrize(("n", "steps"), [(1, 5), (3, 1), (3, 7)])


def diagonal(blocks):
    return block_diag(*blocks.transpose(2, 0, 1))


def subdiagonal(blocks):
    n, _, steps = blocks.shape
    return np.eye(n * steps, k=-n) @ diagonal(blocks)


def tridiagonal(rng, n, steps):
    """A positive definite matrix: its blocks, those below them, and the whole of it."""
    halves, below = rng.normal(size=(2, n, n, steps))
    blocks = halves + halves.swapaxes(0, 1) + 8 * n * np.eye(n)[..., None]
    return blocks, below, diagonal(blocks) + subdiagonal(below) + subdiagonal(below).T


@SHAPES
def test_a_banded_solve_agrees_with_a_dense_one(n, steps):
    rng = np.random.default_rng(0)
    blocks, below, dense = tridiagonal(rng, n, steps)
    right = rng.normal(size=(n, steps))
    solved = banded.solve(banded.factor(blocks, below), right)
    assert_allclose(solved.T.ravel(), np.linalg.solve(dense, right.T.ravel()), atol=1e-12)


@SHAPES
def test_cholesky_gives_the_diagonal_blocks_of_the_dense_factor(n, steps):
    blocks, below, dense = tridiagonal(np.random.default_rng(1), n, steps)
    expected = np.linalg.cholesky(dense) * diagonal(np.ones_like(blocks))
    assert_allclose(diagonal(banded.cholesky(blocks, below)), expected, atol=1e-12)


def test_a_singular_matrix_is_factored_but_an_indefinite_one_is_refused():
    singular, below = np.ones((2, 2, 3)), np.zeros((2, 2, 3))
    roots = banded.cholesky(singular, below)
    assert_allclose(banded.product(roots, roots.swapaxes(0, 1)), singular, atol=1e-10)
    with pytest.raises(np.linalg.LinAlgError):
        banded.factor(-singular, below)


def test_sweep_inverts_each_matrix():
    blocks = tridiagonal(np.random.default_rng(2), 4, 5)[0]
    assert_allclose(banded.sweep(blocks, np.zeros((4, 5))).T, np.linalg.inv(blocks.T), atol=1e-12)


@SHAPES
def test_a_recursion_agrees_with_a_loop_in_both_directions(n, steps):
    rng = np.random.default_rng(3)
    matrices, pushes = rng.normal(size=(n, n, steps)), rng.normal(size=(2, n, steps))
    forward, backward = pushes.copy(), pushes.copy()
    for t in range(steps - 1):
        forward[..., t + 1] += forward[..., t] @ matrices[..., t].T
    for t in reversed(range(steps - 1)):
        backward[..., t] += backward[..., t + 1] @ matrices[..., t]
    recursion = banded.Recursion(matrices)
    assert_allclose(recursion.forward(pushes.copy()), forward, atol=1e-10)
    assert_allclose(recursion.backward(pushes.copy()), backward, atol=1e-10)


@SHAPES
def test_a_recursion_leaves_its_arguments_as_they_were(n, steps):
    matrices, pushes = np.ones((n, n, steps)), np.ones((2, n, steps))
    banded.Recursion(matrices).forward(pushes)
    assert (matrices == 1).all() and (pushes == 1).all()
