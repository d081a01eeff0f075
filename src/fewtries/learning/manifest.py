"""The file that makes a folder a run, and what it must hold."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewtries.core import InputError

FORMAT, VERSION = "fewtries run", 2
MANIFEST = "manifest.json"

CLUTTER = (".", "thumbs.db", "desktop.ini", "icon\r", "lost+found", "__macosx", "@eadir")
"""How the names begin that systems leave in a folder, which is then still empty."""

KEYS = {
    "sweep": ["trials", "tests", "recipe"],
    "course": ["seed", "recipe", "task"],
    "state": [
        *["state", "action", "dt", "duration", "cost", "start", "goals", "delay", "positions"],
        *["seed", "recipe", "task"],
    ],
}
"""For each kind of folder, the key that marks it and those that every release has written."""


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """The manifest of the run in `directory`, or None if a new run may begin there."""
    if not directory.exists():
        return None
    if not directory.is_dir():
        raise InputError(f"{directory} is a file. A run needs a new or empty folder.")
    if all(path.name.lower().startswith(CLUTTER) for path in directory.iterdir()):
        return None
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(
            f"{directory} holds files, but no readable {MANIFEST} of a fewtries run. Nothing was "
            f"changed. Restore that file, or choose a new or empty folder."
        )
    with intact(directory):
        if manifest["version"] not in (1, VERSION):
            raise InputError(
                f"{directory} has run format {manifest['version']}, and this fewtries reads "
                f"formats 1 to {VERSION}. Upgrade fewtries."
            )
        _check(manifest)
    return manifest


def require_manifest(directory: Path) -> dict[str, Any]:
    """The manifest of a run or a course."""
    if not (manifest := read_manifest(directory.expanduser())):
        raise InputError(f"There is no run in {directory}. Make one with `fewtries learn`.")
    if "sweep" in manifest:
        raise InputError(f"{directory} holds a sweep. Name one of the runs inside it.")
    return manifest


@contextmanager
def intact(directory: Path) -> Iterator[None]:
    """Blame the manifest for whatever goes wrong while its contents are used."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{directory / MANIFEST} is damaged: {cause}. Restore it.") from error


def _check(manifest: dict[str, Any]) -> None:
    kind = next((key for key in KEYS if key in manifest), "state")
    if missing := [key for key in [*KEYS[kind], "dropped"] if key not in manifest]:
        raise KeyError(missing[0])
    dropped = manifest["dropped"]
    if not isinstance(dropped, list) or not all(type(n) is int and n > 0 for n in dropped):
        raise ValueError("'dropped' must be a list of trials' numbers, as in [2, 5]")
    for space in ("state", "action") if kind == "state" else ():
        if not isinstance(manifest[space]["names"], list):
            raise ValueError(f"the {space}'s 'names' must be a list")


def in_format_1(recipe: Any) -> Any:
    """How format 1 would have described a recipe. Its defaults had other names."""
    if not isinstance(recipe, dict):
        return recipe
    then = {"policy": ("default", "rbf"), "search": ("default", "race"), "inducing": (None, 64)}
    return recipe | {key: old for key, (new, old) in then.items() if recipe.get(key) == new}
