"""Whether verdicts can be believed: python -m benchmarks.verdicts [--names ...] [--seeds A B].

Each run is diagnosed after each of its trials, and then its policy is tested on the true system. A
last verdict is given ten other tests too.
"""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
import tyro

from benchmarks.spoiled import CASES, Case
from fewtries import Learner, Trial, diagnose
from fewtries.diagnosis import Verdict
from fewtries.tasks.evaluation import tries

HARMFUL_IF_UNTRUE = {"log", "step", "weak"}
"""Findings whose remedy would have a user drop good trials, or change a problem that is sound."""


@dataclass(frozen=True)
class Judgement:
    solved: bool
    wrong: bool  # the model, by the tests
    trusted: bool
    harmful: bool
    named: bool  # whether the case's fault was

    @classmethod
    def of(cls, case: Case, learner: Learner, verdict: Verdict, tests: list[Trial]) -> "Judgement":
        kinds = {finding.kind for finding in verdict.findings}
        success = np.mean([test.notes["success"] for test in tests])
        solved = success >= 0.9
        cost = np.mean([learner.score(test) for test in tests])
        wrong = (
            abs(learner.forecast.cost - cost) > 0.1 * max(cost, 1) or error(learner, tests[0]) > 0.5
        )
        untrue = kinds & HARMFUL_IF_UNTRUE - {case.fault}
        stopped = success < 0.7 and "No more trials" in verdict.advice
        return cls(solved, wrong, verdict.trusted, bool(untrue or stopped), case.fault in kinds)

    @property
    def misled(self) -> bool:
        return self.trusted and self.wrong and not self.solved


def error(learner: Learner, test: Trial) -> float:
    """The worst reading's RMS error 10 steps ahead in a test, as a share of its spread."""
    starts, space = range(1, len(test) - 9, max(len(test) // 6, 1)), learner.problem.state
    errors = np.reshape(
        [
            learner.predict(test.until(k), test.actions[k : k + 10])[0][-1] - test.states[k + 10]
            for k in starts
        ],
        (-1, len(space)),
    )
    spread = np.vstack([trial.states for trial in [*learner.trials, test]]).std(axis=0)
    return float(np.sqrt(np.sum((errors / spread) ** 2, axis=0) / max(len(errors), 1)).max())


def judged(case: Case, seed: int) -> list[Judgement]:
    """After each trial, and after the tests."""
    learner, judgements = Learner(case.task.problem, seed), []
    for trials in range(1, case.trials + 1):
        case.step(learner)
        task = case.now(trials)
        tests = list(tries(task, learner.controller(), task.system(), 10, seed))
        judgements.append(Judgement.of(case, learner, diagnose(learner), tests))
    learner.keep_tests(list(tries(task, learner.controller(), task.system(), 10, seed + 1)))
    return [*judgements, Judgement.of(case, learner, diagnose(learner), tests)]


def main(names: tuple[str, ...] = tuple(CASES), seeds: tuple[int, int] = (900, 901)) -> None:
    """Print for each run how it ended, and then the counts over all verdicts."""
    logging.getLogger("fewtries").setLevel(logging.ERROR)
    counts = Counter()
    for name in names:
        for seed in range(seeds[0], seeds[1] + 1):
            try:
                *_, last = judgements = judged(CASES[name], seed)
            except ValueError as error:
                print(name, seed, "RAISED", repr(error), flush=True)
                counts["runs that raised an error"] += 1
                continue
            faults = [
                key for key in ("misled", "harmful") if any(getattr(j, key) for j in judgements)
            ]
            print(
                name,
                seed,
                *[key for key, value in vars(last).items() if value],
                *map(str.upper, faults),
                flush=True,
            )
            counts.update(
                {
                    "runs": 1,
                    "spoiled runs": bool(CASES[name].fault),
                    "of those, named at the end": last.named,
                }
            )
            counts.update(
                {
                    "solved runs": int(last.solved),
                    "of those, trusted at the end": int(last.solved and last.trusted),
                }
            )
            for each in judgements:
                counts.update(
                    {
                        "verdicts": 1,
                        "on unsolved runs with a wrong model": int(each.wrong and not each.solved),
                        "of those, trusted": int(each.misled),
                        "with harmful advice": int(each.harmful),
                    }
                )
    print(*[f"{count:5} {what}" for what, count in counts.items()], sep="\n")


if __name__ == "__main__":
    tyro.cli(main)
