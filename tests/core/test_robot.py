"""A robot's file, against MuJoCo's own answers."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from robot_files import ARM, DRONE, MOTORS, SERVOS, URDF, flying, reaching, written
from scipy.spatial.transform import Rotation

import fewtries as ft
from fewtries.core import quaternions
from fewtries.identification.floating import Floating
from fewtries.learning.recipes import numerics
from fewtries.learning.records import describe, problem_of
from fewtries.models.rigid_body import Forcing, RigidBodies, State

FINGER = """<body name="finger" pos="0.3 0 0"><joint name="d" type="slide" axis="1 0 1"/>
<geom fromto="0 0 0 0.1 0 0" mass="0.3"/></body>"""
TIED = '<equality><joint joint1="d" joint2="c" polycoef="0.01 0.05 0 0 0"/></equality>'


def in_mujoco(text):
    text = text.replace('<geom type="mesh" mesh="shell"/>', "")
    model = mujoco.MjModel.from_xml_string(
        text.replace('<mesh name="shell" file="missing.stl"/>', "")
    )
    model.opt.timestep, model.opt.disableflags = 1e-4, mujoco.mjtDisableBit.mjDSBL_CONTACT
    return model, mujoco.MjData(model)


def mass_matrix(model, data):
    rows = np.zeros((model.nv, model.nv))
    for row, unit in zip(rows, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return rows


@pytest.mark.parametrize("tie", ["", TIED])
@pytest.mark.parametrize("seed", range(3))
def test_poses_inertia_and_forces_are_mujocos_with_a_locked_or_a_geared_joint(tmp_path, tie, seed):
    problem, rng = reaching(tmp_path, MOTORS + tie, FINGER), np.random.default_rng(seed)
    (model, data), (q, v) = in_mujoco(ARM.format(more=FINGER, rest="")), rng.normal(size=(2, 3))
    gearing = np.c_[np.eye(3), [0, 0, 0.05 * bool(tie)]]
    data.qpos, data.qvel = q @ gearing + [0, 0, 0, 0.01 * bool(tie)], v @ gearing
    mujoco.mj_forward(model, data)
    bodies, file = RigidBodies.of(problem.assembly)
    motion, pose = bodies.tree.motion(q, v), problem.pose("hand", [*q, *v])
    assert np.allclose(bodies.inertia(file, motion), gearing @ mass_matrix(model, data) @ gearing.T)
    assert np.allclose(bodies.resistance(file, motion, q), gearing @ data.qfrc_bias)
    assert np.allclose(pose[:3], data.site("hand").xpos)
    assert np.allclose(quaternions.rotation(pose[3:]).ravel(), data.site("hand").xmat)
    assert np.allclose(problem.pose("finger", [*q, *v])[:3], data.body("finger").xpos)


@pytest.mark.parametrize("actuators", [MOTORS, SERVOS])
def test_a_step_is_mujocos_under_motors_and_under_stiff_servos(tmp_path, actuators):
    bodies, file = RigidBodies.of(reaching(tmp_path, actuators).assembly)
    model, data = in_mujoco(ARM.format(more="", rest=actuators))
    first = State(np.array([0.3, -0.5, 1.0]), np.array([1.0, -0.5, 0.8]))
    data.qpos, data.qvel, data.ctrl = first.q, first.v, first.q + 0.03
    mujoco.mj_step(model, data, 200)
    after = bodies.advanced(file, first, Forcing(first.q + 0.03, 0, 0, np.ones(3)), 0.02, True)
    assert np.allclose(after.q, data.qpos, atol=3e-4)
    assert np.allclose(after.v, data.qvel, atol=0.03 * np.abs(data.qvel - first.v).max())


def test_the_regressors_give_the_forces(tmp_path):
    bodies, file = RigidBodies.of(reaching(tmp_path).assembly)
    motion = bodies.tree.motion(*np.random.default_rng(0).normal(size=(3, 3)))
    (of_moments, of_weights), weights = (
        bodies.tree.regressors(motion),
        bodies.gravity * file.loads[:, None],
    )
    summed = np.tensordot(of_moments, file.moments, 3) + np.tensordot(of_weights, weights, 3)
    assert np.allclose(summed, bodies.tree.forces(motion, file.moments, weights))


def test_a_floating_base_with_thrusters_moves_as_in_mujoco(tmp_path):
    (model, data), rng = in_mujoco(DRONE), np.random.default_rng(0)
    state, action = rng.normal(size=13), rng.uniform(-0.3, 0.3, 4)
    state[3:7] /= np.linalg.norm(state[3:7])
    data.qpos, data.qvel, data.ctrl = state[:7], state[7:], 2 + 2 * action
    mujoco.mj_step(model, data, 400)
    with numerics():
        change = Floating.of(flying(tmp_path))(state[:, None], action[:, None])[1]
    assert np.allclose(state + change[:, 0], [*data.qpos, *data.qvel], atol=0.02)


def test_a_urdf_gives_its_limits_and_a_motor_for_each_joint_though_its_mesh_is_missing(tmp_path):
    state, action = ft.Space(["elbow", "shoulder"]), ft.Space(["shoulder", "elbow"], low=-5, high=5)
    cost, path = ft.costs.Saturating({"tool.x": 0.3}, 0.1), written(tmp_path, URDF, "two.urdf")
    problem = ft.Problem(state, action, 0.02, 1, cost, robot=path)
    assert problem.action.names == ("shoulder_cmd", "elbow_cmd")
    assert [(j.effort, j.speed, j.range) for j in problem.robot.joints] == [
        (15, 4, (-2, 2)),
        (6, 4, (-2.5, 2.5)),
    ]
    assert np.allclose(problem.pose("tool", [np.pi / 2, 0])[:3], [0.3, 0, -0.25])
    assert problem_of(describe(problem)).robot == problem.robot


@pytest.mark.parametrize(
    ("more", "rest", "named"),
    [
        (FINGER.replace('type="slide" axis="1 0 1"', 'type="ball"'), MOTORS, "ball joint 'd'"),
        (
            "",
            MOTORS + '<equality><connect name="loop" body1="fore" anchor="0 0 0"/></equality>',
            "'loop'",
        ),
        (
            "",
            MOTORS.replace('<motor name="tc"', '<general dyntype="integrator" name="tc"'),
            "'tc'.*integrator",
        ),
        ("", MOTORS.replace('"tc"', '"other"'), "'tc'.*other"),
        ('<body><geom type="mesh" mesh="shell"/></body>', MOTORS, "needs an <inertial>"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, more, rest, named):
    with pytest.raises(ft.InputError, match=named):
        reaching(tmp_path, text=ARM.format(more=more, rest=rest))


def test_unknown_files_joints_and_sites_are_named(tmp_path):
    problem = reaching(tmp_path)
    for changes, named in [
        ({"robot": tmp_path / "none.xml"}, "no robot's file"),
        ({"robot": written(tmp_path, "a, b", "text.xml")}, "cannot be read"),
        ({"state": ft.Space(["x"]), "start": None}, "joints: a, b, c"),
        ({"cost": ft.costs.Saturating({"hnad.x": 0}, 1)}, "hand"),
    ]:
        with pytest.raises(ft.InputError, match=named):
            replace(problem, **changes)


def test_quaternions_multiply_and_rotate_as_scipys():
    a, b = Rotation.random(2, rng=np.random.default_rng(0))
    q, p = (each.as_quat(scalar_first=True) for each in (a, b))
    assert np.allclose(quaternions.rotation(quaternions.product(q, p)), (a * b).as_matrix())
    assert np.allclose(quaternions.rotation(quaternions.turn(a.as_rotvec())), a.as_matrix())


@pytest.mark.parametrize("groups", [["qw", "qx", "qy", "qz"], [["qw", "qx", "qy"]], [["qw"] * 4]])
def test_a_quaternion_needs_four_names(groups):
    with pytest.raises(ft.InputError, match="quaternions"):
        ft.Space(["qw", "qx", "qy", "qz"], quaternions=groups)
