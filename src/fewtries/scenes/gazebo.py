"""The tossing scene in Gazebo (gz-sim), as a second engine. It has no air."""

import os
import subprocess
from importlib.resources import as_file, files
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import numpy as np

from fewtries.core import InputError
from fewtries.robots import panda
from fewtries.scenes import sdf, toss
from fewtries.scenes.toss import Ball, Thrower


class Gazebo(Thrower):
    """Each throw runs in the Python of Gazebo's own environment: that of the `gz` on the path, or
    the folder in FEWTRIES_GAZEBO."""

    def __init__(self, ball: Ball, seed: int = 0, delay: float | None = None) -> None:
        super().__init__(ball, seed, delay)
        self._home = Path(
            os.environ.get("FEWTRIES_GAZEBO") or Path(which("gz") or "/none/bin/gz").parents[1]
        )
        if not (self._home / "bin/gz").exists():
            raise InputError(
                "Gazebo was not found. Run `micromamba create -p FOLDER -c conda-forge gz-sim "
                "gz-math-python`, and set FEWTRIES_GAZEBO to that folder."
            )

    def _simulate(self, angles: np.ndarray, grips: np.ndarray, target: np.ndarray) -> np.ndarray:
        weights = panda.torques(angles) - panda.torques(angles, gravity=0)
        with (
            TemporaryDirectory() as name,
            as_file(files("fewtries.scenes") / "gazebo_throw.py") as script,
        ):
            folder = Path(name)
            (folder / "world.sdf").write_text(sdf.world(self.ball, angles[0], target))
            # The joints count from the first pose. Their own damping stands for the controller's.
            forces = np.column_stack(
                [toss.commands(angles) + weights - toss.STIFFNESS * angles[0], grips, grips]
            )
            np.savez(
                folder / "commands.npz", forces=forces, stiffness=np.append(toss.STIFFNESS, [0, 0])
            )
            settings = {
                "GZ_IP": "127.0.0.1",
                "GZ_PARTITION": folder.name,
                "GZ_HOMEDIR": name,
                "HOME": name,
            }
            command = [self._home / "bin/python", "-I", script, folder]
            done = subprocess.run(
                command, env={**os.environ, **settings}, capture_output=True, text=True
            )
            if not (folder / "path.npy").exists():
                cause = done.stderr.strip().rpartition("\n")[2]
                raise InputError(
                    f"Gazebo failed ({cause}). It needs gz-sim 10 with its Python bindings."
                )
            return np.load(folder / "path.npy")
