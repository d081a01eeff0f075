"""An Intel RealSense camera."""

from typing import Any

import numpy as np

from fewtries.core import InputError, extra

WARM_UP = 30
"""The first frames are dropped, since they are dark until the automatic exposure has settled."""

STARTING, SILENCE = 5000, 300  # milliseconds to wait for a frame: at first, and once it runs


class RealSense:
    """The first camera that is plugged in, or the given pyrealsense2 `device`.

    `matrix` is the colour camera's, and depths are aligned with its pixels.
    """

    def __init__(
        self, size: tuple[int, int] = (640, 480), rate: int = 30, device: Any = None
    ) -> None:
        rs = extra("pyrealsense2", "realsense")
        device = device or next(iter(rs.context().query_devices()), None)
        if device is None:
            raise InputError("No RealSense camera was found. Plug one into a USB 3 port.")
        self._queue, self._align = rs.syncer(), rs.align(rs.stream.color)
        # Each query makes new objects, and a D405's one sensor must get both streams in one call.
        sensors, self._streams, self._cold = device.query_sensors(), {}, WARM_UP
        depth = _offer(sensors, rs.stream.depth, rs.format.z16, size, rate)
        colour = _offer(sensors, rs.stream.color, rs.format.rgb8, size, rate)
        for sensor, video in (depth, colour):
            self._streams.setdefault(sensor, []).append(video)
        for sensor, videos in self._streams.items():
            sensor.open(videos)
            sensor.start(self._queue)
        lens = colour[1].get_intrinsics()
        self.matrix = np.array([[lens.fx, 0, lens.ppx], [0, lens.fy, lens.ppy], [0, 0, 1]])
        self._blank = np.zeros((*size[::-1], 3), np.uint8), np.zeros(size[::-1])

    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The next colours, and their depths in metres. A silent camera gives a blank frame, in
        which nothing is seen."""
        while self._queue.poll_for_frames():  # What waits there is old.
            pass
        while (frames := self._next()) and self._cold:
            self._cold -= 1
        if not frames:
            return self._blank
        frames = self._align.process(frames)
        colour, depth = frames.get_color_frame(), frames.get_depth_frame()
        return np.array(colour.get_data()), np.asarray(depth.get_data()) * depth.get_units()

    def _next(self) -> Any:
        """The next frames that hold both streams, if any come."""
        for _ in range(WARM_UP):
            arrived, frames = self._queue.try_wait_for_frames(STARTING if self._cold else SILENCE)
            if not arrived:
                break
            if frames.get_color_frame() and frames.get_depth_frame():
                return frames
        return None

    def close(self) -> None:
        while self._streams:
            sensor, _ = self._streams.popitem()
            sensor.stop()
            sensor.close()


def _offer(sensors: Any, stream: Any, kind: Any, size: Any, rate: int) -> tuple[Any, Any]:
    """The sensor that has such a stream, and its profile."""
    for sensor in sensors:
        for profile in sensor.get_stream_profiles():
            if (profile.stream_type(), profile.format(), profile.fps()) == (stream, kind, rate):
                video = profile.as_video_stream_profile()
                if (video.width(), video.height()) == tuple(size):
                    return sensor, video
    raise InputError(
        f"The camera has no {stream.name} stream of {size} at {rate} Hz. Choose another."
    )
