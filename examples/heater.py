"""A kettle, in degrees Celsius and watts. On real hardware, `run` would talk to the device."""

import numpy as np

import fewtries as ft


def derivative(state: np.ndarray, action: np.ndarray) -> list[float]:
    element, water = state
    flow = 20 * (element - water)
    return [(action[0] - flow) / 600, (flow - 8 * (water - 20)) / 4200]


def make(problem: ft.Problem) -> ft.systems.Simulation:
    """Return any object with a method run(controller) -> Trial."""
    return ft.systems.Simulation(problem, derivative, start=20, start_sd=0.5, noise=0.1)
