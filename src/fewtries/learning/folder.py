"""Files that survive a kill at any moment: written aside, synced, renamed, under one lock."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from fewtries.core import InputError

FORMAT, VERSION = "fewtries run", 1
MANIFEST, LOCK, DRAFT = "manifest.json", ".fewtries.lock", ".fewtries.draft"


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """The manifest of the run in `directory`, or None if a new run may begin there."""
    if not directory.exists():
        return None
    if not directory.is_dir():
        raise InputError(f"{directory} is a file. A run needs a new or empty folder.")
    if not {path.name for path in directory.iterdir()} - {LOCK, DRAFT}:
        return None
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(
            f"{directory} holds files, but no readable {MANIFEST} of a fewtries run. Nothing was "
            f"changed. Choose a new or empty folder."
        )
    if manifest.get("version") != VERSION:
        raise InputError(
            f"{directory} has run format {manifest.get('version')}, and this fewtries reads "
            f"format {VERSION}. Upgrade fewtries."
        )
    return manifest


def require_manifest(directory: Path) -> dict[str, Any]:
    if not (manifest := read_manifest(directory.expanduser())):
        raise InputError(f"There is no run in {directory}. Make one with `fewtries learn`.")
    return manifest


class Folder:
    """A run's directory, locked until `close`, or until this object or its process is gone."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        read_manifest(self.path)  # Refuses a stranger's folder before the lock file enters it.
        self.path.mkdir(parents=True, exist_ok=True)
        # Shared within a process, so that a notebook may open the same run again.
        self._lock = FileLock(self.path / LOCK, timeout=0, thread_local=False, is_singleton=True)
        self._open = True
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"Another process is using the run in {path}. Wait for it, stop it, or choose "
                f"another folder."
            ) from None

    def close(self) -> None:
        if self._open:
            self._lock.release()
        self._open = False

    def numbers(self, kind: str) -> list[int]:
        """The number of each file `kind`-0001.npz, in order."""
        stems = [path.stem.removeprefix(f"{kind}-") for path in self.path.glob(f"{kind}-*.npz")]
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    def load(self, kind: str, number: int) -> dict[str, np.ndarray]:
        path = self.path / _name(kind, number)
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:
                return dict(arrays)
        except (FileNotFoundError, EOFError, ValueError, BadZipFile) as error:
            remedy = "Restore it" if kind == "trial" else "Delete it: it can be made again"
            raise InputError(f"{path} is missing or damaged. {remedy}.") from error

    def save(self, kind: str, number: int, arrays: Mapping[str, Any]) -> None:
        np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
        self._write(_name(kind, number), content.getvalue())

    def save_manifest(self, manifest: Mapping[str, Any]) -> None:
        text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, indent=2)
        self._write(MANIFEST, text.encode())

    def _write(self, name: str, content: bytes) -> None:
        if not self._open:
            raise InputError(f"The learner for {self.path} is closed. Make a new one.")
        (self.path / DRAFT).unlink(missing_ok=True)
        with (self.path / DRAFT).open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(self.path / DRAFT, self.path / name)
        if os.name == "posix":  # The rename must reach the disk too.
            handle = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


def _name(kind: str, number: int) -> str:
    return f"{kind}-{number:04}.npz"
