"""A controller as a file that runs without this package."""

import os
from os import PathLike
from pathlib import Path
from typing import Any

from fewtries.core import InputError, lookup
from fewtries.exporting.c import as_c
from fewtries.exporting.lowering import lower
from fewtries.exporting.numpy import as_numpy
from fewtries.exporting.onnx import as_onnx
from fewtries.exporting.safety import Guarded
from fewtries.learning.folder import reserved, write_whole
from fewtries.policies import Controller

FORMATS = {"c": (as_c, ".c"), "onnx": (as_onnx, ".onnx"), "numpy": (as_numpy, ".py")}


def export(
    controller: Controller, path: str | PathLike[str], format: str = "c", safe: Any = None
) -> None:
    """Write a learned or an exploring controller, with its observer, its memory and its limits.

    It gives the `safe` action for a state that is not finite or is far outside what the policy was
    made for, and an explorer also after its last step. By default that is zero, and where zero is
    out of bounds the last action. With "hold", it is always the last action. If the export fails,
    the file at `path` stays as it was.
    """
    spell, guarded = lookup(FORMATS, format, "format")[0], Guarded.of(controller, safe)
    content = spell(lower(guarded.step, guarded.size, guarded.states), guarded)
    path = Path(path).expanduser()
    if reserved(target := path.resolve()):
        raise InputError(f"{path} is one of a run's own files. Export to another name.")
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(content)
        else:
            write_whole(target, content, target.with_name(f".fewtries.{os.getpid()}.draft"))
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Export to another place."
        ) from error
