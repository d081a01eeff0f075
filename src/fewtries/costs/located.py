"""Any cost as a function of whole batches."""

from collections.abc import Callable
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Problem, Trial
from fewtries.core.problem import NamedCost
from fewtries.trees import check_traceable, static, tree

CHUNK = 256


class Located(Protocol):
    @property
    def ceiling(self) -> float:
        """The most that a step can cost, if that is known, or else infinity."""
        ...

    def __call__(self, states: Array, actions: Array) -> Array:
        """(..., states, particles) and (..., actions, particles) to (..., particles)."""

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        """A stand-in that is easier to descend, for rollouts that began at `first`."""

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        """For each obstacle: above 0 inside it, and above -1 near it."""
        ...


@tree
class Function:
    """A user's own cost."""

    function: Callable[[Array, Array], Array] = static()

    @property
    def ceiling(self) -> float:
        return np.inf

    def __call__(self, states: Array, actions: Array) -> Array:
        def one(state: Array, action: Array) -> Array:
            return jnp.asarray(self.function(state, action), float).reshape(())

        return jnp.vectorize(one, signature="(s),(a)->()")(states.mT, actions.mT)

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        return self(states, actions)

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        return []


def locate(problem: Problem) -> Located:
    """The problem's cost. A function that JAX cannot trace is refused here, before any trial."""
    if isinstance(problem.cost, NamedCost):
        return problem.cost.locate(problem.state, problem.action)
    cost = Function(problem.cost)
    check_traceable(cost, problem, "The cost must return one number")
    return cost


def step_costs(cost: Located, trial: Trial) -> np.ndarray:
    """The cost of each action with the state that it led to. NaN where a reading is missing."""
    tables = trial.states[1:].T, trial.actions.T
    if not isinstance(cost, Function):
        with np.errstate(all="ignore"):
            return cost(*tables)
    # In chunks of one size, so that trials of any length share one compiled program.
    padded = [np.pad(table, [(0, 0), (0, -len(trial) % CHUNK)], "edge") for table in tables]
    with jax.enable_x64():
        firsts = range(0, len(trial), CHUNK)
        chunks = [_compiled(cost, *[table[:, i : i + CHUNK] for table in padded]) for i in firsts]
    return np.concatenate(chunks)[: len(trial)]


_compiled = jax.jit(Function.__call__)
