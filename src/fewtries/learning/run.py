"""What a run remembers, in memory and in its folder."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from math import inf, isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import Encoder, InputError, Problem, Trial
from fewtries.core.problem import NamedCost
from fewtries.learning.folder import Folder, read_manifest
from fewtries.policies import NETWORKS, Policy
from fewtries.search import Forecast


@dataclass(frozen=True)
class Entry:
    """A trial, the cost of each of its steps, and what the model had expected of it."""

    trial: Trial
    costs: np.ndarray
    forecast: Forecast | None


@dataclass(frozen=True)
class Solution:
    """A policy, the numbers of the trials it was learned from, and what the model expects of it."""

    policy: Policy
    trials: tuple[int, ...]
    forecast: Forecast


class Run:
    """Trials and policies are only ever added, each as one file. Trials count from 1."""

    def __init__(
        self, directory: Path | None, problem: Problem, settings: Mapping[str, Any]
    ) -> None:
        """A stored run must agree with `problem`, and with all `settings` but the task."""
        self.entries: list[Entry] = []
        self.solutions: dict[int, Solution] = {}
        self._angles = problem.state.angle_indices
        self._folder = Folder(directory) if directory else None
        given = json.loads(json.dumps({**_describe(problem), **settings}))
        stored = read_manifest(self._folder.path) if self._folder else None
        self.manifest = stored or {**given, "dropped": []}
        if self._folder and not stored:
            self._folder.save_manifest(self.manifest)
        for key, value in given.items():
            if self.manifest.get(key) != value and key != "task":
                self.close()
                raise InputError(
                    f"The {key} has changed: the run in {directory} has {self.manifest.get(key)}, "
                    f"and this has {value}. Restore it, or choose another folder."
                )
        self._catch_up()

    @property
    def kept(self) -> tuple[int, ...]:
        dropped = set(self.manifest["dropped"])
        return tuple(n for n in range(1, len(self.entries) + 1) if n not in dropped)

    @property
    def latest(self) -> Solution | None:
        """The newest policy that owes nothing to a dropped trial."""
        kept = set(self.kept)
        return next((s for s in reversed(self.solutions.values()) if kept >= set(s.trials)), None)

    def add_trial(self, entry: Entry) -> None:
        self._catch_up()
        if self._folder:
            forecast = entry.forecast or Forecast(nan, nan)
            arrays = {**vars(entry.trial), "costs": entry.costs, **_prefixed("forecast", forecast)}
            self._folder.save("trial", len(self.entries) + 1, arrays)
        self.entries.append(entry)

    def add_solution(self, solution: Solution) -> None:
        self._catch_up()
        number, policy = max(self.solutions, default=0) + 1, solution.policy
        if self._folder:
            kind = next(k for k, network in NETWORKS.items() if type(policy.network) is network)
            arrays = {
                "kind": kind,
                "trials": solution.trials,
                "offset": policy.encoder.offset,
                "gain": policy.encoder.gain,
                **_prefixed("network", policy.network),
                **_prefixed("forecast", solution.forecast),
            }
            self._folder.save("policy", number, arrays)
        self.solutions[number] = solution

    def drop(self, number: int) -> None:
        self._catch_up()
        manifest = {**self.manifest, "dropped": sorted({*self.manifest["dropped"], number})}
        if self._folder:
            self._folder.save_manifest(manifest)
        self.manifest = manifest

    def close(self) -> None:
        if self._folder:
            self._folder.close()

    def _catch_up(self) -> None:
        """Read what is new on disk: another learner of this process may have added to it."""
        if not (folder := self._folder):
            return
        self.manifest = read_manifest(folder.path) or self.manifest
        for number in range(len(self.entries), max(folder.numbers("trial"), default=0)):
            arrays = folder.load("trial", number + 1)
            trial = Trial(arrays["states"], arrays["actions"], bool(arrays["failed"]))
            forecast = _rebuilt("forecast", Forecast, arrays)
            self.entries.append(
                Entry(trial, arrays["costs"], None if isnan(forecast.cost) else forecast)
            )
        for number in folder.numbers("policy"):
            if number not in self.solutions:
                arrays = folder.load("policy", number)
                self.solutions[number] = Solution(
                    Policy(
                        Encoder(arrays["offset"], arrays["gain"], self._angles),
                        _rebuilt("network", NETWORKS[str(arrays["kind"])], arrays),
                    ),
                    tuple(arrays["trials"].tolist()),
                    _rebuilt("forecast", Forecast, arrays),
                )


def _prefixed(prefix: str, record: Any) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in vars(record).items()}


def _rebuilt(prefix: str, cls: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    return cls(**{field.name: arrays[f"{prefix}.{field.name}"][()] for field in fields(cls)})


def _describe(problem: Problem) -> dict[str, Any]:
    """The problem as JSON data. A function is never stored."""
    description: dict[str, Any] = {"dt": problem.dt, "duration": problem.duration}
    for key, space in [("state", problem.state), ("action", problem.action)]:
        bounds = {
            s: [None if abs(x) == inf else x for x in getattr(space, s)] for s in ("low", "high")
        }
        description[key] = {**asdict(space), **bounds}
    description["cost"] = (
        problem.cost.describe() if isinstance(problem.cost, NamedCost) else "function"
    )
    description["start"] = problem.start and asdict(problem.start)
    return description
