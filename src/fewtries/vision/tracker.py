"""From one RGB-D frame to the centre of a coloured object."""

from dataclasses import dataclass
from math import pi, sqrt
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, extra, lookup, number, numbers

HUE, SATURATION, GREY = 10, 80, 50
"""How far a pixel may be from the colour, in OpenCV's HSV units; and the saturation under which a
colour has no hue to speak of."""

LEAST_PIXELS, LEAST_SHARE = 9, 0.6

SHAPES = {"ball": (pi / 6, pi / 4, pi / 4), "cube": (1, 1, sqrt(3))}
"""For a size of 1: the volume, and the least and the greatest area of the outline."""


@dataclass(frozen=True)
class Tracker:
    """Finds the largest blob of `colour`, (red, green, blue) from 0 to 255.

    `matrix` is the camera's 3x3 pinhole matrix. With the `size` of a ball or a cube, in metres, the
    result is its centre, and an object that is mostly hidden is missing. Without, it is the middle
    of the visible surface. Depths under `nearest` are taken for errors.
    """

    matrix: Any
    colour: Any
    size: float | None = None
    shape: str = "ball"
    nearest: float = 0.0

    def __post_init__(self) -> None:
        matrix, colour = numbers(self.matrix, "The camera's matrix"), numbers(self.colour, "colour")
        if matrix.size != 9 or not (matrix.reshape(3, 3).diagonal() > 0).all():
            raise InputError("The camera's matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]].")
        if colour.shape != (3,) or not ((colour >= 0) & (colour <= 255)).all():
            raise InputError(
                f"colour must be red, green and blue from 0 to 255; got {self.colour}."
            )
        lookup(SHAPES, self.shape, "shape")
        size = self.size if self.size is None else number(self.size, "size", above=0)
        vars(self).update(matrix=matrix.reshape(3, 3), colour=colour, size=size)

    @classmethod
    def pick(cls, matrix: Any, rgb: np.ndarray, pixel: tuple[int, int], **options: Any) -> Self:
        """A tracker for the colour around `pixel`, (column, row)."""
        (x, y), (height, width) = map(int, pixel), rgb.shape[:2]
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"The pixel {x}, {y} lies outside the {width}x{height} image.")
        patch = rgb[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3].reshape(-1, 3)
        return cls(matrix, np.median(patch, axis=0), **options)

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """(x, y, z) in the camera's frame, or three NaNs. `depth` is in metres, and aligned with
        `rgb`; a hole is 0 or NaN."""
        if rgb.dtype != np.uint8 or rgb.shape != (*depth.shape, 3):
            raise InputError(
                f"The colours must be bytes, (height, width, 3), and the depths aligned with them; "
                f"got {rgb.dtype} {rgb.shape} and {depth.shape}."
            )
        rows, columns = self._blob(rgb)
        depths = depth[rows, columns]
        depths = depths[(depths > self.nearest) & np.isfinite(depths)]
        if len(depths) < max(LEAST_PIXELS, len(rows) / 5):
            return np.full(3, np.nan)
        offsets = depths - np.median(depths)
        surface = depths[np.abs(offsets) <= 5 * np.median(np.abs(offsets))].mean()
        ray = np.linalg.solve(self.matrix, [columns.mean(), rows.mean(), 1])
        if self.size is None:
            return surface * ray
        volume, least, most = lookup(SHAPES, self.shape, "shape")
        length, pixel = np.linalg.norm(ray), (surface / self.size) ** 2 / np.linalg.det(self.matrix)
        area = len(rows) * pixel / length
        if not LEAST_SHARE * least < area < 2 * most:
            return np.full(3, np.nan)
        # The centre lies half the mean thickness behind the surface.
        return (surface + self.size * volume / np.clip(area, least, most) / 2 / length) * ray

    def _blob(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the columns of the largest patch of the colour."""
        cv2 = extra("cv2", "vision")
        hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
        sample = self.colour.round().astype(np.uint8)[None, None]
        hue, saturation, value = cv2.cvtColor(sample, cv2.COLOR_RGB2HSV)[0, 0].tolist()
        if saturation < GREY:
            mask = cv2.inRange(hsv, (0, 0, value - 50), (180, GREY, value + 50))
        else:  # Shade changes the value alone. Hues wrap round at 180.
            low = (max(saturation - SATURATION, GREY), value / 3)
            high = (saturation + SATURATION, 255)
            other = hue + 180 if hue < 90 else hue - 180
            first, second = (
                cv2.inRange(hsv, (h - HUE, *low), (h + HUE, *high)) for h in (hue, other)
            )
            mask = first | second
        x, y, width, height = cv2.boundingRect(mask)
        if not width:
            return np.zeros(0, int), np.zeros(0, int)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask[y : y + height, x : x + width])
        rows, columns = np.nonzero(labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax())
        return rows + y, columns + x
