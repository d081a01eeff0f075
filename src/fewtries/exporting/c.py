"""A program as C99 that allocates nothing and needs only libm. It computes in double."""

from textwrap import fill

import numpy as np

from fewtries.exporting.program import Operation, Program


def as_c(program: Program) -> bytes:
    sizes, tables, body = program.sizes, [], []

    def constant(values: np.ndarray) -> str:
        numbers = fill(
            ", ".join(map(repr, values.ravel().tolist())),
            96,
            initial_indent="    ",
            subsequent_indent="    ",
        )
        tables.append(f"static const double policy_c{len(tables)}[] = {{\n{numbers}\n}};")
        return f"policy_c{len(tables) - 1}"

    low, high = map(constant, (program.low, program.high))
    actions = sizes[program.action]
    guard = [
        f"for (int i = 0; i < {sizes[0]}; i++) {{",
        "    v0[i] = state[i];",
        f"    if (!(v0[i] >= {low}[i] && v0[i] <= {high}[i])) {{",
        f"        for (int j = 0; j < {actions}; j++) action[j] = (float)v{program.safe}[j];",
        "        return;",
        "    }",
        "}",
    ]
    for k, operation in enumerate(program.operations, 2):
        body += _statements(k, operation, [*map(constant, operation.constants)], sizes)
        body += guard if k == program.safe else []
    vectors = ", ".join(f"v{k}[{n}]" for k, n in enumerate(sizes))
    newline = "\n"
    return f"""/* {f"{newline} * ".join(program.summary())}
 */
#include <math.h>

#define POLICY_STATES {sizes[0]}
#define POLICY_ACTIONS {actions}
#define POLICY_STEPS {program.problem.steps}
#define POLICY_DT {program.problem.dt!r}

typedef struct {{ double held[{sizes[1]}]; }} policy_memory;

#ifdef __cplusplus
extern "C" {{
#endif
void policy_reset(policy_memory *memory);
void policy_step(policy_memory *memory, const float *state, float *action);
#ifdef __cplusplus
}}
#endif

/* Define this to use the file as a header, where it is compiled on its own. */
#ifndef POLICY_HEADER_ONLY

{newline.join(tables)}

void policy_reset(policy_memory *memory) {{
    for (int i = 0; i < {sizes[1]}; i++) memory->held[i] = 0;
}}

void policy_step(policy_memory *memory, const float *state, float *action) {{
    double {vectors};
    for (int i = 0; i < {sizes[1]}; i++) v1[i] = memory->held[i];
    {f"{newline}    ".join(body)}
    for (int i = 0; i < {actions}; i++) action[i] = (float)v{program.action}[i];
    for (int i = 0; i < {sizes[1]}; i++) memory->held[i] = v{program.memory}[i];
}}

#endif
""".encode()


def _statements(k: int, operation: Operation, constants: list[str], sizes: list[int]) -> list[str]:
    (name, inputs, values), n = operation, sizes[k]
    each, a, c = f"for (int i = 0; i < {n}; i++)", f"v{inputs[0]}", constants
    if name == "affine":
        firsts, width = np.cumsum([0, *[sizes[i] for i in inputs]]), values[0].shape[1]
        sums = [
            f"{each} for (int j = 0; j < {sizes[i]}; j++) "
            f"v{k}[i] += {c[0]}[{width} * i + {first} + j] * v{i}[j];"
            for i, first in zip(inputs, firsts, strict=False)
        ]
        return [f"{each} v{k}[i] = {c[1]}[i];", *sums]
    if name == "argmax":
        later = f"for (int i = 1; i < {sizes[inputs[0]]}; i++)"
        return [
            f"{{ int best = 0; {later} {{ if ({a}[i] > {a}[best]) best = i; }} v{k}[0] = best; }}"
        ]
    if name == "clip":
        value = f"fmin(fmax({a}[i], {c[0]}[i]), {c[1]}[i])"
    elif name == "row":
        value = f"{c[0]}[{n} * (long){a}[0] + i]"
    else:
        value = (
            f"{a}[i] * v{inputs[-1]}[i]"
            if name == "times"
            else f"{name.replace('round', 'rint')}({a}[i])"
        )
    return [f"{each} v{k}[i] = {value};"]
