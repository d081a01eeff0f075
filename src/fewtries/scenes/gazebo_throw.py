"""One throw in Gazebo. Gazebo's own Python runs this file, and so it imports nothing of ours."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def main(folder: Path) -> None:
    import_module("gz.math")
    sim = import_module("gz.sim")
    commands = dict(np.load(folder / "commands.npz"))
    path = []
    parts = []

    def step(_: Any, world: Any) -> None:
        if not parts:
            scene = sim.World(sim.world_entity(world))
            arm, ball = (sim.Model(scene.model_by_name(world, name)) for name in ("panda", "ball"))
            parts.extend(sim.Joint(arm.joint_by_name(world, f"joint{i}")) for i in range(9))
            for joint in parts:
                joint.enable_position_check(world, True)
            parts.append(sim.Link(ball.link_by_name(world, "ball")))
            assert parts[-1].valid(world), "The world did not load"
        angles = [(joint.position(world) or [0])[0] for joint in parts[:-1]]
        forces = commands["forces"][len(path)] - commands["stiffness"] * angles
        for joint, force in zip(parts, forces.tolist(), strict=False):
            joint.set_force(world, [force])
        place = parts[-1].world_pose(world)
        path.append([place.x(), place.y(), place.z()])

    fixture = sim.TestFixture(str(folder / "world.sdf"))
    fixture.on_pre_update(step)
    fixture.finalize()
    fixture.server().run(True, len(commands["forces"]), False)
    np.save(folder / "path.npy", path)
    os._exit(0)  # Gazebo takes seconds to shut down.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
