"""The candidate models of a recording.

Evidence decides what a candidate is made of, and which are worth more work. Held-out many-step
errors then rank them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewtries.identification import survey
from fewtries.identification.linkage import MOST_LINKS
from fewtries.identification.prior import FINE, FIRST, NONLINEAR
from fewtries.identification.skeleton import skeleton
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
T0 = [0]

MOST_HIDDEN = 4

EXPLAINED = 0.05
"""A model explains a system if its process noise is under this share of each state's change."""


@dataclass(frozen=True, eq=False)
class Candidate:
    estimator: Estimator
    validation: Validation
    handicap: float  # by which it must beat the plainest
    origin: "Candidate | None"  # for one that was fitted on many-step errors: where it began

    @classmethod
    def of(
        cls, estimator: Estimator, parent: "Candidate | None" = None, free_running: bool = False
    ) -> Self:
        handicap = (
            parent.handicap + 0.07 if parent else 0.0 if estimator.parts.plant.mechanics else 0.2
        )
        origin = (parent.origin or parent) if parent and free_running else None
        made = cls(
            estimator,
            Validation.of(estimator, longest=max(256, len(estimator.data) // 8)),
            handicap,
            origin,
        )
        if DEBUG:
            e = estimator
            m = e.parts.plant.mechanics
            print(
                f"   {'oe' if free_running else 'ml'} t {time.process_time() - T0[0]:.2f} ev {e.evidence:.0f} k {e.active.sum()} n {e.parts.plant.size} j {len(m.speeds) if m else 0} gp {len(e.parts.plant.residual.gps)} score {made.score:.2f} {made.validation.octaves.mean(1).round(1)} act {e.parts.actuator.values[:4, 0].round(2)} jumps {(e.noise.jumps > 2).sum()} {(e.noise.outliers > 2).sum()} unexpl {e.unexplained:.3f} content {made.validation.content}"
            )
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
    T0[0] = time.process_time()
    data = whole.sample(int(max(1000, 50 * len(whole) ** 0.4) * np.clip(6 / len(whole.path), 0.3, 1)))
    actuator, lines = _actuator(data), []
    for joints, linked in [([], False)] if knowledge.trusted else _skeletons(data, pairs, actuator):
        leader = max((line[-1] for line in lines), key=lambda c: c.evidence, default=None)
        if joints and leader and leader.estimator.unexplained < EXPLAINED:
            continue
        estimator = settle(
            skeleton(data, actuator, joints, linked, knowledge),
            FIRST,
            8 if joints or not leader else 4,
        )
        if all(estimator.evidence / data.readings.size > line[0].evidence - 0.7 for line in lines):
            lines.append(_with_polynomial(Candidate.of(_with_lag(settle(estimator, FINE, 12)))))
    lines.sort(key=lambda line: -line[-1].evidence)
    bases, field, leader = (
        [line[0] for line in lines],
        [c for line in lines for c in line],
        lines[0][-1],
    )
    for line in lines if knowledge.thorough else ():
        mechanical = bool(line[0].estimator.parts.plant.mechanics)
        if line is not lines[0] and (
            mechanical
            or (leader.evidence - line[-1].evidence > 0.15 and line[-1].score > leader.score + 0.3)
        ):
            continue
        family = [line, *map(_with_polynomial, _lineage(line, knowledge))]
        for member in family:
            field += member
            if (
                member[-1].evidence > max(m[-1].evidence for m in family) - 0.15
                or member is family[-1]
            ):
                field += _refinements(member[-1], min(c.score for c in field), knowledge)
    field = list(dict.fromkeys(field))
    # Errors that still grow at the longest horizon call for longer stretches.
    if len(whole) > 2 * len(data) and min(field, key=lambda c: c.far_score).validation.growth > 1:
        best = min((c for c in field if not c.origin), key=lambda c: c.score)
        field = _on_more_data(best, min(bases, key=lambda c: c.score), whole.sample(25_000 // len(whole.path) ** 2 + len(data), windows=4))
    if (far := min(field, key=lambda c: c.far_score)).origin:
        field.append(
            replace(
                Candidate.of(tracking(far.estimator, far.origin.estimator)), handicap=far.handicap
            )
        )
    return field


def _with_lag(estimator: Estimator) -> Estimator:
    """To first order a lag is a delay, so one that has dropped out never returns by itself."""
    actuator = estimator.parts.actuator
    if actuator.lag.any() or actuator.delay[0] < 0.3:
        return estimator
    lagging, values, share = estimator.copy(), estimator.parts.values.copy(), min(0.6 * actuator.delay[0], 2)
    values[0], values[2 : 2 + len(actuator.lag)] = actuator.delay - share, share
    lagging.parts, lagging.active = estimator.parts.replaced(values), estimator.active | (values[:, 0] != 0)
    for _ in range(2):
        lagging.iterate()
    return settle(lagging, FINE, 4) if lagging.evidence > estimator.evidence else estimator


def _with_polynomial(base: Candidate) -> list[Candidate]:
    """The candidate, and the same with nonlinear terms if the evidence asks for any."""
    if base.content:
        return [base]
    richer = settle(base.estimator.copy(), NONLINEAR, 10)
    better = richer.evidence > base.estimator.evidence + 3 + 0.03 * richer.data.readings.size
    return [base, Candidate.of(richer, base)] if better else [base]


def _lineage(line: list[Candidate], knowledge: Knowledge) -> Iterator[Candidate]:
    """With one hidden state after another. Some show only in many-step errors, so a model without
    mechanics gets two even if the evidence does not ask for them, where the data are enough."""
    last, size = line[0], line[0].estimator.data.readings.size
    mechanical = bool(last.estimator.parts.plant.mechanics)
    if line[-1].content or (mechanical and line[-1].estimator.unexplained < 2 * EXPLAINED):
        return
    for count in range(MOST_HIDDEN):
        estimator = last.estimator
        if last.content or not (rows := parents(estimator)) or size < 5 * estimator.active.sum():
            return
        options = (
            [(rows[0], 0.2)]
            if mechanical
            else [(row, rate) for row in rows[:2] for rate in (0.05, 0.4)]
        )
        grown = max(
            (settle(with_hidden(estimator, knowledge, *option), FINE, 4) for option in options),
            key=lambda e: e.evidence,
        )
        spare = not mechanical and count < 2 and size > 10 * grown.active.sum()
        if (
            settle(grown, FINE, 10).evidence < estimator.evidence + 5 + 0.02 * size * mechanical
            and not spare
        ):
            return
        yield (last := Candidate.of(grown, last))


def _refinements(plain: Candidate, best: float, knowledge: Knowledge) -> list[Candidate]:
    """A fit on many-step errors, and then the GP's part at inducing points.

    Where little is unexplained and errors grow all the same, the system is unstable, and no fit
    would help.
    """
    estimator = plain.estimator
    if (
        plain.content
        or plain.score > best + 3.5
        or (estimator.unexplained < 3 * EXPLAINED and plain.validation.unstable)
    ):
        return []
    free = Candidate.of(many_step(estimator, 13), plain, free_running=True)
    rows = estimator.parts.plant.size - len(estimator.parts.plant.joints)
    if not knowledge.kernel or estimator.data.readings.size < 3.5 * (
        estimator.active.sum() + rows * knowledge.inducing
    ):
        return [free]
    if free.far_score > plain.far_score + 0.4:
        return [free, Candidate.of(settle(with_gp(estimator, knowledge), NONLINEAR, 10), plain)]
    if estimator.unexplained < EXPLAINED and free.content:
        return [free]
    return [
        free,
        Candidate.of(
            many_step(with_gp(free.estimator, knowledge), 19, lowerings=0), free, free_running=True
        ),
    ]


def _on_more_data(best: Candidate, plain: Candidate, data: Recording) -> list[Candidate]:
    """The best model as it is, and the plain one fitted on many-step errors. Few long stretches
    cannot choose among many terms, so that one gets no nonlinear ones."""
    found = []
    for start in dict.fromkeys([best, plain]):
        estimator = on_other_data(start.estimator, data)
        estimator.iterate()
        found.append(replace(Candidate.of(estimator), handicap=start.handicap))
    if found[-1].validation.unstable and found[-1].far_score > -2:
        return found
    return [*found, Candidate.of(many_step(estimator, 10, stage=FINE), found[-1], free_running=True)]


def _actuator(data: Recording) -> Actuator:
    """A first guess. It has a little of both a delay and a lag, so that either may grow."""
    problem, delay = data.problem, survey.find_delay(data)
    zero = problem.action.normalise(np.zeros((len(problem.action), 1)))
    actuator = Actuator.ideal(np.clip(zero, -1, 1))
    actuator.delay[:] = delay if problem.delay is not None else max(delay - 0.2, 0.1)
    actuator.priming[:], actuator.lag[:] = np.abs(zero).max() > 1, 0.3
    return actuator


def _skeletons(
    data: Recording, pairs: Sequence[Joint], actuator: Actuator
) -> list[tuple[list[Joint], bool]]:
    """The choices of joints that are worth a fit, the likeliest first, and whether a Lagrangian
    links them. The last has no joints."""
    problem, paired = data.problem, [row for j in pairs for row in (j.position, j.speed)]
    if problem.positions is not None:
        unseen = [[problem.moved.index(name) for name in problem.positions]]
    else:
        gains = survey.coasting(data, data.driven(actuator)[1][: len(actuator.zero)])
        rows = [row for row in range(len(gains)) if row not in paired]
        unseen = [[]] * bool(pairs) + [[row for row in rows if gains[row] > least] for least in (4, 1.3)]
        if len(rows) <= MOST_LINKS:  # A few steps may not show what a fit does.
            unseen += [rows, *[[row] for row in rows]]
    choices = [
        [*pairs, *[Joint(row, None) for row in rows]] for rows in dict.fromkeys(map(tuple, unseen))
    ]
    found = [
        (joints, True)
        for joints in choices
        if len(joints) <= MOST_LINKS
        and (len(joints) > 1 or any(data.angles[j.position] for j in joints))
    ]
    return [
        *found,
        *[(joints, False) for joints in choices if joints],
        *([] if problem.positions else [([], False)]),
    ]
