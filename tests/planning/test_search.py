"""The default search, judged on the system."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from toys import PUCK, explored, miss, puck, slide, told

import fewtries as ft
from benchmarks import control
from fewtries.costs import Obstacle, Saturating
from fewtries.planning.riccati import riccati
from fewtries.systems import Simulation
from fewtries.tasks import rods

CART = control.RIGS["lab-cartpole"]


def test_the_riccati_recursion_settles_where_scipy_does():
    rng = np.random.default_rng(0)
    a, b, q, r = rng.normal(size=(4, 4)), rng.normal(size=(4, 2)), np.eye(4), np.diag([1.0, 3.0])
    (gain,), (value,) = riccati([a], [b], [q], r, [300])
    expected = solve_discrete_are(a, b, q, r)
    np.testing.assert_allclose(value, expected, rtol=1e-6)
    np.testing.assert_allclose(gain, np.linalg.solve(r + b.T @ expected @ b, b.T @ expected), 1e-6)


@pytest.fixture(scope="module")
def swung():
    """The cart-pole on its short rail, from encoders, with lag and friction."""
    learner = ft.Learner(CART.problem)
    return learner, learner.learn(CART.system(), trials=2)


def test_a_lab_rig_is_solved_within_its_limits(swung):
    learner, _ = swung
    assert not any(trial.failed for trial in learner.trials)
    assert ft.tasks.evaluate(CART, learner, CART.system(), 10)["success_rate"] >= 0.9


def test_a_pole_comes_up_again_after_a_knock_and_from_along_the_rail(swung):
    assert control.knocked(CART, swung[1]) >= 90
    assert control.displaced(CART, swung[1]) == 100


def test_a_load_that_no_trial_showed_leaves_no_offset_and_the_pump_is_calm():
    task = control.RIGS["tanks"]
    controller = ft.learn(task.problem, task.system(), trials=2)
    assert control.loaded(task, controller) < 1
    assert control.at_rest(controller, [task.system().run(controller)])["chatter (%)"] < 1


PENDULUM = ft.tasks.load("pendulum")
BASE = PENDULUM.problem
TRIAL = explored(BASE, PENDULUM.system())


def cost_function(state, action):
    return 1 - jnp.exp(-(1 + jnp.cos(state[0])) / BASE.cost.width["theta"] ** 2)


def described(change):
    """A problem, and the matrix that turns the pendulum's readings into its states."""
    space, same = BASE.state, np.eye(2)
    swapped = ft.Space(space.names[::-1], angles=space.angles, rates=space.rates)
    far = Obstacle({"theta_dot": 300}, 1)
    return {
        "nothing": (BASE, same),
        "limit": (replace(BASE, state=replace(space, high={"theta_dot": 1000})), same),
        "obstacle": (replace(BASE, cost=BASE.cost + far), same),
        "function": (replace(BASE, cost=cost_function), same),
        "units": (replace(BASE, state=replace(space, rates={})), np.diag([1, 60 / (2 * np.pi)])),
        "order": (replace(BASE, state=swapped), same[::-1]),
    }[change]


def swing_cost(change):
    problem, matrix = described(change)
    trial = ft.Trial(TRIAL.states @ matrix.T, TRIAL.actions)
    controller, system = told(trial, problem=problem).controller(), PENDULUM.system()
    tried = system.run(lambda state: controller(matrix @ state))
    assert PENDULUM.success(BASE, system.truth)
    return ft.Learner(BASE).score(tried)


@pytest.fixture(scope="module")
def plain_cost():
    return swing_cost("nothing")


@pytest.mark.parametrize("change", ["limit", "obstacle", "function", "units", "order"])
def test_a_change_that_should_not_matter_does_not(change, plain_cost):
    assert swing_cost(change) == pytest.approx(plain_cost, abs=0.03)


def test_joint_angles_serve_as_well_as_absolute_ones():
    task, names = rods.PENDUBOT, ["shoulder", "shoulder_dot", "elbow", "elbow_dot"]
    to_joints = np.eye(4) - np.eye(4, k=-2)
    state = ft.Space(
        names, angles=names[::2], rates=dict(zip(names[::2], names[1::2], strict=True))
    )
    cost = Saturating({"shoulder": np.pi, "elbow": 0}, 1.0)
    learner, system = ft.Learner(replace(task.problem, state=state, cost=cost)), task.system()
    for _ in range(3):
        controller = learner.ask()
        trial = system.run(lambda state, act=controller: act(to_joints @ state))
        learner.tell(ft.Trial(trial.states @ to_joints.T, trial.actions))
    assert task.success(task.problem, system.truth)


def test_a_limit_that_binds_is_kept_and_the_target_is_reached():
    problem = replace(PUCK, state=replace(PUCK.state, high={"v": 0.6}))
    controller = ft.learn(problem, system := puck(problem), trials=2)
    assert miss(controller, system) < 0.05
    assert 0.4 < system.truth[:, 1].max() < 0.6


def test_no_trial_passes_the_greatest_rate():
    problem = replace(PUCK, action=ft.Space(["u"], low=-2, high=2, max_rate=2))
    learner = ft.Learner(problem)
    assert miss(learner.learn(puck(problem), trials=3)) < 0.05
    changes = [np.abs(np.diff(trial.actions[:, 0], prepend=0)).max() for trial in learner.trials]
    assert 0.19 < max(changes) <= 0.2


def test_a_measured_disturbance_is_met_before_it_shows():
    state = ft.Space(["x", "v", "wind"], rates={"x": "v"})
    problem = replace(PUCK, state=state, disturbances=["wind"])

    def windy(gusts):
        system = Simulation(problem, lambda s, u: [*slide(s, u + s[2]), gusts(s)], 0, noise=0.002)
        return system

    learner = ft.Learner(problem)
    rng = np.random.default_rng(0)
    controller = learner.learn(windy(lambda s: rng.normal(0, 4) - s[2]), trials=2)
    calm = windy(lambda s: 0).run(controller).states[-1]
    before = controller(calm)
    assert (controller(np.add(calm, [0, 0, 0.5])) - before).item() < -0.15
