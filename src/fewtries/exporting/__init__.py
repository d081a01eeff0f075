"""A controller as a file that runs without this package."""

from os import PathLike
from pathlib import Path

from fewtries.core import lookup
from fewtries.exporting.c import as_c
from fewtries.exporting.lowering import lower
from fewtries.exporting.numpy import as_numpy
from fewtries.exporting.onnx import as_onnx
from fewtries.policies import Controller

FORMATS = {"c": (as_c, ".c"), "onnx": (as_onnx, ".onnx"), "numpy": (as_numpy, ".py")}


def export(controller: Controller, path: str | PathLike[str], format: str = "c") -> None:
    """Write a learned or an exploring controller, with its filter, its memory and its bounds."""
    content = lookup(FORMATS, format, "format")[0](lower(controller))
    Path(path).write_bytes(content)
