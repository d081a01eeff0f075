"""RotorPy's Crazyflie, from a PD controller: python -m benchmarks.quadrotor. It needs rotorpy.

It is commanded by thrust and body rates at 25 Hz, inside a box. Its quaternion comes with either
sign.
"""

import logging
from collections.abc import Callable
from time import process_time

import numpy as np
import tyro
from joblib import Parallel, delayed
from scipy.spatial.transform import Rotation

import fewtries as ft

MASS, GRAVITY, DT, BOX = 0.03, 9.81, 0.04, 1.5
ATTITUDE = ["qx", "qy", "qz", "qw"]
NOISE = np.repeat([0.001, 0.01, 0, 0.02], [3, 3, 4, 3])
EIGHT = {
    "gx": lambda t: 0.7 * np.sin(np.pi * t / 3),
    "gy": lambda t: 0.35 * np.sin(2 * np.pi * t / 3),
}


def problem_for(eight: bool) -> ft.Problem:
    """To fly a figure of eight, or else to come to the origin from half a metre and hover."""
    goals = EIGHT if eight else {}
    state = ft.Space(
        [*"xyz", "vx", "vy", "vz", *ATTITUDE, *"pqr", *goals],
        low=dict.fromkeys("xyz", -BOX),
        high=dict.fromkeys("xyz", BOX),
        rates={axis: f"v{axis}" for axis in "xyz"},
        quaternions=[["qw", "qx", "qy", "qz"]],
    )
    weight = MASS * GRAVITY
    action = ft.Space(
        ["thrust", "wx", "wy", "wz"], low=[0.4 * weight, -2, -2, -1], high=[1.6 * weight, 2, 2, 1]
    )
    target = {"x": "gx" if eight else 0, "y": "gy" if eight else 0, "z": 0, "qz": 0}
    return ft.Problem(
        state, action, DT, 6 if eight else 3, ft.costs.Saturating(target, 0.4), goals=goals
    )


def pd(state: np.ndarray) -> np.ndarray:
    """On the position's error. It is not told how the reference moves."""
    attitude, goal = Rotation.from_quat(state[6:10]), np.pad(state[13:], (0, 16 - len(state)))
    wanted = -6 * (state[:3] - goal) - 3.5 * state[3:6] + [0, 0, GRAVITY]
    lean = attitude.inv().apply(wanted / np.linalg.norm(wanted))
    thrust = MASS * wanted @ attitude.apply([0, 0, 1])
    return np.array([thrust, -7 * lean[1], 7 * lean[0], -2 * attitude.as_euler("xyz")[2]])


def fly(problem: ft.Problem, controller: Callable, rng: np.random.Generator) -> ft.Trial:
    from rotorpy.vehicles.crazyflie_params import quad_params
    from rotorpy.vehicles.multirotor import Multirotor

    getattr(controller, "reset", lambda: None)()
    vehicle = Multirotor({**quad_params, "k_w": 25}, control_abstraction="cmd_ctbr")
    true = dict.fromkeys(["v", "w", "wind"], np.zeros(3)) | {"q": np.eye(4)[3]}
    true |= {
        "x": rng.uniform(-1, 1, 3) * (0.05 if problem.goals else 0.5),
        "rotor_speeds": np.full(4, 1788.53),
    }
    states, actions = [], []
    while True:
        attitude = Rotation.from_quat(true["q"]) * Rotation.from_rotvec(rng.normal(0, 0.003, 3))
        read = np.r_[true["x"], true["v"], rng.choice([-1, 1]) * attitude.as_quat(), true["w"]]
        states.append(
            [*rng.normal(read, NOISE), *[path[len(actions)] for path in problem.goals.values()]]
        )
        if (crashed := np.abs(true["x"]).max() > BOX) or len(actions) == problem.steps:
            return ft.Trial(states, actions, failed=crashed)
        actions.append(
            np.clip(controller(np.array(states[-1])), problem.action.low, problem.action.high)
        )
        for _ in range(2):
            true = vehicle.step(
                true, {"cmd_thrust": actions[-1][0], "cmd_w": actions[-1][1:]}, DT / 2
            )


def study(eight: bool, seed: int, flights: int) -> dict[str, float]:
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    problem, rng, seconds = problem_for(eight), np.random.default_rng(seed), []
    learner = ft.Learner(problem, seed, initial=pd)
    for _ in range(flights):
        learner.tell(fly(problem, learner.ask(), rng))
        began = process_time()
        controller = learner.controller()
        seconds.append(process_time() - began)

    def judged(controller: Callable) -> tuple[float, float, int]:
        """On the same three starts: the cost, the RMS distance, and the crashes."""
        tests = [fly(problem, controller, np.random.default_rng([seed, k])) for k in range(3)]
        states = np.vstack([test.states for test in tests])
        errors = states[:, :3] - np.pad(states[:, 13:], [(0, 0), (0, 16 - states.shape[1])])
        cost = float(np.mean([learner.score(test) for test in tests]))
        return cost, np.sqrt(3 * np.mean(errors**2)), sum(test.failed for test in tests)

    ours, theirs = judged(controller), judged(pd)
    return {
        "cost, as a share of the PD's": ours[0] / theirs[0],
        "distance, as a share of the PD's": ours[1] / theirs[1],
        "crashes in learning and in tests": ours[2] + sum(trial.failed for trial in learner.trials),
        "update (s)": float(np.median(seconds)),
    }


def main(eight: bool = False, seeds: tuple[int, int] = (1100, 1109), flights: int = 4) -> None:
    """Each figure is given for each seed."""
    studies = Parallel(-1)(
        delayed(study)(eight, seed, flights) for seed in range(seeds[0], seeds[1] + 1)
    )
    for key in studies[0]:
        print(key, *[f"{each[key]:.3g}" for each in studies])


if __name__ == "__main__":
    tyro.cli(main)
