"""What a run remembers, in memory and in its folder."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from fewtries.core import InputError, Trial
from fewtries.learning.folder import Folder, read_manifest
from fewtries.learning.records import (
    forecast_of,
    named_arrays,
    policy_arrays,
    policy_of,
    trial_arrays,
    trial_of,
)
from fewtries.policies import Policy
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
    trace: np.ndarray  # of the search


class Run:
    """Trials and policies are only ever added, each as one file. Trials count from 1."""

    def __init__(self, directory: Path | None, settings: Mapping[str, Any]) -> None:
        """A stored run must agree with all `settings`, but for the task."""
        self.entries: list[Entry] = []
        self.solutions: dict[int, Solution] = {}
        self._folder = Folder(directory) if directory else None
        given = json.loads(json.dumps(settings))
        stored = read_manifest(self._folder.path) if self._folder else None
        self.manifest = stored or {**given, "dropped": []}
        if self._folder and not stored:
            self._folder.save_manifest(self.manifest)
        for key, value in given.items():
            if self.manifest.get(key) != value and key != "task":
                self.close()
                raise InputError(
                    f"The {key} has changed: the run in {directory} has {self.manifest.get(key)}, "
                    f"and this has {value}. Restore it, or choose another folder. A new run can "
                    f"take over this one's trials: see take_over, or --source."
                )
        self._catch_up()

    @property
    def kept(self) -> tuple[int, ...]:
        dropped = set(self.manifest["dropped"])
        return tuple(n for n in range(1, len(self.entries) + 1) if n not in dropped)

    @property
    def trials(self) -> list[Trial]:
        return [self.entries[number - 1].trial for number in self.kept]

    @property
    def latest(self) -> Solution | None:
        """The newest policy that owes nothing to a dropped trial."""
        kept = set(self.kept)
        return next((s for s in reversed(self.solutions.values()) if kept >= set(s.trials)), None)

    def add_trial(self, entry: Entry) -> None:
        self._catch_up()
        if self._folder:
            forecast = entry.forecast or Forecast(nan, nan, nan)
            arrays = {
                **trial_arrays(entry.trial),
                "costs": entry.costs,
                **named_arrays("forecast", forecast),
            }
            self._folder.save("trial", len(self.entries) + 1, arrays)
        self.entries.append(entry)

    def add_solution(self, solution: Solution) -> None:
        self._catch_up()
        number, policy = max(self.solutions, default=0) + 1, solution.policy
        if self._folder:
            arrays = {
                "trials": np.array(solution.trials, int),
                "trace": solution.trace,
                **policy_arrays(policy),
                **named_arrays("forecast", solution.forecast),
            }
            self._folder.save("policy", number, arrays)
        self.solutions[number] = solution

    @property
    def tests(self) -> list[Trial]:
        """The last test trials of the newest policy."""
        number = max(self.solutions, default=0)
        if not self._folder or number not in self._folder.numbers("tests"):
            return []
        arrays = self._folder.load("tests", number)
        return [trial_of(arrays, f"{i}.") for i in range(arrays["count"])]

    def keep_tests(self, trials: Sequence[Trial]) -> None:
        if self._folder:
            parts = [trial_arrays(trial, f"{i}.") for i, trial in enumerate(trials)]
            arrays = {key: value for part in parts for key, value in part.items()}
            self._folder.save("tests", max(self.solutions), {**arrays, "count": len(trials)})

    def take_over(self, source: "Run", costs: Callable[[Trial], np.ndarray]) -> None:
        """Copy the trials and the last policy, or what an interrupted call has left to copy."""
        ours, theirs = (
            {"states": m["state"]["names"], "actions": m["action"]["names"], "dt": m["dt"]}
            for m in (self.manifest, source.manifest)
        )
        if key := next((key for key in ours if ours[key] != theirs[key]), None):
            raise InputError(
                f"The runs differ in their {key}: {ours[key]} and {theirs[key]}. Make them equal."
            )
        if not all(a.trial == b for a, b in zip(self.entries, source.trials, strict=False)):
            raise InputError("This run has trials of its own. Take over with a new run.")
        for trial in source.trials[len(self.entries) :]:
            self.add_trial(Entry(trial, costs(trial), None))
        if not self.solutions and source.latest:
            self.add_solution(replace(source.latest, trials=()))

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
            trial, forecast = trial_of(arrays), forecast_of(arrays)
            self.entries.append(
                Entry(trial, arrays["costs"], None if isnan(forecast.cost) else forecast)
            )
        for number in folder.numbers("policy"):
            if number not in self.solutions:
                arrays = folder.load("policy", number)
                policy, trials = policy_of(arrays), tuple(arrays["trials"].tolist())
                self.solutions[number] = Solution(
                    policy, trials, forecast_of(arrays), arrays.get("trace", np.zeros(0))
                )
