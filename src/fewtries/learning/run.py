"""What a run remembers, in memory and in its folder."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewtries.core import InputError, Trial, count
from fewtries.learning.entries import REVISION, Entry, Solution, tests_arrays, tests_of
from fewtries.learning.folder import Folder
from fewtries.learning.manifest import VERSION, in_format_1, read_manifest, require_manifest
from fewtries.learning.origins import Origin, settings_digest
from fewtries.learning.records import OPTIONAL, as_stored, policy_digest, storable
from fewtries.policies import Law
from fewtries.search import Forecast

logger = logging.getLogger("fewtries.runs")

FREE = ("format", "version", "task", "explore", "dropped", "max_risk", "robot")
"""The keys of a manifest that may change. A robot's file counts among the functions."""


class Run:
    """Trials and policies, each in one file and numbered from 1. No file is ever removed."""

    def __init__(
        self,
        directory: Path | None,
        settings: Mapping[str, Any],
        functions: Mapping[str, str] | None = None,
        read_only: bool = False,
    ) -> None:
        """A stored run must agree with `settings`. `functions` are digests, by role."""
        self.entries: dict[int, Entry] = {}
        self.solutions: dict[int, Solution] = {}
        self._origins: dict[int, Origin] = {}
        self._policies: dict[str, Law] = {}  # by digest
        self._tests: dict[int, list[Trial]] = {}  # by policy, where they cannot be stored
        self._functions = functions or {}
        self._folder = Folder(directory, read_only) if directory else None
        try:
            self._open(json.loads(json.dumps(settings)))
        except BaseException:
            self.close()
            raise

    @classmethod
    def read(cls, directory: Path) -> Self:
        """The run in a folder, which is neither locked nor changed."""
        _require_trials(directory)
        return cls(directory, {}, read_only=True)

    @property
    def count(self) -> int:
        """The number of the last trial."""
        return max([0, *self.entries, *self.manifest["dropped"]])

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(sorted(self.entries.keys() - self.manifest["dropped"]))

    @property
    def trials(self) -> list[Trial]:
        return [self.entries[number].trial for number in self.kept]

    @property
    def origin(self) -> Origin:
        """That of a policy which is made now."""
        return self._origin(self.kept)

    @property
    def current(self) -> int | None:
        """The number of the newest policy for exactly these trials, settings and functions."""
        now = self.origin
        return next((n for n in self._on_all_trials() if not self._origins[n].changed(now)), None)

    @property
    def latest(self) -> Solution | None:
        """The newest policy that owes nothing to a dropped or altered trial: a search's start."""
        now = self.origin
        numbers = [n for n, origin in self._origins.items() if origin.within(now)]
        return self.solutions[self.current or max(numbers)] if numbers else None

    @property
    def own(self) -> dict[int, Solution]:
        """The policies that were learned in this run."""
        settings = self.origin.settings
        return {
            number: solution
            for number, solution in self.solutions.items()
            if solution.trials and self._origins[number].settings == settings
        }

    def chosen(self, number: int) -> Solution:
        if count(number, "A policy's number") not in (own := self.own):
            valid = [f"{n} (after trial {max(s.trials)})" for n, s in own.items()]
            raise InputError(
                f"This run has learned no policy {number}. Valid numbers: "
                f"{', '.join(valid) or 'none yet'}."
            )
        return own[number]

    def offered(self, forecast: Forecast | None) -> Law | None:
        """The learned policy, or the careful one in its place, of which this was expected."""
        offers = [o for s in self.own.values() for o in ((s.policy, s.forecast), s.careful) if o]
        return next((policy for policy, expected in offers[::-1] if expected == forecast), None)

    def shared(self, policy: Law) -> Law:
        """The one object that stands for all policies that equal this, as a file gives it back."""
        if not storable(policy):
            return policy
        if (digest := policy_digest(policy)) not in self._policies:
            self._policies[digest] = as_stored(policy)
        return self._policies[digest]

    def keep(self, key: str, value: Any) -> None:
        """Store one of the settings that may change from one opening to the next."""
        if self.manifest.get(key) != value:
            self.manifest = {**self.manifest, key: value}
            if self._folder and not self._folder.read_only:
                self._folder.save_manifest(self.manifest)

    def check_writable(self) -> None:
        if self._folder:
            self._folder.check_writable()

    def add_trial(self, entry: Entry, number: int | None = None) -> int:
        """Store a new trial, or a fuller record of the one of this `number`. Gives the number."""
        self.catch_up()
        number = number or self.count + 1
        if self._folder:
            self._folder.save("trial", number, entry.arrays())
        self.entries[number] = entry
        return number

    def add_solution(self, solution: Solution) -> Solution:
        """Gives it back as it is stored. A read-only run keeps it in memory alone."""
        origin = self._origin(solution.trials)
        self.catch_up()
        tested = self._folder.numbers("tests") if self._folder else []  # of deleted policies too
        number = max([0, *self.solutions, *tested]) + 1
        if self._folder and not self._folder.read_only:
            if self.manifest.get("version", VERSION) < VERSION:
                self._folder.save_manifest(self.manifest)
            if storable(solution.policy):
                self._folder.save("policy", number, solution.arrays(origin))
            else:
                logger.warning(
                    "A policy of the class %s is not stored. Opening the run searches again.",
                    type(solution.policy).__name__,
                )
        return self._hold(number, solution, origin)

    @property
    def tests(self) -> list[Trial]:
        """The last test trials of the current policy."""
        if (number := self.current or 0) in self._tests:
            return self._tests[number]
        if self._folder and number in self._folder.numbers("tests"):
            return self._folder.load("tests", number, tests_of)
        return []

    def keep_tests(self, trials: Sequence[Trial], policy: int | None = None) -> None:
        if not (number := policy or self.current):
            return
        if self._folder and not self._folder.read_only:
            self._folder.save("tests", number, tests_arrays(trials))
        else:
            self._tests[number] = list(trials)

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
        copies = dict(enumerate(source.trials, 1))
        if any(self.entries[n].trial != copies[n] for n in self.entries.keys() & copies.keys()):
            raise InputError("This run has trials of its own. Take over with a new run.")
        for trial in source.trials[self.count :]:
            self.add_trial(Entry(trial, costs(trial), None))
        if not self.solutions and source.latest:
            self.add_solution(replace(source.latest, trials=()))

    def drop(self, number: int) -> None:
        self.catch_up()
        manifest = _dropping(self.manifest, [number], self.count)
        if self._folder:
            self._folder.save_manifest(manifest)
        self.manifest = manifest

    def close(self) -> None:
        if self._folder:
            self._folder.close()

    def catch_up(self) -> None:
        """Read what is new on disk: another learner of this process may have added to it."""
        if not (folder := self._folder):
            return
        self.manifest = read_manifest(folder.path) or self.manifest
        policies = folder.numbers("policy")  # first, so that each one's trials are found too
        stored, dropped = folder.numbers("trial"), self.manifest["dropped"]
        # The last file comes first: if it is a stranger's, no trial before it is missing.
        for number in range(max(stored, default=0), 0, -1):
            if number not in self.entries:
                with suppress(*[InputError] * (number in dropped)):
                    decode = partial(Entry.of, manifest=self.manifest)
                    self.entries[number] = folder.load("trial", number, decode)
        for number in policies:
            if number not in self.solutions:
                solution, origin = folder.load("policy", number, Solution.of)
                self._hold(number, solution, origin or self._presumed_origin(solution))

    def _hold(self, number: int, solution: Solution, origin: Origin) -> Solution:
        careful = solution.careful and (self.shared(solution.careful[0]), solution.careful[1])
        self.solutions[number] = replace(
            solution, policy=self.shared(solution.policy), careful=careful
        )
        self._origins[number] = origin
        return self.solutions[number]

    def _open(self, given: dict[str, Any]) -> None:
        folder = self._folder
        stored = folder and read_manifest(folder.path)
        self.manifest = stored or {**given, "dropped": []}
        if folder and not stored:
            folder.save_manifest(self.manifest)
        given |= {key: given.get(key) for key in OPTIONAL} if "state" in given else {}
        for key, value in given.items():
            stored = self.manifest.get(key)
            if key == "recipe" and stored == in_format_1(value):
                continue
            if folder and stored != value and key not in FREE:
                raise InputError(
                    f"The {key} has changed: the run in {folder.path} has "
                    f"{self.manifest.get(key)}, and this has {value}. Restore it, or choose "
                    f"another folder. A new run can take over this one's trials: see take_over, "
                    f"or --source."
                )
        self.catch_up()
        if not self.current and (outdated := self._on_all_trials()):
            roles = " and ".join(self._origins[outdated[0]].changed(self.origin))
            logger.warning("The %s changed after policy %d, so it is not used.", roles, outdated[0])

    def _origin(self, trials: Sequence[int]) -> Origin:
        settings = {key: value for key, value in self.manifest.items() if key not in FREE}
        digests = {number: self.entries[number].digest for number in trials}
        return Origin(digests, settings_digest(settings), self._functions)

    def _presumed_origin(self, solution: Solution) -> Origin:
        """Of a policy that states none. A trial that was stored after it cannot be its own."""
        older = {n: e.digest for n, e in self.entries.items() if e.revision < REVISION}
        return Origin({n: older.get(n, "") for n in solution.trials}, self.origin.settings, {})

    def _on_all_trials(self) -> list[int]:
        """The policies that were learned from exactly these trials, newest first."""
        trials = self.origin.trials
        return sorted((n for n in self.own if self._origins[n].trials == trials), reverse=True)


def drop_trials(directory: Path, numbers: Sequence[int]) -> list[int]:
    """Drop stored trials, even if their files are damaged or gone. Gives those that are left."""
    _require_trials(directory)
    with closing(Folder(directory)) as folder:
        last = max(folder.numbers("trial"), default=0)
        folder.save_manifest(manifest := _dropping(require_manifest(directory), numbers, last))
    return _undropped(manifest, last)


def _dropping(manifest: Mapping[str, Any], numbers: Sequence[int], last: int) -> dict[str, Any]:
    valid = _undropped(manifest, last)
    for number in numbers:
        if count(number, "A trial's number") not in valid:
            raise InputError(f"There is no trial {number} to drop. Valid numbers: {valid}.")
    return {**manifest, "dropped": sorted({*manifest["dropped"], *map(int, numbers)})}


def _undropped(manifest: Mapping[str, Any], last: int) -> list[int]:
    return [number for number in range(1, last + 1) if number not in manifest["dropped"]]


def _require_trials(directory: Path) -> None:
    if "course" in require_manifest(directory):
        raise InputError(f"{directory} has several stages. Name the folder of one, inside it.")
