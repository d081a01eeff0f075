"""Each format gives the actions that the controller gives in Python, for each kind of law."""

import shutil
from dataclasses import replace
from pathlib import Path
from shutil import which

import jax
import numpy as np
import pytest
from exported import FORMATS, exported
from toys import PUCK, explored, slide

import fewtries as ft
from fewtries.core import Encoder, Memory
from fewtries.exporting.lowering import lower
from fewtries.policies import NETWORKS, Policy
from fewtries.policies.custom import Custom
from fewtries.policies.refined import Refined

pytestmark = pytest.mark.skipif(not which("gcc"), reason="there is no C compiler")

# It has a delay, a hidden speed, a goal, a limit and a max_rate.
TROUBLED = ft.Problem(
    state=ft.Space(["x", "aim"], low={"x": -3}, high={"x": 3}),
    action=ft.Space(["u"], low=-2, high=2, max_rate=15),
    dt=0.1,
    duration=6.0,
    cost=ft.costs.Saturating({"x": "aim"}, 0.5),
    goals={"aim": ft.Range(0.5, 1)},
)


def rig():
    return ft.systems.Rig(TROUBLED, slide, hidden=["v"], latency=0.2, noise=0.002)


@pytest.fixture(scope="module")
def tracking():
    controller = ft.learn(TROUBLED, rig(), trials=2)
    return controller, rig().run(controller).states[:-1]


def compare(controller, states, folder):
    """Step by step, and returns where the guard acted."""
    states, space = np.float32(states), controller.problem.action
    low, high = np.array([space.low, space.high])
    controller.reset()
    wanted, guarded = zip(*[(controller(x), controller.guarding) for x in states], strict=True)
    assert np.ptp(wanted) > 0.01
    for format in FORMATS:
        step = exported(controller, format, folder)
        actions, said = zip(*[(step(x), step.guarding) for x in states], strict=True)
        actions = np.array(actions, float)
        assert np.abs((actions - wanted) / (high - low)).max() < 1e-5, format
        assert said == guarded
        assert np.all((low <= actions) & (actions <= high))
        changes = np.abs(np.diff(actions, axis=0))
        assert np.all(changes <= np.array(space.max_rate) * controller.problem.dt)
    return np.flatnonzero(guarded).tolist()


def test_a_tracker_is_matched_through_a_wild_reading_and_its_guard(tracking, tmp_path):
    controller, states = tracking[0], tracking[1].copy()
    states[4, 0] = -9999  # It ignores one such reading, and gives up at the second in a row.
    states[20:26, 0] = 500
    states[40:, 1] = 0.6
    guarded = compare(controller, states, tmp_path)
    assert guarded and set(guarded) <= set(range(21, 28))


@pytest.mark.parametrize("format", FORMATS)
def test_an_exported_tracker_reaches_its_goal_past_lost_readings(tracking, format, tmp_path):
    step, system = exported(tracking[0], format, tmp_path), rig()
    lost = iter(np.where(np.arange(TROUBLED.steps) == 8, np.nan, 0))
    states = system.run(lambda state: step(state + next(lost))).states
    assert states[-1, 0] == pytest.approx(states[-1, 1], abs=0.05)


def test_a_table_that_is_used_three_ways_is_written_once(tracking):
    law, forms = tracking[0].law, tracking[0].policy.entrances.forms
    tables = lower(law.act, law.size, 2).tables.values()
    assert sum(np.isin(forms, table).all() for table in tables) == 1


def test_a_network_on_a_trackers_estimate_is_matched(tracking, tmp_path):
    tracker, rng = tracking[0].policy, np.random.default_rng(0)
    seen = rng.normal(size=(len(tracker.turns) - len(tracker.observer.gate), 50))
    network = Policy(
        Encoder.fit(seen, ()), NETWORKS["rbf"].random(rng, seen, 1, 8), Memory.of(PUCK)
    )
    compare(ft.Controller(TROUBLED, Refined(tracker, network)), tracking[1], tmp_path)


def test_an_explorer_is_matched_while_it_keeps_from_the_limits(tmp_path):
    problem = replace(TROUBLED, state=ft.Space(["x", "aim"], low={"x": -0.2}, high={"x": 0.2}))
    explorer = ft.Learner(problem).ask()
    trial = rig().run(explorer)
    assert np.abs(trial.actions / 2 - explorer.policy.actions).max() > 0.2
    compare(explorer, trial.states[:-1], tmp_path)


class Gated:
    """A user's network."""

    def init(self, rng, features, actions):
        return {"in": rng.normal(size=(5, features)), "out": rng.normal(size=(actions, 5))}

    def __call__(self, parameters, features):
        hidden = parameters["in"] @ features
        return parameters["out"] @ (jax.nn.relu(hidden) * jax.nn.softmax(hidden))


@pytest.mark.parametrize(
    ("name", "squash"),
    [("rbf", "tanh"), ("pure-rbf", "sine"), ("linear", "clip"), ("mlp", "tanh"), ("own", "tanh")],
)
def test_a_network_is_matched_with_its_filter_and_its_queue(name, squash, tmp_path):
    state, action = ft.Space(["x", "turn"], angles=["turn"]), ft.Space(["a", "b"], low=-1, high=3)
    problem, rng = replace(PUCK, state=state, action=action), np.random.default_rng(0)
    memory = replace(Memory.of(problem, (0, 1), delay=2), blend=np.array([[0.5], [0.8]]))
    encoder = Encoder.fit(seen := rng.normal(0, 3, (8, 50)), (1,))
    network = (
        Custom.random(Gated(), rng, 9, 2)
        if name == "own"
        else NETWORKS[name].random(rng, encoder(seen), 2, 20)
    )
    states = np.cumsum(rng.normal(0, 0.2, (40, 2)), axis=0)
    states[:, 1] %= 2 * np.pi
    compare(ft.Controller(problem, Policy(encoder, network, memory, squash)), states, tmp_path)


class Integrating:
    """What a user's own search might return."""

    size = 1

    def act(self, memory, state):
        error = 1 - state[..., :1]
        return error - state[..., 1:] + 0.02 * memory, memory + error


def test_any_object_with_a_size_and_act_is_matched(tmp_path):
    compare(ft.Controller(PUCK, Integrating()), explored().states, tmp_path)


def stored(name, folder):
    run = shutil.copytree(Path(__file__).parents[1] / "learning" / name, folder / "run")
    with ft.tasks.reopen(run) as job:
        return job.learner().controller(), job.learner().trials[-1].states


@pytest.mark.parametrize("name", ["format-1", "format-1-path"])
def test_a_policy_stored_in_format_1_is_matched(name, tmp_path):
    compare(*stored(name, tmp_path), tmp_path)


def test_a_stored_shot_is_matched_and_a_target_out_of_reach_gets_the_safe_action(tmp_path):
    controller = stored("format-1-shot", tmp_path)[0]
    ends = np.array([(goal.low, goal.high) for goal in controller.problem.goals.values()]).T
    compare(controller, [*ends, ends.mean(axis=0)], tmp_path)
    space = controller.problem.action
    for format in FORMATS:
        step = exported(controller, format, tmp_path)
        assert step(ends[1] + [0.01, 0]) == pytest.approx(np.clip(0, space.low, space.high))
        assert step.guarding


@pytest.mark.parametrize("format", FORMATS)
def test_a_shot_without_goals_ignores_one_number(format, tmp_path):
    problem = replace(PUCK, shot=ft.Shot(lambda goals, action: {"v": action[0]}, falls={"v": 0}))
    seen, rng = np.zeros((0, 9)), np.random.default_rng(0)
    network = NETWORKS["rbf"].random(rng, seen, 1, 4)
    learned = ft.Controller(problem, Policy(Encoder.fit(seen, ()), network, Memory.of(problem)))
    for controller in (ft.Learner(problem).ask(), learned):
        assert exported(controller, format, tmp_path)([7.0]) == pytest.approx(controller())
