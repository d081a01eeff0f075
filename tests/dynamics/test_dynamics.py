from dataclasses import replace

import numpy as np
import pytest
from toys import PUCK, explored, puck, told

import fewtries as ft
from benchmarks.learning import EXAMPLES
from fewtries.dynamics import Transitions
from fewtries.learning.kinds import kind_of
from fewtries.tasks import TASKS

PENDULUM = TASKS["pendulum"]


@pytest.mark.parametrize("rates", [{"x": "v"}, {}])
@pytest.mark.parametrize("kernel", ["se", "polynomial", "se+polynomial"])
def test_a_forecast_follows_a_trial_it_has_not_seen(rates, kernel):
    problem = replace(PUCK, state=ft.Space(["x", "v"], rates=rates))
    learner = told(explored(), explored(seed=1), problem=problem, recipe=ft.Recipe(kernel=kernel))
    fresh = explored(seed=2)
    mean, sd = learner.predict(fresh.states[0], fresh.actions)
    assert mean.shape == sd.shape == fresh.states.shape
    assert np.abs(mean - fresh.states).max() < 0.1 * np.ptp(fresh.states)
    assert np.mean(np.abs(mean - fresh.states) <= 3 * sd) > 0.9


def test_the_band_widens_away_from_the_data():
    learner = told(explored(PENDULUM.problem, PENDULUM.system()), problem=PENDULUM.problem)
    near, far = (learner.predict(state, [0.0])[1][1, 1] for state in ([0, 0], [3, 15]))
    assert far > 3 * near


def test_a_speed_limit_in_noiseless_data_does_not_spoil_the_model_below_it():
    task, rng = ft.tasks.load(EXAMPLES / "pendulum-v1.toml"), np.random.default_rng(0)
    system = task.system()

    def pumping(s):
        return np.clip(0.2 * np.sign(s[1:]) + rng.normal(size=1), -2, 2)

    trials = [system.run(pumping) for _ in range(4)]
    assert any((np.abs(trial.states[:, 1]) == 8).any() for trial in trials)
    learner, errors = told(*trials, problem=task.problem), []
    for angle, speed, torque in rng.uniform([-3, -4, -2], [3, 4, 2], (40, 3)):
        expected = speed + 0.05 * (15 * np.sin(angle) + 3 * torque)
        errors.append(learner.predict([angle, speed], [torque])[0][1, 1] - expected)
    assert np.sqrt(np.mean(np.square(errors))) < 0.02


def test_sensor_noise_is_told_from_disturbances():
    rng, states = np.random.default_rng(0), [np.zeros(2)]
    actions = rng.uniform(-2, 2, 600)
    for action in actions:
        states.append(states[-1] + 0.05 * (action - states[-1]) + [0.02 * rng.normal(), 0])
    trial = ft.Trial(states + rng.normal(size=(601, 2)) * [0, 0.02], actions)
    problem = replace(PUCK, state=ft.Space(["x", "v"]))
    model = kind_of(problem, ft.Recipe()).fit([trial]).model
    process, sensor = (sd[:2] * model.units.scale for sd in (model.process_sd, model.sensor_sd))
    assert (process[0, 0], sensor[1, 0]) == pytest.approx((0.02, 0.02), rel=0.2)
    assert max(sensor[0, 0], process[1, 0]) < 0.01


def test_a_speed_in_other_units_than_its_position_is_integrated_rightly():
    trial, fresh = (explored(seed=seed) for seed in (0, 1))
    learner = told(ft.Trial(trial.states * [1000, 1], trial.actions))
    mean, _ = learner.predict(fresh.states[0] * [1000, 1], fresh.actions)
    np.testing.assert_allclose(mean[:, 0], 1000 * fresh.states[:, 0], atol=100)


@pytest.mark.parametrize("lowest", [-np.pi, 0])
def test_a_wrapped_angle_gives_the_same_model_as_an_unwrapped_one(lowest):
    trial = PENDULUM.system().run(lambda state: [2 if state[1] >= 0 else -2])
    wrapped = trial.states.copy()
    wrapped[:, 0] = (wrapped[:, 0] - lowest) % (2 * np.pi) + lowest
    assert np.abs(np.diff(wrapped[:, 0])).max() > 5
    forecasts = [
        told(ft.Trial(states, trial.actions), problem=PENDULUM.problem).predict(
            [0, 0], trial.actions
        )
        for states in (trial.states, wrapped)
    ]
    np.testing.assert_allclose(*forecasts, atol=0.02)


def test_lists_integers_and_float32_give_the_same_forecast():
    trial = explored(system=puck(noise=0))
    states, actions = np.round(trial.states * 1000), np.round(trial.actions)
    forms = [np.array, np.ndarray.tolist, np.float32, np.int32]
    forecasts = [
        told(ft.Trial(f(states), f(actions))).predict(f(states)[0], f(actions)) for f in forms
    ]
    for forecast in forecasts[1:]:
        np.testing.assert_array_equal(forecast, forecasts[0])


def test_no_step_leads_from_one_trial_to_the_next():
    trials = [ft.Trial([[0, 0], [1, 1]], [0]), ft.Trial([[5, 5], [6, 6], [7, 7]], [1, 2])]
    data = Transitions.of(PUCK, trials)
    assert data.changes.tolist() == [[1, 1, 1]] * 2
    assert data.efforts.tolist() == [[0, 0.5, 1]]
