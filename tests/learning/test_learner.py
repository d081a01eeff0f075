import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from toys import PUCK, explored, miss, puck, told

import fewtries as ft
from benchmarks.probes import brief
from fewtries.core import Encoder
from fewtries.learning.recipes import numerics
from fewtries.policies import Policy
from fewtries.policies.networks import Linear
from fewtries.search.descent import descend
from fewtries.search.track import LOOK, Track


@pytest.mark.parametrize(
    "recipe",
    [ft.Recipe(policy="linear"), ft.Recipe(policy="mlp"), ft.Recipe("se", precision="float64")],
)
def test_other_parts_learn_too(recipe):
    assert miss(ft.learn(PUCK, puck(), trials=3, recipe=recipe)) < 0.05


def test_every_trial_counts_and_is_reported():
    records = []
    ft.learn(PUCK, puck(), trials=3, callback=records.append)
    assert [record.number for record in records] == [1, 2, 3]
    assert records[0].predicted_cost is None
    assert records[2].predicted_cost == pytest.approx(records[2].cost, abs=0.02)


def test_a_dropped_trial_leaves_no_trace_in_the_model():
    good, bad = explored(), explored(seed=1)
    learner = told(good, ft.Trial(bad.states, -3 * bad.actions))
    learner.controller()
    learner.drop(2)
    assert [record.number for record in learner.history] == [1]
    assert miss(learner.controller()) < 0.05
    forecasts = [each.predict([0, 0], good.actions)[0] for each in (learner, told(good))]
    np.testing.assert_allclose(*forecasts, atol=1e-3)
    with pytest.raises(ValueError, match=r"Valid numbers: \[1\]"):
        learner.drop(2)


def test_a_given_start_is_the_one_searched_from():
    problem = replace(PUCK, start=ft.Start({"x": 1, "v": 0}, sd={"x": 0.01}))
    assert told(explored(), problem=problem).forecast.cost < 0.02 < told(explored()).forecast.cost


def test_the_best_restart_is_kept_and_not_the_last():
    plain, good, bad = Encoder(np.zeros((2, 1)), np.ones((2, 1)), ()), [[3, -3, -2]], [[-3, 0, 0]]
    with numerics():
        given = brief(ft.Recipe(search="race"), PUCK, [explored()])
        track = Track(given, given.scenarios(256, lasting=True), lanes=8, block=8)
        field = [Linear(np.array(gains)) for gains in (bad, good, bad, bad)]
        track.enter([Policy(plain, network, given.dynamics.memory) for network in field])
        track.run(LOOK)
        track.keep(1)
        assert track.result()[0].network.gains.tolist() == good


def test_new_trials_and_new_targets_compile_no_new_race():
    race, moved = ft.Recipe(search="race"), ft.costs.Saturating({"x": -1}, 0.3)
    told(explored(), recipe=race).controller()
    compiled = descend._cache_size()
    ft.learn(replace(PUCK, cost=moved), puck(), trials=3, seed=5, recipe=race)
    assert descend._cache_size() == compiled


def test_learning_changes_no_global_setting():
    code = (
        "import jax; before = dict(jax.config.values)\n"
        "import fewtries as ft; task = ft.tasks.load('pendulum')\n"
        "ft.learn(task.problem, task.system(), trials=1)\n"
        "assert before.items() <= jax.config.values.items()\n"
        "assert jax.numpy.ones(1).dtype == 'float32'"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
