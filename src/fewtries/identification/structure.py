"""The candidate models of a recording.

Evidence decides what a candidate is made of, and which are worth more work. Held-out many-step
errors then rank them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fewtries.identification.candidate import EXPLAINED, Candidate
from fewtries.identification.changes import last_change
from fewtries.identification.estimator import Estimator
from fewtries.identification.growth import on_other_data, parents, with_gp, with_hidden
from fewtries.identification.knowledge import Knowledge
from fewtries.identification.linkage import MOST_LINKS
from fewtries.identification.prior import FINE, FIRST, NONLINEAR
from fewtries.identification.recording import Recording
from fewtries.identification.schedule import many_step, settle, tracking, with_lag
from fewtries.identification.skeleton import (
    choices_of_joints,
    first_actuator,
    joints_in_file,
    skeleton,
)
from fewtries.identification.survey import Joint
from fewtries.models.multibody import Multibody

MOST_HIDDEN, FOLLOWED = 4, 4

Line = list[Candidate]
"""A model, and then the same with nonlinear terms if the evidence asks for any."""


class Structures:
    """The search among model structures.

    Structures are compared on a part of the recording, so the work grows more slowly than the data.
    Its budget is counted in operations and never timed, so a fit is the same on any machine.
    """

    def __init__(self, whole: Recording, knowledge: Knowledge) -> None:
        steps = max(1000, 50 * len(whole) ** 0.4) * np.clip(6 / len(whole.path), 0.3, 1)
        steps *= 0.7 if whole.problem.robot else 1  # A file leaves less to be learned.
        self.whole = whole
        self.data = whole.lively().sample(int(steps))
        self.knowledge = knowledge
        self.spent = 0.0  # as a share of the budget

    def candidates(self, pairs: Sequence[Joint]) -> tuple[Candidate, list[Candidate], int]:
        """The best one for control, all of them, and the place of the first trial since the system
        last changed."""
        lines = sorted(self._lines(pairs), key=lambda line: -line[-1].evidence)
        field = [c for line in lines for c in line]
        leader = lines[0][-1]
        # Hidden states would take up a change, so it is looked for before them too.
        change = last_change(leader)
        if not (change and change[1].estimator.unexplained < 2 * EXPLAINED):
            for line in lines if self.knowledge.thorough else ():
                behind = leader.evidence - line[-1].evidence > 0.15
                behind = behind and line[-1].score > leader.score + 0.3
                behind = behind and leader.settled
                if line is lines[0] or not (line[0].mechanical or behind):
                    field += self._descendants(line, min(c.score for c in field))
            field = self._finished(field, [line[0] for line in lines])
            if (best := _for_control(field)) is not leader:
                change = last_change(best)
            if not change:
                return best, field, 0
        return change[1], [change[1]], change[0]

    def _lines(self, pairs: Sequence[Joint]) -> list[Line]:
        data, knowledge = self.data, self.knowledge
        lines: list[Line] = []
        actuator = first_actuator(data)
        choices = [([], False)] if knowledge.trusted else choices_of_joints(data, pairs, actuator)
        if not knowledge.trusted and (joints := joints_in_file(data, pairs)):
            estimator = self._settle(skeleton(data, actuator, joints, None, knowledge), FINE, 4)
            if (
                not (filed := Candidate.of(with_lag(estimator))).faithful
                or len(joints) <= MOST_LINKS
            ):
                filed = Candidate.of(with_lag(self._settle(filed.estimator, FINE, 16)))
            lines.append(self._line(filed))
        for joints, linked in choices:
            leader = max((line[-1] for line in lines), key=lambda c: c.evidence, default=None)
            if joints and leader and (leader.estimator.unexplained < EXPLAINED or self.spent > 0.4):
                continue
            if leader and leader.faithful and len(leader.estimator.parts.plant.joints) > MOST_LINKS:
                break
            estimator = skeleton(data, actuator, joints, linked, knowledge)
            self._settle(estimator, FIRST, 8 if joints or not leader else 4)
            if linked and not lines and estimator.unexplained > 0.2:
                estimator = self._or_from_earlier_trials(estimator, joints)
            lead = max((line[0].evidence for line in lines), default=-np.inf)
            close = lead - estimator.evidence / data.readings.size < (
                0.7 if self.spent < 0.4 else 0
            )
            if close or (not joints and leader and not leader.settled):
                lines.append(self._line(Candidate.of(with_lag(self._settle(estimator, FINE, 12)))))
        return lines

    def _or_from_earlier_trials(self, estimator: Estimator, joints: list[Joint]) -> Estimator:
        """Under feedback a first guess may lead to a local minimum. The first half of the trials
        gives another start."""
        data, trials = self.data, self.data.origins[0]
        earlier = trials <= np.median(np.unique(trials))
        if earlier.all() or earlier.sum() < 40:
            return estimator
        part = data.only(earlier)
        start = skeleton(part, first_actuator(part), joints, True, self.knowledge)
        other = self._settle(on_other_data(settle(start, FINE, 10), data), FINE, 5)
        return max(estimator, other, key=lambda e: e.evidence)

    def _line(self, base: Candidate) -> Line:
        if base.content or base.faithful:
            return [base]
        richer = self._settle(base.estimator.copy(), NONLINEAR, 10)
        if richer.evidence < base.estimator.evidence + 3 + 0.03 * richer.data.readings.size:
            return [base]
        return [base, Candidate.of(with_lag(richer, NONLINEAR), base)]

    def _descendants(self, line: Line, best: float) -> list[Candidate]:
        family = [line, *map(self._line, self._lineage(line))]
        found = [c for member in family[1:] for c in member]
        ends = sorted((member[-1] for member in family), key=lambda c: -c.evidence)
        for end in ends:
            if end.evidence > ends[0].evidence - 0.15 or end is family[-1][-1]:
                found += self._refinements(end, min([best, *[c.score for c in found]]))
        return found

    def _lineage(self, line: Line) -> Iterator[Candidate]:
        """With one hidden state after another. Some show only in many-step errors, so a model
        without mechanics gets two even if the evidence does not ask for them, given enough data."""
        last = line[0]
        size, mechanical = self.data.readings.size, last.mechanical
        if (
            line[-1].content
            or line[-1].faithful
            or (mechanical and line[-1].estimator.unexplained < 2 * EXPLAINED)
        ):
            return
        for count in range(MOST_HIDDEN):
            estimator, rows = last.estimator, parents(last.estimator)
            if last.content or not rows or size < 5 * estimator.active.sum() or self.spent > 0.6:
                return
            rates = [0.2] if mechanical else [0.05, 0.4]
            options = [
                self._settle(with_hidden(estimator, self.knowledge, row, rate), FINE, 4)
                for row in rows[: len(rates)]
                for rate in rates
            ]
            grown = self._settle(max(options, key=lambda e: e.evidence), FINE, 10)
            spare = not mechanical and count < 2 and size > 10 * grown.active.sum()
            if grown.evidence < estimator.evidence + 5 + 0.02 * size * mechanical and not spare:
                return
            last = Candidate.of(grown, last)
            yield last

    def _refinements(self, plain: Candidate, best: float) -> list[Candidate]:
        """A fit on many-step errors, and then the GP's part at inducing points.

        Where little is unexplained and errors grow all the same, the system is unstable, and no fit
        would help.
        """
        estimator, knowledge = plain.estimator, self.knowledge
        unstable = estimator.unexplained < 3 * EXPLAINED and plain.validation.unstable
        if (
            plain.content
            or plain.faithful
            or unstable
            or plain.score > best + 3.5
            or self.spent > 1
        ):
            return []
        free = Candidate.of(self._charged(many_step(estimator, 13), 8), plain, free_running=True)
        rows = estimator.parts.plant.size - len(estimator.parts.plant.joints)
        weights = estimator.active.sum() + rows * knowledge.inducing
        if not knowledge.kernel or self.data.readings.size < 3.5 * weights or self.spent > 1.2:
            return [free]
        if free.far_score > plain.far_score + 0.4:
            smooth = self._settle(with_gp(estimator, knowledge), NONLINEAR, 10)
            return [free, Candidate.of(smooth, plain)]
        if estimator.unexplained < EXPLAINED and free.content:
            return [free]
        smooth = many_step(with_gp(free.estimator, knowledge), 45 if self.spent < 0.8 else 12, 0)
        self._charged(smooth, 12)
        return [free, Candidate.of(smooth, free, free_running=True)]

    def _finished(self, field: list[Candidate], bases: list[Candidate]) -> list[Candidate]:
        """The final candidates.

        If errors still grow at the longest horizon, the fit goes on with longer stretches. The best
        output-error models then get a noise model, so that their filters follow the readings.
        """
        whole = self.whole
        far = min(field, key=lambda c: c.far_score)
        if len(whole) > 2 * len(self.data) and far.validation.growth > 1:
            data = whole.sample(25_000 // len(whole.path) ** 2 + len(self.data), windows=4)
            field = _on_more_data(_for_control(field), min(bases, key=lambda c: c.score), data)
        best = sorted(field, key=lambda c: c.far_score)[:FOLLOWED]
        followers = [
            replace(Candidate.of(tracking(c.estimator, c.origin.estimator)), handicap=c.handicap)
            for c in best
            if c.origin
        ]
        return [c for c in field if not c.origin] + followers

    def _settle(self, estimator: Estimator, stage: int, most: int) -> Estimator:
        return self._charged(settle(estimator, stage, most), 0.6 * most)

    def _charged(self, estimator: Estimator, iterations: float) -> Estimator:
        states, active = len(estimator.path), estimator.active
        width = active.sum() + min(len(active), 300) / 2 + 12 * states
        dearer = 5 if isinstance(estimator.parts.plant.mechanics, Multibody) else 1
        self.spent += dearer * iterations * (0.0012 + 3e-8 * len(self.data) * states * width)
        return estimator


def _for_control(field: Sequence[Candidate]) -> Candidate:
    """One whose filter follows the readings, and that the evidence does not speak against."""
    followers = [c for c in field if not c.origin]
    top = max(c.estimator.evidence for c in followers)
    return min(followers, key=lambda c: c.score + min((top - c.estimator.evidence) / 12, 3.5))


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
    free = many_step(found[-1].estimator, 10, stage=FINE)
    return [*found, Candidate.of(free, found[-1], free_running=True)]
