"""A policy from inverse dynamics, for a robot whose file gives each joint a motor."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np

from fewtries.core import Range
from fewtries.models.multibody import Multibody
from fewtries.planning.aiming import aim_for
from fewtries.planning.evaluator import Outcome, Particles, Starts, judged
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets
from fewtries.policies.computed_torque import Aim, ComputedTorque, Gains
from fewtries.search.objective import Forecast

logger = logging.getLogger("fewtries")

BANDWIDTHS = np.array([0.45, 0.3, 0.18, 0.08])
"""In radians a step, from firm to soft."""

SHARES = (0.25, 0.45)
"""Of a trial, which a usual move takes."""

INTEGRAL = 1 / 3.5

PARTICLES, BENDS = 4, 24


def driven(setting: Setting) -> Multibody | None:
    """The model's mechanics, if they are a file's and its motors can give any acceleration."""
    mechanics = getattr(getattr(setting.model, "parts", None), "plant", None)
    mechanics = mechanics and mechanics.mechanics
    if not isinstance(mechanics, Multibody):
        return None
    full = np.linalg.matrix_rank(mechanics.bodies.gears) == len(mechanics.positions)
    return mechanics if full and mechanics.bodies.laws[1].all() else None


def servoing(setting: Setting, start: Starts, targets: Targets) -> tuple[ComputedTorque, Outcome]:
    """With the gains that do best on the model, and if need be the bend that clears obstacles."""
    policy = _drafted(setting, start)
    sets = list(product(BANDWIDTHS, SHARES, (0.7, 0.0)))
    bandwidths, shares, pushes = np.transpose(sets)[..., None]
    straight = np.zeros((len(sets), len(policy.turns)))
    options = Gains(
        bandwidths / setting.problem.dt,
        shares * policy.gains.pace,
        pushes,
        straight,
        0 * pushes + INTEGRAL,
    )
    outcomes = _tried(setting, targets, policy, options)
    # Gains that are a little firmer than the best on the model may be unstable on the system.
    losses = np.reshape([outcome.loss for outcome in outcomes], (len(BANDWIDTHS), -1))
    firmer = np.clip(np.vstack([losses[:1], losses[:-1]]) - losses, 0, 1)
    best = int(np.argmin(losses + 0.1 * firmer + 0.01 * BANDWIDTHS[:, None]))
    logger.debug("Gains %s, of the losses\n%s", sets[best], losses.round(2))
    gains = Gains(*[table[best] for table in vars(options).values()])
    if outcomes[best].violated.any() and setting.intruded:
        bends = setting.rng.normal(
            0, np.linspace(0.3, 1.5, BENDS)[:, None], (BENDS, len(policy.turns))
        )
        tables = [np.tile(table, (BENDS + 1, 1)) for table in vars(gains).values()]
        options = replace(Gains(*tables), bend=np.vstack([gains.bend, bends]))
        outcomes = _tried(setting, targets, policy, options)
        best = int(np.argmin([outcome.loss for outcome in outcomes]))
        gains = replace(gains, bend=options.bend[best])
    return replace(policy, gains=gains), outcomes[best]


def probing(setting: Setting, start: Starts, targets: Targets) -> tuple[ComputedTorque, Forecast]:
    """A careful trial: slow swings of all joints about wherever they begin, and then the way to the
    target if the start is known. It is the boldest that the model finds safe."""
    policy, problem = _drafted(setting, start), setting.problem
    n, time = len(policy.turns), np.arange(problem.steps) / problem.steps
    sizes = np.minimum(
        np.minimum(0.15 * (policy.limits[1] - policy.limits[0]), 0.3),
        policy.limits[2] * problem.duration / 14,
    )
    # Each joint has its own pattern, so that the links' masses can be told apart.
    swings = sizes * np.sin(np.outer([1, 2, 3], 1.9 * np.arange(n) + 1) + 0.7 * np.arange(n) ** 2)
    legs = np.searchsorted([0.2, 0.4, 0.6], time, "right")
    gains = replace(policy.gains, pace=0.2 * problem.duration / np.sqrt(1.5 * sizes.max()))
    field = []
    known = problem.start or setting.fit.measured
    for size, stays in ((1, not known), (1, True), (0.4, True), (0.1, True)):
        schedule = np.zeros((problem.steps, 1 + 3 * n))
        schedule[:, 0] = (legs < 3) | stays
        schedule[:, 1 : 1 + n] = size * np.pad(swings, [(0, 1), (0, 0)])[legs]
        field.append(
            replace(
                policy, schedule=schedule, gains=gains, limits=policy.limits * np.c_[[1, 1, 0.6]]
            )
        )
    outcomes = judged(setting, targets, field, 16)
    risks = np.array([outcome.forecast.risk for outcome in outcomes])
    chosen = int(np.argmax(risks <= max(setting.max_risk, 1.25 * risks.min())))
    return field[chosen], outcomes[chosen].forecast


def _tried(
    setting: Setting, targets: Targets, policy: ComputedTorque, options: Gains
) -> list[Outcome]:
    """The same trials for each row of the `options`."""
    copies, stressed = len(options.bend), setting.problem.margins.stressing
    gains = Gains(*[table.repeat(PARTICLES, axis=0) for table in vars(options).values()])
    loaded = np.arange(PARTICLES) % 3 == 0
    particles = Particles.draw(setting, setting.starts(PARTICLES), copies, stressed, loaded)
    return Outcome.of(setting, targets, [replace(policy, gains=gains)], particles).split(copies)


def _drafted(setting: Setting, start: Starts) -> ComputedTorque:
    """With gentle gains, and a pace at which a usual move would take a whole trial."""
    problem, model, mechanics = setting.problem, setting.model, driven(setting)
    assert mechanics and problem.assembly
    space, joints, unit = problem.state, problem.assembly.joints, np.eye(len(problem.state))
    rows = np.array(setting.order)[mechanics.positions]
    read = mechanics.speeds < setting.readings
    speeds = np.array(setting.order)[np.where(read, mechanics.speeds, 0)]
    # A speed's reading may be in other units than the position's.
    factors = read * mechanics.scales / problem.dt / setting.units.scale[mechanics.speeds * read, 0]
    low, high = np.array([space.low, space.high]).clip(-1e6, 1e6)
    ranges = np.transpose([joint.range or (-1e6, 1e6) for joint in joints])
    limits = np.clip(ranges, low[rows], high[rows])
    limits += np.c_[[1, -1]] * np.minimum(0.04 * (limits[1] - limits[0]), 0.1)
    fastest = np.where(read, np.minimum(-low, high)[speeds] * factors, 1e6)
    fastest = 0.7 * np.minimum(fastest, [joint.speed or 1e6 for joint in joints])

    aim = aim_for(setting, start[0][: setting.readings, 0], mechanics.positions, limits)
    first, context = setting.draw(16)
    states = setting.states(
        np.concatenate([np.tile(first, (len(context), 1, 1)), context], axis=1)
    ).mT
    travel = np.abs(aim(states[0]) - states[0][:, rows]).max(axis=1).mean()
    return ComputedTorque(
        bodies=mechanics.bodies,
        parameters=mechanics.lagrangian.physical.vector,
        aim=aim,
        gains=Gains(
            min(0.25 / problem.dt / (1 + model.delay), 25),
            problem.duration / np.sqrt(max(travel, 0.1)),
            0.0,
            np.zeros(len(rows)),
            INTEGRAL / 4,  # A quicker one is unstable where the file lacks a heavy rotor.
        ),
        schedule=_schedule(setting, aim, states[:, 0]),
        positions=unit[:, rows],
        speeds=unit[:, speeds] * factors,
        turns=np.isin(rows, space.angle_indices) * (limits[1] - limits[0] > 1e5) / (2 * np.pi),
        limits=np.vstack([limits, fastest]),
        noise=(model.sensor_sd * model.units.scale)[mechanics.positions, 0],
        box=np.array(problem.action.box)[..., 0],
        dt=problem.dt,
        lead=problem.dt * float(0.5 + model.delay + model.parts.actuator.lag.mean()),
    )


def _schedule(setting: Setting, aim: Aim, states: np.ndarray) -> np.ndarray:
    """For the states of one trial: the speeds and the accelerations of a moving aim."""
    problem, path = setting.problem, aim(states)
    if all(isinstance(goal, Range) for goal in problem.goals.values()):
        return np.zeros((1, 1 + 3 * path.shape[1]))
    speeds = np.gradient(path, problem.dt, axis=0)
    table = np.hstack([0 * path, speeds, np.gradient(speeds, problem.dt, axis=0)])
    return np.pad(table, [(0, 1), (1, 0)])
