"""An Intel RealSense camera."""

from typing import Any

import numpy as np

from fewtries.core import InputError, extra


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
        self._queue, self._align, self._sensors = rs.syncer(), rs.align(rs.stream.color), []
        for stream, kind in [(rs.stream.depth, rs.format.z16), (rs.stream.color, rs.format.rgb8)]:
            offers = [
                (sensor, video)
                for sensor in device.query_sensors()
                for profile in sensor.get_stream_profiles()
                if (profile.stream_type(), profile.format(), profile.fps()) == (stream, kind, rate)
                and ((video := profile.as_video_stream_profile()).width(), video.height())
                == tuple(size)
            ]
            if not offers:
                raise InputError(
                    f"The camera has no {stream.name} stream of {size} at {rate} Hz. Choose "
                    "another."
                )
            self._sensors.append(offers[0])
        for sensor in dict.fromkeys(sensor for sensor, _ in self._sensors):
            sensor.open([video for owner, video in self._sensors if owner is sensor])
            sensor.start(self._queue)
        lens = self._sensors[1][1].get_intrinsics()
        self.matrix = np.array([[lens.fx, 0, lens.ppx], [0, lens.fy, lens.ppy], [0, 0, 1]])
        self._blank = np.zeros((*size[::-1], 3), np.uint8), np.zeros(size[::-1])

    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The next colours, and their depths in metres. A silent camera gives a blank frame, in
        which nothing is seen."""
        while self._queue.poll_for_frames():  # What waits there is old.
            pass
        for _ in range(10):
            arrived, frames = self._queue.try_wait_for_frames(300)
            if not arrived:
                break
            if frames.get_color_frame() and frames.get_depth_frame():
                frames = self._align.process(frames)
                depth = frames.get_depth_frame()
                return np.array(frames.get_color_frame().get_data()), np.asarray(
                    depth.get_data()
                ) * depth.get_units()
        return self._blank

    def close(self) -> None:
        for sensor in dict.fromkeys(sensor for sensor, _ in self._sensors):
            sensor.stop()
            sensor.close()
