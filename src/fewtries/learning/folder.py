"""Files that survive a kill at any moment: written aside, synced, renamed, under one lock."""

import io
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from fewtries.core import InputError
from fewtries.learning.manifest import FORMAT, MANIFEST, VERSION, read_manifest

T = TypeVar("T")
LOCK, DRAFT, CURVE = ".fewtries.lock", ".fewtries.draft", "curve.json"
NUMBERED = re.compile(r"(trial|policy|tests)-(?!0000)(\d{4}|[1-9]\d{4,})\.npz", re.ASCII)


class Folder:
    """A run's directory, locked until `close`, or until this object or its process is gone.

    One that is `read_only`, by choice or by its permissions, needs no lock: its files are whole.
    """

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.path = path.expanduser().resolve()
        read_manifest(self.path)  # Refuses a stranger's folder before the lock file enters it.
        self.path.mkdir(parents=True, exist_ok=True)
        needed = [path for path in (self.path, self.path / LOCK) if path.exists()]
        self.read_only = read_only or not all(os.access(path, os.W_OK) for path in needed)
        self._lock = None
        if not self.read_only:
            # Shared within a process, so that a notebook may open the same run again.
            lock = FileLock(self.path / LOCK, timeout=0, thread_local=False, is_singleton=True)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(
                    f"Another process is using the run in {path}. Wait for it, stop it, or choose "
                    f"another folder."
                ) from None
            self._lock = lock

    def close(self) -> None:
        if self._lock:
            self._lock.release()
        self._lock = None

    def check_writable(self) -> None:
        if self.read_only:
            raise InputError(
                f"{self.path} is read-only, so nothing can be stored there. Make it writable, or "
                f"take a run over in another folder: see take_over, or --source."
            )
        if not self._lock:
            raise InputError(f"The learner for {self.path} is closed. Make a new one.")

    def numbers(self, kind: str) -> list[int]:
        """The number of each file `kind`-0001.npz, in order."""
        matches = [NUMBERED.fullmatch(name) for name in os.listdir(self.path)]
        return sorted(int(match[2]) for match in matches if match and match[1] == kind)

    def load(self, kind: str, number: int, decode: Callable[[Mapping[str, np.ndarray]], T]) -> T:
        path = self.path / _name(kind, number)
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:
                if arrays.zip.testzip():  # NumPy skips the checksum if a header is damaged.
                    raise ValueError("A checksum is wrong.")
                return decode(dict(arrays))
        except (PermissionError, MemoryError):
            raise
        except Exception as error:  # A damaged archive fails in many ways.
            foreign = "If the file is your own, move it out of the run's folder. " * path.exists()
            remedy = (
                f"{foreign}Restore the trial, or go on without it: `fewtries drop RUN {number}`."
                if kind == "trial"
                else f"Delete it: it can be made again. {foreign}"
            )
            raise InputError(f"{path} is missing or damaged. {remedy.strip()}") from error

    def save(self, kind: str, number: int, arrays: Mapping[str, Any]) -> None:
        assert not any(np.asarray(a).dtype.hasobject for a in arrays.values()), "needs pickle"
        np.savez(content := io.BytesIO(), **arrays)
        self._write(_name(kind, number), content.getvalue())

    def save_manifest(self, manifest: Mapping[str, Any]) -> None:
        text = json.dumps(
            {"format": FORMAT, "version": VERSION, **manifest} | {"version": VERSION}, indent=2
        )
        self._write(MANIFEST, text.encode())

    def _write(self, name: str, content: bytes) -> None:
        self.check_writable()
        write_whole(self.path / name, content, self.path / DRAFT)


def write_whole(path: Path, content: bytes, draft: Path) -> None:
    """Put all of `content` at `path`, or leave what is there. `draft` is a free name beside it."""
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # The rename must reach the disk too.
        handle = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def reserved(path: Path) -> bool:
    """Whether a run holds a file of this name there, or may come to."""
    name = path.name.lower()  # Some file systems ignore case.
    ours = name in (MANIFEST, LOCK, DRAFT, CURVE) or NUMBERED.fullmatch(name)
    return bool(ours) and path.with_name(MANIFEST).exists()


def _name(kind: str, number: int) -> str:
    return f"{kind}-{number:04}.npz"
