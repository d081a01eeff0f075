"""A run's trials and policies, and the arrays in their files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan
from typing import Any, Self

import numpy as np

from fewtries.core import Trial
from fewtries.learning.origins import Origin, trial_digest
from fewtries.learning.records import (
    Arrays,
    forecast_of,
    named_arrays,
    policy_of,
    trial_arrays,
    trial_of,
)
from fewtries.policies import Law
from fewtries.search import Forecast

REVISION = 2
"""Of a trial's file. Those that lack it are from before policies stored their origins."""


@dataclass(frozen=True)
class Entry:
    """A trial, the cost of each of its steps, and what the model had expected of it."""

    trial: Trial
    costs: np.ndarray
    forecast: Forecast | None
    revision: int = REVISION

    @cached_property
    def digest(self) -> str:
        return trial_digest(self.trial)

    def arrays(self) -> dict[str, Any]:
        return {
            **trial_arrays(self.trial),
            "costs": self.costs,
            **named_arrays("forecast", self.forecast or Forecast(nan, nan, nan)),
            "revision": self.revision,
        }

    @classmethod
    def of(cls, arrays: Arrays, manifest: Mapping[str, Any]) -> Self:
        trial, forecast = trial_of(arrays), forecast_of(arrays)
        columns = [len(manifest[space]["names"]) for space in ("state", "action")]
        if [trial.states.shape[1], trial.actions.shape[1]] != columns:
            raise ValueError("The trial is of another problem.")
        expected = None if isnan(forecast.cost) else forecast
        return cls(trial, arrays["costs"], expected, int(arrays.get("revision", 1)))


@dataclass(frozen=True)
class Solution:
    """A policy, the numbers of the trials it was learned from, and what the model expects of it.

    One that was taken over from another run has no trials: it is only where a search begins.
    """

    policy: Law
    trials: tuple[int, ...]
    forecast: Forecast
    trace: np.ndarray  # of the search
    words: str = ""  # on how it was made
    careful: tuple[Law, Forecast] | None = None  # what is tried in its place, as it is too risky
    max_risk: float = 1.0  # that the search allowed
    proven: bool = False  # whether it has reached the target in real trials

    @property
    def too_risky(self) -> bool:
        """Whether it is held back for its risk, with no real trial to speak for it."""
        return bool(self.careful and self.forecast.risk > self.max_risk and not self.proven)

    def arrays(self, origin: Origin) -> dict[str, Any]:
        arrays = {
            "trials": np.array(self.trials, int),
            "trace": self.trace,
            "words": self.words,
            "max_risk": self.max_risk,
            "proven": self.proven,
            **named_arrays("policy", self.policy),
            **named_arrays("forecast", self.forecast),
            "origin": json.dumps(vars(origin)),
        }
        if self.careful:
            arrays |= named_arrays("careful", self.careful[0]) | named_arrays(
                "careful_forecast", self.careful[1]
            )
        return arrays

    @classmethod
    def of(cls, arrays: Arrays) -> tuple[Self, Origin | None]:
        """With its origin, if the file states that."""
        trials, trace = tuple(arrays["trials"].tolist()), arrays.get("trace", np.zeros(0))
        careful = (
            (policy_of("careful", arrays), forecast_of(arrays, "careful_forecast"))
            if "careful.kind" in arrays
            else None
        )
        more = str(arrays.get("words", "")), careful, float(arrays.get("max_risk", 1))
        policy, proven = policy_of("policy", arrays), bool(arrays.get("proven", False))
        solution = cls(policy, trials, forecast_of(arrays), trace, *more, proven)
        if "origin" not in arrays:
            return solution, None
        origin = json.loads(str(arrays["origin"]))
        digests = {int(number): digest for number, digest in origin["trials"].items()}
        return solution, Origin(digests, origin["settings"], dict(origin["functions"]))


def tests_arrays(trials: Sequence[Trial]) -> dict[str, Any]:
    parts = [trial_arrays(trial, f"{i}.") for i, trial in enumerate(trials)]
    return {key: value for part in parts for key, value in part.items()} | {"count": len(trials)}


def tests_of(arrays: Arrays) -> list[Trial]:
    return [trial_of(arrays, f"{i}.") for i in range(arrays["count"])]
