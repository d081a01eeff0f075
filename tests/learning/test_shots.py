import runpy
from dataclasses import replace

import jax
import numpy as np
import pytest

import fewtries as ft
from benchmarks.learning import EXAMPLES
from fewtries.dynamics.release import Learned


@pytest.fixture(scope="module")
def curling():
    return runpy.run_path(str(EXAMPLES / "curling.py"))


def test_the_stone_stops_on_its_mark_after_four_shots(curling):
    assert np.mean(np.abs(curling["misses"])) < 0.04


def test_a_mark_out_of_range_is_refused_with_the_range(curling):
    with pytest.raises(ValueError, match=r"mark is 7.*reachable range is 2 to 5"):
        curling["controller"]([7])


def test_a_resumed_run_expects_the_stone_where_it_stops(curling, tmp_path):
    problem, rink = curling["problem"], curling["rink"]
    ft.learn(problem, rink, trials=4, directory=tmp_path)
    learner = ft.Learner(problem, directory=tmp_path)
    assert learner.controller()([4]) == pytest.approx(curling["controller"]([4]))
    stops = learner.landings([4])
    assert stops[:, 1] == pytest.approx(0, abs=1e-9)
    assert np.median(stops[:, 0]) == pytest.approx(4, abs=0.03)
    assert learner.history[0].cost > 0.1 > learner.history[-1].cost


def test_one_fixed_target_needs_no_goal(curling):
    state, cost = ft.Space(["x", "v"], rates={"x": "v"}), ft.costs.Saturating({"x": 3}, 0.1)
    problem, old = replace(curling["problem"], state=state, cost=cost, goals={}), curling["rink"]
    rink = ft.systems.Simulation(problem, old.derivative, old.start, noise=0.002, substeps=10)
    rink.run(ft.learn(problem, rink, trials=3))
    assert rink.truth[-1, 0] == pytest.approx(3, abs=0.03)


def test_the_crossing_and_its_slope_match_a_parabolas(curling):
    event = replace(curling["problem"].event, row=1, level=np.array(0.1))
    times = np.arange(40)[:, None] * 0.02

    def distance(speed):
        path = jax.numpy.stack([speed * times, 1 + speed * times - 4.9 * times**2], axis=1)
        return event.state(path)[0, 0]

    def exact(speed):
        return speed * (speed + np.sqrt(speed**2 + 4 * 4.9 * 0.9)) / 9.8

    assert distance(1.2) == pytest.approx(exact(1.2), abs=2e-4)
    assert jax.grad(distance)(1.2) == pytest.approx((exact(1.201) - exact(1.199)) / 0.002, rel=0.01)


def test_the_release_model_finds_a_bias_a_trend_and_the_scatter_but_no_fumble():
    rng = np.random.default_rng(0)
    efforts = rng.uniform(-1, 1, (1, 40))
    errors = np.vstack([0.3 + 0.1 * efforts, 0 * efforts]) + rng.normal(0, 0.02, (2, 40))
    errors[:, 7] = -2
    release = Learned.fit(efforts, errors, units=np.full(2, 0.005))
    assert set(range(40)) - set(release.kept) == {7}
    at_half = np.tensordot([1, 0.5, 0.25], release.draw(rng, 4000).offsets, (0, 1))
    assert at_half.mean(axis=1) == pytest.approx([0.35, 0], abs=0.01)
    assert at_half.std(axis=1) == pytest.approx(0.02, rel=0.3)


@pytest.mark.parametrize(
    ("shot", "message"),
    [
        (lambda: ft.Shot(lambda g, a: {}), "needs one event"),
        (lambda: ft.Shot(lambda g, a: {}, falls={"w": 0}), "Valid names: x, v, mark"),
        (lambda: ft.Shot(lambda g, a: [0, a[0]], falls={"v": 0}), "must return a mapping"),
        (lambda: ft.Shot(lambda g, a: {"speed": a[0]}, falls={"v": 0}), "Valid names: x, v"),
        (lambda: ft.Shot(lambda g, a: {"v": float(a[0])}, falls={"v": 0}), "jax.numpy"),
    ],
)
def test_a_bad_shot_is_refused_before_any_trial(curling, shot, message):
    with pytest.raises(ValueError, match=message):
        ft.Learner(replace(curling["problem"], shot=shot()))
