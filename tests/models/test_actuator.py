import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from fewtries.models.actuator import TAPS, Actuator

ACTIONS = np.random.default_rng(0).uniform(-1, 1, 20)


def actuator_with(delay=0.0, lag=0.0, dead_band=0.0, echo=0.0):
    ideal = Actuator.ideal(np.zeros((1, 1)))
    values = ideal.values.copy()
    values[:5, 0] = delay, 0, lag, dead_band, echo
    return ideal.replaced(values)


def stepped(actuator):
    """The states and the drives under ACTIONS, from rest."""
    states, drives = [actuator.start(np.zeros((1, 1)))], []
    for action in ACTIONS:
        state, drive = actuator.step(states[-1], np.array([[action]]))
        states.append(state)
        drives.append(drive)
    return np.hstack(states[:-1]), np.hstack(drives)


@pytest.mark.parametrize(("delay", "lag"), [(0, 0), (2, 0), (1.3, 0), (0, 1.5), (2.6, 0.4)])
def test_the_drive_has_the_mean_and_the_moment_of_a_finely_simulated_lag(delay, lag):
    ticks = 10_000
    late = np.append(np.zeros(round(delay * ticks)), ACTIONS.repeat(ticks))[: 20 * ticks]
    decay = np.exp(-1 / (ticks * lag)) if lag else 0.0
    curves = np.reshape(lfilter([1 - decay], [1, -decay], late), (20, ticks))
    times = (np.arange(ticks) + 0.5) / ticks - 0.5
    expected = [curves.mean(axis=1), 12 * (curves * times).mean(axis=1)]
    assert_allclose(stepped(actuator_with(delay, lag))[1], expected, atol=1e-3)


def test_a_dead_band_is_taken_off_the_action():
    expected = np.sign(ACTIONS) * np.maximum(abs(ACTIONS) - 0.3, 0)
    assert_allclose(stepped(actuator_with(dead_band=0.3))[1][0], expected, atol=1e-6)


def test_an_echo_moves_a_share_of_the_action_to_the_next_step():
    expected = lfilter([0.75, 0.25], [1], ACTIONS)
    assert_allclose(stepped(actuator_with(echo=0.25))[1][0], expected, atol=1e-6)


def test_a_whole_recording_is_driven_as_its_single_steps_are():
    actuator = actuator_with(delay=1.4, lag=0.8, dead_band=0.1, echo=-0.2)
    padded = np.append(np.full(TAPS, np.nan), ACTIONS)
    history = np.array([np.roll(padded, k)[None, TAPS:] for k in range(TAPS)])
    whole = actuator.run(history, np.full((1, 20), ACTIONS[0]), np.arange(20) == 0)
    for found, expected in zip(whole, stepped(actuator), strict=True):
        assert_allclose(found, expected, atol=1e-12)
