"""Each format computes what JAX does."""

from dataclasses import dataclass, replace
from shutil import which
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exported import FORMATS, exported
from jax import lax
from toys import PUCK

import fewtries as ft
from fewtries.exporting.c_body import Body
from fewtries.exporting.lowering import lower

pytestmark = pytest.mark.skipif(not which("gcc"), reason="there is no C compiler")
PROBLEM = replace(PUCK, state=ft.Space(["x", *"abcde"]))
RNG = np.random.default_rng(0)
TABLE, WIDE = RNG.normal(size=(4, 3, 2)), np.float32(RNG.normal(size=(40, 6))).astype(float)
STATES = np.float32([*RNG.normal(0, 3, (6, 6)), [0, 0.5, -0.5, 2.5, -1, 1], [9, -9, 0, 0, 1, 1]])


@dataclass
class Recording:
    """A law that remembers the values of some functions of the state."""

    functions: Any
    size: int = 1

    def act(self, memory, state):
        values = jnp.concatenate([jnp.ravel(x).astype(float) for x in self.functions(state)])
        return 0 * state[:1], values


def maths(x):
    small, positive = jnp.tanh(x / 4), abs(x) + 1
    anywhere = "sin cos tan tanh exp exp2 expm1 sinh cosh arcsinh sign floor ceil trunc rint"
    return [
        *[getattr(jnp, name)(x) for name in [*anywhere.split(), "square", "cbrt", "isfinite"]],
        *[f(positive) for f in (jnp.log, jnp.log1p, jnp.log2, jnp.sqrt, lax.rsqrt, jnp.arccosh)],
        *[f(x) for f in (jax.nn.sigmoid, jax.nn.softplus, jax.nn.gelu, jax.nn.elu, lax.round)],
        *[jnp.arctanh(small), positive**x, positive**-2, x**3, x**0, -x / 3, x % 0.7, x // 0.7],
        *[jnp.hypot(x, 2), lax.clamp(-1.0, x, 2.0), lax.stop_gradient(x), x * 0.1],
        jax.grad(lambda x: (x * jnp.sin(x)).sum())(x),
    ]


def angles(x):
    small = jnp.tanh(x)
    return [jnp.arctan(x), jnp.arctan2(x, x[::-1]), jnp.arcsin(small), jnp.arccos(small)]


def logic(x):
    a, b, whole = x > 0, x <= 1, x.astype(int)
    return [
        *[a & b, a | b, a ^ b, ~a, x >= 1, x != 1, x == 1, x.astype(bool), jnp.where(a, x, 2)],
        *[whole, whole // 2, whole % 3, jnp.where(np.arange(6) < 2, x, -x)],
        lax.select_n(abs(whole) % 3, x, 2 * x, 3 * x),
    ]


def moves(x):
    grid = x.reshape(2, 3)
    return [
        *[grid.T, x[::-2], x[1::2], jnp.roll(x, 2), jnp.tile(grid, (2, 2)), jnp.pad(grid, 1)],
        *[jnp.stack([x, 2 * x], axis=1), *jnp.split(x, [1, 4]), *jnp.unstack(grid), x[:0]],
        *[x[np.array([5, -1, 0])], grid[:, np.array([2, 0])], x[:, None] - x, jnp.tril(grid)],
        *[lax.reshape(grid, (6,), (1, 0)), jnp.repeat(x, 2), jnp.sort(TABLE.ravel())[:6] * x],
    ]


def sums(x):
    grid, cube = x.reshape(2, 3), x[:3, None] * TABLE
    reductions = jnp.sum, jnp.max, jnp.min, jnp.prod, jnp.argmax, jnp.argmin, jnp.cumsum, jnp.std
    return [
        *[f(grid, axis=axis) for f in reductions for axis in (0, 1, None)],
        *[(grid > 0).any(axis=0), (grid > 0).all(axis=1), cube.sum(axis=(0, 2)), x[:0].sum()],
        *[x @ x, TABLE @ grid, jnp.einsum("bij,bik->bjk", cube, cube + 1), jnp.outer(x, x)],
        *[(WIDE @ x + WIDE[:, 0]).argmin(), jnp.tanh(WIDE @ x) @ WIDE, jnp.sin(cube * x[0]).max()],
        lax.cumsum(x, reverse=True),
    ]


def lookups(x):
    """Many of these places are out of bounds."""
    places, table, wide = x.astype(int), jnp.asarray(TABLE), jnp.asarray(WIDE)
    return [
        *[table[places[0]], table[:, places[1]], table[places], table[places[:2], places[2:4]]],
        *[x[places], x[x.argmax()], lax.dynamic_slice(table, places[:3], (2, 2, 1))],
        *[wide[places[0]] * wide[places[1]], wide[places[0]] @ wide[places[1]]],
        jnp.take(table, places, axis=1, fill_value=7),
        jnp.take_along_axis(x.reshape(2, 3), abs(places[:2, None]) % 3, axis=1),
    ]


@pytest.mark.parametrize("functions", [maths, angles, logic, moves, sums, lookups])
def test_each_format_agrees_with_jax(functions, tmp_path):
    with jax.enable_x64():
        act = jax.jit(Recording(functions).act)
        wanted = np.array([act(np.zeros(1), state.astype(float))[1] for state in STATES])
    controller = ft.Controller(PROBLEM, Recording(functions, wanted.shape[1]))
    for format in FORMATS:
        step = exported(controller, format, tmp_path)
        tolerance = 1e-6 if (format, functions) == ("onnx", angles) else 1e-11
        for state, values in zip(STATES, wanted, strict=True):
            step(state)
            got = step.memory[: len(values)]
            np.testing.assert_allclose(got, values, tolerance, tolerance, err_msg=format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_lookup_at_nan_stays_inside_its_table(format, tmp_path):
    law = Recording(lambda x: [jnp.asarray(TABLE)[jnp.log(x[0]).astype(int)]], 6)
    step = exported(ft.Controller(PROBLEM, law), format, tmp_path)
    step(-np.ones(6))
    assert step.memory[:6].tolist() == TABLE[0].ravel().tolist()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (jnp.sort, "primitive 'sort'"),
        (lambda x: x.astype(int) & 3, "primitive 'integer and'"),
        (lambda x: x + jax.random.normal(jax.random.key(0)), "primitive '.*'"),
        (lambda x: lax.while_loop(lambda y: y[0] < 9, lambda y: y + 1, x), "primitive 'while'"),
        (np.sin, "must run on JAX arrays.*TracerArrayConversionError"),
        (lambda x: x if x[0] > 0 else -x, "no `if` on values"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(function, words, tmp_path):
    with pytest.raises(ft.InputError, match=words):
        ft.export(ft.Controller(PROBLEM, Recording(lambda x: [function(x)], 6)), tmp_path / "p.c")


def test_constants_are_folded_and_dead_code_is_dropped():
    def step(memory, state):
        unused = jnp.sort(state) @ jnp.asarray(WIDE).T
        both = jnp.concatenate([state * jnp.exp(jnp.arange(6.0)), unused])
        return both.reshape(2, -1).T.T.ravel()[:6], memory

    program = lower(step, 1, 6)
    assert [operation.name for operation in program.operations.values()] == ["multiply"]
    assert len(program.tables) == 1


def test_a_search_of_a_long_table_needs_no_room_on_the_stack():
    table = RNG.normal(size=(3000, 6))
    program = lower(lambda memory, x: ((table @ x + table[:, 0]).argmin(), memory), 1, 6)
    assert Body(program).work < 20
