from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import PUCK

import fewtries as ft
from fewtries.costs import Quadratic, Saturating, locate

WHEEL = replace(PUCK, state=ft.Space(["x", "theta"], angles=["theta"]))
values = st.floats(-10, 10)


def score(cost, state, action):
    return ft.Learner(replace(WHEEL, cost=cost)).score(ft.Trial([[0, 0], state], [action]))


@given(values, values, values)
def test_costs_follow_their_formulas(x, theta, u):
    target, width = {"x": 1, "theta": 3, "u": 0}, {"x": 7, "theta": 0.5, "u": 20}
    distance = ((x - 1) / 7) ** 2 + (2 * np.sin((theta - 3) / 2) / 0.5) ** 2 + (u / 20) ** 2
    assert score(Quadratic(target, width), [x, theta], u) == pytest.approx(distance)
    assert score(Saturating(target, width), [x, theta], u) == pytest.approx(
        1 - np.exp(-distance / 2)
    )


def test_a_function_gets_each_action_with_the_state_it_led_to_in_float64():
    assert score(lambda s, a: jnp.abs(s[0] - 1e9) + a[0], [1e9 + 0.25, 0], 2) == 2.25


@pytest.mark.parametrize(
    "cost", [lambda s: s[0], lambda s, a: s, lambda s, a: np.sin(s[0]), lambda s, a: s[0] or 1]
)
def test_a_function_that_jax_cannot_use_is_refused_before_any_trial(cost):
    with pytest.raises(ValueError, match=r"return one number, using jax\.numpy"):
        ft.Learner(replace(PUCK, cost=cost))


def test_the_guide_favours_only_the_two_targets_beside_the_start():
    cost = locate(replace(WHEEL, cost=Saturating({"theta": np.pi}, 1)))
    states = np.array([[0.0] * 4, np.pi * np.array([-3, -1, 1, 3])])
    guide = cost.guide(states, np.zeros((1, 4)), first=np.zeros((2, 4)))
    assert guide[1] == guide[2] == 1
    assert min(guide[0], guide[3]) > 6
