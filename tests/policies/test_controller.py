import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import PUCK

import fewtries as ft
from fewtries.core import Encoder, Memory
from fewtries.policies import NETWORKS, Controller, Explorer, Own, Policy


def controllers(problem=PUCK):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2, 50))
    plain, remembering = Memory.of(problem), Memory.of(problem, positions=(0,), delay=2)
    policies = [
        Policy(Encoder.fit(seen, ()), network.random(rng, seen, 1, 16), memory, squash)
        for network in NETWORKS.values()
        for seen, memory, squash in [
            (features * [[1], [0]], plain, "tanh"),
            (rng.normal(size=(5, 50)), remembering, "sine"),
        ]
    ]
    own = Controller(problem, Own(problem, lambda state: state[0]))
    return [
        Explorer.random(problem, rng),
        *[Controller(problem, policy) for policy in policies],
        own,
    ]


@given(
    st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2),
    st.sampled_from([(0, 1), (-1, 3), (0.1, 0.7), (1e6, 1e6 + 0.3)]),
)
def test_actions_stay_within_their_bounds(state, bounds):
    low, high = bounds
    for controller in controllers(replace(PUCK, action=ft.Space(["u"], low=low, high=high))):
        action = controller(state)
        assert type(action) is np.ndarray
        assert low <= action.item() <= high


def test_exploration_fills_lopsided_bounds():
    explorer = ft.Learner(replace(PUCK, action=ft.Space(["u"], low=-1, high=3))).ask()
    actions = [explorer([0, 0]).item() for _ in range(100)]
    assert -1 <= min(actions) < 0 and 2 < max(actions) <= 3


@pytest.mark.parametrize(
    ("state", "message"),
    [([0, np.nan], "nan at 'v'"), ([np.inf, 0], "inf at 'x'"), ([0], "x, v"), ([[0, 0]], "shape")],
)
def test_a_bad_state_is_an_error_and_not_an_action(state, message):
    for controller in controllers():
        with pytest.raises(ValueError, match=message):
            controller(state)


def test_a_reset_clears_all_memory_and_a_copy_acts_alike():
    states = np.random.default_rng(0).normal(size=(7, 2))
    for controller in controllers()[:-1]:
        copy = pickle.loads(pickle.dumps(controller))
        first = [controller(state) for state in states]
        controller.reset()
        assert first == [controller(state) for state in states] == [copy(state) for state in states]


class Broken:
    """Its action is no number wherever x is below zero."""

    size = 0

    def act(self, memory, state):
        return np.where(state[:1] < 0, np.nan, 0.5), memory


def test_a_policy_that_gives_no_number_falls_back_until_it_does():
    fallback = Controller(PUCK, Own(PUCK, lambda state: -0.3))
    for controller, safe in [
        (Controller(PUCK, Broken()), 0),
        (Controller(PUCK, Broken(), fallback), -0.3),
    ]:
        steps = [(controller([x, 0]).item(), controller.guarding) for x in (1, -1, 1)]
        assert steps == [(1, False), (pytest.approx(safe), True), (1, False)]
