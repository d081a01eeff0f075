"""Inputs that break other tools. Success is judged on the system."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from toys import PUCK, Seen, explored, miss, puck, slide, told

import fewtries as ft
from fewtries.costs import Quadratic, Saturating
from fewtries.systems import Simulation
from fewtries.tasks import TASKS, Hold

NEAR = 0.05


def learned(system, trials=2, **options):
    return miss(ft.learn(system.problem, system, trials, **options), system)


def test_a_simulator_without_noise():
    assert learned(puck(noise=0)) < NEAR


def test_a_robot_at_rest():
    learner = told(ft.Trial(np.zeros((41, 2)), np.zeros(40)))
    assert np.isfinite(learner.controller()([0, 0])).all()  # All its centres began at one state.
    assert miss(learner.learn(puck(), trials=4)) < NEAR


def test_a_trial_of_one_step():
    trial = explored()
    assert miss(told(ft.Trial(trial.states[:2], trial.actions[:1])).learn(puck(), 4)) < NEAR


@pytest.mark.parametrize(
    "extra", [lambda s: 7.3, lambda s: s[0], lambda s: s[1] > 0], ids=["constant", "twin", "binary"]
)
def test_a_degenerate_state(extra):
    state = ft.Space(["x", "v", "extra"], rates={"x": "v"})
    assert learned(Seen(lambda s: [*s, extra(s)], state=state), trials=3) < NEAR


@pytest.mark.parametrize(
    ("gains", "offset"), [((1e-4, 1e4), 0), ((1e4, 1e-4), 0), ((1000, 1000), 1e9)]
)
def test_states_in_odd_units(gains, offset):
    cost = Saturating({"x": gains[0] + offset}, 0.5 * gains[0])
    assert learned(Seen(lambda s: s * gains + [offset, 0], cost=cost)) < NEAR


@pytest.mark.parametrize("lost", [np.nan, np.inf, 1e308])
def test_steps_that_touch_a_lost_reading_are_left_out_and_counted(lost, caplog):
    trial = explored()
    states, actions = trial.states.copy(), trial.actions.copy()
    states[0], states[10:13, 1], actions[30] = lost, lost, lost
    learner = told(ft.Trial(states, actions))
    assert learner.history[0].left_out == 1 + 4 + 1
    assert "6 steps lack a reading" in caplog.text
    np.testing.assert_array_equal(learner.trials[0].states, states)
    assert miss(learner.learn(puck(), 2)) < NEAR


def test_a_trial_without_any_reading_is_kept_and_exploration_goes_on():
    learner = told(ft.Trial(np.full((41, 2), np.nan), np.zeros(40)))
    with pytest.raises(ValueError, match="nothing to learn from"):
        learner.controller()
    assert miss(learner.learn(puck(), 3)) < NEAR
    assert len(learner.trials) == 3


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 3)])
def test_lopsided_action_bounds(low, high):
    def derivative(state, action):
        assert low <= action[0] <= high
        return slide(state, 4 * (action - low) / (high - low) - 1.5)

    problem = replace(PUCK, action=ft.Space(["u"], low=low, high=high))
    assert learned(puck(problem, derivative=derivative)) < NEAR


def test_a_wrapped_angle_that_starts_anywhere_on_the_circle():
    task = TASKS["pendulum"]
    problem, system = replace(task.problem, duration=8.0), task.system()
    system.problem, system.start = problem, lambda rng: [rng.uniform(-np.pi, np.pi), 0]

    class Wrapped:
        def run(self, controller):
            trial = system.run(lambda state: controller([state[0] % (2 * np.pi), state[1]]))
            return ft.Trial(
                np.c_[trial.states[:, 0] % (2 * np.pi), trial.states[:, 1]], trial.actions
            )

    controller = ft.learn(problem, Wrapped(), trials=4)
    for angle in np.linspace(-np.pi, np.pi, 12):
        system.start = lambda rng, angle=angle: [angle, 0]
        assert task.success(problem, Wrapped().run(controller).states)


def test_a_task_that_needs_whole_turns():
    state = ft.Space(["theta", "v"], angles=["theta"], rates={"theta": "v"})
    problem = replace(PUCK, state=state, cost=Saturating({"v": 6}, 2))
    system = puck(problem, derivative=lambda s, u: [s[1], 6 * u[0] - s[1] - np.sin(s[0])])
    trial = system.run(ft.learn(problem, system, trials=3))
    assert trial.states[-1, 0] > 6 * np.pi
    assert np.abs(trial.states[-10:, 1] - 6).max() < 0.3


@pytest.mark.parametrize("cost", [PUCK.cost, Quadratic({"x": 1}, 0.5)])
def test_a_failed_trial_costs_more_than_one_that_never_arrives(cost):
    idle = ft.Trial(np.zeros((41, 2)), np.zeros(40))
    quick = ft.Trial([[0, 0], [0.9, 0], [1, 0]], [0, 0], failed=True)
    learner = told(explored(), problem=replace(PUCK, cost=cost))
    assert learner.score(quick) > learner.score(idle)


def test_the_quick_way_through_a_failure_is_not_taken():
    problem = replace(PUCK, state=ft.Space(["x", "v"], rates={"x": "v"}, high={"v": 0.6}))
    system = puck(problem)
    assert puck(problem).run(ft.learn(PUCK, puck(), 2)).failed
    controller = ft.learn(problem, system, trials=4)
    assert not system.run(controller).failed
    assert miss(controller, system) < NEAR


def test_a_target_is_still_held_after_twice_the_duration():
    task = TASKS["cartpole"]
    controller = ft.learn(task.problem, task.system(), trials=5)
    longer = replace(task.problem, duration=6.0)
    system, hold = task.make_system(longer), replace(task.success, seconds=4.0)
    assert isinstance(system, Simulation) and isinstance(hold, Hold)
    for _ in range(10):
        system.run(controller)
        assert hold(longer, system.truth)


@pytest.mark.parametrize(
    "cost",
    [
        Saturating({"x": 1}, 0.002),
        lambda s, a: 1 - jnp.exp(-(((s[0] - 1) / 0.05) ** 2) / 2),
        lambda s, a: 1e-9 * jnp.sqrt((s[0] - 1) ** 2),
        Quadratic({"x": 1, "u": 0}, {"x": 1e-3, "u": 0.01}),
    ],
    ids=["narrow", "narrow function", "tiny with a kink", "huge"],
)
def test_a_cost_of_any_width_or_size(cost):
    assert learned(puck(replace(PUCK, cost=cost)), trials=3) < NEAR


def test_a_model_that_promised_success_is_named_when_the_robot_fails(caplog):
    learner = ft.Learner(PUCK)
    learner.learn(puck(), trials=2)
    assert not learner.history[-1].mismatch
    record = learner.tell(puck(derivative=lambda s, u: slide(s, -u)).run(learner.ask()))
    assert record.mismatch and record.cost > 0.9 > 0.3 > record.predicted_cost
    assert f"cost {record.cost:.3g}, where the model predicted" in caplog.text


def test_a_duration_given_in_steps_is_named(caplog):
    told(explored(), problem=replace(PUCK, duration=40))
    assert "If you meant steps, give duration=4." in caplog.text
