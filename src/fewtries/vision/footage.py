"""From an RGB-D recording to flights in the ground frame."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, extra, number
from fewtries.logs import write_table
from fewtries.video import recording
from fewtries.vision.flights import Flight, find_flights
from fewtries.vision.frames import frames
from fewtries.vision.tags import find_tag, mean_pose
from fewtries.vision.tracker import Tracker

TAG_POSES, TAG_EVERY = 10, 15
"""The ground frame is the mean of so many sightings of the tag, so many frames apart."""


def track(
    path: str | PathLike[str],
    tag: float,
    size: float,
    colour: Any = None,
    pixel: Sequence[int] | None = None,
    matrix: Any = None,
    nearest: float = 0.3,
    rate: float | None = None,
    depth_unit: float = 0.001,
    preview: str | PathLike[str] | None = None,
) -> list[Flight]:
    """`tag` is the width of the AprilTag's black square and `size` the ball's, in metres.

    The ball has the `colour`, or that of `pixel`: (column, row) in the first frame, or
    (column, row, frame). `preview` is a video that marks where it was found.
    """
    tag, rate = number(tag, "The tag's size", above=0), rate and number(rate, "rate", above=0)
    path = Path(path).expanduser()
    if (colour is None) == (pixel is None):
        raise InputError("Say which object is the ball, with either its colour or a pixel on it.")
    first = next(islice(frames(path, rate, depth_unit), [*(pixel or ()), 0, 0, 0][2], None), None)
    if not first:
        raise InputError(f"{path} has too few frames with both colours and depths.")
    if (matrix := first.matrix if matrix is None else matrix) is None:
        raise InputError(f"{path} does not state the camera's matrix. Give --camera FX FY CX CY.")
    options: dict[str, Any] = {"size": size, "nearest": nearest}
    tracker = (
        Tracker.pick(matrix, first.rgb, (pixel[0], pixel[1]), **options)
        if pixel
        else Tracker(matrix, colour, **options)
    )

    stream, poses, rows = frames(path, rate, depth_unit), [], []
    opening = list(islice(stream, 2))
    pace = 1 / max(opening[-1].time - opening[0].time, 1 / 240)
    with recording(Path(preview), pace) if preview else nullcontext() as add:
        for i, frame in enumerate(chain(opening, stream)):
            rows.append([frame.time, *(point := tracker(frame.rgb, frame.depth))])
            if i % TAG_EVERY == 0 and len(poses) < TAG_POSES:
                poses += filter(None, [find_tag(frame.rgb, tracker.matrix, tag, frame.depth)])
            if add:
                add(_marked(frame.rgb, tracker, point))
    if not poses:
        raise InputError(
            f"No AprilTag of the family 36h11 shows in {path}. Lay one on the floor, in view."
        )
    table = np.array(rows)
    if not (flights := find_flights(table[:, 0], mean_pose(poses).local(table[:, 1:]))):
        raise InputError(
            f"The ball was found in {np.isfinite(table[:, 1]).sum()} of {len(table)} frames, but "
            f"never in free flight. Check its colour and size in the preview, and the frame rate."
        )
    return flights


def write_flights(path: str | PathLike[str], flights: Sequence[Flight]) -> None:
    header = ["flight", "time", "x", "y", "z", "raw_x", "raw_y", "raw_z"]
    tables = [np.column_stack([f.times, f.smooth, f.raw]).round(6).tolist() for f in flights]
    write_table(
        Path(path), header, ([k, *row] for k, table in enumerate(tables, 1) for row in table)
    )


def _marked(rgb: np.ndarray, tracker: Tracker, point: np.ndarray) -> np.ndarray:
    cv2 = extra("cv2", "vision")
    picture = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if np.isfinite(point).all():
        centre = (tracker.matrix @ point / point[2] / 2)[:2].round().astype(int).tolist()
        cv2.circle(picture, centre, 10, (0, 200, 0), 1, cv2.LINE_AA)
    else:
        cv2.putText(
            picture, "missing", (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (220, 0, 0), 1, cv2.LINE_AA
        )
    return picture
