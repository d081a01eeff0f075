"""What would let a GP explain the system better: other actions, the past, or the trial's number."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fewtries import gp
from fewtries.core import Encoder, Space, complete
from fewtries.dynamics.priors import prior
from fewtries.dynamics.transitions import Series, Transitions, shift
from fewtries.gp.posterior import spread
from fewtries.learning import Learner

POINTS, LAGS = 160, (-2, -1, 1, 2)


def mistakes(action: Space, efforts: np.ndarray) -> dict[str, np.ndarray]:
    """The ways in which a log may garble `efforts` (actions, steps), by their descriptions."""
    found = {}
    for k in LAGS:
        rows, way = f"{abs(k)} row{'s' * (abs(k) > 1)}", "early" if k < 0 else "late"
        found[f"is shifted {rows} {way}"] = shift(efforts, k)
    middle, half = action.box
    for (i, one), (j, other) in combinations(enumerate(action.names), 2):
        swapped = middle + half * efforts
        swapped[[i, j]] = swapped[[j, i]]
        found[f"has {one!r} and {other!r} swapped"] = action.normalise(swapped)
    return found


class Probes:
    """On the state that the model explains worst. Each gain divides its unexplained variance."""

    def __init__(self, learner: Learner) -> None:
        problem, model, self._learner = learner.problem, learner.model, learner
        self._series = series = Series.of(problem, learner.trials)
        data = Transitions.of(problem, learner.trials, model.memory.positions, model.memory.delay)
        rows = [i for i in range(len(data.states)) if model.mixing[i].any()]
        hidden = list(model.memory.positions)
        rows = [i for i in rows if i not in (*problem.state.rate_indices, *hidden)]
        sizes = np.maximum(data.changes.var(axis=1), 1e-300)
        shares = (model.process_sd[:, 0] ** 2 + 2 * model.sensor_sd[:, 0] ** 2) / sizes
        self.row = row = max(rows, key=shares.__getitem__, default=0)
        self.share = float(shares[row]) if rows else 0.0
        self.name = [*problem.state.names, *[problem.state.names[i] for i in hidden]][row]

        self._owners = np.cumsum(series.ages == 0) - 1
        self._efforts = series.delayed(model.memory.delay)
        moving = list(problem.state.indices(problem.physical))
        self._past = np.vstack(
            [
                shift(series.moves[moving], 1),
                *[shift(self._efforts, k) for k in (1, 2, *range(-model.memory.delay, 0)[-1:])],
            ]
        )
        around = [shift(self._efforts, k) for k in (*LAGS, 0)]
        chosen = spread(
            np.flatnonzero(complete(np.vstack([self._past, *around]))[data.times]), POINTS
        )
        self._times, self._features = data.times[chosen], model.encoder(data.states[:, chosen])
        changes = data.changes - (
            model.mechanics.change(data.states, data.efforts) if model.mechanics else 0
        )
        self._targets = changes[row, chosen] / max(changes[row].std(), 1e-300)
        self.usable = len(chosen) >= 30 and bool(rows)

    def gains(self) -> dict[str, tuple[float, str]]:
        """For each explanation, its gain and its particulars."""
        errors = self._errors(self._efforts)
        base, owners = np.mean(errors**2), self._owners[self._times]
        numbers = [record.number for record in self._learner.history]
        by_trial = np.bincount(owners, errors**2) / np.maximum(np.bincount(owners), 1)
        options = list(self._other_actions(int(by_trial.argmax()), numbers))
        linear = [self._linear(efforts) for efforts, _ in options]
        efforts, words = options[int(np.argmin(linear))]
        past = Encoder.fit(self._past[:, self._times], ())(self._past[:, self._times])
        found = {
            "log": (base / np.mean(self._errors(efforts) ** 2), words),
            "hidden": (base / np.mean(self._errors(self._efforts, past) ** 2), ""),
            "changed": (1.0, ""),
        }
        if len(cuts := np.unique(owners)[1:]):
            cut = min(cuts, key=lambda k: self._linear(self._efforts, owners >= k))
            gain = base / np.mean(self._errors(self._efforts, 2.0 * (owners >= cut)[None] - 1) ** 2)
            found["changed"] = gain, f"before trial {numbers[cut]}"
        return found

    def _other_actions(self, worst: int, numbers: list[int]) -> Iterator[tuple[np.ndarray, str]]:
        efforts = self._efforts
        for words, changed in mistakes(self._learner.problem.action, efforts).items():
            yield changed, f"every trial's log {words}"
            for trial in {worst, *range(len(numbers))[-8:]} if len(numbers) > 1 else ():
                yield (
                    np.where(self._owners == trial, changed, efforts),
                    f"the log of trial {numbers[trial]} {words}",
                )

    def _linear(self, efforts: np.ndarray, later: np.ndarray | None = None) -> float:
        """A quick rating: the misfit of a regression, which may differ for the `later` steps."""
        inputs = np.vstack([np.ones(len(self._times)), self._features, efforts[:, self._times]])
        terms = np.vstack(
            [inputs, *[inputs * row for row in inputs[1 : len(self._targets) // (3 * len(inputs))]]]
        )
        terms = terms if later is None else np.vstack([terms, inputs * later])
        return float(
            np.sum((self._targets - np.linalg.lstsq(terms.T, self._targets)[0] @ terms) ** 2)
        )

    def _errors(self, efforts: np.ndarray, *more: np.ndarray) -> np.ndarray:
        """A GP's error at each step, had that step been left out."""
        inputs = np.vstack([self._features, efforts[:, self._times], *more]).T
        kernel, noise = gp.fit(
            *prior("se+polynomial", np.ones(inputs.shape[1], bool), 0), inputs, self._targets
        )
        inverse = np.linalg.inv(kernel.gram(inputs)[0] + noise * np.eye(len(inputs)))
        return inverse @ self._targets / inverse.diagonal()
