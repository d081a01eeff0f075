"""The usual causes of a run that does not learn."""

from dataclasses import dataclass

import numpy as np

from fewtries.diagnosis.authority import needed_range
from fewtries.diagnosis.evidence import ACCURATE, Evidence, noise_shares
from fewtries.diagnosis.garbling import find_garbling
from fewtries.diagnosis.windows import rms
from fewtries.identification.summary import listed
from fewtries.learning.recipes import numerics
from fewtries.planning import Setting

PATIENCE = 3
"""After fewer trials, it is usual that a model is still wrong."""


@dataclass(frozen=True)
class Finding:
    """`kind` is "log", "file", "step", "idle", "unexplained" or "weak"."""

    kind: str
    cause: str
    remedy: str


def find_cause(evidence: Evidence) -> Finding | None:
    """What the model has dealt with, such as a hidden state or a changed system, is no cause."""
    if evidence.problem.shot:
        return None
    tests = [_garbled, _misfiled] + [_too_long, _idle, _unexplained, _too_weak] * (
        not evidence.reached
    )
    with numerics():
        return next(filter(None, (test(evidence) for test in tests)), None)


def _garbled(evidence: Evidence) -> Finding | None:
    if not (found := find_garbling(evidence.learner)):
        return None
    numbers, mistake = found
    trials = f"trial{'s' * (len(numbers) > 1)} {listed([*map(str, numbers)])}"
    if 1 < len(numbers) == len(evidence.history):
        trials = "every trial"
    return Finding(
        "log",
        f"The action column does not fit: the log of {trials} is {mistake.words}.",
        "Mend that log, and any other that was made in the same way: each row holds a state and "
        "the action that answered it. Then drop those trials with `fewtries drop` or "
        "`learner.drop`, and tell them again.",
    )


def _misfiled(evidence: Evidence) -> Finding | None:
    if not (found := evidence.learner.model.faults):
        return None
    return Finding(
        "file",
        " ".join(found),
        "Check the file against the robot, and correct it. Then take this run's trials over in a "
        "new one, with --source or `take_over`.",
    )


def _too_long(evidence: Evidence) -> Finding | None:
    problem, fit, held_out = evidence.problem, evidence.learner.model, evidence.held_out
    if held_out and held_out.share < ACCURATE:
        return None
    data = fit.recording
    # The moves of a steady spin are large too, but alike.
    inner = ~data.last & ~data.first
    bends = rms((data.moves - data.earlier(data.moves, 1))[:, inner], axis=1)
    # A speed or a current may well jump, and so does mere noise. A position may not.
    positions = np.isin(problem.moved, [*problem.state.rates, *evidence.learner.positions])
    positions = (positions | data.angles) & (noise_shares(fit) < 0.2)
    # For readings that are unrelated, the bends are 2.4 sds.
    paces = np.maximum(data.angles / 0.8, positions / (1.5 * data.path.std(axis=1) + 1e-12)) * bends
    if not paces.max() > 1:
        return None
    return Finding(
        "step",
        f"The step is far too long: {problem.moved[paces.argmax()]!r} jumps about from one reading "
        f"to the next, {problem.dt:g} s later.",
        f"Use a dt of {problem.dt / 5:.2g} s or less.",
    )


def _idle(evidence: Evidence) -> Finding | None:
    fit = evidence.learner.model
    data = fit.recording
    still = np.ptp(data.path, axis=1) == 0
    if not ((noise_shares(fit) > 0.3) | still).all() or len(data) < 30:
        return None
    return Finding(
        "idle",
        "The actions have next to no effect: no reading moves by much more than its noise.",
        "Check that the actions reach the system, that they are in its units, and that the "
        "sensors are read.",
    )


def _unexplained(evidence: Evidence) -> Finding | None:
    held_out, learner = evidence.held_out, evidence.learner
    if not held_out or held_out.accurate or len(evidence.history) < PATIENCE:
        return None
    remedies = {
        "More trials may teach it. If they do not, look for what acts on that reading and is not "
        "measured, such as a contact, play or a disturbance, and measure or remove it.": True,
        "If you know that the system has changed, drop the trials from before.": any(
            evidence.arrivals[learner.model.changed :]
        ),
        "The default recipe also finds lags and hidden states.": learner.recipe.published,
    }
    return Finding(
        "unexplained",
        f"The model cannot explain how {held_out.name!r} moves.",
        " ".join(remedy for remedy, applies in remedies.items() if applies),
    )


def _too_weak(evidence: Evidence) -> Finding | None:
    learner, problem, held_out = evidence.learner, evidence.problem, evidence.held_out
    fit, controller = learner.model, learner.last_controller
    plannable = evidence.cost_known and not learner.recipe.published
    if not (plannable and controller and held_out and held_out.accurate):
        return None
    # A careful trial has not tried what the bounds allow.
    tried = evidence.latest and not evidence.latest.careful
    if not tried or any(evidence.arrivals[fit.changed :]) or evidence.passed:
        return None
    setting = Setting(problem, fit, evidence.kind.cost, evidence.scale, np.random.default_rng(0))
    if (needed := needed_range(setting, controller.policy)) is None:
        return None
    beyond = np.abs(problem.action.normalise(needed.T)).max(axis=1) > 1.01
    ranges = [
        f"{name!r} from {low:.3g} to {high:.3g}"
        for name, (low, high), wider in zip(problem.action.names, needed.T, beyond, strict=True)
        if wider
    ]
    if np.isfinite(problem.action.max_rate).any():
        ranges.append("a greater max_rate")
    return Finding(
        "weak",
        "The actions are too weak: the model finds no path to the target within their limits, and "
        f"finds one with {listed(ranges or ['a wider range'])}.",
        "If the hardware allows it, widen those limits. Otherwise lengthen the trial, or bring the "
        "target closer.",
    )
