"""A program as a Python module that needs only NumPy."""

from textwrap import fill

from fewtries.exporting.program import Program

SPELLINGS = {
    "affine": "{c[0]} @ np.concatenate([{all}]) + {c[1]}",
    "times": "np.multiply({all})",
    "clip": "np.clip({all}, {c[0]}, {c[1]})",
    "argmax": "np.argmax({all}, keepdims=True)",
    "row": "{c[0]}[int({all}[0])]",
}


def as_numpy(program: Program) -> bytes:
    tables, body = {"LOW": program.low, "HIGH": program.high}, []
    for k, (name, inputs, constants) in enumerate(program.operations, 2):
        named = {f"C{k}_{i}": constant for i, constant in enumerate(constants)}
        spelling = SPELLINGS.get(name, f"np.{name}({{all}})")
        body.append(
            f"v{k} = " + spelling.format(c=list(named), all=", ".join(f"v{i}" for i in inputs))
        )
        if k == program.safe:
            body += ["if not np.all((LOW <= v0) & (v0 <= HIGH)):", f"    return v{k}"]
        tables |= named
    arrays = [
        fill(
            f"{name} = np.array({table.tolist()})",
            100,
            subsequent_indent="    ",
            break_on_hyphens=False,
        )
        for name, table in tables.items()
    ]
    newline = "\n"
    return f'''"""{newline.join(program.summary())}
"""

import numpy as np


class Policy:
    def __init__(self):
        self.reset()

    def reset(self):
        self.memory = np.zeros({program.sizes[1]})

    def __call__(self, state=0.0):
        v0, v1 = np.asarray(state, float).reshape({program.sizes[0]}), self.memory
        {f"{newline}        ".join(body)}
        self.memory = v{program.memory}
        return v{program.action}


{newline.join(arrays)}
'''.encode()
