from dataclasses import replace

import jax
import numpy as np
import pytest
from toys import explored, told

import fewtries as ft
from benchmarks.learning import TASKS
from fewtries.dynamics import Transitions
from fewtries.tasks import rods


@pytest.mark.parametrize("name", ["cartpole", "furuta", "pendubot"])
def test_one_trial_gives_a_model_that_holds_upside_down(name):
    task = ft.tasks.load(name)
    problem, system, rng = task.problem, task.system(), np.random.default_rng(0)
    mechanics = told(explored(problem, system), problem=problem).model.mechanics
    states = rng.normal([[np.pi], [0]] * 2, [[0.5], [2]] * 2, (4, 50))
    efforts = rng.uniform(-1, 1, (1, 50))
    actions = efforts * problem.action.high
    true = np.transpose([system._step(s, a) - s for s, a in zip(states.T, actions.T, strict=True)])
    ours = mechanics.change(states, efforts)
    assert np.all((ours - true).std(axis=1) < 0.08 * true.std(axis=1))
    with jax.enable_x64():
        assert jax.jit(type(mechanics).change)(mechanics, states, efforts) == pytest.approx(
            ours, abs=1e-8
        )


def test_without_a_drive_any_weights_conserve_their_energy():
    task = ft.tasks.load("pendubot")
    fitted = told(explored(task.problem, task.system()), problem=task.problem).model.mechanics
    weights = fitted.weights + np.random.default_rng(0).normal(0, 0.01, len(fitted.weights))
    weights[4 * 13 :] = 0
    model = replace(fitted, weights=weights, substeps=8)
    states = np.c_[[1.0, 0, 2, 1]]
    none = np.zeros((1, 1))

    def energy(states):
        q, v = states[::2] / model.units[0], states[1::2] / model.units[1]
        kinetic = v.T @ model.balance(q, v, none)[0][..., 0] @ v / 2
        return (kinetic + weights[39:52] @ np.sin(model.waves @ q + model.phases)).item()

    first = energy(states)
    for _ in range(20):
        states = states + model.change(states, none)
    assert energy(states) == pytest.approx(first, rel=1e-4) and abs(states[0, 0] - 1) > 0.1


@pytest.mark.parametrize("name", ["drone", "tanks", "servo", "positions_only"])
def test_other_systems_are_left_to_the_gps(name):
    problem = TASKS[name].problem
    assert told(explored(problem, TASKS[name].system()), problem=problem).model.mechanics is None


def test_the_simulated_rods_conserve_energy():
    problem = replace(rods.PENDUBOT.problem, dt=0.01)
    system = ft.systems.Simulation(problem, rods.pendubot, start=[2, 0, 1, 0])
    a, da, b, db = Transitions.of(problem, [system.run(lambda state: [0])]).states
    kinetic = 0.5 * 0.5**2 * (2 / 3 * da**2 + db**2 / 6 + da * db * np.cos(a - b) / 2)
    assert np.ptp(kinetic - 0.5 * 9.82 * 0.5 * (1.5 * np.cos(a) + 0.5 * np.cos(b))) < 1e-5
