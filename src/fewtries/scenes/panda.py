"""A Panda for MuJoCo, made of capsules from the published geometry. It downloads nothing."""

from math import cos, pi, sin

import numpy as np

from fewtries.robots import panda

RADII = (0.06, 0.06, 0.055, 0.055, 0.045, 0.04, 0.04)
FINGERS = """
<body name="{side}" pos="0 0 0.058" gravcomp="1">
  <joint name="{side}" type="slide" axis="0 {sign} 0" range="0 0.04"
         damping="100" frictionloss="0"/>
  <geom type="box" size="0.012 0.005 0.029" pos="0 {offset} 0.029" mass="0.015" class="pad"/>
</body>"""

DEFAULTS = f"""
<joint armature="{panda.ROTOR}" damping="0.5" frictionloss="0.2"/>
<default class="link"><geom contype="0" conaffinity="0" rgba="0.93 0.93 0.93 1"/></default>
<default class="pad"><geom rgba="0.2 0.2 0.2 1" friction="1 0.005 0.0001"/></default>"""


def bodies() -> str:
    """The arm as nested bodies. As on the real one, the controller cancels gravity."""
    fingers = [
        FINGERS.format(side=side, sign=sign, offset=0.005 * sign)
        for side, sign in (("left", 1), ("right", -1))
    ]
    inner = f"""
    <body name="hand" pos="0 0 {panda.FLANGE}" euler="0 0 {-pi / 4}" gravcomp="1">
      <geom type="box" size="0.025 0.09 0.029" pos="0 0 0.029" mass="0.7" rgba="0.85 0.85 0.85 1"/>
      <site name="grip" pos="0 0 {panda.GRIP - panda.FLANGE}" size="0.001"/>{"".join(fingers)}
    </body>"""
    places = np.c_[panda.A, -np.sin(panda.ALPHA) * panda.D, np.cos(panda.ALPHA) * panda.D]
    ends = [*places[1:], np.array([0, 0, panda.FLANGE - RADII[-1]])]
    for i in reversed(range(7)):
        end = ends[i] if ends[i].any() else np.array([0, 0, -0.06])
        turn, mass = panda.ALPHA[i] / 2, panda.MASSES[i] - 0.73 * (i == 6)
        inner = f"""
        <body pos="{_text(places[i])}" quat="{cos(turn)} {sin(turn)} 0 0" gravcomp="1">
          <joint name="joint{i + 1}" range="{panda.LOWEST[i]} {panda.HIGHEST[i]}"/>
          <geom type="capsule" fromto="0 0 0 {_text(end)}" size="{RADII[i]}" mass="{mass}"
                class="link"/>{inner}
        </body>"""
    return f'<geom type="cylinder" fromto="0 0 0 0 0 0.3" size="0.07" class="link"/>{inner}'


def _text(vector: np.ndarray) -> str:
    return " ".join(map(str, vector))
