"""A program as a Python module that needs only NumPy, in any version."""

import zlib
from base64 import b64encode

import numpy as np

from fewtries.exporting.program import MEMORY, REDUCTIONS, STATE, Operation, Program
from fewtries.exporting.safety import Guarded

LISTED = 4
"""A longer table is packed."""


def as_numpy(program: Program, guarded: Guarded) -> bytes:
    body = [f"v{k} = {_spelled(program, operation)}" for k, operation in program.operations.items()]
    tables = [f"v{k} = {_table(table)}" for k, table in program.tables.items()]
    newline = "\n"
    return f'''"""{newline.join(guarded.summary())}
"""

import base64
import zlib

import numpy as np
from numpy import inf, nan


class Policy:
    def __init__(self):
        self.reset()

    def reset(self):
        self.memory = np.zeros({program.sizes[MEMORY]})

    @property
    def guarding(self):
        """Whether the last action was the safe one."""
        return bool(self.memory[-1])

    def __call__(self, state=0.0):
        state = np.asarray(state, float).reshape({program.sizes[STATE]})
        with np.errstate(all="ignore"):  # Both sides of each choice are computed.
            action, self.memory = _step(state, self.memory)
        return action.copy()


def _step(v{STATE}, v{MEMORY}):
    {f"{newline}    ".join(body)}
    return v{program.action}, v{program.memory}


def _unpacked(dtype, text):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).astype(float)


{newline.join(tables)}
'''.encode()


def _spelled(program: Program, operation: Operation) -> str:
    name, inputs, size, shape = operation
    given = [f"v{number}" for number in inputs]
    match name:
        case "join":
            return f"np.concatenate([{', '.join(given)}])"
        case "slice" if inputs[1] in program.tables:
            start = int(program.tables[inputs[1]][0])
            return f"{given[0]}[{start}:{start + size}]"
        case "slice":
            return f"{given[0]}[int({given[1]}[0]):][:{size}]"
        case "take":
            return f"{given[0]}[{given[1]}.astype(int)]"
        case "dot":
            left, right = (f"{given[k]}.reshape({shape[0]}, -1, {shape[3]})" for k in (0, 1))
            return f"({left} @ {right}.swapaxes(1, 2)).ravel()"
    call = (
        f"{given[0]}.reshape{shape}.{name}(axis=1)"
        if name in REDUCTIONS
        else f"np.{name}({', '.join(given)})"
    )
    return call + ".astype(float)" * (name in ("less", "less_equal", "equal", "argmax"))


def _table(table: np.ndarray) -> str:
    if len(table) <= LISTED:
        return f"np.array({table.tolist()})"
    text = b64encode(zlib.compress(table.tobytes(), 1)).decode()
    lines = "\n".join(text[start : start + 100] for start in range(0, len(text), 100))
    return f'_unpacked("{table.dtype.str}", """\n{lines}""")'
