"""What a policy was made from, as digests: trials, settings and functions."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from inspect import getclosurevars, isfunction
from types import CodeType
from typing import Any

import jax
import numpy as np

from fewtries.core import Problem, Trial
from fewtries.costs import Cost, has_function
from fewtries.learning.recipes import Recipe, numerics

_traced: dict[tuple, tuple[Any, str]] = {}
"""Each function that this process has met, kept so that its id stays its own, and its digest."""


@dataclass(frozen=True)
class Origin:
    trials: Mapping[int, str]  # by number
    settings: str
    functions: Mapping[str, str]  # by role, such as "cost"; only those that are known

    def within(self, other: "Origin") -> bool:
        """Whether `other` has these settings, and all of these trials."""
        return self.settings == other.settings and self.trials.items() <= other.trials.items()

    def changed(self, other: "Origin") -> list[str]:
        """The functions that are known to differ."""
        known = self.functions.keys() & other.functions.keys()
        return sorted(role for role in known if self.functions[role] != other.functions[role])


def trial_digest(trial: Trial) -> str:
    given = [table for table in (trial.states, trial.actions, trial.rewards) if table is not None]
    tables = [table.astype("<f8").tobytes() for table in given]
    return sha256(b"".join([*tables, bytes([trial.failed])])).hexdigest()


def settings_digest(settings: Mapping[str, Any]) -> str:
    return sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def function_digests(problem: Problem, recipe: Recipe) -> dict[str, str]:
    """Each function is known by the program that JAX makes of it, with all the numbers that it
    reads. So a change shows even if it matters only where no trial has been."""
    step = len(problem.state), len(problem.action)
    features = len(problem.physical) + len(problem.state.angles) + len(problem.action)
    functions = {
        "cost": (problem.cost if has_function(problem.cost) else None, step),
        "basis": (recipe.basis, step),
        "nominal": (recipe.nominal, step),
        "launch": (problem.shot and problem.shot.launch, (len(problem.goals), step[1])),
        "kernel": (None if isinstance(recipe.kernel, str) else recipe.kernel, (features, features)),
    }
    digests = {role: _digest(f, sizes) for role, (f, sizes) in functions.items() if f is not None}
    digests |= {"robot's file": settings_digest(problem.robot.describe())} if problem.robot else {}
    parts = {"model": recipe.model, "policy": recipe.policy, "search": recipe.search}
    own = {role: part for role, part in parts.items() if not isinstance(part, str | None)}
    return digests | {role: _object_digest(part) for role, part in own.items()}


def _object_digest(part: Any) -> str:
    """An object that JAX cannot trace is known by its code, and by the numbers that it holds."""
    functions = [part] if isfunction(part) else filter(isfunction, vars(type(part)).values())
    held = getclosurevars(part).nonlocals if isfunction(part) else getattr(part, "__dict__", {})
    leaves = [leaf for leaf in jax.tree.leaves(held) if np.isscalar(leaf) or hasattr(leaf, "shape")]
    code = [_instructions(function.__code__) for function in functions]
    return sha256(repr([code, [np.asarray(leaf).tolist() for leaf in leaves]]).encode()).hexdigest()


def _instructions(code: CodeType) -> list:
    constants = [_instructions(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _digest(function: Callable | Cost, sizes: tuple[int, int]) -> str:
    if isinstance(function, Cost):  # A run stores no term of a sum that holds a function.
        terms = [
            (weight, term.describe() if isinstance(term, Cost) else _digest(term, sizes))
            for weight, term in function.terms
        ]
        return settings_digest({"terms": terms})

    def program(*arguments: Any) -> Any:  # A new function, so that JAX traces it anew.
        result = function(*arguments)
        return dict(result) if isinstance(result, Mapping) else result

    with numerics():
        lowered = jax.jit(program, keep_unused=True).lower(*map(np.zeros, sizes))
    digest = sha256(f"{lowered.out_tree}{lowered.as_text()}".encode()).hexdigest()
    owner = getattr(function, "__self__", function)
    key = id(owner), getattr(function, "__name__", ""), sizes
    if key in _traced and _traced[key][1] != digest:
        jax.clear_caches()  # It reads a variable that has changed. Compiled, it has the old value.
    _traced[key] = owner, digest
    return digest
