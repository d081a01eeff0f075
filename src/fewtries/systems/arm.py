"""A robot's file in MuJoCo, made wrong in the ways that files are."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Start, extra, number
from fewtries.core.assembly import Assembly
from fewtries.core.robot import Body, Robot
from fewtries.systems.simulation import Simulation

STEP = 0.001
"""The simulation's longest step, in seconds."""


class SimulatedRobot(Simulation):
    """The problem's robot, without contacts. Each `seed` is another one.

    Each mass is off by up to the share `mass_error`. The last link carries a `payload` in kg, 5 cm
    from its centre of mass. Each joint has more dry `friction`, as a share of its greatest force,
    and a rotor if the file gives none. `noise` is the sd of a position's reading, and a tenth of a
    speed's. Trials begin at the problem's start, or else near the file's home pose.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int = 0,
        mass_error: float = 0.3,
        payload: float = 0.0,
        friction: float = 0.01,
        noise: float = 1e-4,
    ) -> None:
        assembly, self._mujoco = problem.assembly, extra("mujoco", "sim")
        if not assembly or assembly.floating:
            raise InputError("A simulated robot needs a problem with `robot`, on a fixed base.")
        home, names = {joint.name: joint.home for joint in assembly.joints}, problem.physical
        joints = {name: name for name in home} | {v: q for q, v in problem.state.rates.items()}
        if unknown := [name for name in names if joints.get(name) not in home]:
            raise InputError(f"{unknown[0]!r} is no joint of the robot, nor a speed in `rates`.")
        usual = Start(
            *np.array([(home.get(n, 0), 0.01 * (n in home)) for n in problem.state.names]).T
        )
        start, rows = problem.start or usual, list(problem.state.indices(names))
        noises = [number(noise, "noise") * (1 if name in home else 10) for name in names]
        substeps = int(np.ceil(problem.dt / STEP - 1e-9))
        first = np.take(start.mean, rows), np.take(start.sd, rows)
        super().__init__(problem, np.add, *first, noises, substeps=substeps)
        errors = {"mass_error": mass_error, "payload": payload, "friction": friction}
        errors = [number(value, name) for name, value in errors.items()]
        if min(errors) < 0 or errors[0] >= 1:
            raise InputError(
                "mass_error, payload and friction start at 0, and the first is under 1."
            )
        self.robot = _spoiled(assembly, np.random.default_rng([seed, 1]), *errors)
        self.model = mujoco_model(self.robot, assembly, problem.dt / substeps)
        self._data = self._mujoco.MjData(self.model)
        self._rows = [
            self.model.joint(joints[n]).id + self.model.nq * (n not in home) for n in names
        ]
        self._assembly = assembly

    def _begin(self, start: Any, scatter: np.ndarray) -> np.ndarray:
        state, tree, data = super()._begin(start, scatter), self._assembly.tree, self._data
        self._mujoco.mj_resetData(self.model, data)
        whole = np.zeros(2 * self.model.nq)
        whole[self._rows] = state
        leaders = [self.model.joint(joint.name).id for joint in self._assembly.joints]
        q, v = whole.reshape(2, -1)[:, leaders] @ tree.gearing
        data.qpos, data.qvel = q + tree.rest + self.model.qpos0, v
        return state

    def _step(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        self._data.ctrl = action
        self._mujoco.mj_step(self.model, self._data, self.substeps)
        return np.append(self._data.qpos, self._data.qvel)[self._rows]


def _spoiled(
    assembly: Assembly, rng: np.random.Generator, error: float, payload: float, friction: float
) -> Robot:
    robot = assembly.robot
    factors = 1 + error * rng.uniform(-1, 1, len(robot.bodies))
    bodies = [
        replace(body, mass=factor * body.mass, inertia=tuple(factor * np.array(body.inertia)))
        for body, factor in zip(robot.bodies, factors, strict=True)
    ]
    last = ([joint for joint in assembly.links if joint.kind == "hinge"] or assembly.links)[-1].body
    way = rng.standard_normal(3)
    place = tuple(bodies[last].centre + 0.05 * way / np.linalg.norm(way))
    bodies.append(
        Body("", last, place, mass=payload, inertia=tuple(3e-4 * payload * np.eye(3).ravel()))
    )
    efforts = [
        np.abs(m.gears) * max(m.effort or np.multiply(m.gain, m.range), default=0)
        for m in robot.motors
    ]
    joints = [
        replace(
            joint,
            friction=joint.friction + friction * effort * rng.uniform(0.5, 1.5),
            armature=joint.armature or 0.004 * effort,
        )
        for joint, effort in zip(robot.joints, np.max(efforts, axis=0), strict=True)
    ]
    return replace(robot, bodies=tuple(bodies), joints=tuple(joints))


def mujoco_model(robot: Robot, assembly: Assembly, step: float) -> Any:
    """Of a `robot` that has the same joints and motors as `assembly`, in the same order. The joints
    that this locks are left out."""
    mujoco, moving = extra("mujoco", "sim"), {joint.name for joint in assembly.links}
    spec = mujoco.MjSpec()
    spec.compiler.degree, spec.compiler.balanceinertia = False, True
    spec.option.timestep, spec.option.gravity = step, robot.gravity
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    made = [spec.worldbody]
    for number_, body in list(enumerate(robot.bodies))[1:]:
        place = assembly.locked.get(number_, body)
        made.append(new := made[body.parent].add_body(pos=place.position, quat=place.orientation))
        inertia = np.reshape(body.inertia, (3, 3)) + 1e-12 * np.eye(3)
        new.mass, new.ipos, new.gravcomp = body.mass + 1e-9, body.centre, body.compensated
        new.fullinertia, new.explicitinertial = (
            inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]],
            True,
        )
        for joint in [j for j in robot.joints if j.body == number_ and j.name in moving]:
            own = new.add_joint(name=joint.name, axis=joint.axis, pos=joint.anchor, ref=joint.zero)
            own.type = getattr(mujoco.mjtJoint, f"mjJNT_{joint.kind.upper()}")
            own.armature, own.frictionloss, own.springref = (
                joint.armature,
                joint.friction,
                joint.slack,
            )
            own.damping[0], own.stiffness[0], own.range = (
                joint.damping,
                joint.stiffness,
                joint.range or (0, 0),
            )
            own.solref_friction, own.solimp_friction = (2 * step, 1), (0.99, 0.999, 0.001, 0.5, 2)
    by_name = {joint.name: joint for joint in robot.joints}
    for joint in [joint for joint in assembly.links if joint.leader]:
        offset = joint.gearing[0] + joint.gearing[1] * by_name[joint.leader].zero - joint.zero
        tie = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.name, name2=joint.leader)
        tie.data[:5], tie.solref = (offset, joint.gearing[1], 0, 0, 0), (2 * step, 1)
    for motor in assembly.motors:
        tendon = spec.add_tendon(name=motor.name)
        for joint, gear in zip(robot.joints, motor.gears, strict=True):
            if gear and joint.name in moving:
                tendon.wrap_joint(joint.name, gear)
        own = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_TENDON, target=motor.name)
        own.gainprm[0], own.biasprm[:3], own.forcerange = (
            motor.gain,
            motor.bias,
            motor.effort or (0, 0),
        )
        own.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    return spec.compile()
