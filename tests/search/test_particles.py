from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from toys import explored

import fewtries as ft
from benchmarks.probes import brief
from benchmarks.realistic import REALISTIC
from benchmarks.systems import SYSTEMS
from fewtries.policies import Controller, Dropout
from fewtries.policies.networks import PureRBF
from fewtries.search.dropout import Schedule
from fewtries.search.particles import Wiring, pull_back, rollout
from fewtries.trees import cast, flatten, stack, take, unflatten

ARM, ENCODERS = SYSTEMS["arm"], REALISTIC["positions_only"]
PHYSICS = {
    "basis": lambda s, a: jnp.sin(s[:2]) * a,
    "nominal": lambda s, a: s + 0.01 * s[::-1] * a[0],
}
CASES = {
    "default": (ARM, {}, {}),
    "linear": (ARM, {}, {"policy": "linear"}),
    "mlp": (ARM, {"delay": 1}, {"policy": "mlp"}),
    "dropout": (ARM, {}, {"policy": "pure-rbf", "search": "dropout"}),
    "physics": (ARM, {}, PHYSICS),
    "memory": (ENCODERS, {"delay": 2, "positions": ["x", "theta"]}, {}),
}


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def setting(case, precision="float64"):
    task, changes, parts = CASES[case]
    problem = replace(task.problem, duration=12 * task.problem.dt, **changes)
    trials = [explored(task.problem, task.system(), seed) for seed in (0, 1)]
    given = brief(
        ft.Recipe(units=6, precision=precision, **{"search": "race", **parts}), problem, trials
    )
    members = [given.newcomer() for _ in range(2)]
    policies = stack(members)
    policies = replace(policies, network=cast(policies.network, precision))
    scenarios = given.scenarios(8, lasting=case != "dropout")
    keys = given.rng.integers(2**32, size=(12, 8), dtype=np.uint32) if case == "dropout" else None
    return (
        given.dynamics.astype(precision),
        policies,
        scenarios.starts,
        replace(scenarios.noise, dropout=keys),
    )


def loss(states, efforts):
    return jnp.sum(jnp.cos(states[:, 0]) * states[:, 3]) + jnp.sum(efforts**2)


def gradient(dynamics, policies, first, noise, limit=np.inf, loss=loss):
    wiring = Wiring.of(dynamics)

    @jax.jit
    def compiled(dynamics, policies):
        paths = rollout(dynamics, policies, first, noise, 0.25)
        slopes = jax.grad(loss, (0, 1))(paths.states, paths.efforts)
        return pull_back(wiring, policies, paths, slopes, limit, dropout=(noise.dropout, 0.25))

    return flatten(compiled(dynamics, policies))


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_agrees_with_autodiff_and_finite_differences(case):
    dynamics, policies, first, noise = arguments = setting(case)

    @jax.jit
    def total(vector, dynamics=dynamics, policies=policies):
        changed = replace(policies, network=unflatten(vector, policies.network))
        paths = rollout(*jax.device_put((dynamics, changed)), first, noise, 0.25)
        return loss(paths.states, paths.efforts)

    ours, at = gradient(*arguments), flatten(policies.network)
    np.testing.assert_allclose(ours, jax.grad(total)(at), atol=1e-7 * np.abs(ours).max())
    for direction in np.random.default_rng(1).normal(size=(3, len(at))):
        difference = (total(at + 1e-6 * direction) - total(at - 1e-6 * direction)) / 2e-6
        assert ours @ direction == pytest.approx(float(difference), rel=1e-4)


@pytest.mark.parametrize("case", ["default", "dropout"])
def test_float32_rollouts_and_gradients_agree_with_float64(case):
    single, double = setting(case, "float32"), setting(case)
    paths = [jax.jit(rollout)(*arguments) for arguments in (single, double)]
    assert paths[0].efforts.dtype == np.float32
    assert np.abs((paths[0].states - paths[1].states) / double[0].encoder.scale).max() < 0.01
    gradients = gradient(*single), gradient(*double)
    assert np.linalg.norm(gradients[0] - gradients[1]) < 0.01 * np.linalg.norm(gradients[1])


def test_clipping_shrinks_the_gradient():
    given = setting("default")
    clipped, whole = (gradient(*given, limit, lambda s, e: loss(s, 0 * e)) for limit in (0.1, 1e9))
    assert np.linalg.norm(clipped) < np.linalg.norm(whole) / 2


@pytest.mark.parametrize("case", ["default", "memory"])
def test_the_controller_acts_as_the_simulated_policy_did(case):
    dynamics, policies, first, noise = setting(case)
    noise.sensor[0], problem = 0, CASES[case][0].problem
    paths = jax.jit(rollout)(dynamics, policies, first, noise)
    before = np.concatenate([first[None], paths.states[:-1]])[:, : len(problem.state)]
    controller = Controller(problem, take(policies, 1))
    actions = np.array(
        [controller(x) for x in (before + noise.sensor[:, : before.shape[1]])[..., -1]]
    )
    np.testing.assert_allclose(
        problem.action.normalise(actions.T).T, paths.efforts[..., -1], atol=1e-7
    )


def test_dropout_drops_its_share_of_units_independently_and_keeps_the_mean():
    network = PureRBF(np.zeros((40, 1)), np.zeros(1), np.eye(40))
    keys = np.random.default_rng(0).integers(2**32, size=20_000, dtype=np.uint32)
    outputs, _ = network.bind()(np.zeros((1, len(keys))), Dropout(keys, np.array(0.25)))
    np.testing.assert_allclose(np.mean(outputs == 0, axis=1), 0.25, atol=0.015)
    np.testing.assert_allclose(outputs.mean(axis=1), 1, atol=0.02)
    np.testing.assert_allclose(np.corrcoef(outputs), np.eye(40), atol=0.04)


def test_the_schedule_waits_while_the_cost_falls_and_then_follows_table_1_1():
    schedule, rng, seen = Schedule(), np.random.default_rng(0), []
    for change in rng.normal(-1, 1, 1000):
        schedule.observe(change)
    assert (schedule.dropout, schedule.rate) == (0.25, 0.01)
    for change in np.diff(rng.normal(size=5000)):
        schedule.observe(change)
        seen.append((schedule.dropout, schedule.rate, schedule.finished))
    expected = [(0.25, 0.01, False), (0.125, 0.005, False), (0, 0.0025, False), (0, 0.0025, True)]
    assert list(dict.fromkeys(seen)) == expected
