"""The tossing scene in SDFormat, for Gazebo."""

import numpy as np

from fewtries.robots import panda
from fewtries.scenes import toss
from fewtries.scenes.toss import BASE, BIN_HEIGHT, BIN_WALL, Ball


def world(ball: Ball, pose: np.ndarray, target: np.ndarray) -> str:
    from scipy.spatial.transform import Rotation

    origins, axes = panda.frames(pose)
    parts, parent = [], "world"
    for i, (origin, end, axis) in enumerate(zip(origins, origins[1:], axes, strict=False)):
        parts += [_link(f"link{i}", origin, panda.MASSES[i], panda.ROTOR / 2, (end - origin) / 2)]
        parts += [_joint(i, "revolute", parent, parent := f"link{i}", axis, toss.DAMPING[i], 9)]
    across = np.array([-np.sin(pose[0]), np.cos(pose[0]), 0])
    turn = Rotation.from_matrix(np.column_stack([np.cross(across, axes[-1]), across, axes[-1]]))
    for i, side in enumerate((1, -1), 7):
        place = origins[-1] - 0.0164 * axes[-1] + side * 0.035 * across
        pad = _box([0.024, 0.01, 0.058], [0, 0, 0, *turn.as_euler("xyz")])
        parts += [_link(f"finger{i}", place, 0.015, 1e-5, np.zeros(3), pad)]
        # A stop at the ball's side keeps the fingers centred, as the real pair's linkage does.
        parts += [
            _joint(
                i,
                "prismatic",
                "link6",
                f"finger{i}",
                side * across,
                100,
                0.01,
                ball.radius - 0.0305,
            )
        ]
    x, y, z = toss.stand()
    walls = [
        _box([BIN_WALL, 2 * half, BIN_HEIGHT], [a, b, -BIN_HEIGHT / 2, 0, 0, yaw], k)
        for k, (a, b, yaw, half) in enumerate(toss.staves())
    ]
    walls += [_box([0.07, 0.07, 0.01], [0, 0, -BIN_HEIGHT, 0, 0, 0], 99)]
    sphere = _collision(f"<sphere><radius>{ball.radius}</radius></sphere>")
    body = _link("ball", [x, y, z], ball.mass, 0.4 * ball.mass * ball.radius**2, [0, 0, 0], sphere)
    fixed = {
        "floor": ([0, 0, -0.5], _box([9, 9, 1])),
        "stand": ([x, y, z - ball.radius - 0.05], _box([0.014, 0.014, 0.1])),
        "bin": (target, "".join(walls)),
    }
    models = [
        f"<model name='{name}'><static>true</static><pose>{_text(at)} 0 0 0</pose>"
        f"<link name='l'>{shapes}</link></model>"
        for name, (at, shapes) in fixed.items()
    ]
    return f"""<sdf version="1.9"><world name="toss">
      <physics name="p" type="ignored"><max_step_size>{panda.STEP}</max_step_size>
        <real_time_factor>0</real_time_factor></physics>
      <gravity>0 0 {-panda.GRAVITY}</gravity>
      <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
      <model name="panda"><pose>0 0 {BASE} 0 0 0</pose>{"".join(parts)}</model>
      <model name="ball">{body}</model>
      {"".join(models)}
    </world></sdf>"""


def _link(
    name: str,
    place: np.ndarray | list,
    mass: float,
    inertia: float,
    centre: np.ndarray | list,
    shapes: str = "",
) -> str:
    moments = "".join(f"<{axes}>{inertia}</{axes}>" for axes in ("ixx", "iyy", "izz"))
    inertial = f"<pose>{_text(centre)} 0 0 0</pose><mass>{mass}</mass><inertia>{moments}</inertia>"
    return f"""<link name="{name}"><pose>{_text(place)} 0 0 0</pose>
      <inertial>{inertial}</inertial>{shapes}</link>"""


def _joint(
    number: int,
    kind: str,
    parent: str,
    child: str,
    axis: np.ndarray,
    damping: float,
    upper: float,
    lower: float = -9,
) -> str:
    return f"""<joint name="joint{number}" type="{kind}">
      <parent>{parent}</parent><child>{child}</child>
      <axis><xyz>{_text(axis)}</xyz><dynamics><damping>{damping}</damping></dynamics>
        <limit><lower>{lower}</lower><upper>{upper}</upper></limit></axis></joint>"""


def _box(size: list, pose: list | None = None, number: int = 0) -> str:
    return _collision(f"<box><size>{_text(size)}</size></box>", pose, number)


def _collision(shape: str, pose: list | None = None, number: int = 0) -> str:
    return f"""<collision name="c{number}"><pose>{_text(pose or [0] * 6)}</pose>
      <geometry>{shape}</geometry></collision>"""


def _text(values: np.ndarray | list) -> str:
    return " ".join(map(str, values))
