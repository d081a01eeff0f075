"""Builds a `Program` from arrays of addresses.

An address names one entry of one vector. Reshaping, slicing or joining arrays only rearranges their
addresses, so it costs nothing until an operation needs the entries side by side.
"""

from math import prod

import numpy as np

from fewtries.exporting.program import MEMORY, STATE, Operation, Program

Addresses = np.ndarray
"""Each is a vector's number times `SPAN`, plus a place in that vector."""

SPAN = 2**32


class Builder:
    """It folds constants, and makes equal tables and equal operations once."""

    def __init__(self, states: int, memory: int) -> None:
        self._sizes = [states, memory]
        self._tables: dict[int, np.ndarray] = {}
        self._operations: dict[int, Operation] = {}
        self._numbers: dict[Operation | bytes, int] = {}
        self.state, self.memory = self._addresses(STATE), self._addresses(MEMORY)

    def constant(self, values: np.ndarray | float) -> Addresses:
        return self._addresses(self._table(values)).reshape(np.shape(values))

    def known(self, array: Addresses) -> np.ndarray | None:
        """Its values, if they are all constants."""
        (numbers, places), values = np.divmod(array, SPAN), np.empty(array.shape)
        for number in np.unique(numbers).tolist():
            if number not in self._tables:
                return None
            values[numbers == number] = self._tables[number][places[numbers == number]]
        return values

    def elementwise(self, name: str, *arrays: Addresses) -> Addresses:
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        values = [self.known(array) for array in arrays]
        if all(value is not None for value in values):
            return self.constant(getattr(np, name)(*values))
        if name == "where" and values[0] is not None:
            return np.where(values[0], *arrays[1:])
        inputs = []
        for array, value in zip(arrays, values, strict=True):
            entries = np.ravel(array if value is None else value)
            uniform = (entries == entries[0]).all()
            inputs.append(array.ravel()[:1] if uniform else np.broadcast_to(array, shape))
        result = self.apply(name, inputs, (max(array.size for array in inputs),))
        return np.resize(result, shape)

    def apply(
        self,
        name: str,
        arrays: list[Addresses],
        result: tuple[int, ...],
        shape: tuple[int, ...] = (),
    ) -> Addresses:
        """An operation on these arrays. `result` is the shape that its vector is given."""
        number = self._add(name, [self._vector(array) for array in arrays], prod(result), shape)
        return self._addresses(number).reshape(result)

    def lookup(self, array: Addresses, starts: Addresses, offsets: np.ndarray) -> Addresses:
        """The entries of the flattened `array` at the places `starts + offsets`."""
        if (known := self.known(starts)) is not None:
            return np.asarray(array.ravel()[known.astype(int) + offsets])
        if starts.size == 1 and np.array_equal(offsets.ravel(), np.arange(offsets.size)):
            return self.apply("slice", [array, starts], offsets.shape)
        places = self.elementwise("add", starts, self.constant(offsets))
        return self.apply("take", [array, places], offsets.shape)

    def program(self, action: Addresses, memory: Addresses) -> Program:
        """With only what these two depend on."""
        results = self._vector(action), self._vector(memory)
        live = {STATE, MEMORY, *results}
        for number in reversed(self._operations):
            if number in live:
                live.update(self._operations[number].inputs)
        return Program(
            {number: self._sizes[number] for number in sorted(live)},
            {k: _narrowed(table) for k, table in self._tables.items() if k in live},
            {k: operation for k, operation in self._operations.items() if k in live},
            *results,
        )

    def _vector(self, array: Addresses) -> int:
        """The number of a vector that holds these entries in order."""
        if (values := self.known(array)) is not None:
            return self._table(values)
        numbers, places = np.divmod(array.ravel(), SPAN)
        sources = list(dict.fromkeys(numbers.tolist()))
        if len(sources) == 1:
            return self._pick(sources[0], places)
        parts = [self._vector(array.ravel()[numbers == source]) for source in sources]
        order = np.concatenate([np.flatnonzero(numbers == source) for source in sources])
        return self._pick(self._add("join", parts, array.size), np.argsort(order))

    def _pick(self, source: int, places: np.ndarray) -> int:
        if (np.diff(places) != 1).any():
            return self._add("take", [source, self._table(places)], len(places))
        if len(places) < self._sizes[source]:
            return self._add("slice", [source, self._table(places[0])], len(places))
        return source

    def _add(self, name: str, inputs: list[int], size: int, shape: tuple[int, ...] = ()) -> int:
        operation = Operation(name, tuple(inputs), size, shape)
        self._operations[number := self._number(operation, size)] = operation
        return number

    def _table(self, values: np.ndarray | float) -> int:
        table = np.array(values, float).ravel()
        self._tables[number := self._number(table.tobytes(), len(table))] = table
        return number

    def _number(self, content: Operation | bytes, size: int) -> int:
        if content not in self._numbers:
            self._numbers[content] = len(self._sizes)
            self._sizes.append(size)
        return self._numbers[content]

    def _addresses(self, number: int) -> Addresses:
        return number * SPAN + np.arange(self._sizes[number], dtype=np.int64)


def _narrowed(table: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        narrow = table.astype(np.float32)
    return narrow if np.array_equal(narrow, table, equal_nan=True) else table
