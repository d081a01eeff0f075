"""A program as an ONNX graph: from `state` and `memory` to `action` and `next_memory`."""

from typing import Any

import numpy as np

from fewtries.core import extra
from fewtries.exporting.program import Program


def as_onnx(program: Program) -> bytes:
    """The state and the action are floats. The memory, and all between, are doubles."""
    onnx, nodes, tables, sizes = extra("onnx", "onnx"), [], [], program.sizes
    helper, types = onnx.helper, onnx.TensorProto

    def node(kind: str, *inputs: str | np.ndarray, out: str = "", **options: Any) -> str:
        names = [x if isinstance(x, str) else f"c{len(nodes)}_{i}" for i, x in enumerate(inputs)]
        given = zip(inputs, names, strict=True)
        tables.extend(
            onnx.numpy_helper.from_array(x, n) for x, n in given if not isinstance(x, str)
        )
        nodes.append(helper.make_node(kind, names, [out or f"v{len(nodes)}"], **options))
        return nodes[-1].output[0]

    state = node("Cast", "state", to=types.DOUBLE)
    inside = node(
        "And", node("GreaterOrEqual", state, program.low), node("LessOrEqual", state, program.high)
    )
    sound = node("Cast", node("ReduceMin", node("Cast", inside, to=types.INT32)), to=types.BOOL)
    vectors = [node("Where", inside, state, 0 * program.low), "memory"]
    for name, inputs, constants in program.operations:
        given = [vectors[i] for i in inputs]
        match name:
            case "affine":
                result = node(
                    "Add",
                    node("MatMul", constants[0], node("Concat", *given, axis=0)),
                    constants[1],
                )
            case "clip":
                result = node("Min", node("Max", *given, constants[0]), constants[1])
            case "argmax":
                result = node("ArgMax", *given)
            case "row":
                rows = node("Gather", constants[0], node("Cast", *given, to=types.INT64))
                result = node("Reshape", rows, np.array([-1]))
            case _:
                result = node("Mul" if name == "times" else name.capitalize(), *given)
        vectors.append(result)
    node(
        "Cast",
        node("Where", sound, vectors[program.action], vectors[program.safe]),
        out="action",
        to=types.FLOAT,
    )
    node("Where", sound, vectors[program.memory], "memory", out="next_memory")

    def ends(floats: str, size: int, doubles: str) -> list:
        describe = helper.make_tensor_value_info
        return [describe(floats, types.FLOAT, [size]), describe(doubles, types.DOUBLE, [sizes[1]])]

    inputs = ends("state", sizes[0], "memory")
    outputs = ends("action", sizes[program.action], "next_memory")
    graph = helper.make_graph(
        nodes, "policy", inputs, outputs, tables, "\n".join(program.summary())
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()
