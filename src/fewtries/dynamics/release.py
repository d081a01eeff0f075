"""How the real first state of a shot differs from the one that its action asks for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logsumexp, softmax

from fewtries.core import Array, InputError, Problem, check_names, namespace
from fewtries.gp.bases import powers
from fewtries.trees import static, tree

WEATHER = 0.3
"""How much a goal is expected to sway the error, beside an action."""


@tree
class Slips:
    """One draw of the release's error for each particle."""

    offsets: Array  # (states, terms, particles), on 1, the conditions and their squares
    gains: Array  # (states, particles), on the state that was asked for


@tree
class Launch:
    """A problem's `launch`, on columns."""

    middle: Array  # of the action bounds, (actions, 1)
    half: Array
    weather: Array  # (goals, 1 + states): reads the goals that the flight depends on
    function: Callable[[Array, Array], Mapping[str, Any]] = static()
    names: tuple[str, ...] = static()
    goals: tuple[int, ...] = static()

    @classmethod
    def of(cls, problem: Problem) -> Self:
        assert problem.shot
        names, goals = tuple(problem.state.names), problem.state.indices(problem.goals)
        weather = np.zeros((0, 1 + len(names)))
        for name in [name for name in problem.goals if name in (problem.shot.inputs or ())]:
            low, high = problem.goals[name].low, problem.goals[name].high
            row = np.append(-(low + high), 2 * np.isin(names, name)) / (high - low)
            weather = np.vstack([weather, WEATHER * row])
        return cls(*problem.action.box, weather, problem.shot.launch, names, goals)

    def conditions(self, states: Array, efforts: Array) -> Array:
        """What the error may depend on. A late release escapes the flight's first forces."""
        return namespace(states).concatenate([efforts, self.weather @ powers(states, 1)])

    @jax.jit
    def __call__(self, states: Array, efforts: Array, slips: Slips | None = None) -> Array:
        """The first states. Of `states`, only the goals are read."""

        def one(state: Array, action: Array) -> Array:
            asked = self.function(state[np.array(self.goals, int)], action)
            if not isinstance(asked, Mapping):
                raise InputError("launch must return a mapping from the state's names to values.")
            check_names(asked, self.names, "state from launch")
            values = [
                state[i] if i in self.goals else asked.get(name, 0.0)
                for i, name in enumerate(self.names)
            ]
            return jnp.array(values, float)

        first = jax.vmap(one, 1, 1)(states, self.middle + self.half * efforts)
        if slips is None:
            return first
        terms = powers(self.conditions(states, efforts), 2)
        return first * (1 + slips.gains) + (slips.offsets * terms).sum(axis=1)


class Release(Protocol):
    def draw(self, rng: np.random.Generator, n: int) -> Slips: ...


GAINS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "none": lambda rng, n: np.zeros(n),
    "zero-mean": lambda rng, n: rng.normal(0, 0.05, n),
    "overshoot": lambda rng, n: 0.1 * rng.beta(1, 3, n),
    "undershoot": lambda rng, n: -0.1 * rng.beta(1, 3, n),
}
"""The fixed errors of the speed in Turcato (2022), equation 2.20 and section 3.1.2."""


@dataclass(frozen=True)
class Assumed:
    """All speeds are off by one random share."""

    problem: Problem
    name: str

    def draw(self, rng: np.random.Generator, n: int) -> Slips:
        space = self.problem.state
        speeds = np.isin(space.names, list(space.rates.values()))[:, None]
        offsets = np.zeros((len(space), 1, n))
        return Slips(offsets, speeds * GAINS[self.name](rng, n))


# Each hypothesis is the sd of the scatter, of the bias and of its trend with the action, in units
# of how well a first state is measured. A handful of shots cannot choose one, so all are kept.
SIZES = np.array(
    list(product(2.0 ** np.arange(8), 8.0 ** np.arange(4), [0.1, 3, 10, 30, 100, 300]))
)
CHANCES = np.log(SIZES) @ [-1.0, 0, -0.4]


@dataclass(frozen=True)
class Learned:
    """For each state, a Bayesian regression of the error on the action, with unknown scatter."""

    units: np.ndarray  # (states,)
    means: np.ndarray  # (states, hypotheses, terms)
    roots: np.ndarray  # (hypotheses, terms, terms), of the weights' covariance
    evidence: np.ndarray  # (states, hypotheses), as logs
    kept: np.ndarray  # the shots that it rests on

    @classmethod
    def fit(cls, efforts: np.ndarray, errors: np.ndarray, units: np.ndarray) -> Self:
        """From `efforts` (actions, shots) and `errors` (states, shots). Fumbles are left out: those
        shots that the others explain worse than a wild guess does."""
        errors = errors / np.where(units > 0, units, np.inf)[:, None]
        wild = np.log(0.02) - np.sum(np.log(np.pi * (30 + errors**2 / 30))[units > 0], axis=0)
        best = cls._given(efforts, errors, units, np.arange(errors.shape[1]))
        while 2 * (len(best.kept) - 1) >= errors.shape[1] > 1:
            middle = np.median(errors[:, best.kept], axis=1, keepdims=True)
            suspects = best.kept[np.argsort(-np.abs(errors[:, best.kept] - middle).max(axis=0))[:4]]
            others = [
                cls._given(efforts, errors, units, np.setdiff1d(best.kept, i)) for i in suspects
            ]
            gains = [other.total - best.total for other in others] + wild[suspects]
            if gains.max() < 0:
                break
            best = others[gains.argmax()]
        return best

    @property
    def total(self) -> float:
        return float(np.sum(logsumexp(self.evidence, axis=1), where=self.units > 0))

    def draw(self, rng: np.random.Generator, n: int) -> Slips:
        offsets = []
        for unit, means, evidence in zip(self.units, self.means, self.evidence, strict=True):
            chosen = rng.choice(len(SIZES), n, p=softmax(evidence))
            normal = rng.standard_normal((n, means.shape[1], 1))
            weights = means[chosen] + (self.roots[chosen] @ normal)[..., 0]
            weights[:, 0] += SIZES[chosen, 0] * rng.standard_normal(n)
            offsets.append(unit * weights.T)
        return Slips(np.array(offsets), np.zeros((len(offsets), n)))

    @classmethod
    def _given(
        cls, efforts: np.ndarray, errors: np.ndarray, units: np.ndarray, kept: np.ndarray
    ) -> Self:
        terms, errors = powers(efforts[:, kept], 2), errors[:, kept]
        scatter, bias, trend = SIZES.T[..., None]
        sd = np.hstack(
            [np.hypot(bias, trend), *[trend] * len(efforts), *[trend / 4] * len(efforts)]
        )
        precision = (
            terms @ terms.T / scatter[..., None] ** 2 + np.eye(len(terms)) / sd[:, None] ** 2
        )
        roots = np.linalg.inv(np.linalg.cholesky(precision)).mT
        whitened = np.einsum("hji,sj->shi", roots, errors @ terms.T) / scatter**2
        misfit = np.sum(errors**2, axis=1)[:, None] / scatter.T**2 - np.sum(whitened**2, axis=2)
        volume = np.log(np.einsum("hii->hi", roots) / sd).sum(axis=1)
        volume -= len(kept) * np.log(np.sqrt(2 * np.pi) * scatter[:, 0])
        evidence = CHANCES - logsumexp(CHANCES) + volume - misfit / 2
        return cls(units, np.einsum("hij,shj->shi", roots, whitened), roots, evidence, kept)
