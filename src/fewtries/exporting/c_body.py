"""The statements of a step in C, which keep its stack small.

A slice is read where it lies. A long vector with one reader is computed inside that reader's loop.
The rest share the array `work`, where a vector's room is free again after its last reader.
"""

from collections import Counter
from math import isfinite

import numpy as np

from fewtries.exporting.program import ELEMENTWISE, MEMORY, REDUCTIONS, STATE, Program

SPELLINGS = {
    **{"add": "({} + {})", "subtract": "({} - {})", "multiply": "({} * {})", "divide": "({} / {})"},
    **{"power": "pow({}, {})", "fmod": "fmod({}, {})", "abs": "fabs({})", "arctan": "atan({})"},
    **{"maximum": "policy_max({}, {})", "minimum": "policy_min({}, {})"},
    "less": "({} < {} ? 1.0 : 0.0)",
    "less_equal": "({} <= {} ? 1.0 : 0.0)",
    "equal": "({} == {} ? 1.0 : 0.0)",
    "where": "({} != 0 ? {} : {})",
}

SHORT = 16
"""A vector of so many entries is worth its room."""


def literal(value: np.floating | float, suffix: str = "") -> str:
    if isfinite(value):
        return str(value) + suffix
    return "INFINITY" if value > 0 else "-INFINITY" if value < 0 else "NAN"


class Body:
    def __init__(self, program: Program) -> None:
        self._program, self._sizes, self._operations = program, program.sizes, program.operations
        stored = self._stored()
        self._places = self._placed(stored)
        self.work = max(self._places[number] + self._sizes[number] for number in stored)
        self.statements = [line for number in stored for line in self._statements(number)]
        for number, target in [
            (program.action, "action[i] = (float)"),
            (program.memory, "memory->held[i] = "),
        ]:
            self.statements.append(
                f"{_each(self._sizes[number])} {target}{self._entry(number, 'i')};"
            )

    def _stored(self) -> list[int]:
        """The vectors that get room in `work`."""
        readers, streamed = Counter(), set()
        for name, inputs, *_ in self._operations.values():
            readers.update(inputs)
            streamed.update(inputs if name in (*ELEMENTWISE, *REDUCTIONS) else ())

        def fused(number: int) -> bool:
            name, _, size, _ = self._operations[number]
            once = readers[number] == 1 and number in streamed and size > SHORT
            return name == "slice" or (once and name in (*ELEMENTWISE, "take", "dot"))

        results = self._program.action, self._program.memory
        return [number for number in self._operations if number in results or not fused(number)]

    def _placed(self, stored: list[int]) -> dict[int, int]:
        """Where each begins in `work`: at the first gap among those that will still be read."""
        last = dict.fromkeys([self._program.action, self._program.memory], max(self._sizes))
        for number, operation in reversed(self._operations.items()):
            read = number if number in stored else last[number]
            last |= {given: max(last.get(given, 0), read) for given in operation.inputs}
        places: dict[int, int] = {}
        for number in stored:
            place = 0
            for other in sorted((k for k in places if last[k] >= number), key=places.__getitem__):
                if places[other] < place + self._sizes[number]:
                    place = places[other] + self._sizes[other]
            places[number] = place
        return places

    def _statements(self, number: int) -> list[str]:
        (name, inputs, size, shape), place = self._operations[number], self._places[number]
        if name == "join":
            firsts = np.cumsum([place, *[self._sizes[given] for given in inputs]])
            return [
                f"{_each(self._sizes[given])} work[{first} + i] = {self._entry(given, 'i')};"
                for given, first in zip(inputs, firsts, strict=False)
            ]
        if name in REDUCTIONS:
            first, update, result = {
                "sum": ("a = 0", "a += x;", "a"),
                "max": ("a = -INFINITY", "a = policy_max(a, x);", "a"),
                "argmax": ("a = -INFINITY, at = 0", "if (x > a) { a = x; at = (double)j; }", "at"),
            }[name]
            entry = self._entry(inputs[0], f"({shape[1]} * i + j)")
            return [
                f"{_each(size)} {{",
                f"    double {first};",
                f"    {_each(shape[1], 'j')} {{ double x = {entry}; {update} }}",
                f"    work[{place} + i] = {result};",
                "}",
            ]
        if size == 1:
            return [f"work[{place}] = {self._computed(number, '0')};"]
        return [f"{_each(size)} work[{place} + i] = {self._computed(number, 'i')};"]

    def _computed(self, number: int, index: str) -> str:
        """The expression for one entry of an operation's result."""
        name, inputs, _, shape = self._operations[number]
        if name == "slice":
            return self._entry(inputs[0], _plus(self._integer(inputs[1], "0"), index))
        if name == "take":
            return self._entry(inputs[0], self._integer(inputs[1], index))
        if name == "dot":
            (batch, left, right, width), rows = shape, ["0", index]
            if batch * left > 1:
                matrix = f"{index} / {left * right} * {right} + " * (batch > 1)
                rows = [f"({index} / {right})", f"({matrix}{index} % {right})"]
            (a, one), (b, other) = map(self._held, inputs, [f"{width} * {row}" for row in rows])
            return f"policy_dot_{a}_{b}(&{one}, &{other}, {width})"
        entries = [self._entry(given, index) for given in inputs]
        return SPELLINGS.get(name, name + "({})").format(*entries)

    def _entry(self, number: int, index: str) -> str:
        """The expression, a double, for one entry of any vector."""
        if self._sizes[number] == 1:
            if number in self._program.tables:
                return literal(float(self._program.tables[number][0]))
            index = "0"
        if number in self._operations and number not in self._places:
            return self._computed(number, index)
        kind, entry = self._held(number, index)
        return entry if kind == "double" else f"(double){entry}"

    def _integer(self, number: int, index: str) -> str:
        if self._sizes[number] == 1 and number in self._program.tables:
            return str(int(self._program.tables[number][0]))
        return f"(long){self._entry(number, index).removeprefix('(double)')}"

    def _held(self, number: int, index: str) -> tuple[str, str]:
        """The type and the name of an entry that is in memory."""
        if number in self._places:
            return "double", f"work[{_plus(str(self._places[number]), index)}]"
        if number in self._operations:
            source, start = self._operations[number].inputs  # It is a slice.
            return self._held(source, _plus(self._integer(start, "0"), index))
        if number in (STATE, MEMORY):
            return (
                ("float", f"state[{index}]")
                if number == STATE
                else ("double", f"memory->held[{index}]")
            )
        kind = "float" if self._program.tables[number].dtype == np.float32 else "double"
        return kind, f"policy_c{number}[{index}]"


def _each(size: int, index: str = "i") -> str:
    return f"for (long {index} = 0; {index} < {size}; {index}++)"


def _plus(start: str, index: str) -> str:
    if start.isdigit() and index.isdigit():
        return str(int(start) + int(index))
    return index if start == "0" else start if index == "0" else f"{start} + {index}"
