"""A first task file for a robot's file: its hand reaches for targets near its start."""

import json
from typing import Any

import numpy as np

from fewtries.core import InputError, Space, lookup
from fewtries.core.assembly import COMMAND, PLACE, assemble
from fewtries.core.robot import Joint, Robot

TEMPLATE = """\
# The hand reaches for a target, and stays there. Check every bound before a real robot runs this.
robot = {robot}
dt = 0.02
duration = 3.0

[state]
names = {names}
rates = {rates}
low = {low}
high = {high}

[action]
names = {actions}
low = {least}
high = {most}

# Where trials begin. The file does not say, so give your own.
[start]
mean = {mean}
sd = {sd}

[goals]
{goals}

[cost]
target = {target}
width = {width}

[success]
within = {within}

# A simulation of the file, with wrong masses, more friction and a payload. For a real robot, remove
# this table and use `fewtries ask` and `fewtries tell`, or name your own code.
[system.simulated]
payload = {payload}
"""


def task_for(robot: Robot, path: str, hand: str | None = None) -> str:
    """The TOML. `path` leads from it to the robot's file."""
    hand = hand or _hand(robot)
    joints = _chain(robot, lookup(robot.frames, hand, "site or body").parent)
    if odd := [joint for joint in joints if joint.kind not in ("hinge", "slide")]:
        raise InputError(
            f"init is for arms, and {odd[0].name!r} is a {odd[0].kind} joint. Write the task."
        )
    driving = [
        np.isin([j.name for j in robot.joints], [j.name for j in joints]) @ np.abs(m.gears)
        for m in robot.motors
    ]
    if not (
        motors := [motor for motor, drives in zip(robot.motors, driving, strict=True) if drives]
    ):
        raise InputError(f"No motor moves {hand!r}. Name another site or body with --hand.")
    names = [joint.name for joint in joints]
    assembly = assemble(robot, Space(names), tuple(motor.name for motor in motors))
    start, room, axes = _dexterous(lambda q: assembly.pose(hand, q)[..., :3], joints)
    rates, goals = {name: f"{name}_dot" for name in names}, [f"goal_{PLACE[axis]}" for axis in axes]
    limits = {joint.name: joint.range for joint in joints if joint.range}
    limits |= {rates[j.name]: (-j.speed, j.speed) for j in joints if j.speed}
    weights = 20 * sum(body.mass for body in robot.bodies[joints[0].body :]) * room
    bounds = np.transpose(
        [m.range or ((-np.pi, np.pi) if m.bias[1] else (-weights, weights)) for m in motors]
    )
    ranges = [
        {"low": at - room / 3, "high": at + room / 3} for at in assembly.pose(hand, start)[axes]
    ]
    values = {
        "robot": path,
        "names": [*names, *rates.values(), *goals],
        "rates": rates,
        "low": {name: ends[0] for name, ends in limits.items()},
        "high": {name: ends[1] for name, ends in limits.items()},
        "actions": [motor.name + COMMAND * (motor.name in names) for motor in motors],
        "least": list(bounds[0]),
        "most": list(bounds[1]),
        "mean": dict(zip(names, start, strict=True)) | dict.fromkeys(rates.values(), 0),
        "sd": dict.fromkeys(names, 0.01),
        "target": (target := {f"{hand}.{goal[-1]}": goal for goal in goals}),
        "width": round(room / 6, 3),
        "within": dict.fromkeys(target, 0.002),
        "payload": round(0.04 * sum(body.mass for body in robot.bodies), 2),
    }
    lines = [f"{goal} = {_toml(ends)}" for goal, ends in zip(goals, ranges, strict=True)]
    return TEMPLATE.format(**{key: _toml(values[key]) for key in values}, goals="\n".join(lines))


def _chain(robot: Robot, body: int) -> list[Joint]:
    """The joints that move a body, from the base on, but for those that follow another."""
    own = [joint for joint in robot.joints if joint.body == body and not joint.leader]
    return [*_chain(robot, robot.bodies[body].parent), *own] if body else []


def _hand(robot: Robot) -> str:
    """The last frame at the end of the most hinges. A site or a massless body marks a tool."""

    def rank(name: str) -> tuple[float, int]:
        body = robot.frames[name].parent
        kinds = [joint.kind for joint in _chain(robot, body)]
        marks = robot.bodies[body].name != name or robot.bodies[body].mass < 1e-6
        return kinds.count("hinge") + 1.5 * marks, -len(kinds)

    if not robot.frames:
        raise InputError("The robot's file names no body or site. Give its hand a name.")
    return max(reversed(robot.frames), key=rank)


def _dexterous(place: Any, joints: list[Joint]) -> tuple[np.ndarray, float, np.ndarray]:
    """A pose near home from which the hand can move every way, how far a radian takes it, and the
    axes of those ways. A planar arm has only two."""
    low, high = np.transpose([joint.range or (-np.pi, np.pi) for joint in joints])
    home, unit = np.array([joint.home for joint in joints]), np.eye(len(joints))
    moves = np.random.default_rng(0).normal(
        0, np.minimum((high - low) / 6, 0.8), (500, len(joints))
    )
    poses = np.clip(home + moves, 0.8 * low + 0.2 * high, 0.2 * low + 0.8 * high)
    slopes = (place(poses[:, None] + 1e-6 * unit) - place(poses)[:, None]) / 1e-6
    spans = np.abs(slopes).sum(axis=(0, 1))
    axes = np.sort(np.argsort(-spans)[: min(len(joints), np.sum(spans > 1e-3 * spans.max()))])
    rooms = np.linalg.svd(slopes[..., axes], compute_uv=False)[:, -1]
    above = place(poses)[:, 2] > rooms / 2
    best = np.argmax(rooms * (1 + above) / (1 + 0.1 * np.linalg.norm(poses - home, axis=1)))
    return poses[best].round(2), max(float(rooms[best]), 0.01), axes


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(value[key])}" for key in value) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else f"{value:.5g}"
