from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from fewtries.identification.selection import inverse, select


@pytest.mark.parametrize("start", [False, True])
def test_the_stepwise_search_finds_the_subset_with_the_most_evidence(start):
    rng = np.random.default_rng(0)
    terms, penalties = rng.normal(size=(30, 6)), np.full(6, 2.0)
    readings = terms @ [1.5, 0, -1, 0, 0.1, 0.9] + rng.normal(size=30)

    def evidence(subset):
        kept = np.array(subset)
        covariance = terms[:, kept] @ terms[:, kept].T + np.eye(30)
        return multivariate_normal.logpdf(readings, cov=covariance) - penalties[kept].sum()

    precision, target = terms.T @ terms + np.eye(6), terms.T @ readings
    chosen = select(precision, target, np.full(6, start), penalties, np.zeros(6, bool))
    assert tuple(chosen) == max(product([False, True], repeat=6), key=evidence)


def test_a_badly_scaled_matrix_is_inverted():
    matrix, scale = np.array([[2.0, 1.0], [1.0, 3.0]]), np.outer(*[[1e-40, 1e40]] * 2)
    assert_allclose(inverse(matrix * scale), np.linalg.inv(matrix) / scale)
