"""Reading an MJCF or a URDF file, by MuJoCo's compiler."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fewtries.core import quaternions
from fewtries.core.checks import InputError
from fewtries.core.extras import extra
from fewtries.core.robot import Body, Frame, Joint, Motor, Numbers, Robot

KINDS = ("free", "ball", "slide", "hinge")
"""MuJoCo's types of joint, by number."""


def read_robot(path: str | PathLike[str]) -> Robot:
    mujoco, path = extra("mujoco", "sim"), Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no robot's file {path}. Give the path of an MJCF or URDF file.")
    try:
        model = _compiled(mujoco, path)
        # MuJoCo drops a URDF's limits on speed.
        limits = ElementTree.parse(path).iterfind("joint/limit[@velocity]/..")
        speeds = {j.get("name"): float(j.findall("limit")[0].attrib["velocity"]) for j in limits}
    except (ValueError, ElementTree.ParseError) as error:
        raise InputError(
            f"{path} cannot be read as MJCF or URDF: {' '.join(str(error).split())}. A xacro file "
            f"must be expanded first, and a body whose mesh is missing needs an <inertial>."
        ) from None
    joints = _geared(mujoco, model, [_joint(model, k, speeds) for k in range(model.njnt)], path)
    motors = [_motor(mujoco, model, k) for k in range(model.nu)] or [
        Motor(joint.name, _plain(gears), range=(-joint.effort, joint.effort) * (joint.effort > 0))
        for joint, gears in zip(joints, np.eye(len(joints)), strict=True)
        if joint.kind in ("hinge", "slide") and not joint.leader
    ]
    sites = [
        Frame(site.name, int(site.bodyid[0]), _plain(site.pos), _plain(site.quat))
        for site in map(model.site, range(model.nsite))
    ]
    bodies = [_body(model, k) for k in range(model.nbody)]
    return Robot(*map(tuple, (bodies, joints, motors, sites)), _plain(model.opt.gravity))  # pyright: ignore[reportCallIssue, reportArgumentType]


def _compiled(mujoco: Any, path: Path) -> Any:
    """Without the meshes that give no mass, and all else that only draws, collides or senses."""
    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-9, 1e-12
    for geom in spec.geoms:
        body, geom.material = geom.parent, ""
        weightless = geom.mass == 0 or geom.density == 0 or body.name == "world"
        if geom.meshname and (body.explicitinertial or weightless):
            spec.delete(geom)
    for site in spec.sites:
        site.material = ""
    used = {geom.meshname for geom in spec.geoms}
    unused = [mesh for mesh in spec.meshes if (mesh.name or Path(mesh.file).stem) not in used]
    for part in (*unused, *spec.sensors, *spec.pairs, *spec.skins, *spec.materials, *spec.textures):
        spec.delete(part)
    return spec.compile()


def _plain(values: Any) -> Numbers:
    """Rounded, so that the same file gives the same numbers on any machine."""
    return tuple(round(float(f"{value:.10g}"), 14) for value in np.ravel(values))


def _body(model: Any, k: int) -> Body:
    body = model.body(k)
    axes = quaternions.rotation(np.array(body.iquat))
    place = int(body.parentid[0]), _plain(body.pos), _plain(body.quat)
    inertia = _plain(axes * body.inertia @ axes.T)
    mass, compensated = _plain([body.mass[0], model.body_gravcomp[k]])
    return Body(body.name, *place, mass, _plain(body.ipos), inertia, compensated)


def _joint(model: Any, k: int, speeds: dict[Any, float]) -> Joint:
    joint, dof, place = model.joint(k), model.jnt_dofadr[k], model.jnt_qposadr[k]
    limits = _plain(joint.range) * bool(joint.limited[0])
    zero = home = model.qpos0[place]
    if model.nkey:
        home = model.key_qpos[0, place]
    elif limits and abs(zero - np.mean(limits)) > 0.4 * np.ptp(limits):
        home = np.mean(limits)
    numbers = {
        "zero": zero,
        "home": home,
        "effort": np.abs(model.jnt_actfrcrange[k]).max() * model.jnt_actfrclimited[k],
        "speed": speeds.get(joint.name, 0),
        "armature": model.dof_armature[dof],
        "damping": model.dof_damping[dof],
        "friction": model.dof_frictionloss[dof],
        "stiffness": model.jnt_stiffness[k],
        "slack": model.qpos_spring[place],
    }
    name = joint.name or model.body(model.jnt_bodyid[k]).name or f"joint{k + 1}"
    place = int(model.jnt_bodyid[k]), KINDS[joint.type[0]], _plain(joint.axis), _plain(joint.pos)
    rounded: dict[str, Any] = dict(zip(numbers, _plain(list(numbers.values())), strict=True))
    return Joint(name, *place, range=limits, **rounded)


def _geared(mujoco: Any, model: Any, joints: list[Joint], path: Path) -> list[Joint]:
    """With the file's equalities. One that only ties a body to a marker in a viewer is left out."""
    for k in np.flatnonzero(model.eq_active0):
        kind, first, second = mujoco.mjtEq(model.eq_type[k]), model.eq_obj1id[k], model.eq_obj2id[k]
        of_bodies = model.eq_objtype[k] == mujoco.mjtObj.mjOBJ_BODY.value
        if of_bodies and model.body_mocapid[[first, second]].max() >= 0:
            continue
        if kind.name != "mjEQ_JOINT" or second < 0 or model.eq_data[k, 2:5].any():
            raise InputError(
                f"{path} has the equality {model.equality(k).name or int(k)!r}, of the type "
                f"{kind.name.removeprefix('mjEQ_').lower()}. Closed loops are not supported: only "
                f"a fixed ratio between two joints is. Remove it, and the joints that it closes."
            )
        (offset, ratio), leader = model.eq_data[k, :2], joints[second]
        gearing = _plain([joints[first].zero + offset - ratio * leader.zero, ratio])
        joints[first] = replace(joints[first], leader=leader.name, gearing=gearing)
    return joints


def _motor(mujoco: Any, model: Any, k: int) -> Motor:
    motor, gears, site, wrench = model.actuator(k), np.zeros(model.njnt), -1, np.zeros(6)
    target = motor.trnid[0]
    kinds = {
        "transmission": (
            mujoco.mjtTrn(motor.trntype[0]),
            ["joint", "jointinparent", "tendon", "site"],
        ),
        "dynamics": (mujoco.mjtDyn(motor.dyntype[0]), ["none", "filter", "filterexact"]),
        "gain": (mujoco.mjtGain(motor.gaintype[0]), ["fixed"]),
        "bias": (mujoco.mjtBias(motor.biastype[0]), ["none", "affine"]),
    }
    given = {part: kind.name.partition("_")[2].lower() for part, (kind, _) in kinds.items()}
    faults = [f"its {p} is {given[p]!r}" for p in kinds if given[p] not in kinds[p][1]]
    if given["transmission"] == "tendon":
        wraps = model.tendon_adr[target] + np.arange(model.tendon_num[target])
        if (model.wrap_type[wraps] == mujoco.mjtWrap.mjWRAP_JOINT.value).all():
            gears[model.wrap_objid[wraps]] = motor.gear[0] * model.wrap_prm[wraps]
        else:
            faults.append("its tendon is spatial")
    elif given["transmission"] == "site":
        site, wrench = int(target), motor.gear
        faults += ["it has a reference site"] * bool(motor.trnid[1] >= 0)
    elif given["transmission"].startswith("joint"):
        gears[target] = motor.gear[0]
        faults += [f"it drives a {KINDS[model.jnt_type[target]]} joint"] * bool(
            model.jnt_type[target] < 2
        )
    return Motor(
        name=motor.name or (model.joint(target).name if gears.any() else "") or f"motor{k + 1}",
        gears=_plain(gears),
        gain=_plain(motor.gainprm)[0],
        bias=_plain(motor.biasprm[:3] * (given["bias"] == "affine")),
        range=_plain(motor.ctrlrange) * bool(motor.ctrllimited[0]),
        effort=_plain(motor.forcerange) * bool(motor.forcelimited[0]),
        site=site,
        wrench=_plain(wrench),
        unsupported=" and ".join(faults),
    )
