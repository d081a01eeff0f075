"""Finding a log whose action column is shifted or swapped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from math import ceil

import numpy as np

from fewtries.core import Problem, Trial
from fewtries.diagnosis.baselines import whole_steps
from fewtries.diagnosis.evidence import AHEAD, replayed
from fewtries.identification import Fit
from fewtries.identification.survey import present, ridge
from fewtries.learning import Learner
from fewtries.learning.kinds import Stepwise

RECENT, REPLAYED, POINTS = 8, 60, 2000
"""How many of the last trials are suspected, and how many steps are replayed and regressed on."""

SUSPICIOUS, CONVINCING = 1.3, 3.0
"""By these factors a mended log must shrink a regression's squared errors, and then the model's."""


@dataclass(frozen=True)
class Mistake:
    words: str
    mend: Callable[[np.ndarray], np.ndarray]  # from the logged actions to the true ones
    like_delay: bool = False  # whether in all trials it would only look like a delay

    def mended(self, trials: Sequence[Trial], places: Sequence[int]) -> list[Trial]:
        return [
            replace(trial, actions=self.mend(trial.actions)) if place in places else trial
            for place, trial in enumerate(trials)
        ]


def mistakes(problem: Problem) -> Iterator[Mistake]:
    for rows in (-1, 1, -2, 2):
        words = f"shifted {abs(rows)} row{'s' * (abs(rows) > 1)} {'early' if rows < 0 else 'late'}"
        yield Mistake(words, partial(_advanced, rows), like_delay=rows < 0)
    names = problem.action.names
    for i, j in combinations(range(len(names)), 2):
        order = np.arange(len(names))
        order[[i, j]] = j, i
        words = f"swapped between {names[i]!r} and {names[j]!r}"
        yield Mistake(words, partial(np.take, indices=order, axis=1))


def _advanced(rows: int, actions: np.ndarray) -> np.ndarray:
    return actions[np.clip(np.arange(len(actions)) + rows, 0, len(actions) - 1)]


def find_garbling(learner: Learner) -> tuple[list[int], Mistake] | None:
    """The numbers of the trials, and what is wrong with their actions."""
    numbers, sound, garbled = [record.number for record in learner.history], [], {}
    for place in range(len(numbers))[-RECENT:]:
        if (mistake := _against_policy(learner, place, numbers[place])) is True:
            sound.append(place)
        elif mistake:
            garbled.setdefault(mistake.words, ([], mistake))[0].append(numbers[place])
    if garbled:
        return next(iter(garbled.values()))
    found = _by_fit(learner, sound)
    return found and ([numbers[place] for place in found[0]], found[1])


def _against_policy(learner: Learner, place: int, number: int) -> Mistake | bool:
    """The mistake without which a log has its policy's actions. True if it has them as it is."""
    trial = learner.trials[place].until(REPLAYED)
    if len(trial) < 10 or (wanted := replayed(learner, number, trial)) is None:
        return False

    def miss(actions: np.ndarray) -> float:
        return np.abs(learner.problem.action.normalise(actions.T) - wanted)[:, 2:-2].mean()

    best = min(mistakes(learner.problem), key=lambda m: miss(m.mend(trial.actions)))
    plain, mended = miss(trial.actions), miss(best.mend(trial.actions))
    return best if plain > max(0.002, 10 * mended) else bool(10 * plain < mended)


def _by_fit(learner: Learner, sound: list[int]) -> tuple[list[int], Mistake] | None:
    """A regression picks the likeliest mending, and a new fit of the model must bear it out."""
    problem, trials, fit = learner.problem, learner.trials, learner.model
    everywhere = list(range(len(trials)))
    singles = [[place] for place in everywhere[-RECENT:] if place not in sound and len(trials) > 1]
    options = [
        (places, mistake)
        for mistake in mistakes(problem)
        for places in singles + [everywhere] * (not sound and not mistake.like_delay)
    ]
    misfit = _regression(fit)
    plain = misfit(trials)
    gains = [plain - misfit(m.mended(trials, places)) for places, m in options]
    if not max(gains, default=0) > np.log(SUSPICIOUS):
        return None
    places, mistake = options[int(np.argmax(gains))]
    default = Stepwise(problem, learner.recipe)  # A baseline's model has no held-out errors.
    before = fit if fit.members[0].validation else default.fit(trials)
    after = default.fit(mistake.mended(trials, places))
    gain = _score(before) - _score(after)
    # A model takes a garbled last trial for a changed system, and then predicts it well.
    explained = before.changed and not after.changed and gain > -np.log(CONVINCING)
    return (places, mistake) if gain > np.log(CONVINCING) or explained else None


def _score(fit: Fit) -> float:
    """The log of the squared held-out error."""
    best = fit.members[0]
    return float(best.scores(AHEAD).mean() - best.handicap)


def _regression(fit: Fit) -> Callable[[Sequence[Trial]], float]:
    """From trials with other actions to the log of what a regression leaves of the moves."""
    data = fit.recording
    steps = whole_steps(data) & data.free & (data.ages >= 2) & ~np.roll(data.last, -2)
    steps = np.flatnonzero(steps)
    steps = steps[:: ceil(len(steps) / POINTS) or 1]
    now, moves = present(data)[:, steps], data.moves[:, steps]
    past = data.earlier(data.moves, 1)[:, steps]
    delay = round(fit.model.delay)
    lags = np.arange(delay + 2)

    def misfit(trials: Sequence[Trial]) -> float:
        played = np.vstack([np.vstack([t.actions, t.actions[-1:]]) for t in trials]).T
        played = np.nan_to_num(data.problem.action.normalise(played)).clip(-10, 10)
        taps = [played[:, data.places[steps] - np.minimum(k, data.ages[steps])] for k in lags]
        terms = np.vstack([now, past, *taps])
        products = np.vstack([now[1:] * action for tap in taps[delay:] for action in tap])
        if 3 * (len(terms) + len(products)) < len(steps):
            terms = np.vstack([terms, products])
        if 2 * len(terms) > len(steps):
            return 0
        errors = moves - ridge(terms, moves) @ terms
        return float(np.log(np.mean(errors**2, axis=1) + 1e-12).mean())

    return misfit
