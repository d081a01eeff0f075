"""A digest of a task as code, by which a sweep knows whether a stored result still holds."""

import ast
import io
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from os.path import isdir, isfile
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

SOURCES = (".py", ".toml", ".json", ".yaml", ".yml", ".ini", ".cfg", ".xml", ".urdf", ".sdf")
"""The files that may define a system. Others that its code names may well be its own output."""


def stamp(value: Any) -> str:
    """Of `value` with its functions, of the user's own files that they import or name, and of this
    package's version. Nothing is run."""
    outline = _Outline(content := io.BytesIO())
    outline.dump(value)
    installed = sysconfig.get_path("stdlib")
    own = [p for p in sys.path if not (p.startswith(installed) or p.endswith("-packages"))]
    folders = [*outline.folders, Path.cwd(), *map(Path, own)]
    found, left = set(), list(_files(outline.words, folders))
    while left:
        if (file := left.pop()) not in found:
            found.add(file)
            left += _files(_words(file), [file.parent, *folders])
    files = sorted(sha256(file.read_bytes()).digest() for file in found)
    return sha256(b"".join([version("fewtries").encode(), content.getvalue(), *files])).hexdigest()


class _Outline(cloudpickle.Pickler):
    """A pickle that is never loaded, without the parts that differ from one process to the next.

    It collects the `words` and the `folders` that it meets.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.words: set[str] = set()
        self.folders: set[Path] = set()
        self._classes: set[type] = set()

    def persistent_id(self, obj: Any) -> Any:
        match obj:
            case str():
                self.words.add(obj)
                return ascii(obj).encode()
            case Path():
                self.folders.update(filter(isdir, [obj]))
                return [str(obj.resolve())]
            case set() | frozenset():
                return sorted(obj, key=repr)
            case CodeType():  # not its file or its lines
                return [obj.co_code, obj.co_consts, obj.co_names]
            case dict() if "__file__" in obj and "__package__" in obj:
                return b"the globals of a function, which brings those that it uses"
            case type() if obj.__module__ == "__main__" or "<locals>" in obj.__qualname__:
                if obj in self._classes:
                    return [obj.__qualname__]
                self._classes.add(obj)
                parts = {k: v for k, v in vars(obj).items() if k not in _BOOKKEEPING}
                return [obj.__qualname__, obj.__bases__, parts]
        return None


_BOOKKEEPING = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")


def _words(file: Path) -> Iterator[str]:
    """The strings in a Python file, and the modules that it imports."""
    with suppress(SyntaxError):  # The run that needs the file will say so.
        for node in ast.walk(ast.parse(file.read_bytes() if file.suffix == ".py" else "")):
            match node:
                case ast.Constant(value=str(text)):
                    yield text
                case ast.Import(names=names):
                    yield from (name.name for name in names)
                case ast.ImportFrom(module=module, names=names):
                    yield from (f"{module or ''}.{name.name}" for name in names)


def _files(words: Iterable[str], folders: list[Path]) -> Iterator[Path]:
    """The files that `words` name, by their paths or as modules: "plant.py:make", "lab.plant"."""
    for word in {part for text in words for part in (text, text.rpartition(":")[0])}:
        names, parts = [word] * word.endswith(SOURCES), word.lstrip(".").split(".")
        if all(map(str.isidentifier, parts)) and parts[0] != "fewtries":
            modules = ["/".join(parts[: n + 1]) for n in range(len(parts))]
            names += [module + end for module in modules for end in (".py", "/__init__.py")]
        paths = [folder / name for folder in folders for name in names]
        yield from (path.resolve() for path in paths if isfile(path))
