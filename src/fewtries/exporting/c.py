"""A program as C99 that allocates nothing and needs only libm. It computes in double."""

import numpy as np

from fewtries.exporting.c_body import Body, literal
from fewtries.exporting.program import MEMORY, STATE, Program
from fewtries.exporting.safety import Guarded

EXTREME = """static double policy_{name}(double a, double b) {{
    return a {sign} b || a != a ? a : b; /* Unlike f{name}, it keeps a NaN. */
}}"""

DOT = """static double policy_dot_{a}_{b}(const {a} *a, const {b} *b, long n) {{
    double sums[4] = {{0, 0, 0, 0}}; /* Four, so that no addition waits for the last. */
    for (long i = 0; i < n % 4; i++) sums[i] = (double)a[i] * (double)b[i];
    for (long i = n % 4; i < n; i += 4)
        for (long k = 0; k < 4; k++) sums[k] += (double)a[i + k] * (double)b[i + k];
    return sums[0] + sums[1] + sums[2] + sums[3];
}}"""

HELPERS = {
    "policy_max(": EXTREME.format(name="max", sign=">"),
    "policy_min(": EXTREME.format(name="min", sign="<"),
    **{
        f"policy_dot_{a}_{b}(": DOT.format(a=a, b=b)
        for a in ("float", "double")
        for b in ("float", "double")
    },
}


def as_c(program: Program, guarded: Guarded) -> bytes:
    body, sizes, newline = Body(program), program.sizes, "\n"
    statements = "\n    ".join(body.statements)
    definitions = [
        *[_table(k, program.tables[k]) for k in program.tables if f"policy_c{k}[" in statements],
        *[helper for call, helper in HELPERS.items() if call in statements],
    ]
    return f"""/* {f"{newline} * ".join(guarded.summary())}
 */
#include <math.h>

#define POLICY_STATES {sizes[STATE]}
#define POLICY_ACTIONS {sizes[program.action]}
#define POLICY_STEPS {guarded.problem.steps}
#define POLICY_DT {guarded.problem.dt!r}

typedef struct {{ double held[{sizes[MEMORY]}]; }} policy_memory;

#ifdef __cplusplus
extern "C" {{
#endif
void policy_reset(policy_memory *memory);
/* Returns 1 if it gave the safe action, and else 0. */
int policy_step(policy_memory *memory, const float *state, float *action);
#ifdef __cplusplus
}}
#endif

/* Define this to use the file as a header, where it is compiled on its own. */
#ifndef POLICY_HEADER_ONLY

{(2 * newline).join(definitions)}

void policy_reset(policy_memory *memory) {{
    for (long i = 0; i < {sizes[MEMORY]}; i++) memory->held[i] = 0;
}}

int policy_step(policy_memory *memory, const float *state, float *action) {{
    double work[{body.work}];
    {statements}
    return memory->held[{sizes[MEMORY] - 1}] != 0;
}}

#endif
""".encode()


def _table(number: int, table: np.ndarray) -> str:
    kind, suffix = ("float", "f") if table.dtype == np.float32 else ("double", "")
    values, places = np.unique(table, return_inverse=True)  # Spelling a number is slow.
    words = np.array([literal(value, suffix) if value else "0" for value in values], object)[places]
    lines = ",\n".join(",".join(words[start : start + 8]) for start in range(0, len(words), 8))
    return f"static const {kind} policy_c{number}[] = {{\n{lines}\n}};"
