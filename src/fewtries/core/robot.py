"""What a robot's file says of its dynamics, as plain data. Units are SI."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from fewtries.core import quaternions

Numbers = tuple[float, ...]


@dataclass(frozen=True)
class Frame:
    """A site, or the frame of a body."""

    name: str
    parent: int  # a body; the world is 0
    position: Numbers = (0, 0, 0)
    orientation: Numbers = (1, 0, 0, 0)

    @property
    def transform(self) -> np.ndarray:
        """(4, 4): from its own coordinates to its parent's."""
        rotation = quaternions.rotation(np.array(self.orientation, float))
        return np.block([[rotation, np.c_[list(self.position)]], [np.eye(4)[3]]])


@dataclass(frozen=True)
class Body(Frame):
    mass: float = 0.0
    centre: Numbers = (0, 0, 0)
    inertia: Numbers = (0,) * 9  # about the centre of mass, in the body's axes
    compensated: float = 0.0  # the share of its weight that the robot's own controller cancels

    @property
    def moments(self) -> np.ndarray:
        """(4, 4): the pseudo-inertia, which is the integral of (r, 1)(r, 1)' over its mass."""
        inertia, centre = np.reshape(self.inertia, (3, 3)), np.append(self.centre, 1)
        spread = np.trace(inertia) / 2 * np.eye(3) - inertia
        return np.pad(spread, (0, 1)) + self.mass * np.outer(centre, centre)


@dataclass(frozen=True)
class Joint:
    name: str
    body: int
    kind: str = "hinge"  # or "slide", "free" or "ball"
    axis: Numbers = (0, 0, 1)
    anchor: Numbers = (0, 0, 0)
    zero: float = 0.0  # its position when the body is where the file draws it
    home: float = 0.0
    range: Numbers = ()
    effort: float = 0.0  # the greatest force or torque, if the file gives it
    speed: float = 0.0  # and the greatest speed
    armature: float = 0.0
    damping: float = 0.0
    friction: float = 0.0
    stiffness: float = 0.0
    slack: float = 0.0  # where its spring rests
    leader: str = ""  # a joint to which it is geared
    gearing: Numbers = (0, 1)  # its position is the first, plus the second times the leader's


@dataclass(frozen=True)
class Motor:
    """Its force is gain * action + bias . (1, length, speed), where length = gears . positions."""

    name: str
    gears: Numbers  # for each of the robot's joints
    gain: float = 1.0
    bias: Numbers = (0, 0, 0)
    range: Numbers = ()  # of the action
    effort: Numbers = ()  # the range of the force
    site: int = -1  # where a thruster pushes
    wrench: Numbers = (0,) * 6  # a thruster's force and torque, in the site's axes
    unsupported: str = ""  # why it cannot be modelled


@dataclass(frozen=True)
class Robot:
    bodies: tuple[Body, ...]  # the world first, and each after its parent
    joints: tuple[Joint, ...]
    motors: tuple[Motor, ...]
    sites: tuple[Frame, ...] = ()
    gravity: Numbers = (0, 0, -9.81)

    def __repr__(self) -> str:
        return f"Robot(joints={[joint.name for joint in self.joints]})"

    @property
    def frames(self) -> dict[str, Frame]:
        """Each site and body by name. A site hides a body of the same name."""
        bodies = {body.name: Frame(body.name, k) for k, body in enumerate(self.bodies) if k}
        named = bodies | {site.name: site for site in self.sites}
        return {name: frame for name, frame in named.items() if name}

    def describe(self) -> dict[str, Any]:
        """As JSON data."""
        return asdict(self)

    @classmethod
    def restored(cls, data: dict[str, Any]) -> Self:
        """The inverse of `describe`."""

        def made(kind: type, table: dict[str, Any]) -> Any:
            return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in table.items()})

        kinds = {"bodies": Body, "joints": Joint, "motors": Motor, "sites": Frame}
        parts = {key: [made(kinds[key], table) for table in data[key]] for key in kinds}
        return made(cls, data | parts)
