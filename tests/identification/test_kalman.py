import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import solve_discrete_are
from scipy.stats import multivariate_normal

from fewtries.identification.kalman import Kalman


def test_the_gain_settles_at_that_of_the_riccati_equation():
    a = np.array([[1.0, 0.1, 0.0], [-0.2, 0.9, 0.3], [0.1, 0.0, 0.7]])
    process, sensor, c = np.array([0.01, 0.2, 0.1]), np.array([0.3, 0.05]), np.eye(2, 3)
    transitions = a[..., None] * (np.arange(200) < 199)
    kalman = Kalman(transitions, *[np.tile(row[:, None], 200) for row in (process, sensor)])
    ahead = solve_discrete_are(a.T, c.T, np.diag(process), np.diag(sensor))
    gain = ahead @ c.T @ np.linalg.inv(c @ ahead @ c.T + np.diag(sensor))
    assert_allclose(kalman.gain[..., -1], gain, atol=1e-9)
    assert_allclose(kalman.covariance[..., -1], ahead - gain @ c @ ahead, atol=1e-9)


def test_states_and_likelihood_are_a_textbook_filters_across_gaps_and_trials():
    rng, steps = np.random.default_rng(0), 30
    transitions = 0.5 * rng.normal(size=(3, 3, steps))
    transitions[..., [14, -1]] = 0
    process, sensor = rng.uniform(0.1, 1, (3, steps)), rng.uniform(0.1, 1, (2, steps))
    readings = rng.normal(size=(2, steps))
    readings[0, 5:9], sensor[0, 5:9] = np.nan, np.inf

    state, covariance, states, likelihood = np.zeros(3), np.zeros((3, 3)), [], 0.0
    for t in range(steps):
        a, seen = transitions[..., t - 1], np.isfinite(readings[:, t])
        state, covariance = a @ state, a @ covariance @ a.T + np.diag(process[:, t])
        c = np.eye(2, 3)[seen]
        error = readings[seen, t] - c @ state
        spread = c @ covariance @ c.T + np.diag(sensor[seen, t])
        gain = covariance @ c.T @ np.linalg.inv(spread)
        state, covariance = state + gain @ error, covariance - gain @ c @ covariance
        likelihood += multivariate_normal.logpdf(error, cov=spread)
        states.append(state)

    kalman, guess = Kalman(transitions, process, sensor), np.zeros((3, steps))
    white, filtered = kalman.innovations(readings, guess, guess)
    assert_allclose(filtered.T, states, atol=1e-9)
    constant = kalman.seen.sum() * np.log(2 * np.pi) / 2
    assert_allclose(kalman.log_precision - np.sum(white**2) / 2 - constant, likelihood)
