"""Teach a puck to slide to x = 1 and stop there."""

import fewtries as ft

problem = ft.Problem(
    state=ft.Space(["x", "v"], rates={"x": "v"}),
    action=ft.Space(["force"], low=-2, high=2),
    dt=0.1,
    duration=4.0,  # seconds
    cost=ft.costs.Saturating(target={"x": 1.0}, width=0.5),
)
# Stands in for your robot: anything with run(controller) -> ft.Trial(states, actions).
robot = ft.systems.Simulation(problem, lambda s, a: [s[1], a[0] - s[1] / 2], start=0, noise=0.002)

learner = ft.Learner(problem, directory="runs/puck")  # resumes, if the folder holds a run
for _ in range(3):
    controller = learner.ask()  # explores at first, then fits and searches
    record = learner.tell(robot.run(controller))  # on disk before this returns
    print(record.number, record.predicted_cost, record.cost)
controller = learner.controller()  # NumPy in, NumPy out
print(robot.run(controller).states[-1])
