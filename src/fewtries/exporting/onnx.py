"""A program as an ONNX graph: from `state` and `memory` to `action` and `next_memory`."""

from typing import Any

import numpy as np

from fewtries.core import extra
from fewtries.exporting.program import MEMORY, STATE, Operation, Program
from fewtries.exporting.safety import Guarded

RENAMED = {
    **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "rint": "Round"},
    **{"maximum": "Max", "minimum": "Min", "less_equal": "LessOrEqual"},
}


def as_onnx(program: Program, guarded: Guarded) -> bytes:
    """The state and the action are floats. The memory, and all between, are doubles."""
    graph = Graph()
    helper, types = graph.onnx.helper, graph.onnx.TensorProto
    vectors = {STATE: graph.cast("state", "DOUBLE"), MEMORY: "memory"}
    vectors |= {number: graph.cast(table, "DOUBLE") for number, table in program.tables.items()}
    for number, operation in program.operations.items():
        vectors[number] = _spelled(graph, operation, [vectors[k] for k in operation.inputs])
    graph.node("Cast", vectors[program.action], out="action", to=types.FLOAT)
    graph.node("Identity", vectors[program.memory], out="next_memory")

    def ends(floats: str, size: int, doubles: str) -> list:
        describe, held = helper.make_tensor_value_info, program.sizes[MEMORY]
        return [describe(floats, types.FLOAT, [size]), describe(doubles, types.DOUBLE, [held])]

    inputs = ends("state", program.sizes[STATE], "memory")
    outputs = ends("action", program.sizes[program.action], "next_memory")
    summary = "\n".join(guarded.summary())
    return helper.make_model(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.tables, summary),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    ).SerializeToString()


class Graph:
    """Its values go by their names. An array among a node's inputs becomes a table."""

    def __init__(self) -> None:
        self.onnx, self.nodes, self.tables = extra("onnx", "onnx"), [], []

    def node(self, kind: str, *inputs: str | np.ndarray, out: str = "", **options: Any) -> str:
        names = [x if isinstance(x, str) else self._table(x) for x in inputs]
        out = out or f"v{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, names, [out], **options))
        return out

    def cast(self, value: str | np.ndarray, to: str) -> str:
        return self.node("Cast", value, to=getattr(self.onnx.TensorProto, to))

    def reshape(self, value: str, *shape: int) -> str:
        return self.node("Reshape", value, _integers(*shape))

    def _table(self, values: np.ndarray) -> str:
        self.tables.append(self.onnx.numpy_helper.from_array(values, f"c{len(self.tables)}"))
        return self.tables[-1].name


def _spelled(graph: Graph, operation: Operation, given: list[str]) -> str:
    (name, _, size, shape), node, cast = operation, graph.node, graph.cast
    kind = RENAMED.get(name, name.capitalize())
    match name:
        case "join":
            return node("Concat", *given, axis=0)
        case "slice":
            start = cast(given[1], "INT64")
            return node("Slice", given[0], start, node("Add", start, _integers(size)))
        case "take":
            return node("Gather", given[0], cast(given[1], "INT64"))
        case "dot":
            left, right = (graph.reshape(value, shape[0], -1, shape[3]) for value in given)
            return graph.reshape(node("MatMul", left, node("Transpose", right, perm=[0, 2, 1])), -1)
        case "sum":
            return node("ReduceSum", graph.reshape(given[0], *shape), _integers(1), keepdims=0)
        case "max":
            return node("ReduceMax", graph.reshape(given[0], *shape), axes=[1], keepdims=0)
        case "argmax":
            return cast(
                node("ArgMax", graph.reshape(given[0], *shape), axis=1, keepdims=0), "DOUBLE"
            )
        case "where":
            return node("Where", cast(given[0], "BOOL"), *given[1:])
        case "less" | "less_equal" | "equal":
            return cast(node(kind, *given), "DOUBLE")
        case "fmod":
            return node("Mod", *given, fmod=1)
        case "arctan":  # ONNX Runtime has it for floats alone.
            return cast(node("Atan", cast(given[0], "FLOAT")), "DOUBLE")
    return node(kind, *given)


def _integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)
