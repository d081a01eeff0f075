"""Any cost as a function of whole batches."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from fewtries.core import Array, Problem, Trial, complete, namespace
from fewtries.core.assembly import Assembly
from fewtries.core.problem import NamedCost
from fewtries.trees import check_traceable, in_chunks, static, tree


class Located(Protocol):
    @property
    def ceiling(self) -> float:
        """The most that a step can cost, if that is known, or else infinity."""
        ...

    def __call__(self, states: Array, actions: Array) -> Array:
        """(..., states, particles) and (..., actions, particles) to (..., particles)."""

    def surrogate(self, states: Array, actions: Array) -> Array:
        """A stand-in with about the same minimum, which slopes at any distance."""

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

    def surrogate(self, states: Array, actions: Array) -> Array:
        return self(states, actions)

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        return self(states, actions)

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        return []


@tree
class Mixture:
    """A weighted sum."""

    weights: Array
    terms: tuple[Located, ...]

    @property
    def ceiling(self) -> float:
        return float(self._sum([term.ceiling for term in self.terms]))

    def __call__(self, states: Array, actions: Array) -> Array:
        return self._sum([term(states, actions) for term in self.terms])

    def surrogate(self, states: Array, actions: Array) -> Array:
        return self._sum([term.surrogate(states, actions) for term in self.terms])

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        return self._sum([term.guide(states, actions, first) for term in self.terms])

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        return [depth for term in self.terms for depth in term.intrusions(states, actions)]

    def _sum(self, values: list[Array]) -> Array:
        return sum(self.weights[i] * value for i, value in enumerate(values))


@tree
class Posed:
    """A cost that also sees the poses of some of a robot's sites or bodies."""

    cost: Mixture
    assembly: Assembly = static()
    frames: tuple[str, ...] = static()

    @property
    def ceiling(self) -> float:
        return self.cost.ceiling

    def __call__(self, states: Array, actions: Array) -> Array:
        return self.cost(self._extended(states), actions)

    def surrogate(self, states: Array, actions: Array) -> Array:
        return self.cost.surrogate(self._extended(states), actions)

    def guide(self, states: Array, actions: Array, first: Array) -> Array:
        return self.cost.guide(self._extended(states), actions, self._extended(first))

    def intrusions(self, states: Array, actions: Array) -> list[Array]:
        return self.cost.intrusions(self._extended(states), actions)

    def _extended(self, states: Array) -> Array:
        return self.assembly.extend(self.frames, states.mT).mT


def locate(problem: Problem) -> Located:
    """The problem's cost. A function that JAX cannot trace is refused here, before any trial."""
    given, assembly = problem.cost, problem.assembly
    if not isinstance(given, NamedCost):
        cost = Function(given)
    elif assembly and (frames := assembly.frames_in(given.names)):
        cost = Posed(given.locate(assembly.extended(frames), problem.action), assembly, frames)
    else:
        cost = given.locate(problem.state, problem.action)
    if _needs_jax(cost):
        check_traceable(cost.__call__, problem, "The cost must return one number")
    return cost


def step_costs(cost: Located, trial: Trial) -> np.ndarray:
    """The cost of each action with the state that it led to. NaN where a reading is missing."""
    actions = np.where(complete(trial.actions.T)[:, None], trial.actions, np.nan)
    changes = change_costs(cost, actions[..., None])[:, 0]
    return evaluate(cost, trial.states[1:].T, trial.actions.T) + np.nan_to_num(changes)


def change_weights(cost: Located) -> Array:
    """On the square of each action's change in a step. Without such a cost it is a plain 0."""
    if not isinstance(cost := _inner(cost), Mixture):
        return 0.0
    pairs = enumerate(cost.terms)
    return sum((cost.weights[i] * t.on_changes for i, t in pairs if hasattr(t, "on_changes")), 0.0)  # pyright: ignore[reportAttributeAccessIssue]


def change_costs(cost: Located, actions: Array) -> Array:
    """(steps, actions, particles) to (steps, particles)."""
    squares = namespace(actions).diff(actions, axis=0, prepend=actions[:1]).mT ** 2
    return (squares * change_weights(cost)).sum(axis=-1)


def evaluate(cost: Located, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The cost of each column."""
    if not _needs_jax(cost):
        with np.errstate(all="ignore"):
            return cost(states, actions)
    return in_chunks(partial(_compiled, cost), states, actions)


def _inner(cost: Located) -> Located:
    return cost.cost if isinstance(cost, Posed) else cost


def _needs_jax(cost: Located) -> bool:
    cost = _inner(cost)
    terms = cost.terms if isinstance(cost, Mixture) else [cost]
    return any(isinstance(term, Function) for term in terms)


@jax.jit
def _compiled(cost: Located, states: Array, actions: Array) -> Array:
    return cost(states, actions)
