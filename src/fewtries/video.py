"""Writing pictures as a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

from fewtries.core import InputError, extra


@contextmanager
def recording(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds one RGB picture to the MP4 file at `path`."""
    if path.suffix.lower() != ".mp4" or not path.parent.is_dir():
        raise InputError(
            f"A video needs a name that ends in .mp4, in an existing folder; got {path}."
        )
    program, encoder = extra("imageio_ffmpeg", "vision").get_ffmpeg_exe(), None

    def add(picture: np.ndarray) -> None:
        nonlocal encoder
        picture = picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2]  # as H.264 needs
        if encoder is None:
            size = f"{picture.shape[1]}x{len(picture)}"
            source = f"-y -loglevel error -f rawvideo -pix_fmt rgb24 -s {size} -r {rate:.3f} -i -"
            options = [*source.split(), "-preset", "veryfast", "-pix_fmt", "yuv420p"]
            encoder = Popen([program, *options, path.resolve()], stdin=PIPE)
        encoder.stdin.write(picture.tobytes())  # pyright: ignore[reportOptionalMemberAccess]

    try:
        yield add
    finally:
        if encoder:
            encoder.communicate()
    if encoder and encoder.returncode:
        raise InputError(f"{path} could not be written. Choose another place.")
