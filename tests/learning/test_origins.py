"""A stored policy is used only for the trials and the problem that it was made from."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from toys import PUCK, explored, puck, told

import fewtries as ft
from fewtries.learning.origins import function_digests
from fewtries.learning.run import Run

OLD = Path(__file__).with_name("format-1")
FIRST, SECOND, THIRD = (explored(seed=seed) for seed in range(3))


def solved(learner):
    """Store a ready policy as that of all the learner's trials, to save a search."""
    kept = tuple(record.number for record in learner.history)
    learner._run.add_solution(replace(Run.read(OLD).solutions[2], trials=kept))
    return learner


def has_policy(learner):
    return learner._solution() is not None


def test_a_mended_trial_in_a_deleted_ones_place_gets_a_policy_of_its_own(tmp_path):
    solved(told(ft.Trial(57 * FIRST.states, FIRST.actions), directory=tmp_path))
    assert has_policy(ft.Learner(PUCK, directory=tmp_path))
    (tmp_path / "trial-0001.npz").unlink()
    assert told(FIRST, directory=tmp_path).forecast == told(FIRST).forecast


def test_an_old_runs_policy_is_not_used_for_a_trial_that_came_after_it(tmp_path):
    shutil.copytree(OLD, run := tmp_path / "run")
    (run / "trial-0002.npz").unlink()
    assert has_policy(ft.Learner(PUCK, directory=run))
    assert not has_policy(told(THIRD, directory=run))
    assert not has_policy(ft.Learner(PUCK, directory=run))


def test_an_edited_trial_or_manifest_ends_the_policys_use(tmp_path):
    solved(told(FIRST, directory=(run := tmp_path / "run")))
    shutil.copytree(run, other := tmp_path / "other")
    np.savez(path := run / "trial-0001.npz", **{**np.load(path), "actions": -FIRST.actions})
    assert not has_policy(ft.Learner(PUCK, directory=run))
    manifest = json.loads((other / "manifest.json").read_text())
    manifest["cost"][0]["target"]["x"] = -1.0
    (other / "manifest.json").write_text(json.dumps(manifest))
    assert not has_policy(ft.tasks.reopen(other).learner())


def shot(gain):
    launch = ft.Shot(lambda goals, action: {"v": gain * action[0]}, falls={"v": 0})
    return {"problem": replace(PUCK, shot=launch)}


def far_cost(k):
    return {"problem": replace(PUCK, cost=lambda s, a: s[0] ** 2 + jnp.maximum(s[1] - 1e3 * k, 0))}


def table_cost(k):
    grid, table = jnp.arange(5000.0), jnp.zeros(5000).at[4000].set(k)
    return {"problem": replace(PUCK, cost=lambda s, a: jnp.interp(s[0], grid, table))}


@pytest.mark.parametrize(
    ("role", "options"),
    [
        ("cost", far_cost),
        ("cost", table_cost),
        ("basis", lambda k: {"recipe": ft.Recipe(basis=lambda s, a: [jnp.sin(k * s[0])])}),
        ("nominal", lambda k: {"recipe": ft.Recipe(nominal=lambda s, a: (1 + 1e-9 * k) * s)}),
        ("launch", shot),
    ],
)
def test_a_policy_is_used_only_while_its_functions_are_the_same(tmp_path, caplog, role, options):
    solved(told(FIRST, directory=tmp_path, **options(2)))
    assert not has_policy(told(directory=tmp_path, **options(3)))
    assert f"The {role} changed after policy 1" in caplog.text
    assert has_policy(told(directory=tmp_path, **options(2)))


def test_a_function_is_the_same_in_another_process():
    code = (
        "import fewtries as ft; from fewtries.learning.origins import function_digests as digests\n"
        "print(digests(ft.tasks.load('toss').problem, ft.Recipe()))"
    )
    there = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert there.strip() == str(function_digests(ft.tasks.load("toss").problem, ft.Recipe()))


def test_a_function_whose_variable_has_changed_is_compiled_anew():
    weight = [1.0]
    problem = replace(PUCK, cost=lambda state, action: weight[0] * state[0] ** 2)
    before, weight[0] = ft.Learner(problem).score(FIRST), 2.0
    assert ft.Learner(problem).score(FIRST) == pytest.approx(2 * before)


def test_tests_belong_to_the_policy_that_ran_them(tmp_path):
    learner = solved(told(FIRST, directory=tmp_path))
    learner.tell(SECOND)
    solved(learner).keep_tests([SECOND])
    learner.keep_tests([THIRD], policy=1)
    assert (learner.policies, learner.tests) == ({1: (1,), 2: (1, 2)}, [SECOND])
    (tmp_path / "policy-0002.npz").unlink()
    assert not solved(ft.Learner(PUCK, directory=tmp_path)).tests
    learner.drop(2)
    assert learner.tests == [THIRD]


def test_a_policy_that_was_taken_over_is_never_served():
    source = solved(told(FIRST))
    learner = ft.Learner(replace(PUCK, cost=ft.costs.Saturating({"x": -1}, 1))).take_over(source)
    with pytest.raises(ft.InputError, match="learned no policy 1"):
        learner.controller(policy=1)
    learner.drop(1)
    with pytest.raises(ft.InputError, match="nothing to learn from"):
        learner.controller()


def test_a_run_with_a_safe_first_trial_never_explores_at_random(tmp_path):
    ft.Learner(PUCK, directory=tmp_path, explore=lambda state: 0.1)
    with pytest.raises(ft.InputError, match="controller of your own"):
        ft.tasks.reopen(tmp_path).learner().ask()


class Drag:
    def __init__(self, factor):
        self.factor = factor

    def fit(self, problem, trials):
        return lambda state, action: state * self.factor


def test_a_policy_is_not_served_once_a_users_model_has_changed(tmp_path):
    def opened(factor):
        return ft.Learner(PUCK, directory=tmp_path, recipe=ft.Recipe(model=Drag(factor)))

    with opened(0.9) as learner:
        learner.learn(puck(), trials=1)
    assert [opened(factor).searched for factor in (0.9, 0.8)] == [True, False]
