"""A runner between two ROS topics."""

from collections.abc import Callable, Sequence
from functools import reduce
from time import perf_counter, sleep
from typing import Any

import numpy as np

from fewtries.core import InputError, Problem, Space, check_names
from fewtries.drivers.joints import FIELDS, Joints
from fewtries.drivers.ros import ARRAY, Node, awaited, message
from fewtries.drivers.runner import Runner

LISTENING = 0.5  # seconds for all that publish on a topic to show


class Topics(Runner):
    """States arrive on one topic, and actions leave on another as a Float64MultiArray.

    `fields` says where the state lies in a message of type `kind`: the arrays or numbers to join,
    as in ["position", "velocity"]. For a JointState, `joints` names the joints, in the state's
    order. By default they are those that the state names, or the topic's only one.
    `Runner` takes the other options.
    """

    def __init__(
        self,
        problem: Problem,
        node: Node,
        states: str,
        actions: str,
        kind: str = ARRAY,
        fields: tuple[str, ...] = ("data",),
        joints: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        if kind.endswith("/JointState"):
            read = _joint_reader(problem, Joints(node, states), fields, joints)
        elif joints is None:
            read = _field_reader(problem, node, states, kind, fields)
        else:
            raise InputError("joints are for the kind sensor_msgs/JointState. Give that kind.")
        publish, array = node.publisher(actions, ARRAY), message(ARRAY)
        super().__init__(
            problem, read, lambda action: publish(array(data=action.tolist())), **options
        )


def _field_reader(
    problem: Problem, node: Node, topic: str, kind: str, fields: Sequence[str]
) -> Callable[[], Any]:
    newest: dict[str, Any] = {}

    def read() -> np.ndarray | None:
        arrived, found = newest.pop("message", (0, None))
        if found is None or perf_counter() - arrived > problem.dt:
            return None
        return np.hstack([reduce(getattr, field.split("."), found) for field in fields])

    node.subscribe(topic, kind, lambda found: newest.update(message=(perf_counter(), found)))
    return read


def _joint_reader(
    problem: Problem, joints: Joints, fields: Sequence[str], names: Sequence[str] | None
) -> Callable[[], Any]:
    check_names(fields, FIELDS, "field of a JointState")
    chosen, used = list(Space(names).names) if names is not None else [], -np.inf

    def read() -> np.ndarray | None:
        nonlocal chosen, used
        if used == -np.inf:  # The robot may start after its driver is made.
            chosen = chosen or _default_joints(problem, joints)
            joints.require(chosen)
            used = 0
        newest = joints.newest(chosen)
        if np.min(newest.arrived) <= max(used, perf_counter() - problem.dt):
            return None
        used = np.min(newest.arrived)
        if "effort" in fields and np.isnan(newest.effort).any():
            raise InputError(
                f"{joints.topic} has no effort for these joints. Leave that field out."
            )
        values = newest._replace(velocity=[joints.velocity(name, problem.dt) for name in chosen])
        return np.hstack([getattr(values, field) for field in fields])

    return read


def _default_joints(problem: Problem, joints: Joints) -> list[str]:
    """A message's own order is never relied on, unless it has no names."""
    if not awaited(lambda: joints.names):
        raise InputError(f"Nothing comes on {joints.topic}. Start the robot, or name its topic.")
    sleep(LISTENING)
    found = joints.names
    if named := [name for name in problem.state.names if name in found]:
        return named
    if len(found) > 1 and found != list(map(str, range(len(found)))):
        raise InputError(
            f"{joints.topic} has the joints {', '.join(found)}. Name yours as joints=[...], in the "
            "state's order."
        )
    return found
