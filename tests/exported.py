"""Exported files, run as a robot would run them, behind the interface of a controller."""

import ctypes
import os
import runpy
import subprocess

import numpy as np

import fewtries as ft

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O2"]


class InC:
    def __init__(self, path, actions):
        built = path.with_suffix(".so")
        subprocess.run([*GCC, "-shared", "-fPIC", path, "-o", built, "-lm"], check=True)
        self.library, self.actions = ctypes.CDLL(str(built)), actions
        self.memory = np.full(2000, np.nan)
        self.reset()

    def reset(self):
        self.library.policy_reset(self.memory.ctypes)

    def __call__(self, state):
        state, action = np.array(state, np.float32), np.zeros(self.actions, np.float32)
        status = self.library.policy_step(self.memory.ctypes, state.ctypes, action.ctypes)
        self.guarding = {0: False, 1: True}[status]
        return action


class InOnnx:
    def __init__(self, path, actions):
        import onnx
        import onnxruntime

        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        self.reset()

    def reset(self):
        self.memory = np.zeros(self.session.get_inputs()[1].shape)

    def __call__(self, state):
        inputs = {"state": np.array(state, np.float32), "memory": self.memory}
        action, self.memory = self.session.run(None, inputs)
        self.guarding = {0: False, 1: True}[self.memory[-1]]
        return action


FORMATS = {"c": InC, "onnx": InOnnx, "numpy": lambda path, _: runpy.run_path(path)["Policy"]()}


def exported(controller, format, folder, safe=None):
    """Each gets a name of its own, as a library is loaded only once."""
    path = folder / f"policy-{len(list(folder.iterdir()))}.{format}"
    ft.export(controller, path, format, safe)
    return FORMATS[format](path, len(controller.problem.action))
