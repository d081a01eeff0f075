"""RGB-D recordings, one frame at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, extra
from fewtries.logs import bags

MAX_PIXELS = 4096 * 2160
ENCODINGS = {
    "rgb8": "u1",
    "bgr8": "u1",
    "rgba8": "u1",
    "bgra8": "u1",
    "16UC1": "u2",
    "mono16": "u2",
    "32FC1": "f4",
}


@dataclass(frozen=True)
class Frame:
    time: float  # seconds
    rgb: np.ndarray
    depth: np.ndarray  # metres
    matrix: Any  # the camera's, if the recording states it


def frames(path: Path, rate: float | None = None, depth_unit: float = 0.001) -> Iterator[Frame]:
    """From a bag or a folder of images. `depth_unit` is a whole-number depth's step in metres."""
    if not path.exists():
        raise InputError(f"There is no {path}. Give a bag, or a folder of colour and depth images.")
    for time, rgb, depth, matrix in _bag(path) if bags.is_bag(path) else _folder(path, rate):
        if depth.size > MAX_PIXELS:
            raise InputError(
                f"The frames have {depth.size:,} pixels, and the limit is {MAX_PIXELS:,}. Shrink "
                "them."
            )
        metres = depth * np.float32(depth_unit) if depth.dtype.kind in "iu" else depth
        yield Frame(time, rgb, metres, matrix)


def _folder(path: Path, rate: float | None) -> Iterator[tuple]:
    """Colour and depth images pair up in the order of the numbers in their names."""
    cv2, kinds = extra("cv2", "vision"), {True: [], False: []}
    for file in path.rglob("[!.]*"):
        if file.suffix.lower() in (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".npy"):
            number = re.findall(r"\d+(?:\.\d+)?", file.stem) or ["0"]
            kinds["depth" in str(file.relative_to(path)).lower()].append(
                (float(number[-1]), number[-1], file)
            )
    colours, depths = sorted(kinds[False]), sorted(kinds[True])
    if not colours or len(colours) != len(depths):
        raise InputError(
            f"{path} has {len(colours)} colour images, and {len(depths)} with 'depth' in their "
            f"path. It needs one of each for every frame."
        )
    if not rate and "." not in colours[0][1]:
        raise InputError("The images' names are not times in seconds. Give their rate with --rate.")
    matrix = _stated_matrix(path / "camera_info.json")
    for (number, _, colour), (_, _, depth) in zip(colours, depths, strict=True):
        bgr = cv2.imread(str(colour), cv2.IMREAD_COLOR)
        values = (
            np.load(depth)
            if depth.suffix == ".npy"
            else cv2.imread(str(depth), cv2.IMREAD_UNCHANGED)
        )
        if bgr is None or values is None or values.ndim != 2 or values.dtype == np.uint8:
            raise InputError(
                f"{colour} or {depth} is damaged, or the depths are not 16-bit grey. Mend or "
                "remove the pair."
            )
        time = (number - colours[0][0]) / (rate if rate and "." not in colours[0][1] else 1)
        yield time, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), values, matrix


def _stated_matrix(path: Path) -> Any:
    try:
        return {key.upper(): value for key, value in json.loads(path.read_bytes()).items()}["K"]
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, AttributeError):
        raise InputError(f"{path} must be JSON, with the camera's nine numbers under K.") from None


def _bag(path: Path) -> Iterator[tuple]:
    """Each colour image goes with the depth image that is nearest in time."""
    with bags.opened(path) as reader:
        kinds = {c.topic: c.msgtype for c in reader.connections if c.msgcount}
        images = [t for t in kinds if kinds[t].endswith(("/Image", "/CompressedImage"))]
        depths = sorted(
            (t for t in images if "depth" in t.lower()), key=lambda t: "aligned" not in t
        )
        colours = [t for t in images if re.search("colou?r|rgb", t, re.I) and t not in depths]
        infos = [t for t in kinds if kinds[t].endswith("/CameraInfo")]
        infos.sort(key=lambda t: not re.search("colou?r|rgb", t, re.I))
        if not (depths and colours):
            raise InputError(
                f"{path} needs an image topic with 'color' or 'rgb' in its name, and one with "
                f"'depth'. It has: {', '.join(images) or 'no images'}."
            )
        matrix = None
        for connection, _, raw in bags.messages(reader, *infos[:1]):
            info = vars(reader.deserialize(raw, connection.msgtype))
            matrix = info.get("K", info.get("k"))
            break
        streams = [_images(reader, topic) for topic in (colours[0], depths[0])]
        now, later, origin = next(streams[1]), next(streams[1], None), None
        for time, rgb in streams[0]:
            while later and abs(later[0] - time) <= abs(now[0] - time):
                now, later = later, next(streams[1], None)
            origin = origin or time
            if abs(now[0] - time) < 2e7:
                yield (time - origin) / 1e9, rgb, now[1], matrix


def _images(reader: Any, topic: str) -> Iterator[tuple[int, np.ndarray]]:
    cv2, highlevel = extra("cv2", "vision"), extra("rosbags.highlevel", "bags")
    for connection, recorded, raw in bags.messages(reader, topic):
        try:
            image = reader.deserialize(raw, connection.msgtype)
        except highlevel.AnyReaderError:  # RealSense appends its depth unit.
            image = reader.deserialize(raw[:-4], connection.msgtype)
        if hasattr(image, "format"):
            pixels, order = cv2.imdecode(image.data, cv2.IMREAD_UNCHANGED), "bgr"
        elif (order := image.encoding) in ENCODINGS:
            kind = np.dtype("<>"[bool(image.is_bigendian)] + ENCODINGS[order])
            channels = len(order) - 1 if kind.itemsize == 1 else 1
            rows = image.data.view(kind).reshape(image.height, -1)[:, : image.width * channels]
            pixels = rows.reshape(image.height, image.width, channels).squeeze()
        else:
            pixels = None
        if pixels is None:
            raise InputError(
                f"The images on {topic} cannot be decoded. Record them as {', '.join(ENCODINGS)}."
            )
        if pixels.ndim == 3:
            pixels = np.ascontiguousarray(
                pixels[..., 2::-1] if order.startswith("bgr") else pixels[..., :3]
            )
        yield bags.stamp(image) or recorded, pixels
