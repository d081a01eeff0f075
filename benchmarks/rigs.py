"""Lab rigs with the troubles of real ones, on which the defaults are tuned.

Each has a hidden state `load`, constant unless a benchmark changes it through `Rig.disturb`.
"""

from collections.abc import Callable
from functools import partial
from math import inf, pi, radians, sqrt
from typing import Any

import numpy as np

from fewtries import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems.rig import Rig, clip, dry_friction
from fewtries.tasks import Hold, Task, ball_beam, furuta, heater, lab_cartpole, rods

GRAVITY = 9.81


def rig_task(
    problem: Problem, derivative: Callable, within: dict, seconds: float, **hardware: Any
) -> Task:
    system = partial(Rig, derivative=derivative, **hardware)
    return Task(problem, system, Hold(problem.cost.target, within, seconds))


def limited(names: list[str], limits: dict[str, float], **options: Any) -> Space:
    """Readings, of which some must stay within so much of zero."""
    return Space(names, low={name: -limits[name] for name in limits}, high=limits, **options)


def rotary() -> Task:
    """The `furuta` task's Qube, swung up from two encoders at 100 Hz, between the arm's stops.

    The arm's range is Pyrado's (famura/SimuRLacra). The rate, lag, latency, dead band, dry friction
    and the pull of the encoder's cable are our own choice. `load` is a torque on the arm, in N m.
    """
    volts = furuta.RESISTANCE / furuta.MOTOR  # for one N m

    def derivative(state: list, drive: list, friction: float = 4e-4) -> list[float]:
        arm, angle, turn, spin, load = state
        torque = drive[0] / volts - 5e-4 * arm + load
        torque -= dry_friction(torque, 1e-4 * turn, friction)
        rates = furuta.derivative(np.array([arm, turn, angle, spin]), [torque * volts])
        return [turn, spin, rates[1], rates[3], 0]

    state = limited(["arm", "theta"], {"arm": radians(115)}, angles=["theta"])
    problem = Problem(state, furuta.PROBLEM.action, 0.01, 3, Saturating(furuta.TARGET, 1.0))
    return rig_task(
        problem,
        derivative,
        within={"arm": radians(15), "theta": radians(10)},
        seconds=1,
        hidden=["arm_dot", "theta_dot", "load"],
        start_sd={"arm": 0.02, "theta": 0.01},
        dead_band=0.1,
        latency=0.004,
        lag=0.004,
        resolution=2 * pi / 2048,
        substeps=2,
    )


def elastic_joint() -> Task:
    """A geared motor turns a hub by 60 degrees, and stills the arm that springs hold to it.

    A Quanser SRV02 with a Rotary Flexible Joint and its short arm, from the maker's config_servo.m,
    config_rotflex.m and set-up script. The rate, lag, latency, dead band, dry friction, the arm's
    damping and the limit on deflection are our own choice. `load` is a torque on the arm, in N m.
    """

    def derivative(state: list, drive: list, friction: float = 0.025) -> list[float]:
        _, deflection, turn, bend, load = state
        spring = 1.25 * deflection + 0.001 * bend
        torque = 0.128 * drive[0] - 0.084 * turn + spring
        hub = (torque - dry_friction(torque, 2.58e-3 * turn, friction)) / 2.58e-3
        return [turn, bend, hub, (load - spring) / 3.53e-3 - hub, 0]

    state = limited(["hub", "deflection"], {"hub": radians(90), "deflection": radians(30)})
    cost = Saturating({"hub": radians(60), "deflection": 0}, {"hub": 0.4, "deflection": 0.2})
    return rig_task(
        Problem(state, Space(["voltage"], low=-10, high=10), 0.01, 1.5, cost),
        derivative,
        within={"hub": radians(1), "deflection": radians(1)},
        seconds=0.75,
        hidden=["hub_dot", "deflection_dot", "load"],
        start_sd={"hub": 0.02, "deflection": 0.005},
        dead_band=0.1,
        latency=0.013,
        lag=0.005,
        resolution=2 * pi / 4096,
        substeps=2,
    )


def maglev() -> Task:
    """A coil lifts a steel ball from its post, 14 mm below, and holds it at a gap of 6 mm.

    Quanser's MAGLEV, from the maker's config_maglev.m and set-up script. As there, the action is
    the set point of a current loop with a 24 V supply, and the current is read too. That loop's
    gain, the rate, latency, noise, resolution and the least gap are our own choice. `load` is a
    weight on the ball, in newtons.
    """

    def derivative(state: list, drive: list) -> list[float]:
        gap, current, speed, load = state
        voltage = clip(11 * drive[0] + 100 * (drive[0] - current), -24, 24)
        pull = 6.5308e-5 / 2 * (current / max(gap, 0.001)) ** 2
        return [speed, (voltage - 11 * current) / 0.4125, GRAVITY + (load - pull) / 0.068, 0]

    state, cost = Space(["gap", "current"], low={"gap": 0.001}), Saturating({"gap": 0.006}, 0.003)
    return rig_task(
        Problem(state, Space(["set_point"], low=0, high=3), 0.005, 1.5, cost),
        derivative,
        within={"gap": 0.0005},
        seconds=0.5,
        hidden=["gap_dot", "load"],
        start={"gap": 0.014},
        stops={"gap": (0, 0.014)},
        latency=0.0015,
        noise={"gap": 2e-5, "current": 0.005},
        resolution={"gap": 1.44e-5, "current": 0.0049},
        substeps=3,
    )


def tanks() -> Task:
    """A pump fills an unseen tank, which drains through a second, whose level is read. In cm.

    The pump, tanks, outlets and the sensor's 25 cm are those that public models of Quanser's
    Coupled Tanks use. The step, lag, latency, dead band, noise, resolution and the height at which
    the upper tank spills are our own choice. `load` is a flow into the lower tank, in cm^3/s.
    """
    area, outlet = pi * 4.445**2 / 4, pi * 0.47625**2 / 4

    def derivative(state: list, drive: list) -> list[float]:
        lower, upper, load = state
        out, down = (outlet * sqrt(200 * GRAVITY * max(level, 0)) for level in (lower, upper))
        return [(down - out + load) / area, (3.3 * drive[0] - down) / area, 0]

    state, cost = Space(["level"], high=25), Saturating({"level": 15}, 5)
    return rig_task(
        Problem(state, Space(["pump"], low=0, high=22), 1, 120, cost),
        derivative,
        within={"level": 0.5},
        seconds=40,
        hidden=["upper", "load"],
        stops={"level": (0, inf), "upper": (0, 30)},
        dead_band=1.5,
        latency=0.6,
        lag=0.5,
        noise=0.1,
        resolution=0.03,
        substeps=2,
    )


def pendubot() -> Task:
    """The `pendubot` task from two encoders at 50 Hz. A cable limits the shoulder to 1.5 pi.

    The rate, limit, encoders, lag, latency, dead band and dry friction are our own choice. `load`
    is a torque on the shoulder, in N m.
    """

    def derivative(state: list, drive: list, friction: float = 0.03) -> list[float]:
        inner, outer, inner_dot, outer_dot, load = state
        torque = drive[0] + load
        torque -= dry_friction(torque, 0.1 * inner_dot, friction)
        rates = rods.pendubot(np.array([inner, inner_dot, outer, outer_dot]), [torque])
        return [inner_dot, outer_dot, rates[1], rates[3], 0]

    state = limited(["inner", "outer"], {"inner": 1.5 * pi}, angles=["inner", "outer"])
    base = rods.PENDUBOT.problem
    return rig_task(
        Problem(state, base.action, 0.02, 4, base.cost),
        derivative,
        within=rods.NEAR,
        seconds=1,
        hidden=["inner_dot", "outer_dot", "load"],
        start_sd={"inner": 0.01, "outer": 0.01},
        dead_band=0.02,
        latency=0.005,
        lag=0.008,
        resolution=2 * pi / 4096,
        substeps=2,
    )


def double_cartpole() -> Task:
    """The `double-cartpole` task from three encoders at 50 Hz, on a rail of 2 m.

    The rate, rail, encoders, lag, latency, dead band and dry friction are our own choice. `load` is
    a force on the cart, in newtons.
    """

    def derivative(state: list, drive: list, friction: float = 0.3) -> list[float]:
        x, inner, outer, speed, inner_dot, outer_dot, load = state
        force = drive[0] + load
        force -= dry_friction(force, 0.6 * speed, friction)
        ordered = np.array([x, speed, inner, inner_dot, outer, outer_dot])
        return [speed, inner_dot, outer_dot, *rods.double_cartpole(ordered, [force])[1::2], 0]

    state = limited(["x", "inner", "outer"], {"x": 1.0}, angles=["inner", "outer"])
    base = rods.DOUBLE_CARTPOLE.problem
    return rig_task(
        Problem(state, base.action, 0.02, 5, base.cost),
        derivative,
        within={"x": 0.2, **rods.NEAR},
        seconds=1,
        hidden=["x_dot", "inner_dot", "outer_dot", "load"],
        start_sd={"x": 0.005, "inner": 0.01, "outer": 0.01},
        dead_band=0.1,
        latency=0.005,
        lag=0.008,
        resolution={"x": 25e-6, "inner": 2 * pi / 8192, "outer": 2 * pi / 8192},
        substeps=2,
    )


TUNED = {
    "lab-cartpole": lab_cartpole.TASK,
    "ball-beam": ball_beam.TASK,
    "heater": heater.TASK,
    "rotary": rotary(),
    "elastic-joint": elastic_joint(),
    "maglev": maglev(),
    "tanks": tanks(),
}
SWINGUPS = {"pendubot": pendubot(), "double-cartpole": double_cartpole()}
