import json
import os

import cv2
import numpy as np
import pytest
from commands import fewtries

import fewtries as ft
from benchmarks import toss as benchmark
from fewtries.logs import write_table
from fewtries.robots import panda
from fewtries.tasks import toss
from fewtries.tasks.toss import thesis

TASK = ft.tasks.load("toss")


def hits(task, learner, system, trials=20):
    return ft.tasks.evaluate(task, learner, system, trials)["success_rate"]


@pytest.mark.parametrize(
    ("name", "throws"),
    [("toss", 3), ("toss-table-tennis", 8), ("toss-foam", 8), ("toss-heights", 5)],
)
def test_the_defaults_hit_where_the_formula_does_not(name, throws):
    task = ft.tasks.load(name)
    learner, system = ft.Learner(task.problem, 4), task.system(4)
    learner.learn(system, throws)
    assert hits(task, learner, system) >= 0.95
    assert benchmark.share(task, toss.formula(system.setup), system, 20, 0) < 0.8


def test_the_learner_sees_positions_alone_and_the_arm_tracks_its_throw():
    system = TASK.system()
    trial = system.run(lambda goals: np.array([1.45, 0]))
    assert np.isnan(trial.states[:, 3:6]).all()
    assert np.std(trial.states[5:, :3] - system.truth[100::20, :3]) == pytest.approx(0.001, rel=0.2)
    hands = [panda.grip(angles[-1500:-600]) for angles in (system.arm.angles, system.arm.wanted)]
    assert np.sqrt(np.mean(np.sum(np.subtract(*hands) ** 2, axis=1))) < 0.0013


def test_a_log_with_the_goals_and_the_action_is_a_robots_throw(tmp_path):
    system, goals, action = TASK.system(), np.array([0.3, 0.2]), np.array([0.9, 0.01])
    setup = system.setup
    positions = system.arm(setup.throw(goals, action), setup.target(goals))
    rows = [[0.02 * i, *place, *goals, *action] for i, place in enumerate(positions.tolist())]
    header = ["time", "x", "y", "z", "distance", "bearing", "speed", "yaw"]
    write_table(tmp_path / "robot.csv", header, rows)
    write_table(tmp_path / "hand.csv", header[:4], [row[:4] for row in rows])
    assert TASK.trials_in(tmp_path / "robot.csv") == [setup.trial(positions, goals, action)]
    assert TASK.trials_in(tmp_path / "hand.csv") == [setup.by_hand(positions)]


def test_a_line_fitted_to_the_formulas_misses_mends_it():
    system = TASK.system(4)
    trials = list(ft.tasks.tries(TASK, toss.formula(system.setup), system, 5))
    assert benchmark.share(TASK, toss.formula(system.setup, trials), system, 20, 1) >= 0.95


@pytest.mark.parametrize("first", ["dropped", "stuck", "good"])
def test_fumbles_bounces_and_lost_frames_do_not_spoil_the_model(first):
    system, learner = TASK.system(), ft.Learner(TASK.problem)
    setup, arm, goals = system.setup, system.arm, np.array([0.4, 0.2])

    def thrown(action, early=0):
        throw = setup.throw(goals, action)
        positions = arm(type(throw)(throw.angles, throw.release - early), setup.target(goals))
        return setup.trial(positions[early // 20 :], goals, action)

    good = [system.run(toss.formula(setup)) for _ in range(3)]
    gappy = good[0].states.copy()
    gappy[[8, 9, 10, 17], :3], gappy[21, 0] = np.nan, 0.9
    rim = thrown(toss.formula(setup)(goals))
    assert np.diff(arm.path[400:700, 2]).max() > 0  # It has bounced, well before the floor.
    stuck = setup.trial(
        np.random.default_rng(0).normal([0.6, 0, 1.4], 0.001, (51, 3)), goals, [1, 0]
    )
    trials = {"dropped": thrown(np.array([1.2, 0]), early=160), "stuck": stuck, "good": good[1]}
    for trial in [
        trials.pop(first),
        *trials.values(),
        rim,
        ft.Trial(gappy, good[0].actions),
        good[2],
    ]:
        learner.tell(trial)
    assert len(learner.model.release.kept) == 4
    assert hits(TASK, learner, system) == 1


def test_a_target_out_of_reach_is_refused_with_the_range():
    with pytest.raises(ValueError, match=r"reachable range is 0 to 0\.63 m"):
        toss.Toss(distance=1)
    with pytest.raises(ValueError, match=r"reachable range is 0 to 0\.5"):
        toss.formula(setup := toss.Toss())(setup.aim([1.5, 0, 0.1]))


def test_the_thesis_noise_models_move_the_aim_the_way_they_should():
    task, speeds = toss.task(thesis.SETUP), {}
    trial = task.system().run(toss.formula(thesis.SETUP))
    for release in ("overshoot", "none", "undershoot"):
        learner = ft.Learner(task.problem, recipe=ft.Recipe(release=release))
        learner.tell(trial)
        speeds[release] = learner.controller()([0.4, 0])[0]
    assert speeds["none"] == pytest.approx(toss.formula(thesis.SETUP)([0.4, 0])[0], rel=0.02)
    assert speeds["none"] / speeds["overshoot"] == pytest.approx(1.025, abs=0.01)
    assert speeds["none"] / speeds["undershoot"] == pytest.approx(0.975, abs=0.01)


def test_a_set_up_of_the_thesis_learns_from_one_throw():
    assert benchmark.setup(("line", "overshoot", True), seed=1, targets=10) >= 0.8


def test_the_commands_learn_test_and_film(tmp_path):
    fewtries("learn", "toss", "--trials", 3, "--seed", 2, "--out", tmp_path / "run")
    done = fewtries(
        "test", tmp_path / "run", "--trials", 1, "--video", tmp_path / "v.mp4", "--json"
    )
    assert json.loads(done.stdout)["success_rate"] == 1
    assert cv2.VideoCapture(str(tmp_path / "v.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 30


def test_without_gazebo_one_line_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("FEWTRIES_GAZEBO", str(tmp_path))
    assert "conda-forge gz-sim" in fewtries("learn", "toss-gazebo", status=2, cwd=tmp_path).stderr


@pytest.mark.skipif("FEWTRIES_GAZEBO" not in os.environ, reason="set FEWTRIES_GAZEBO to run it")
def test_the_same_learner_hits_in_gazebo():
    assert benchmark.measure("toss-gazebo", seed=0, targets=20)["hits after 8"] >= 0.95
