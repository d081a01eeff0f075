"""The published recipes, a user's own knowledge, and transfer."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from toys import PUCK, Seen, explored, miss, puck, slide, told

import fewtries as ft
from benchmarks.learning import TASKS
from fewtries.costs import Obstacle, Saturating
from fewtries.learning import RECIPES
from fewtries.search import dropout
from fewtries.systems import Simulation

PENDULUM = TASKS["pendulum"]


def test_pilco_learns_and_predicts_its_cost(tmp_path):
    learner = ft.Learner(PUCK, recipe="pilco", directory=tmp_path)
    controller = learner.learn(puck(), trials=2)
    assert miss(controller) < 0.05
    assert learner.score(puck().run(controller)) == pytest.approx(learner.forecast.cost, abs=0.02)
    assert ft.Learner(PUCK, recipe="pilco", directory=tmp_path).ask()([0.3, 1]) == controller(
        [0.3, 1]
    )


def test_mc_pilco_learns(monkeypatch):
    monkeypatch.setattr(dropout, "PARTICLES", 32)
    assert miss(ft.learn(PUCK, puck(), trials=2, recipe="mc-pilco")) < 0.05


@pytest.mark.parametrize(
    ("changes", "parts", "name"),
    [
        ({"cost": lambda s, a: s[0] ** 2}, {}, "a cost function"),
        ({"delay": 2}, {}, "a delay"),
        ({"state": ft.Space(["x", "v"], high=3)}, {}, "bounds on the state"),
        ({}, {"kernel": "se+polynomial"}, r"the kernel 'se\+polynomial'"),
        ({}, {"policy": "mlp"}, "the policy 'mlp'"),
        ({}, {"nominal": lambda s, a: s}, "a nominal model"),
    ],
)
def test_pilco_refuses_a_part_without_a_closed_form_before_any_trial(
    changes, parts, name, tmp_path
):
    with pytest.raises(ValueError, match=f"no closed form for {name}"):
        ft.Learner(
            replace(PUCK, **changes), 0, tmp_path / "run", replace(RECIPES["pilco"], **parts)
        )
    assert not (tmp_path / "run").exists()


def swing_error(recipe):
    """From a trial near the bottom, the error of a forecast over the top."""
    system, rng = PENDULUM.system(), np.random.default_rng(0)
    trial = system.run(lambda _: rng.uniform(-2, 2, 1))
    system.start, actions = np.array([2.5, 0.0]), np.ones((10, 1))
    system.run(lambda _: [1.0])
    mean, _ = told(trial, problem=PENDULUM.problem, recipe=recipe).predict(system.truth[0], actions)
    return np.abs(mean - system.truth[:11]).max()


@pytest.mark.parametrize(
    "knowledge",
    [
        {
            "basis": lambda s, a: [jnp.sin(s[0] + 0.025 * s[1]), s[1], a[0]],
            "inputs": {"theta_dot": []},
        },
        {
            "nominal": lambda s, a: (
                s + jnp.array([0, 0.15 * (a[0] - 4.9 * jnp.sin(s[0] + 0.025 * s[1]))])
            )
        },
    ],
    ids=["basis", "nominal"],
)
def test_known_physics_carries_the_model_beyond_its_data(knowledge):
    plain = ft.Recipe("se", search="adam")  # This search uses no mechanics.
    assert swing_error(replace(plain, **knowledge)) < swing_error(plain) / 4


def test_a_policy_is_learned_through_a_wrong_nominal_model_and_a_basis():
    recipe = ft.Recipe(
        nominal=lambda s, a: s + jnp.array([0, 0.2 * a[0]]), basis=lambda s, a: s[1:]
    )
    assert miss(ft.learn(PUCK, puck(), trials=2, recipe=recipe)) < 0.05


def test_an_output_ignores_the_inputs_that_were_not_chosen():
    learner = told(explored(), recipe=ft.Recipe(inputs={"v": ["v", "u"]}))
    here, there = (learner.predict([x, 0], np.ones(5))[0] for x in (0, 500))
    np.testing.assert_allclose(here[:, 1], there[:, 1])
    with pytest.raises(ValueError, match="Valid names: x, v, u"):
        ft.Learner(PUCK, recipe=ft.Recipe(inputs={"v": ["w"]}))


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_a_delay_is_found_compensated_and_stored(delay, tmp_path):
    system = Simulation(PUCK, slide, start=0, noise=0.002, delay=delay)
    learner = ft.Learner(PUCK, directory=tmp_path)
    controller = learner.learn(system, trials=3)
    assert (learner.delay, learner.positions) == (delay, [])
    assert miss(controller, system) < 0.05
    trial = explored(system=system, seed=7)
    np.testing.assert_allclose(learner.predict([0, 0], trial.actions)[0], trial.states, atol=0.15)
    reopened = ft.Learner(PUCK, directory=tmp_path).controller()
    controller.reset()
    assert [reopened(state) for state in trial.states] == [controller(s) for s in trial.states]


def test_a_hidden_speed_is_found_and_estimated():
    system = Seen(lambda state: state[:1], state=ft.Space(["x"]))
    learner = ft.Learner(system.problem)
    assert miss(learner.learn(system, trials=1), system) < 0.05
    assert (learner.delay, learner.positions) == (0, ["x"])
    assert miss(learner.learn(system, trials=3), system) < 0.05


@pytest.mark.parametrize("name", sorted(set(TASKS) - {"delayed", "positions_only"}))
def test_no_delay_or_hidden_speed_is_imagined(name):
    for seed in range(3):
        learner = told(
            explored(TASKS[name].problem, TASKS[name].system(), seed), problem=TASKS[name].problem
        )
        assert (learner.delay, learner.positions) == (0, [])


@pytest.mark.parametrize(
    "goal", [ft.Range(-1, 1), lambda t: np.sin(t) / 2], ids=["range", "reference"]
)
def test_one_policy_follows_its_goal(goal, tmp_path):
    state = ft.Space(["x", "goal", "v"], rates={"x": "v"})
    problem = replace(PUCK, state=state, cost=Saturating({"x": "goal"}, 0.5), goals={"goal": goal})
    ft.learn(problem, system := puck(problem), trials=2, directory=tmp_path)
    for _ in range(10):
        states = system.run(ft.Learner(problem, directory=tmp_path).controller()).states
        assert np.abs(states[-10:, 0] - states[-10:, 1]).max() < 0.05


def test_an_obstacle_is_avoided_and_its_risk_is_announced():
    cost = Saturating({"x": 1, "y": 1}, 0.5) + Obstacle({"x": 0.5, "y": 0.5}, 0.15)
    problem = ft.Problem(ft.Space(["x", "y"]), ft.Space(["a", "b"], low=-1, high=1), 0.1, 3, cost)
    system, forecasts = puck(problem, derivative=lambda state, action: action), []
    states = system.run(ft.Learner(problem).learn(system, 3, before=forecasts.append)).states
    assert np.linalg.norm(states - 0.5, axis=1).min() > 0.15
    assert np.abs(states[-1] - 1).max() < 0.05
    assert len(forecasts) == 2 and forecasts[-1].risk < 0.05


def test_an_unavoidable_violation_has_a_high_risk(caplog):
    state = ft.Space(["x", "v"], rates={"x": "v"}, low={"x": -0.1})
    problem = replace(PUCK, state=state, start=ft.Start([0, -1.5]))
    assert told(explored(), explored(seed=1), problem=problem).forecast.risk > 0.9
    assert "risk of a violation" in caplog.text


def test_a_run_is_retargeted_with_no_new_trial(tmp_path):
    source, moved = ft.Learner(PUCK), replace(PUCK, cost=Saturating({"x": 0.4}, 0.5))
    source.learn(puck(), trials=2)
    for _ in range(2):  # The second time resumes.
        learner = ft.Learner(moved, directory=tmp_path).take_over(source)
        assert learner.trials == source.trials
        assert puck().run(learner.controller()).states[-1, 0] == pytest.approx(0.4, abs=0.03)
    with pytest.raises(ValueError, match="trials of its own"):
        told(explored(seed=9), problem=moved).take_over(source)
    with pytest.raises(ValueError, match="differ in their dt"):
        ft.Learner(replace(moved, dt=0.2)).take_over(source)


def test_a_users_controller_runs_the_first_trial_within_the_bounds():
    learner = ft.Learner(PUCK, explore=lambda state: 9 * np.cos(9 * state[0]))
    assert miss(learner.learn(puck(), trials=3)) < 0.05
    states, actions = learner.trials[0].states, learner.trials[0].actions
    np.testing.assert_allclose(actions[:, 0], np.clip(9 * np.cos(9 * states[:-1, 0]), -2, 2))


def test_a_users_controller_is_where_the_search_begins(monkeypatch):
    monkeypatch.setattr(dropout, "LATER_STEPS", 0)
    monkeypatch.setattr(dropout, "PARTICLES", 32)
    recipe, trial = ft.Recipe(search="dropout"), explored()
    controller = told(trial, recipe=recipe, initial=lambda s: 0.3 * (1 - s[0] - s[1])).controller()
    for state in trial.states:
        assert controller(state) == pytest.approx(0.3 * (1 - state.sum()), abs=0.05)
