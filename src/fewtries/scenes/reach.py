"""A Panda under torque control, with nothing in its hand."""

from collections.abc import Callable

import numpy as np

from fewtries.core import Problem, Trial, extra
from fewtries.scenes import panda as arm

STEP = 0.005
NOISE = np.repeat([0.0005, 0.005], 7)  # of the angles and of their speeds


class Torqued:
    """The state is the seven angles and then their speeds. Trials begin at rest near `home`."""

    def __init__(self, problem: Problem, home: np.ndarray) -> None:
        self.problem, self._home, self._mujoco = problem, home, extra("mujoco", "sim")
        self._model = self._mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <compiler angle="radian"/>
          <option timestep="{STEP}" integrator="implicitfast"><flag contact="disable"/></option>
          <default>{arm.DEFAULTS}</default>
          <worldbody>{arm.bodies()}</worldbody>
        </mujoco>""")
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def run(self, controller: Callable[[np.ndarray], np.ndarray]) -> Trial:
        getattr(controller, "reset", lambda: None)()
        data, steps = self._mujoco.MjData(self._model), self.problem.steps
        data.qpos[:7] = self._rng.normal(self._home, 0.01)
        errors = NOISE * self._rng.standard_normal((steps + 1, 14))
        truth, actions = [np.append(data.qpos[:7], data.qvel[:7])], []
        for error in errors[:-1]:
            actions.append(controller(truth[-1] + error))
            data.qfrc_applied[:7] = actions[-1]
            self._mujoco.mj_step(self._model, data, round(self.problem.dt / STEP))
            truth.append(np.append(data.qpos[:7], data.qvel[:7]))
        self.truth = np.array(truth)
        return Trial(self.truth + errors, actions)
