"""Writing pictures as a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fewtries.core import InputError, extra


@contextmanager
def recording(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds one RGB picture to the MP4 file at `path`."""
    if path.suffix.lower() != ".mp4" or not path.parent.is_dir():
        raise InputError(
            f"A video needs a name that ends in .mp4, in an existing folder; got {path}."
        )
    ffmpeg, stream = extra("imageio_ffmpeg", "vision"), None

    def add(picture: np.ndarray) -> None:
        nonlocal stream
        if stream is None:
            size, target = picture.shape[1::-1], str(path.resolve())
            stream = ffmpeg.write_frames(
                target, size, fps=rate, quality=7, macro_block_size=2, ffmpeg_log_level="error"
            )
            stream.send(None)
        stream.send(np.ascontiguousarray(picture))

    try:
        yield add
    finally:
        if stream:
            stream.close()
