"""From a controller to a `Program`. Linear parts are read off the code that runs them in Python."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewtries.core import Encoder, InputError, Memory
from fewtries.core.encoder import REACH
from fewtries.exporting.program import MEMORY, STATE, Program
from fewtries.policies import Controller, Explorer
from fewtries.policies.networks import MLP, RBF, Linear, Path, PureRBF
from fewtries.policies.policy import HARMONICS, SHARES

LARGEST = 1e38


def lower(controller: Controller) -> Program:
    problem, (middle, half) = controller.problem, controller.problem.action.box
    ends = (
        [(g.low, g.high) for g in problem.goals.values()]
        if problem.shot
        else [(-LARGEST, LARGEST)] * len(problem.seen)
    )
    low, high = np.reshape(ends, (-1, 2)).T
    actions, slack = len(problem.action), 1e-6 * (high - low)
    # No vector is empty, as C has no such arrays: a shot without goals ignores one number.
    low, high = (
        (np.resize(x, max(len(x), 1)) for x in (low - slack, high + slack))
        if len(low)
        else (np.array([-LARGEST]), np.array([LARGEST]))
    )
    program = Program(problem, low, high, [len(low), 1])
    if isinstance(controller, Explorer):
        steps = problem.steps  # The memory counts them, and stops there.
        efforts = program.row(np.resize(controller.efforts, (steps + 1, actions)), MEMORY)
        program.running = program.clip(program.affine(-np.eye(1), MEMORY, offset=steps), 0, 1)
        program.memory = program.affine(np.ones((1, 2)), MEMORY, program.running)
    elif isinstance(controller, Feedback) and not problem.seen:
        efforts = program.affine(
            np.zeros((actions, 1)), MEMORY, offset=problem.action.normalise(controller()[:, None])
        )
    elif isinstance(controller, Feedback):
        policy = controller.policy
        seen = _see(program, policy.memory) if policy.memory.size else STATE
        outputs = _network(program, policy.network, _encode(program, policy.encoder, seen))
        efforts = _squash(program, policy.squash, outputs)
        if policy.memory.size:
            known, taken = np.split(np.eye(program.sizes[seen] + actions), [program.sizes[seen]])
            kept = np.pad(policy.memory.keep(known, taken), [(0, 1), (0, 0)])
            program.memory = program.affine(kept, seen, efforts, offset=np.eye(len(kept))[-1])
    else:
        raise InputError("A controller of your own is Python code, and cannot be exported.")
    program.action = program.affine(np.diag(half[:, 0]), efforts, offset=middle)
    return program


def _see(program: Program, memory: Memory) -> int:
    """The exported memory is the controller's, and then 1 once a trial has begun."""
    n, size, hidden = program.sizes[STATE], memory.size, len(memory.positions)
    program.sizes[MEMORY] = size + 1
    fresh = program.affine(-np.eye(size + 1)[[-1] * size], MEMORY, offset=1)
    start = program.affine(
        memory.start(np.eye(n)) - (zero := memory.start(np.zeros((n, 1)))), STATE, offset=zero
    )
    held = np.hstack([np.eye(size, size + 1), np.eye(size)])
    held = program.affine(held, MEMORY, program.add("times", fresh, start))
    matrix = replace(memory, angles=()).see(*np.split(np.eye(n + size), [n]))
    if not (turning := [k for k, i in enumerate(memory.positions) if i in memory.angles]):
        return program.affine(matrix, STATE, held)
    # A whole turn since the last reading is the angle's wrapping, and no motion.
    moves = np.hstack([np.eye(n)[list(memory.positions)], -np.eye(hidden, size)])[turning]
    turns = program.add("round", program.affine(moves / (2 * np.pi), STATE, held))
    return program.affine(
        np.hstack([matrix, 2 * np.pi * matrix[:, n + np.array(turning)]]), STATE, held, turns
    )


def _encode(program: Program, encoder: Encoder, seen: int) -> int:
    n, angles, inputs = program.sizes[seen], list(encoder.angles), [seen]
    sources = [*range(n), *range(n + len(angles), n + 2 * len(angles))]
    if angles:
        phases = np.repeat([0, np.pi / 2], len(angles))
        inputs.append(
            program.add("sin", program.affine(np.eye(n)[angles * 2], seen, offset=phases))
        )
    for k, i in enumerate(angles):
        sources[i] = n + k
    matrix = encoder.gain * np.eye(n + 2 * len(angles))[sources]
    return program.clip(
        program.affine(matrix, *inputs, offset=-encoder.gain * encoder.offset), -REACH, REACH
    )


def _network(program: Program, network: Any, features: int) -> int:
    def affine(weights: np.ndarray, *inputs: int) -> int:
        return program.affine(weights[:, 1:], *inputs, offset=weights[:, 0])

    match network:
        case Linear():
            return affine(network.gains, features)
        case PureRBF():
            exponents = affine(
                network.bumps.exponents, features, program.add("times", features, features)
            )
            return program.affine(network.weights, program.add("exp", exponents))
        case RBF():
            parts = [_network(program, part, features) for part in (network.radial, network.linear)]
            return program.affine(np.tile(np.eye(program.sizes[parts[0]]), 2), *parts)
        case MLP():
            active = program.add("tanh", affine(network.hidden, features))
            return program.affine(network.weights / len(network.hidden) ** 0.5, active)
    assert isinstance(network, Path)
    (steps, actions, width), points = network.gains.shape, network.points
    closeness = program.affine(points, features, offset=-(points**2).sum(axis=1) / 2)
    gains = program.row(network.gains.reshape(steps, -1), program.add("argmax", closeness, size=1))
    terms = program.add("times", gains, affine(np.tile(np.eye(width), (actions, 1)), features))
    return program.affine(np.eye(actions).repeat(width, axis=1), terms)


def _squash(program: Program, squash: str, outputs: int) -> int:
    if squash == "sine":
        same = np.eye(program.sizes[outputs])
        waves = program.add("sin", program.affine(np.kron(HARMONICS[:, None], same), outputs))
        return program.affine(np.kron(SHARES, same), waves)
    return program.clip(outputs, -1, 1) if squash == "clip" else program.add("tanh", outputs)
