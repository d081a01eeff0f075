"""MC-PILCO's search: Turcato (2022), Algorithm 1, with the settings of its Table 1.1."""

from dataclasses import dataclass, replace

import numpy as np

from fewtries.policies import Policy
from fewtries.search.brief import Brief
from fewtries.search.objective import Forecast
from fewtries.search.track import Heat, Track

PARTICLES, SCENARIOS = 400, 4096
FIRST_STEPS, LATER_STEPS = 2000, 4000  # at most; from the authors' cart-pole experiment
DROPOUT_STEP, LEAST_RATE, MEMORY, PATIENCE, REDUCTION = 0.125, 0.0025, 0.99, 200, 0.5


@dataclass
class Schedule:
    """The dropout and the learning rate, lowered each time that the cost has stopped falling."""

    dropout: float = 0.25
    rate: float = 0.01
    threshold: float = 0.08
    signal: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    quiet: int = 0  # steps for which the signal has been under the threshold
    finished: bool = False

    def observe(self, change: float) -> None:
        """Take in a step's change of the cost: equations 1.45 to 1.48.

        As printed, 1.48 holds for ever. The search ends when there is nothing left to lower.
        """
        self.variance = MEMORY * (self.variance + (1 - MEMORY) * (change - self.mean) ** 2)
        self.mean = MEMORY * self.mean + (1 - MEMORY) * change
        ratio = self.mean / np.sqrt(self.variance) if self.variance else 0
        self.signal = MEMORY * self.signal + (1 - MEMORY) * ratio
        self.quiet = self.quiet + 1 if abs(self.signal) < self.threshold else 0
        if self.quiet > PATIENCE:
            self.finished = self.dropout == 0 and self.rate == LEAST_RATE
            self.dropout = max(self.dropout - DROPOUT_STEP, 0)
            self.rate = max(REDUCTION * self.rate, LEAST_RATE)
            self.threshold, self.quiet = REDUCTION * self.threshold, 0


def track(brief: Brief) -> Track:
    """The last policy, or a random one, on all the particles."""
    scenarios = brief.scenarios(SCENARIOS, lasting=False)
    keys = brief.rng.integers(2**32, size=(brief.problem.steps, SCENARIOS), dtype=np.uint32)
    made = Track(
        brief, replace(scenarios, noise=replace(scenarios.noise, dropout=keys)), 1, PARTICLES
    )
    made.enter(brief.incumbents[:1] or [brief.newcomer()])
    return made


def heat(schedule: Schedule) -> Heat:
    """One step of plain Adam on the problem's own cost."""
    rates = schedule.rate, schedule.rate
    return Heat(1, 1, rates, forgetting=0, guided=False, tamed=False, dropout=schedule.dropout)


def with_dropout(brief: Brief, dropout: float = Schedule.dropout) -> tuple[Policy, Forecast]:
    runner, schedule, last = track(brief), Schedule(dropout), None
    for step in range(LATER_STEPS if brief.incumbents else FIRST_STEPS):
        (cost,) = runner.run(heat(schedule))
        if last is not None:
            schedule.observe(cost - last)
        brief.note(step + 1, cost, schedule.rate, schedule.dropout, schedule.signal)
        if schedule.finished:
            break
        last = cost
    return runner.result()
