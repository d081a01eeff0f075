"""The ground frame, from an AprilTag that lies face up on the floor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewtries.core import extra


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
    and z out of its face. With `depth`, z is the normal of the floor around it, which is surer."""
    cv2 = extra("cv2", "vision")
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_APRILTAG
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    found = cv2.aruco.ArucoDetector(family, settings).detectMarkers(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    )[0]
    if not found:
        return None
    # This detector counts from a pixel's corner, and the camera's matrix from its centre.
    corners = max(found, key=cv2.contourArea)[0].astype(float) - 0.5
    square = size / 2 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])
    _, turn, origin = cv2.solvePnP(square, corners, matrix, None, flags=cv2.SOLVEPNP_SQPNP)
    pose = Pose(cv2.Rodrigues(turn)[0], origin[:, 0])
    return pose if depth is None else _levelled(pose, matrix, depth, 4 * size)


def mean_pose(poses: Sequence[Pose]) -> Pose:
    """A plain mean of quaternions would fail where their sign flips."""
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_matrix([pose.axes for pose in poses])
    return Pose(turns.mean().as_matrix(), np.median([pose.origin for pose in poses], axis=0))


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
