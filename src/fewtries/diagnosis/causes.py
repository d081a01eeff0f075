"""The usual causes of a run that does not learn."""

from dataclasses import dataclass

import numpy as np

from fewtries.diagnosis.probes import Probes, mistakes
from fewtries.dynamics import Transitions
from fewtries.learning import Learner
from fewtries.learning.recipes import numerics

GAIN, NEGLIGIBLE = 2.2, 0.0005
"""An explanation must divide the unexplained variance by this, unless that is already so small a
share of a change's variance."""


@dataclass(frozen=True)
class Finding:
    """`kind` is "log", "changed", "step", "hidden" or "weak"."""

    kind: str
    cause: str
    remedy: str


def find_cause(learner: Learner) -> Finding | None:
    with numerics():
        return None if learner.problem.shot else _in_model(learner) or _too_weak(learner)


def _in_model(learner: Learner) -> Finding | None:
    if found := _unlike_policy(learner):
        return found
    probes = Probes(learner)
    if not probes.usable or probes.share < NEGLIGIBLE:
        return _too_long(learner, probes.share)
    gains = probes.gains()
    if gains["log"][0] > GAIN:
        return _bad_log(gains["log"][1])
    if found := _too_long(learner, probes.share):
        return found
    if gains["changed"][0] > max(GAIN, gains["hidden"][0] / 2):
        cause = (
            f"The system changed {gains['changed'][1]}: {probes.name!r} follows another law from "
            "then on."
        )
        return Finding(
            "changed",
            cause,
            "Drop the earlier trials with `fewtries drop` or `learner.drop`, or restore the "
            "system.",
        )
    if gains["hidden"][0] > GAIN:
        cause = (
            f"There is a hidden state: the past says much about {probes.name!r} that the present "
            "state does not."
        )
        return Finding(
            "hidden",
            cause,
            "Measure what is missing, such as a current or a swing, and add it to the state.",
        )
    return None


def _bad_log(words: str) -> Finding:
    remedy = (
        "Mend the log: each row holds a state and the action that answered it. Then drop that "
        "trial with `fewtries drop` or `learner.drop`, and tell it again."
    )
    return Finding("log", f"The action column does not fit: {words}.", remedy)


def _unlike_policy(learner: Learner) -> Finding | None:
    """Compare a trial's actions with those that its policy gives for its states."""
    action = learner.problem.action
    for record, trial in list(zip(learner.history, learner.trials, strict=True))[-8:]:
        controller = learner.controller_of(record.number)
        if not controller or len(trial) < 10 or not np.isfinite(trial.states).all():
            continue
        wanted = action.normalise(np.transpose([controller(state) for state in trial.states[:-1]]))
        logged = action.normalise(trial.actions.T)
        misses = {
            words: np.abs(efforts - logged)[:, 2:-2].mean()
            for words, efforts in {"": wanted, **mistakes(action, wanted)}.items()
        }
        best = min(misses, key=misses.__getitem__)
        if misses[""] > max(0.002, 10 * misses[best]):
            return _bad_log(f"the log of trial {record.number} {best}")
    return None


def _too_long(learner: Learner, share: float) -> Finding | None:
    problem, model = learner.problem, learner.model
    data = Transitions.of(problem, learner.trials)
    features = model.encoder(np.pad(data.visited, [(0, len(model.memory.positions)), (0, 0)]))
    moves = np.subtract(*np.hsplit(features, 2))
    # Readings that are unrelated lie 1.4 sds apart. A speed may well jump; a position may not.
    slow = list(problem.state.indices(problem.measured))
    pace = np.sqrt(
        np.mean(moves[slow] ** 2, axis=1) / np.maximum(features[slow].var(axis=1), 1e-12)
    )
    if (
        pace.max() < 1
        or (share < 0.03 and arrived(learner))
        or (share < 0.004 and not problem.state.rates)
    ):
        return None
    cause = (
        f"The step is far too long: in {problem.dt:g} s, {problem.measured[pace.argmax()]!r} "
        "changes by as much as it ever varies."
    )
    return Finding("step", cause, f"Use a dt of {problem.dt / 5:.2g} s or less.")


def _too_weak(learner: Learner) -> Finding | None:
    trial, last, action = learner.trials[-1], learner.history[-1], learner.problem.action
    pinned = np.mean(np.abs(action.normalise(trial.actions.T)) > 0.78, axis=1)
    if last.predicted_cost is None or last.mismatch or arrived(learner) or pinned.max() < 0.7:
        return None
    name = action.names[pinned.argmax()]
    cause = (
        f"The actions are too weak for the target: {name!r} was at or near a bound in "
        f"{pinned.max():.0%} of the last trial, which fell short as predicted."
    )
    return Finding(
        "weak",
        cause,
        f"Widen the bounds of {name!r}, lengthen the trial, or bring the target closer.",
    )


def arrived(learner: Learner) -> bool:
    """Whether the last trial succeeded or, if that was not noted, ended near the least cost."""
    trial, costs = learner.trials[-1], learner.step_costs[-1]
    if "success" in trial.notes or not np.isfinite(costs).any():
        return bool(trial.notes.get("success"))
    every = np.concatenate(learner.step_costs)
    ending = costs[np.isfinite(costs)][-len(costs) // 5 :]
    least = min(np.nanmin(every), 0)
    return not trial.failed and bool(ending.mean() - least < 0.1 * (np.nanmax(every) - least))
