"""A Temperature Control Lab: a transistor heats a slow sensor, beside a second that stays off.

The equations, noise and resolution are those of `TCLabModel` (Kantor; jckantor/TCLab). The step,
latency and upper limit are our own choice. Temperatures are in degrees Celsius and the power in
percent. `load` is a change in the room's temperature.
"""

from functools import partial

from fewtries.core import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems import Rig
from fewtries.tasks.task import Hold, Task

ROOM, HEATING = 21.0, 200 / 5720  # degrees, and degrees per second and percent
TO_ROOM, TO_NEIGHBOUR, TO_SENSOR = 20.0, 100.0, 140.0  # time constants, in seconds
TARGET = {"temperature": 50.0}

PROBLEM = Problem(
    state=Space(["temperature"], high=60),
    action=Space(["power"], low=0, high=100),
    dt=5.0,
    duration=600.0,
    cost=Saturating(TARGET, width=10.0),
)


def derivative(state: list[float], drive: list[float]) -> list[float]:
    sensor, heater, neighbour, load = state
    room, across = ROOM + load, (heater - neighbour) / TO_NEIGHBOUR
    return [
        (heater - sensor) / TO_SENSOR,
        HEATING * drive[0] + (room - heater) / TO_ROOM - across,
        (room - neighbour) / TO_ROOM + across,
        0,
    ]


TASK = Task(
    PROBLEM,
    partial(
        Rig,
        derivative=derivative,
        hidden=["heater", "neighbour", "load"],
        start=dict.fromkeys(["temperature", "heater", "neighbour"], ROOM),
        start_sd={"temperature": 0.5, "load": 0.5},
        latency=1.5,
        noise=0.043,
        resolution=0.3223,
        substeps=1,
    ),
    Hold(TARGET, within={"temperature": 1.0}, seconds=200.0),
)
