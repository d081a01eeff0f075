"""An RGB-D camera in a MuJoCo scene. It casts rays, and so needs no display and no OpenGL."""

from math import radians, tan
from typing import Any

import numpy as np

from fewtries.core import extra

LIGHT, SKY = np.array([0.3, -0.5, 0.81]), (0.84, 0.89, 0.95)


class Camera:
    """At `eye`, looking at `focus`, with `view` degrees from its top to its bottom."""

    def __init__(self, eye: Any, focus: Any, view: float, size: tuple[int, int]) -> None:
        (width, height), self.eye = size, np.array(eye, float)
        ahead = (focus - self.eye) / np.linalg.norm(focus - self.eye)
        right = np.cross(ahead, [0, 0, 1]) / np.hypot(*ahead[:2])
        self.axes = np.column_stack([right, np.cross(ahead, right), ahead])
        focal = height / 2 / tan(radians(view) / 2)
        self.matrix = np.array(
            [[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]
        )
        pixels = np.dstack([*np.meshgrid(range(width), range(height)), np.ones((height, width))])
        self._rays = pixels @ np.linalg.inv(self.matrix).T @ self.axes.T  # each one deep

    def render(self, model: Any, data: Any) -> tuple[np.ndarray, np.ndarray]:
        """The colours as bytes, and the depths in metres: NaN where a ray meets nothing."""
        mujoco, shape = extra("mujoco", "sim"), self._rays.shape[:2]
        n = shape[0] * shape[1]
        geoms, depths, normals = np.empty(n, np.int32), np.empty(n), np.empty(3 * n)
        rays = self._rays.ravel()
        mujoco.mj_multiRay(
            model, data, self.eye, rays, None, True, -1, geoms, depths, normals, n, 99
        )
        shade = 0.7 + 0.3 * normals.reshape(n, 3) @ LIGHT
        floor = (geoms >= 0) & (model.geom_type[geoms] == int(mujoco.mjtGeom.mjGEOM_PLANE))
        tiles = (self.eye + rays.reshape(n, 3)[floor] * depths[floor, None])[:, :2]
        tiles /= model.geom_size[geoms[floor], 2:]
        shade[floor] -= 0.08 * (np.floor(tiles).sum(axis=1) % 2) * np.exp(-np.sum(tiles**2, 1) / 99)
        colours = np.where(geoms[:, None] < 0, SKY, model.geom_rgba[geoms, :3] * shade[:, None])
        depths[geoms < 0] = np.nan
        return (255 * colours).astype(np.uint8).reshape(*shape, 3), depths.reshape(shape)
