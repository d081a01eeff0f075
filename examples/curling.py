"""One shot: slide a stone so that it stops on the mark. The action sets only its first speed."""

import numpy as np

import fewtries as ft

problem = ft.Problem(
    state=ft.Space(["x", "v", "mark"], rates={"x": "v"}),
    action=ft.Space(["push"], low=0.5, high=3),
    dt=0.1,
    duration=8.0,
    cost=ft.costs.Saturating({"x": "mark"}, width=0.1),
    goals={"mark": ft.Range(2, 5)},
    shot=ft.Shot(lambda goals, action: {"v": action[0]}, falls={"v": 0}),
)

# The learner knows neither the ice, nor that the pusher is 10% weak. A camera sees only x.
rink = ft.systems.Simulation(
    problem,
    lambda state, action: [state[1], -(0.35 + 0.08 * state[1]) * np.tanh(state[1] / 0.01)],
    start=lambda goals, action: {"x": 0, "v": 0.9 * action[0]},
    start_sd={"v": 0.003},
    noise={"x": 0.002},
    substeps=10,
)

controller = ft.learn(problem, rink, trials=4)
print(f"For a mark at 4 m, push at {controller([4.0])[0]:.3f} m/s.")
misses = [rink.run(controller) and rink.truth[-1, 0] - rink.truth[-1, 2] for _ in range(20)]
print(f"The stone stops {np.mean(np.abs(misses)) * 100:.1f} cm from the mark, on average.")
