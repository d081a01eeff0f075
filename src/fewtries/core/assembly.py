"""A robot as one problem sees it: the joints that are read move, and all others are locked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from fewtries.core import quaternions
from fewtries.core.arrays import Array, namespace
from fewtries.core.checks import InputError, check_names, lookup
from fewtries.core.robot import Frame, Joint, Motor, Robot
from fewtries.core.space import Space
from fewtries.core.tree import GENERATORS, Tree

COMMAND = "_cmd"
"""It tells an action from the state of the same name."""

PLACE, ORIENTATION = ("x", "y", "z"), ("qw", "qx", "qy", "qz")
"""What follows a frame's name and a dot, as in "hand.x"."""


@dataclass(frozen=True, eq=False)
class Place:
    """Where a frame sits on a link, or on the world, which is -1."""

    link: int
    transform: np.ndarray
    orientation: np.ndarray

    def then(self, frame: Frame) -> "Place":
        turned = quaternions.product(self.orientation, np.array(frame.orientation, float))
        return Place(self.link, self.transform @ frame.transform, turned)


@dataclass(frozen=True, eq=False)
class Assembly:
    """`joints` are those of the tree's positions, in the order of the file."""

    robot: Robot
    state: Space
    tree: Tree
    joints: tuple[Joint, ...]  # a floating base gives six
    links: tuple[Joint, ...]  # the same, with those that are geared to them
    bodies: tuple[Place, ...]
    motors: tuple[Motor, ...]  # one for each action
    locked: dict[int, Frame]  # where each body lies on its parent, once its joints are locked

    @property
    def floating(self) -> bool:
        return self.tree.base >= 0

    @cached_property
    def reading(self) -> np.ndarray:
        """(states, joints): from a state to the positions."""
        names = [joint.name for joint in self.joints]
        return 1.0 * np.equal.outer(self.state.names, names)

    @cached_property
    def gears(self) -> np.ndarray:
        """(motors, joints)."""
        places = {joint.name: k for k, joint in enumerate(self.robot.joints)}
        table = [
            [m.gears[places[j.name]] if j.name in places else 0 for j in self.links]
            for m in self.motors
        ]
        return np.array(table) @ self.tree.gearing.T

    def place(self, frame: Frame) -> Place:
        return self.bodies[frame.parent].then(frame)

    def base(self, states: Array) -> Array:
        """A floating base's quaternion, from states (..., names)."""
        if not self.floating:
            return None
        return quaternions.beside(states[..., np.array(self.state.quaternion_indices[0])], 0)

    def pose(self, name: str, states: Array) -> Array:
        """(..., 7): a site's or a body's position and quaternion, for states (..., names)."""
        place = self.place(lookup(self.robot.frames, name, "site or body"))
        xp, q, base = namespace(states), states @ self.reading, self.base(states)
        if place.link < 0:
            return np.append(place.transform[:3, 3], place.orientation) + 0 * states[..., :1]
        position = self.tree.poses(q, base)[..., place.link, :3, :] @ place.transform[:, 3]
        turned = quaternions.product(self.tree.orientation(place.link, q, base), place.orientation)
        return xp.concatenate([position, turned], axis=-1)

    def frames_in(self, names: Sequence[str]) -> tuple[str, ...]:
        """The sites and bodies that names such as "hand.x" refer to."""
        split = [name.rpartition(".") for name in names if name not in self.state.names]
        frames = sorted(
            {frame for frame, _, part in split if frame and part in PLACE + ORIENTATION}
        )
        check_names(frames, self.robot.frames, "site or body")
        return tuple(frames)

    def extended(self, frames: Sequence[str]) -> Space:
        """The state's names, and then those of the frames' poses."""
        names, state = [[f"{f}.{part}" for part in PLACE + ORIENTATION] for f in frames], self.state
        # A pose that is also read keeps its name for the reading.
        names = [[f"{n} by the file" if n in state.names else n for n in row] for row in names]
        groups = [*state.quaternions, *[row[3:] for row in names]]
        return Space([*state.names, *np.ravel(names)], angles=state.angles, quaternions=groups)

    def extend(self, frames: Sequence[str], states: Array) -> Array:
        """States (..., names), followed by the frames' poses."""
        poses = [self.pose(frame, states) for frame in frames]
        return namespace(states).concatenate([states, *poses], axis=-1)

    def flipped(self, joint: int) -> "Assembly":
        """With the other sense of one joint."""
        signs = np.where(self.tree.gearing[joint], -1, 1)[:, None]
        return replace(self, tree=replace(self.tree, screws=signs * self.tree.screws))


@lru_cache(maxsize=16)
def assemble(robot: Robot, state: Space, actions: tuple[str, ...]) -> Assembly:
    links, rows, bodies = [], [], [Place(-1, np.eye(4), quaternions.IDENTITY)]
    locked = {}
    leaders = {joint.name: _leader(robot, joint) for joint in robot.joints}
    for number, body in list(enumerate(robot.bodies))[1:]:
        place = bodies[body.parent].then(body)
        for joint in _joints_of(robot, number, state):
            if joint.kind == "base":
                place = place if links else bodies[0]
            leader, offset, ratio = leaders.get(joint.name, (joint, 0, 1))
            axis, sliding = np.array(joint.axis, float), joint.kind == "slide" or joint.anchor == ()
            screw = np.append(0 * axis, axis) if sliding else np.append(axis, 0 * axis)
            anchor = joint.anchor or (0, 0, 0)
            place = place.then(Frame("", 0, anchor))
            if joint.kind == "base" or leader.name in state.names:
                rows.append((place, screw, leader.name, ratio, offset - joint.zero))
                place = Place(len(links), np.eye(4), quaternions.IDENTITY)
                links.append(joint)
            else:
                move = (offset + ratio * leader.home - joint.zero) * screw
                place = place.then(Frame("", 0, tuple(move[3:]), tuple(quaternions.turn(move[:3]))))
            place = place.then(Frame("", 0, tuple(np.negative(anchor))))
        bodies.append(place)
        if (above := bodies[body.parent]).link == place.link:
            offset = np.linalg.solve(above.transform, place.transform[:, 3])[:3]
            turned = quaternions.product(above.orientation * [1, -1, -1, -1], place.orientation)
            locked[number] = Frame("", body.parent, tuple(offset), tuple(turned))
    if not links:
        raise InputError(
            f"No state is named as one of the robot's joints: "
            f"{', '.join(joint.name for joint in robot.joints)}. Give the positions those names."
        )
    places, screws, names, ratios, rest = zip(*rows, strict=True)
    joints = tuple(joint for joint, name in zip(links, names, strict=True) if joint.name == name)
    tree = Tree(
        parents=np.array([place.link for place in places]),
        offsets=np.array([place.transform for place in places]),
        turns=np.array([place.orientation for place in places]),
        screws=np.array(screws),
        gearing=np.equal.outer([joint.name for joint in joints], names) * np.array(ratios, float),
        rest=np.array(rest, float),
        base=3 if links[0].kind == "base" else -1,
    )
    return Assembly(
        robot, state, tree, joints, tuple(links), tuple(bodies), _motors(robot, actions), locked
    )


def _leader(robot: Robot, joint: Joint) -> tuple[Joint, float, float]:
    """The joint that sets this one's position, with the offset and the ratio."""
    by_name, offset, ratio = {each.name: each for each in robot.joints}, 0.0, 1.0
    for _ in robot.joints:
        if joint.leader:
            offset, ratio = offset + ratio * joint.gearing[0], ratio * joint.gearing[1]
            joint = by_name[joint.leader]
    return joint, offset, ratio


def _joints_of(robot: Robot, body: int, state: Space) -> list[Joint]:
    """A free body that the state says nothing of, such as a thing on the table, has none."""
    joints = [joint for joint in robot.joints if joint.body == body]
    if balls := [joint.name for joint in joints if joint.kind == "ball"]:
        raise InputError(
            f"The ball joint {balls[0]!r} is not supported. Give three hinges instead."
        )
    if not joints or joints[0].kind != "free":
        return joints
    below = {body}
    for number, each in enumerate(robot.bodies):
        below |= {number} if each.parent in below else set()
    read = [
        j for j in robot.joints if j.body in below and j.name in state.names and j.kind != "free"
    ]
    thrusters = [m for m in robot.motors if m.site >= 0 and robot.sites[m.site].parent in below]
    if not (read or thrusters):
        return []
    name = joints[0].name
    spellings = [[f"{prefix}{axis}" for axis in PLACE] for prefix in (f"{name}.", f"{name}_", "")]
    names = next((names for names in spellings if {*names} <= state.rates.keys()), None)
    spins = set(state.names) - {*state.rates, *state.rates.values(), *np.ravel(state.quaternions)}
    if not (names and state.quaternions and len(spins) >= 3) or robot.joints[0] != joints[0]:
        raise InputError(
            f"The floating base {name!r} must be the file's first joint. The state needs its x, y "
            f"and z with their speeds in `rates`, its orientation first in `quaternions`, and "
            f"after that its three body rates."
        )
    names = [*names, *[f"{name} spin {axis}" for axis in PLACE]]
    axes, anchors = [*np.eye(3).tolist()] * 2, [()] * 3 + [(0, 0, 0)] * 3
    return [Joint(n, body, "base", tuple(axes[k]), anchors[k]) for k, n in enumerate(names)]


def _motors(robot: Robot, actions: Sequence[str]) -> tuple[Motor, ...]:
    by_name = {motor.name: motor for motor in robot.motors}
    actions = [name if name in by_name else name.removesuffix(COMMAND) for name in actions]
    motors = tuple(lookup(by_name, name, "actuator of the robot") for name in actions)
    if odd := [motor for motor in motors if motor.unsupported]:
        raise InputError(
            f"The actuator {odd[0].name!r} is not supported: {odd[0].unsupported}. Use a motor or "
            f"a position servo on a joint, a fixed tendon or a site."
        )
    return motors


def thrusts(assembly: Assembly) -> np.ndarray:
    """(motors, links, 4, 4): the wrench of a unit of each one's force, in its link's frame."""
    table = np.zeros((len(assembly.motors), len(assembly.links) + 1, 4, 4))
    for row, motor in zip(table, assembly.motors, strict=True):
        if motor.site >= 0:
            place = assembly.place(assembly.robot.sites[motor.site])
            wrench = np.tensordot(
                [*np.divide(motor.wrench[3:], 2), *motor.wrench[:3]], GENERATORS, 1
            )
            row[place.link] = place.transform @ wrench @ place.transform.T
    return table[:, :-1]
