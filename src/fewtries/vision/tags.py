"""The ground frame, from an AprilTag that lies face up on the floor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewtries.core import extra

TAG_0 = "110101 011101 011000 101000 010110 000100"
"""The white cells of the official tag 0 of 36h11, in rows from the top."""


class Pose(NamedTuple):
    """A frame as the camera sees it."""

    axes: np.ndarray  # as columns
    origin: np.ndarray

    def local(self, points: np.ndarray) -> np.ndarray:
        """Rows of the camera's points, in this frame."""
        return (points - self.origin) @ self.axes


def find_tag(
    rgb: np.ndarray, matrix: np.ndarray, size: float, depth: np.ndarray | None = None
) -> Pose | None:
    """The largest 36h11 tag, whose black square is `size` metres wide: x to its right, y to its top
    and z out of its face, with the tag upright as in the AprilTag project's own pictures.
    With `depth`, z is the normal of the floor around it, which is surer."""
    cv2 = extra("cv2", "vision")
    if not (found := _detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))):
        return None
    # This detector counts from a pixel's corner, and the camera's matrix from its centre.
    corners = max(found, key=cv2.contourArea)[0].astype(float) - 0.5
    square = size / 2 * _corners()
    _, turn, origin = cv2.solvePnP(square, corners, matrix, None, flags=cv2.SOLVEPNP_SQPNP)
    pose = Pose(cv2.Rodrigues(turn)[0], origin[:, 0])
    return pose if depth is None else _levelled(pose, matrix, depth, 4 * size)


def mean_pose(poses: Sequence[Pose]) -> Pose:
    """A plain mean of quaternions would fail where their sign flips."""
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_matrix([pose.axes for pose in poses])
    return Pose(turns.mean().as_matrix(), np.median([pose.origin for pose in poses], axis=0))


def upright_tag() -> np.ndarray:
    """Tag 0 in its black and white borders, as (10, 10) grey pixels."""
    cells = np.array([list(map(int, row)) for row in TAG_0.split()], np.uint8)
    return 255 * np.pad(np.pad(cells, 1), 1, constant_values=1)


def _detect(grey: np.ndarray) -> Sequence[np.ndarray]:
    aruco = extra("cv2", "vision").aruco
    settings = aruco.DetectorParameters()
    settings.cornerRefinementMethod = aruco.CORNER_REFINE_APRILTAG
    family = aruco.getPredefinedDictionary(aruco.DICT_APRILTAG_36h11)
    return aruco.ArucoDetector(family, settings).detectMarkers(grey)[0]


def _corners() -> np.ndarray:
    """The signs of each corner's x and y, in the order that OpenCV gives them. Some versions hold
    the family upside down, so the order is read off an upright tag."""
    picture = np.pad(upright_tag(), 1, "edge").repeat(10, axis=0).repeat(10, axis=1)
    signs = np.sign(_detect(picture)[0][0].astype(float) - len(picture) / 2)
    return np.column_stack([signs * [1, -1], np.zeros(4)])


def _levelled(pose: Pose, matrix: np.ndarray, depth: np.ndarray, radius: float) -> Pose:
    rows, columns = (2 * each for each in np.nonzero(depth[::2, ::2] > 0))
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(matrix).T
    inverse, local = 1 / depth[rows, columns], pose.local(rays * depth[rows, columns, None])
    floor = (np.hypot(*local[:, :2].T) < radius) & (np.abs(local[:, 2]) < radius / 10)
    plane = np.zeros(3)
    for _ in range(4):
        if floor.sum() < 200:
            return pose
        plane = np.linalg.lstsq(rays[floor], inverse[floor])[0]  # On a plane, 1 / depth is linear.
        errors = np.abs(rays @ plane - inverse)
        floor &= errors <= 4 * np.median(errors[floor])
    up = -plane / np.linalg.norm(plane)
    ahead = np.cross(up, pose.axes[:, 0])
    ahead /= np.linalg.norm(ahead)
    ray = pose.origin / pose.origin[2]
    return Pose(np.column_stack([np.cross(ahead, up), ahead, up]), ray / (ray @ plane))
