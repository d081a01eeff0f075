"""Lab rigs that were kept out of tuning. Of these, only the balancer has since been tuned on.

Each has a hidden state `load`, as in `benchmarks.rigs`.
"""

from math import cos, inf, pi, radians, sin

from benchmarks.rigs import GRAVITY, limited, rig_task
from fewtries import Problem, Space
from fewtries.costs import Saturating
from fewtries.systems.rig import dry_friction
from fewtries.tasks import Task


def ball_in_tube() -> Task:
    """A fan lifts a ball from the grid at the foot of a tube, and holds it at half height.

    The equations and figures are those of TU Dresden's test stand (cklb/pymoskito). The rate,
    latency, dead band and range finder are our own choice. `load` is a weight on the ball, in N.
    """
    ball, lag = pi * 0.06**2 / 4, 0.2476
    gap = pi * 0.0644**2 / 4 - ball

    def derivative(state: list, drive: list) -> list[float]:
        _, speed, fan, spin_up, load = state
        air = (6.282e-5 * fan - ball * speed) / gap
        lift = (2.273e-4 * air * abs(air) - load) / 2.8e-3 - GRAVITY
        motor = (10.03 * 12 / 255 * drive[0] - fan) / lag**2 - 2 * 0.7333 * spin_up / lag
        return [speed, lift, spin_up, motor, 0]

    state, cost = Space(["height"], high=1.5), Saturating({"height": 0.75}, 0.25)
    return rig_task(
        Problem(state, Space(["pwm"], low=0, high=255), 0.04, 10, cost),
        derivative,
        within={"height": 0.03},
        seconds=3,
        hidden=["height_dot", "fan", "fan_dot", "load"],
        stops={"height": (0, inf), "fan": (0, inf)},
        dead_band=15,
        latency=0.05,
        noise=0.003,
        resolution=0.001,
        substeps=4,
    )


def helicopter() -> Task:
    """Two rotors, each of which turns both axes, pitch a beam up and yaw it by 60 degrees.

    Inertias, stiffness, damping and thrust gains are from Quanser's parameter script for the Aero.
    The thrust's curvature, the voltage range, rate, stops, lag, latency, dead band, dry friction
    and encoders are our own choice. `load` is a torque in pitch, in N m.
    """

    def derivative(state: list, drive: list, friction: float = 1e-3) -> list[float]:
        pitch, _, nod, turn, load = state
        main, tail = (volts * (0.5 + abs(volts) / 24) for volts in drive)
        up = 0.0011 * main + 0.0021 * tail - 0.0375 * sin(pitch) - 0.0071 * nod + load
        around = (0.0022 * tail - 0.0027 * main) * cos(pitch) - 0.022 * turn
        up -= dry_friction(up, 0.0219 * nod, friction / 4)
        around -= dry_friction(around, 0.022 * turn, friction)
        return [nod, turn, up / 0.0219, around / 0.022, 0]

    state = limited(["pitch", "yaw"], {"pitch": radians(55)}, angles=["yaw"])
    cost = Saturating({"pitch": radians(20), "yaw": radians(60)}, {"pitch": 0.25, "yaw": 0.5})
    return rig_task(
        Problem(state, Space(["main", "tail"], low=-18, high=18), 0.025, 8, cost),
        derivative,
        within={"pitch": radians(2), "yaw": radians(3)},
        seconds=2,
        hidden=["pitch_dot", "yaw_dot", "load"],
        start_sd={"pitch": 0.01, "yaw": 0.03},
        dead_band=0.5,
        latency=0.01,
        lag=0.15,
        resolution={"pitch": 2 * pi / 2048, "yaw": 2 * pi / 4096},
        substeps=3,
    )


def balancer() -> Task:
    """A two-wheeled robot, let go near upright, drives 0.3 m along a table and stands there.

    Body, wheels and motors are from the NXTway-GS parameter script (MathWorks). The voltage range,
    rate, limits, lag, latency, dead band, dry friction and sensors are our own choice. `wheel` is
    the motors' angle to the body. `load` is a torque on the body, in N m.
    """
    radius, lever, rotors = 0.04, 0.6 * 0.072, 2e-5
    wheels, body = 0.69 * radius**2 + rotors, 4 / 3 * lever * 0.072 + rotors

    def derivative(state: list, drive: list, friction: float = 0.01) -> list[float]:
        _, tilt, turn, fall, load = state
        motors = 2 * (0.317 * (drive[0] - 0.468 * turn) / 6.69 - 0.0022 * turn)
        motors -= dry_friction(motors, 2e-4 * turn, friction)
        on_wheels = motors + lever * radius * fall**2 * sin(tilt)
        on_body = lever * GRAVITY * sin(tilt) - motors + load
        coupling = lever * radius * cos(tilt) - rotors
        determinant = wheels * body - coupling**2
        rolling = (body * on_wheels - coupling * on_body) / determinant
        falling = (wheels * on_body - coupling * on_wheels) / determinant
        return [turn, fall, rolling - falling, falling, 0]

    state = limited(["wheel", "tilt"], {"wheel": 0.6 / radius, "tilt": radians(40)})
    cost = Saturating({"wheel": 0.3 / radius, "tilt": 0}, {"wheel": 4, "tilt": 0.3})
    return rig_task(
        Problem(state, Space(["voltage"], low=-8, high=8), 0.01, 4, cost),
        derivative,
        within={"wheel": 0.03 / radius, "tilt": radians(3)},
        seconds=1,
        hidden=["wheel_dot", "tilt_dot", "load"],
        start_sd={"tilt": 0.02},
        dead_band=0.2,
        latency=0.006,
        lag=0.005,
        noise={"tilt": 0.002},
        resolution={"wheel": radians(1), "tilt": 0.001},
        substeps=3,
    )


def building() -> Task:
    """A cart on the roof stills two swaying floors, of which only the roof's acceleration is read.

    The floors, cart, travel and encoder are from Quanser's config_2xamd1.m, with one cart. The
    voltage range, rate, lag, latency, dead band, dry friction, the floors' damping and the
    accelerometer's filter and noise are our own choice. `load` is a force on the roof, in newtons.
    """
    cart, rotor, first, top = 0.65, 0.133, 1.16, 1.86  # kg

    def derivative(state: list, drive: list, friction: float = 0.6) -> list[float]:
        _, reading, floor, roof, speed, floor_dot, roof_dot, load = state
        below = 195.6 * floor + 0.4 * floor_dot
        above = 195.6 * (roof - floor) + 0.4 * (roof_dot - floor_dot)
        force = 1.724 * drive[0] - 10.7 * speed - cart * (load - above) / (top + cart)
        mass = cart + rotor - cart**2 / (top + cart)
        slide = (force - dry_friction(force, mass * speed, friction)) / mass
        sway, lower = (load - above - cart * slide) / (top + cart), (above - below) / first
        return [speed, (sway - reading) / 0.01, floor_dot, roof_dot, slide, lower, sway, 0]

    state = limited(["cart", "acceleration"], {"cart": 0.095})
    cost = Saturating({"cart": 0, "acceleration": 0}, {"cart": 0.08, "acceleration": 0.5})
    return rig_task(
        Problem(state, Space(["voltage"], low=-6, high=6), 0.01, 4, cost),
        derivative,
        within={"cart": 0.02, "acceleration": 0.15},
        seconds=1.5,
        hidden=["floor", "roof", "cart_dot", "floor_dot", "roof_dot", "load"],
        start={"floor": 0.015, "roof": 0.03},
        start_sd={"cart": 0.003, "floor": 0.001, "roof": 0.002},
        dead_band=0.1,
        latency=0.004,
        lag=0.005,
        noise={"acceleration": 0.02},
        resolution={"cart": 22.75e-6, "acceleration": 0.003},
        substeps=2,
    )


UNSEEN = {
    "ball-in-tube": ball_in_tube(),
    "helicopter": helicopter(),
    "balancer": balancer(),
    "building": building(),
}
