"""The model of a robot before any trial: its file, with some doubt of its masses."""

from dataclasses import replace

import numpy as np

from fewtries.core import Problem, Trial
from fewtries.identification.fit import Fit, Member, model_of, normalised
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.recording import Recording
from fewtries.identification.skeleton import first_actuator, joints_in_file, skeleton

DOUBT = 0.3
"""A factor on the prior's sds. The first trial is slow, and feedback takes up the rest."""


def unmeasured(problem: Problem, knowledge: Knowledge) -> Fit:
    data = Recording.of(problem, [_gentle(problem)])
    data, pairs, knowledge = normalised(data, knowledge)
    assert knowledge.units
    told = [joint for joint in pairs if problem.moved[joint.position] in problem.state.rates]
    joints = joints_in_file(data, told)
    actuator = first_actuator(replace(data, problem=replace(problem, delay=problem.delay or 0)))
    estimator = skeleton(data, actuator, joints, None if joints else False, knowledge, False)
    estimator.active = estimator.active & (estimator.parts.values[:, 0] != 0)
    if joints:  # Only the first two corrections, of all masses and of gravity, keep each body real.
        estimator.parts.split(estimator.active)["lagrangian"][:2] = True
    estimator.precision = np.eye(estimator.active.sum()) / DOUBT**2
    model = model_of(estimator, *knowledge.units)
    return Fit([Member(model)], data, np.zeros_like(data.wild), measured=False)


def _gentle(problem: Problem) -> Trial:
    """Swings about the start, or the file's home pose, that give each reading a usual size."""
    space, assembly, rng = problem.state, problem.assembly, np.random.default_rng(0)
    assert assembly
    home = {joint.name: joint.home for joint in assembly.joints}
    home |= {group[0]: 1.0 for group in space.quaternions}
    start = problem.start.mean if problem.start else [home.get(name, 0) for name in space.names]
    time = np.arange(64)[:, None] * problem.dt
    rates = rng.uniform(0.7, 1.3, len(space)) * min(12 / problem.duration, 0.3 / problem.dt)
    sizes = np.minimum(np.subtract(space.high, space.low) / 8, 0.3)
    sizes[np.ravel(space.quaternion_indices).astype(int)] = 0.1
    states = start + sizes * np.sin(rates * time)
    for position, speed in space.rate_indices.items():
        states[:, speed] = sizes[position] * rates[position] * np.cos(rates[position] * time[:, 0])
    middle, half = np.array(problem.action.box)[..., 0]
    states += 1e-4 * rng.standard_normal(states.shape) * (time > 0)
    return Trial(states, middle + half * rng.normal(0, 0.2, (len(time) - 1, len(half))))
