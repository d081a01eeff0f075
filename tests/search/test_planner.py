from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from toys import explored

import fewtries as ft
from benchmarks.learning import EXAMPLES, balanced_share, retargeted_share, trials_needed
from benchmarks.probes import brief
from benchmarks.variants import needed
from fewtries.learning.recipes import numerics
from fewtries.search import following, planner


def test_a_plan_obeys_the_system_and_its_last_gains_are_scipys_lqr():
    task = ft.tasks.load("cartpole")
    system = task.system()
    with numerics():
        terms, (plan, *_) = planner.plan(
            brief(ft.Recipe(), task.problem, [explored(task.problem, system)])
        )
    true = [
        system._step(row, 10 * effort) for row, effort in zip(plan.rows, plan.efforts, strict=True)
    ]
    assert np.abs(true - plan.after).max() < 0.15
    held = replace(plan, slopes=plan.slopes[[55] * 300], outputs=plan.outputs[[55] * 300] * 0)
    a, b = plan.slopes[55, :, :4], plan.slopes[55, :, 4:] / plan.reach
    q, r = np.diag(following.FIRMNESS / terms.scale**2 + [1 / 0.49, 0, 1, 0]), np.eye(1) / 1.01
    value = solve_discrete_are(a, b, q, r)
    wanted = -np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a)
    assert following._feedback(terms, held, 300, 1)[0] == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "trials"),
    [
        ("furuta", 2),
        ("pendubot", 4),
        ("double-cartpole", 8),
        ("panda-reach", 6),
        (EXAMPLES / "mountain-car.toml", 3),
    ],
)
def test_the_defaults_solve_each_harder_system(name, trials):
    task = ft.tasks.load(name)
    learner, system, best = ft.Learner(task.problem), task.system(), 0
    while best < 0.9 and len(learner.trials) < trials:
        learner.learn(system, len(learner.trials) + 1)
        best = ft.tasks.evaluate(task, learner, system, 10)["success_rate"]
    assert best >= 0.9


def test_a_planned_policy_is_stored_and_holds_past_the_trials_end(tmp_path):
    task = ft.tasks.load("cartpole")
    ft.learn(task.problem, task.system(), trials=2, directory=tmp_path)
    controller = ft.Learner(task.problem, directory=tmp_path).controller()
    longer = replace(task.problem, duration=12)
    system = task.make_system(longer)
    for _ in range(2):  # It has no memory, so it needs no reset.
        system.run(lambda state: controller(state))
        assert controller.policy.squash == "clip" and task.success(longer, system.truth)


@pytest.mark.parametrize("seed", [0, 4, 7])
def test_a_drawn_variant_is_solved(seed):
    assert needed(seed)[1] <= 3


def test_a_quick_path_to_the_old_target_loses_to_a_slow_one_to_the_new():
    assert retargeted_share(seed=1) == 1


def test_a_quick_path_that_ends_a_little_off_is_mended():
    assert trials_needed(ft.tasks.load("pendubot"), 3, seed=5) <= 3


def test_a_path_holds_a_slow_state_long_after_the_trials_end():
    assert balanced_share(seed=502) == 1
