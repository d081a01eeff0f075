"""From a JAX function to a `Program`, by way of its jaxpr. So a policy's logic is written once."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import getfullargspec
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

from fewtries.core import Array, InputError
from fewtries.exporting.builder import Addresses, Builder
from fewtries.exporting.program import ELEMENTWISE, Program
from fewtries.exporting.rewrites import REWRITES

RENAMED = {
    **{name: name for name in ELEMENTWISE},
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "rem": "fmod", "pow": "power"},
    **{"max": "maximum", "min": "minimum", "round": "rint", "atan": "arctan"},
    **{"lt": "less", "le": "less_equal", "eq": "equal"},
}
"""The primitives that are elementwise operations, and those operations' names."""

REDUCED = {"reduce_sum": "sum", "reduce_max": "max", "argmax": "argmax"}
CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
"""The primitives that are inlined, and the parameter that holds the body of each."""

MOVES = ("stack", "unstack", "split", "pad", "rev", "tile")
"""With those of `_rearranged`, the primitives that only move entries about."""

TYPED = ("div", "and", "or", "xor", "not", "reduce_and", "reduce_or")
"""The primitives that mean something else for integers."""

UNSUPPORTED = "unsupported "


def lower(step: Callable[[Array, Array], tuple[Array, Array]], memory: int, states: int) -> Program:
    """`step` takes vectors of these sizes, and gives the action and the next memory."""
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]), np.errstate(all="ignore"):
        builder = Builder(states, memory)
        try:
            jaxpr = jax.make_jaxpr(step)(np.zeros(memory), np.zeros(states))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"To be exported, a policy's `act` must run on JAX arrays: use the functions of "
                f"state.__array_namespace__(), and no `if` on values. It raised "
                f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            ) from error
        program = builder.program(*_inlined(builder, jaxpr, [builder.memory, builder.state]))
    for name, *_ in program.operations.values():
        if name.startswith(UNSUPPORTED):
            raise InputError(
                f"The policy uses the JAX primitive {name.removeprefix(UNSUPPORTED)!r}, which "
                f"exports do not have. Write it with arithmetic, `where`, reductions, matrix "
                f"products and indexing."
            )
    return program


def _inlined(builder: Builder, closed: ClosedJaxpr, arrays: Sequence[Addresses]) -> list[Addresses]:
    jaxpr, constants = closed.jaxpr, [builder.constant(value) for value in closed.consts]
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arrays], strict=True))

    def read(atom: Any) -> Addresses:
        return builder.constant(atom.val) if isinstance(atom, Literal) else values[atom]

    for equation in jaxpr.eqns:
        results = _lowered(builder, equation, [read(atom) for atom in equation.invars])
        values.update(zip(equation.outvars, map(np.asarray, results), strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _traced(builder: Builder, function: Callable, *arrays: Addresses) -> list[Addresses]:
    doubles = [jax.ShapeDtypeStruct(array.shape, np.float64) for array in arrays]
    return _inlined(builder, jax.make_jaxpr(function)(*doubles), arrays)


def _lowered(builder: Builder, equation: JaxprEqn, arrays: list[Addresses]) -> Sequence[Addresses]:
    """The addresses of an equation's results."""
    name, options = _name(equation), equation.params
    shapes = [aval.shape for aval in _types(equation.outvars)]
    if not any(map(prod, shapes)):
        return [np.zeros(shape, np.int64) for shape in shapes]
    if name in CALLS:
        return _inlined(builder, options[CALLS[name]], arrays)
    if name in MOVES:
        return _evaluated(equation, arrays)
    if (moved := _rearranged(name, arrays, options, shapes[0])) is not None:
        return [moved]
    if name in RENAMED:
        return [builder.elementwise(RENAMED[name], *arrays)]
    if name == "select":
        return [builder.elementwise("where", arrays[0], arrays[2], arrays[1])]
    if name == "gather":
        return [_gathered(builder, options, *arrays)]
    if name == "dynamic_slice":
        return [_sliced(builder, arrays[0], np.stack(arrays[1:]), shapes[0])]
    if (folded := _folded(builder, equation, arrays)) is not None:
        return folded
    if name in REWRITES:
        named = {key: options[key] for key in getfullargspec(REWRITES[name]).kwonlyargs}
        return _traced(builder, partial(REWRITES[name], **named), *arrays)
    if name in REDUCED:
        rows = _rows(arrays[0], (), options["axes"])
        return [builder.apply(REDUCED[name], [rows], shapes[0], rows.shape[1:])]
    if name == "dot_general":
        summed, batch = options["dimension_numbers"]
        left, right = map(_rows, arrays, batch, summed)
        return [builder.apply("dot", [left, right], shapes[0], (*left.shape[:2], *right.shape[1:]))]
    # It is refused only if the action or the memory turns out to depend on it.
    return [builder.apply(UNSUPPORTED + name, [], shape) for shape in shapes]


def _name(equation: JaxprEqn) -> str:
    """Its primitive's, or that of the special case that it is."""
    name, given = equation.primitive.name, _kinds(equation.invars)
    if name == "convert_element_type":
        (wanted,) = _kinds(equation.outvars)
        return "copy" if given in ("b", wanted) or wanted == "f" else name
    if name == "select_n" and len(given) == 3 and given[0] == "b":
        return "select"
    if name == "round" and equation.params["rounding_method"] == lax.RoundingMethod.AWAY_FROM_ZERO:
        return "round away from zero"
    return f"integer {name}" if name in TYPED and given[0] in "iu" else name


def _types(variables: Sequence[Any]) -> list[Any]:
    return [variable.aval for variable in variables]


def _kinds(variables: Sequence[Any]) -> str:
    """NumPy's letter for each one's type. A random key has none."""
    return "".join(getattr(aval.dtype, "kind", "?") for aval in _types(variables))


def _folded(
    builder: Builder, equation: JaxprEqn, arrays: list[Addresses]
) -> list[Addresses] | None:
    """The results as constants, if the arguments are."""
    values = [builder.known(array) for array in arrays]
    if any(value is None for value in values) or set(_kinds(equation.outvars)) - set("biuf"):
        return None
    typed = map(np.asarray, values, [aval.dtype for aval in _types(equation.invars)])
    return [builder.constant(result) for result in _evaluated(equation, list(typed))]


def _evaluated(equation: JaxprEqn, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    results = equation.primitive.bind(*arrays, **equation.params)
    return [np.asarray(x) for x in (results if equation.primitive.multiple_results else [results])]


def _rearranged(
    name: str, arrays: list[Addresses], options: dict[str, Any], shape: tuple[int, ...]
) -> Addresses | None:
    """The commonest moves, in NumPy. JAX would compile a program for each."""
    match name:
        case "copy" | "stop_gradient" | "squeeze":
            return arrays[0].reshape(shape)
        case "reshape":
            return (
                arrays[0].transpose(options["dimensions"] or range(arrays[0].ndim)).reshape(shape)
            )
        case "transpose":
            return arrays[0].transpose(options["permutation"])
        case "slice":
            strides = options["strides"] or [1] * len(shape)
            return arrays[0][
                *map(slice, options["start_indices"], options["limit_indices"], strides)
            ]
        case "broadcast_in_dim":
            new = [
                axis for axis in range(len(shape)) if axis not in options["broadcast_dimensions"]
            ]
            return np.broadcast_to(np.expand_dims(arrays[0], new), shape)
        case "concatenate":
            return np.concatenate(arrays, options["dimension"])
    return None


def _rows(array: Addresses, batch: Sequence[int], summed: Sequence[int]) -> Addresses:
    """As (batch, rows, width), with the `summed` axes along each row.

    A table and its transpose come out alike, so the two are written once.
    """
    free = [axis for axis in range(array.ndim) if axis not in (*batch, *summed)]
    sizes = [prod(array.shape[axis] for axis in axes) for axes in (batch, free, summed)]
    return array.transpose(*batch, *free, *summed).reshape(sizes)


def _sliced(
    builder: Builder, array: Addresses, corner: Addresses, window: tuple[int, ...]
) -> Addresses:
    offsets = np.arange(array.size).reshape(array.shape)[*map(slice, window)]
    starts = _starts(builder, array.shape, window, range(array.ndim), corner)
    return builder.lookup(array, starts, offsets)


def _gathered(
    builder: Builder, options: dict[str, Any], array: Addresses, corners: Addresses
) -> Addresses:
    """Windows of `array`. The last axis of `corners` says where each begins."""
    numbers = options["dimension_numbers"]
    window, axes = options["slice_sizes"], numbers.start_index_map
    places = np.arange(array.size).reshape(array.shape)
    offsets = lax.gather(places, np.zeros(corners.shape, int), numbers, window, mode="clip")
    starts = _starts(builder, array.shape, window, axes, corners)
    result = builder.lookup(array, np.expand_dims(starts, numbers.offset_dims), np.asarray(offsets))
    if options["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return result
    last = np.subtract(array.shape, window)[list(axes)]

    def filled(result: Array, corners: Array) -> Array:
        inside = ((corners >= 0) & (corners <= last)).all(axis=-1)
        return jnp.where(
            jnp.expand_dims(inside, numbers.offset_dims), result, options["fill_value"]
        )

    return _traced(builder, filled, result, corners)[0]


def _starts(
    builder: Builder,
    shape: tuple[int, ...],
    window: Sequence[int],
    axes: Sequence[int],
    corners: Addresses,
) -> Addresses:
    """The flat place at which each window begins. As in JAX, a window is moved to lie inside the
    array. So it is for a NaN too, as no export may read outside a table."""

    def starts(corners: Array) -> Array:
        total = np.zeros(corners.shape[:-1])
        for k, axis in enumerate(axes):
            if last := shape[axis] - window[axis]:
                inside = jnp.where(corners[..., k] > 0, jnp.minimum(corners[..., k], last), 0)
                total = total + inside * prod(shape[axis + 1 :])
        return total

    return _traced(builder, starts, corners)[0]
