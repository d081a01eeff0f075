import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewtries.robots import panda, strokes, throws
from fewtries.scenes import panda as arm

MODEL = mujoco.MjModel.from_xml_string(
    f'<mujoco><compiler angle="radian"/><default>{arm.DEFAULTS}</default>'
    f"<worldbody>{arm.bodies()}</worldbody></mujoco>"
)


def hands(angles):
    """By MuJoCo's kinematics, and not ours."""
    data, places = mujoco.MjData(MODEL), []
    for data.qpos[:7] in angles:
        mujoco.mj_kinematics(MODEL, data)
        places.append(data.site("grip").xpos.copy())
    return np.array(places)


@given(
    st.floats(-2, 2),
    st.floats(-3.2, 3.2),
    st.sampled_from(list(throws.PATHS)),
    st.sampled_from(list(throws.MOUNTS)),
)
def test_a_throw_is_refused_or_keeps_every_limit_and_releases_as_asked(speed, yaw, path, mount):
    try:
        throw = throws.plan(speed, yaw, path, mount)
    except ValueError:
        assert not (-0.3 <= speed <= throws.MOUNTS[mount].top_speed and abs(yaw) < 2.8)
        return
    angles = np.pad(throw.angles, [(3, 3), (0, 0)], "edge")
    places = hands(angles)
    assert np.all((angles >= panda.LOWEST) & (angles <= panda.HIGHEST))
    for order, name in enumerate(["speed", "acceleration", "jerk"], 1):
        joints, hand = (np.diff(x, order, axis=0) * 1000**order for x in (angles, places))
        assert np.all(np.abs(joints) <= panda.JOINT_LIMITS[name])
        assert np.linalg.norm(hand, axis=1).max() <= panda.HAND_LIMITS[name]
    at, heading = throw.release + 3, np.array([np.cos(yaw), np.sin(yaw), 0])
    assert places[at] == pytest.approx(
        throws.RADIUS * heading + [0, 0, throws.MOUNTS[mount].height], abs=1e-6
    )
    wanted = speed * (heading + np.array([0, 0, 1])) / np.sqrt(2)
    assert (places[at + 1] - places[at - 1]) * 500 == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("path", throws.PATHS)
@pytest.mark.parametrize(("mount", "room"), [("pedestal", 0.25), ("table", 0)])
def test_every_speed_that_a_policy_may_ask_for_can_be_thrown(path, mount, room):
    speeds = np.linspace(-0.3, throws.MOUNTS[mount].top_speed, 40)
    assert max(throws.plan(speed, 0.73, path, mount).dip for speed in speeds) <= room


def test_each_arm_is_checked_against_its_own_limits():
    brisk, near = throws.plan(1.45, 0).angles, np.array([[0, 0, 0, -2, 0, 2, 0]] * 2, float)
    with pytest.raises(ValueError, match=r"acceleration to 139\.\d% of the FR3's"):
        panda.check(brisk, "It", "", [panda.FR3])
    near[:, 0] = 1.5, 2.73  # in range, but an FR3 must be slower this near to its end
    fast = strokes.Stroke(*near, seconds=0.7, ramp=0.2).angles
    assert max(panda.loads(fast, panda.PANDA).values()) < 1
    with pytest.raises(ValueError, match="earliest stop"):
        panda.check(fast, "It", "", [panda.FR3])


@pytest.mark.parametrize(("mount", "room"), [("pedestal", 0.14), ("table", 0)])
def test_every_throw_has_a_stroke_for_both_arms_with_the_same_release(mount, room):
    for speed in [0, *np.linspace(-0.3, throws.MOUNTS[mount].top_speed, 15)]:
        planned = throws.plan(speed, -0.73, mount=mount)
        throw = strokes.throwing(planned)[1]
        ours, theirs = (t.angles[t.release : t.release + 2] for t in (throw, planned))
        assert ours == pytest.approx(theirs, abs=1e-5) and throw.dip < room


def test_a_way_to_the_start_that_passes_through_the_table_is_refused():
    pose, start = (
        panda.reach(np.array(r), np.array(0.04), t, 0) for r, t in [(0.35, -0.5), (0.7, 0.5)]
    )
    with pytest.raises(ValueError, match="dips"):
        strokes.approach(pose, start, free_below=0)
    assert strokes.approach(pose, start, free_below=0.3).angles[-1] == pytest.approx(start)


def test_our_torques_bound_those_of_mujocos_rigid_bodies():
    angles, data = throws.plan(1.45, 0).angles, mujoco.MjData(MODEL)
    speeds = np.gradient(angles, 0.001, axis=0)
    theirs = np.zeros((len(angles), MODEL.nv))
    for i, rates in enumerate(np.gradient(speeds, 0.001, axis=0)):
        data.qpos[:7], data.qvel[:7] = angles[i], speeds[i]
        mujoco.mj_forward(MODEL, data)
        data.qacc[:] = [*rates, 0, 0]
        mujoco.mj_rne(MODEL, data, 1, theirs[i])
    assert np.abs(panda.torques(angles) - theirs[:, :7]).max() < 4
    assert np.all(np.abs(theirs[:, :7]) < panda.TORQUE)
