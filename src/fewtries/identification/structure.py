"""The candidate models of a recording.

Evidence decides what a candidate is made of, and which are worth more work. Held-out many-step
errors then rank them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewtries.identification import survey
from fewtries.identification.dictionary import FINE, FIRST, NONLINEAR, blank
from fewtries.identification.estimator import Estimator
from fewtries.identification.growth import on_other_data, parents, with_gp, with_hidden
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.recording import Recording
from fewtries.identification.schedule import many_step, settle, tracking
from fewtries.identification.survey import Joint
from fewtries.identification.validation import Validation
from fewtries.models.actuator import Actuator
import os, time
DEBUG = os.environ.get("DEBUG")
T0=[0]

MOST_HIDDEN = 4


@dataclass(frozen=True, eq=False)
class Candidate:
    estimator: Estimator
    validation: Validation
    handicap: float  # by which it must beat the plainest
    origin: "Candidate | None"  # for one that was fitted on many-step errors: where it began

    @classmethod
    def of(cls, estimator: Estimator, parent: "Candidate | None" = None, free_running: bool = False) -> Self:
        handicap = parent.handicap + 0.07 if parent else 0.0 if estimator.parts.plant.mechanics else 0.2
        origin = (parent.origin or parent) if parent and free_running else None
        made = cls(estimator, Validation.of(estimator, longest=max(256, len(estimator.data) // 8)), handicap, origin)
        if DEBUG:
            e=estimator; m=e.parts.plant.mechanics
            print(f"   {'oe' if free_running else 'ml'} t {time.process_time()-T0[0]:.2f} ev {e.evidence:.0f} k {e.active.sum()} n {e.parts.plant.size} j {len(m.speeds) if m else 0} gp {len(e.parts.plant.residual.gps)} score {made.score:.2f} {made.validation.octaves.mean(1).round(1)} act {e.parts.actuator.values[:4,0].round(2)} jumps {(e.jumps>2).sum()} {(e.outliers>2).sum()} unexpl {e.unexplained:.3f} content {made.validation.content}")
        return made

    @property
    def evidence(self) -> float:
        """For each reading."""
        return self.estimator.evidence / self.estimator.data.readings.size

    @property
    def score(self) -> float:
        return self.validation.score + self.handicap

    @property
    def far_score(self) -> float:
        return float(self.validation.octaves[-2:].mean()) + self.handicap

    @property
    def content(self) -> bool:
        """Whether nothing is left to explain."""
        return self.validation.content


def candidates(whole: Recording, pairs: Sequence[Joint], knowledge: Knowledge) -> list[Candidate]:
    """The work grows more slowly than the recording: structures are compared on a part of it."""
    T0[0]=time.process_time()
    data = whole.sample(int(max(1000, 50 * len(whole) ** 0.4)))
    actuator, stops, bases = _actuator(data), survey.find_stops(data), []
    for joints in _joints(data, pairs, actuator):
        estimator = settle(blank(data, actuator, joints, stops, knowledge), FIRST, 8)
        if all(estimator.evidence > c.estimator.evidence - 0.7 * data.readings.size for c in bases):
            bases.append(Candidate.of(_without_false_stops(settle(estimator, FINE, 12))))
    bases.sort(key=lambda c: -c.evidence)
    field = list(bases)
    for base in bases:
        behind = bases[0].evidence - base.evidence
        if behind > 0.15 and base.score > bases[0].score + 0.3:
            continue
        line = list(_lineage(base)) if base is bases[0] or not base.estimator.parts.plant.mechanics else [base]
        for member in line:
            if member.evidence > max(c.evidence for c in line) - 0.15 or member is line[-1]:
                field += _refinements(member, min(c.score for c in field), knowledge)
    field = list(dict.fromkeys(field))
    # Errors that still grow at the longest horizon call for longer stretches.
    if len(whole) > 2 * len(data) and np.diff(min(field, key=lambda c: c.far_score).validation.octaves.mean(axis=1))[-1:] > 1:
        field = _on_more_data(bases, whole.sample(25_000, windows=4))
    if (far := min(field, key=lambda c: c.far_score)).origin:
        field.append(replace(Candidate.of(tracking(far.estimator, far.origin.estimator)), handicap=far.handicap))
    return field


def _lineage(base: Candidate) -> Iterator[Candidate]:
    """With one hidden state after another. Some show only in many-step errors, so a model without
    mechanics gets two even if the evidence does not ask for them."""
    yield (last := base)
    for count in range(MOST_HIDDEN):
        estimator = last.estimator
        if last.content or not (rows := parents(estimator)):
            return
        mechanical = bool(estimator.parts.plant.mechanics)
        if mechanical and estimator.unexplained < 0.1:
            return
        options = [(rows[0], 0.2)] if mechanical else [(row, rate) for row in rows[:2] for rate in (0.05, 0.4)]
        grown = max((settle(with_hidden(estimator, *option), FINE, 4) for option in options), key=lambda e: e.evidence)
        needed = estimator.evidence + 5 + 0.02 * estimator.data.readings.size * mechanical
        if settle(grown, FINE, 10).evidence < needed and (mechanical or count > 1):
            return
        yield (last := Candidate.of(grown, last))


def _refinements(base: Candidate, best: float, knowledge: Knowledge) -> list[Candidate]:
    """The polynomial part of the GP; then a fit on many-step errors; then the rest of the GP."""
    found = [base]
    if base.content:
        return found
    richer = settle(base.estimator.copy(), NONLINEAR, 10)
    if richer.evidence > base.estimator.evidence + 3 + 0.01 * richer.data.readings.size:
        found.append(Candidate.of(richer, base))
    plain = found[-1]
    if plain.content or min(c.score for c in found) > best + 3.5:
        return found
    found.append(free := Candidate.of(many_step(richer, 13), plain, free_running=True))
    if knowledge.kernel and free.far_score < plain.far_score + 0.4:
        found.append(Candidate.of(many_step(with_gp(free.estimator, knowledge), 19, lowerings=0), free, free_running=True))
    elif knowledge.kernel:
        found.append(Candidate.of(settle(with_gp(richer, knowledge), NONLINEAR, 10), plain))
    return found


def _on_more_data(bases: list[Candidate], data: Recording) -> list[Candidate]:
    """The best model of each kind of fit, fitted again."""
    start = min(bases, key=lambda c: c.score)
    estimator = on_other_data(start.estimator, data)
    estimator.iterate()
    found = [replace(Candidate.of(estimator), handicap=start.handicap)]
    return [*found, Candidate.of(many_step(estimator, 10), found[0], free_running=True)]


def _without_false_stops(estimator: Estimator) -> Estimator:
    for side, row, _ in zip(*np.nonzero(np.isfinite(estimator.parts.plant.stops)), strict=True):
        freed, stops = estimator.copy(), estimator.parts.plant.stops.copy()
        stops[side, row] = (2 * side - 1) * np.inf
        freed.parts = replace(freed.parts, plant=replace(freed.parts.plant, stops=stops))
        if settle(freed, FINE, 4).evidence > estimator.evidence - 10:
            estimator = freed
    return estimator


def _actuator(data: Recording) -> Actuator:
    """A first guess. It has a little of both a delay and a lag, so that either may grow."""
    problem, delay = data.problem, survey.find_delay(data)
    zero = problem.action.normalise(np.zeros((len(problem.action), 1)))
    actuator = Actuator.ideal(np.clip(zero, -1, 1))
    actuator.delay[:] = delay if problem.delay is not None else max(delay - 0.2, 0.1)
    actuator.priming[:], actuator.lag[:] = np.abs(zero).max() > 1, 0.3
    return actuator


def _joints(data: Recording, pairs: Sequence[Joint], actuator: Actuator) -> list[list[Joint]]:
    """The choices of joints that are worth a fit, the likeliest first. The last has none."""
    problem, paired = data.problem, [row for j in pairs for row in (j.position, j.speed)]
    if problem.positions is not None:
        unseen = [[problem.moved.index(name) for name in problem.positions]]
    else:
        gains = survey.coasting(data, data.driven(actuator)[1][: len(actuator.zero)])
        rows = [row for row in range(len(gains)) if row not in paired]
        unseen = [[row for row in rows if gains[row] > least] for least in (4, 1.3)]
    choices = [[*pairs, *[Joint(row, None) for row in rows]] for rows in dict.fromkeys(map(tuple, unseen))]
    return [*filter(None, choices), *([] if problem.positions else [[]])]
