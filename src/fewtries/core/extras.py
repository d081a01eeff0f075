"""Libraries that only some jobs need."""

from importlib import import_module
from typing import Any

from fewtries.core.checks import InputError


def extra(module: str, name: str) -> Any:
    """A module of the optional extra `name`."""
    try:
        return import_module(module)
    except ImportError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"This needs the extra {name!r} ({cause}). In the fewtries folder, run: "
            f'pip install ".[{name}]"'
        ) from None
