"""Simulated systems for the tests of the model. None of them uses the library's own maths."""

import numpy as np
from scipy.linalg import block_diag, expm

import fewtries as ft


def problem_of(states, actions=("u",), dt=0.1, bound=1.0, angles=(), rates=None, **fields):
    state = ft.Space(states, angles=angles, rates=rates or {})
    action = ft.Space(actions, low=-np.asarray(bound), high=bound)
    return ft.Problem(state, action, dt, 100 * dt, ft.costs.Saturating({states[0]: 0}, 1), **fields)


def taught(problem, *trials, **recipe):
    learner = ft.Learner(problem, recipe=ft.Recipe(**recipe))
    for trial in trials:
        learner.tell(trial)
    return learner


def free_run(learner, trial, warm_up=20, **options):
    """The errors and the sds of a forecast from the first `warm_up` steps of a trial."""
    mean, sd = learner.predict(trial.until(warm_up), trial.actions[warm_up:], **options)
    return (mean - trial.states[warm_up:])[1:], sd[1:]


def relative_error(learner, trial, warm_up=20, **options):
    """Of a free run, as a share of the readings' sd, for the worst reading."""
    errors, _ = free_run(learner, trial, warm_up, **options)
    return np.max(rms(errors) / trial.states.std(axis=0))


def rms(table):
    return np.sqrt(np.mean(np.square(table), axis=0))


def excitation(rng, steps, width=1, hold=3):
    """Random actions in [-1, 1], each held for some steps."""
    return rng.uniform(-1, 1, (steps // hold + 1, width)).repeat(hold, axis=0)[:steps]


def simulate(step, start, actions):
    states = [np.asarray(start, float)]
    for action in actions:
        states.append(step(states[-1], action))
    return np.array(states)


def integrator(derivative, dt, substeps=4):
    """A step of dx/dt = derivative(x, u), by the classical Runge-Kutta method."""
    h = dt / substeps

    def step(x, u):
        for _ in range(substeps):
            a = derivative(x, u)
            b = derivative(x + h / 2 * a, u)
            c = derivative(x + h / 2 * b, u)
            x = x + h / 6 * (a + 2 * b + 2 * c + derivative(x + h * c, u))
        return x

    return step


def random_linear(rng, order):
    """A function that makes noise-free trials of a stable system with one input and one output."""
    blocks = [[[rng.uniform(0.5, 0.95)]]] * (order % 2)
    for _ in range(order // 2):
        turn = np.array([[0, 1], [-1, 0]]) * rng.uniform(0.15, 1)
        blocks.append(rng.uniform(0.8, 0.97) * expm(turn))
    a, b, c = block_diag(*blocks), rng.normal(size=(order, 1)), rng.normal(size=order)

    def trial(steps):
        actions = excitation(rng, steps, hold=1)
        return ft.Trial(simulate(lambda x, u: a @ x + b @ u, np.zeros(order), actions) @ c, actions)

    return trial


SPRING = problem_of(["x", "v"], rates={"x": "v"})


def spring(rng, steps, mass=1.0, delay=0.0, noise=0.002):
    """A trial of a mass on a spring and a damper, exactly. `delay` is in steps."""
    system = np.array([[0, 1, 0], [-4 / mass, -0.8 / mass, 4 / mass], [0, 0, 0]]) * SPRING.dt
    whole, fraction = divmod(delay, 1)
    early, late = expm(fraction * system)[:2], expm((1 - fraction) * system)[:2]
    actions = excitation(rng, steps)
    arrived = np.append(np.zeros(int(whole) + 1), actions)
    pairs = np.column_stack([arrived[:steps], arrived[1 : steps + 1]])
    states = simulate(lambda x, u: late @ [*early @ [*x, u[0]], u[1]], [0, 0], pairs)
    return ft.Trial(states + rng.normal(0, noise, states.shape), actions)


CART_POLE = problem_of(["x", "angle"], ["force"], dt=0.02, bound=10.0, angles=["angle"])


def cart_pole(rng, steps=150, lag=0.03):
    """A trial as two encoders see it, from hanging at rest. The force follows with a `lag`."""
    cart, bob, length = 0.5, 0.2, 0.4

    def derivative(state, command):
        _, angle, speed, spin, force = state
        coupling = bob * length * np.cos(angle)
        inertia = [[cart + bob, coupling], [coupling, bob * length**2]]
        forces = [
            force - 0.1 * speed + bob * length * np.sin(angle) * spin**2,
            -bob * 9.81 * length * np.sin(angle),
        ]
        return np.array(
            [speed, spin, *np.linalg.solve(inertia, forces), (command[0] - force) / lag]
        )

    actions = 10 * excitation(rng, steps, hold=5)
    states = simulate(integrator(derivative, CART_POLE.dt), np.zeros(5), actions)
    counts = np.array([5e-5, 2 * np.pi / 4096])
    return ft.Trial(np.round(states[:, :2] / counts) * counts, actions)


ARM = problem_of(
    ["a", "b", "c", "va", "vb", "vc"],
    ["ua", "ub", "uc"],
    dt=0.02,
    bound=[10.0, 5.0, 2.0],
    angles=["a", "b", "c"],
    rates={"a": "va", "b": "vb", "c": "vc"},
)


def _arm(state, torques):
    """Three links of 0.5 m with 1 kg at each tip, in joint angles from hanging."""
    absolute, carried = np.tril(np.ones((3, 3))), np.array([3.0, 2.0, 1.0])
    angles, speeds = absolute @ state[:3], absolute @ state[3:]
    moments, between = 0.25 * np.minimum.outer(carried, carried), angles[:, None] - angles
    passive = -(moments * np.sin(between)) @ speeds**2 - 9.81 * 0.5 * carried * np.sin(angles)
    inertia = absolute.T @ (moments * np.cos(between)) @ absolute
    return np.append(state[3:], np.linalg.solve(inertia, torques + absolute.T @ passive))


arm_step = integrator(_arm, ARM.dt)


def arm(rng, steps=150):
    actions = excitation(rng, steps, 3, hold=8) * ARM.action.high
    states = simulate(arm_step, np.zeros(6), actions)
    return ft.Trial(states + rng.normal(0, 0.001, states.shape), actions)


def arm_error(learner, rng, points=200):
    """Of the change of speed in a step, for the worst joint, in postures all round the circle."""
    states = np.hstack([rng.uniform(-3, 3, (points, 3)), rng.normal(0, 1, (points, 3))])
    true = np.array([arm_step(state, np.zeros(3)) for state in states])
    model = learner.model.model
    start = model.start(model.units.normalised(states.T), np.zeros((0, points)))
    found = model.observe(model.step(start, np.zeros((3, points)))).T
    return np.max((rms(found - true) / rms(true - states))[3:])
