"""Gymnasium's Reacher-v5: one policy for any target. It needs the extra `sim`."""

import jax.numpy as jnp

import fewtries as ft


def cost(state, action):  # noqa: ANN001, ANN201
    """The environment's own: the fingertip's distance from the target, and the squared torques."""
    angles = jnp.cumsum(state[:2])
    tip = jnp.array([jnp.cos(angles), jnp.sin(angles)]) @ jnp.array([0.1, 0.11])
    return jnp.sqrt(jnp.sum((tip - state[4:]) ** 2) + 1e-6) + action @ action


problem = ft.Problem(
    state=ft.Space(
        ["shoulder", "elbow", "shoulder_dot", "elbow_dot", "x", "y"],
        angles=["shoulder", "elbow"],
        rates={"shoulder": "shoulder_dot", "elbow": "elbow_dot"},
    ),
    action=ft.Space(["shoulder_torque", "elbow_torque"], low=-1, high=1),
    dt=0.02,
    duration=1.0,
    cost=cost,
    goals={"x": ft.Range(-0.2, 0.2), "y": ft.Range(-0.2, 0.2)},
)
observe = {"shoulder": [0, 2], "elbow": [1, 3], "x": 4, "y": 5, "shoulder_dot": 6, "elbow_dot": 7}
system = ft.systems.Gymnasium(problem, "Reacher-v5", observe)

if __name__ == "__main__":
    controller = ft.learn(problem, system, trials=6)
    returns = [system.run(controller) and system.reward for _ in range(100)]
    print(f"The mean return is {sum(returns) / len(returns):.1f}.")
