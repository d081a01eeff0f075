"""The ways to make a new policy in the default search."""

from collections.abc import Callable, Sequence

import numpy as np

from fewtries.core import InputError
from fewtries.planning import library
from fewtries.planning import paths as planner
from fewtries.planning.collocation import Collocation
from fewtries.planning.coverage import covering
from fewtries.planning.evaluator import Starts, judged
from fewtries.planning.servoing import driven, servoing
from fewtries.planning.setting import Setting
from fewtries.planning.targets import Targets
from fewtries.policies import Law, Tracker

Maker = Callable[[Setting, Collocation, Starts, Targets], tuple[Law, str]]
"""Gives a new policy, and says how it was made."""


def default(
    setting: Setting, solver: Collocation, start: Starts, targets: Targets
) -> tuple[Law, str]:
    """Inverse dynamics takes little search, so paths are planned only if that falls short."""
    if not driven(setting):
        return tracking(setting, solver, start, targets)
    policy, outcome = servoing(setting, start, targets)
    field: list[tuple[Law, str]] = [
        (policy, "The policy is inverse dynamics and feedback, along smooth moves.")
    ]
    # Paths may get round an obstacle or do with weak motors, but cannot mend an unsure model.
    blocked = setting.intruded and outcome.violated.all()
    if not blocked and ((outcome.remaining < 0.2) | outcome.violated).any():
        return field[0]
    field.append(tracking(setting, solver, start, targets))
    outcomes = judged(setting, targets, [policy for policy, _ in field], 32)
    return field[int(np.argmin([outcome.loss for outcome in outcomes]))]


def tracking(
    setting: Setting, solver: Collocation, start: Starts, targets: Targets, pushed: bool = True
) -> tuple[Tracker, str]:
    """A model that is sure of one path has earned the time that more of them take."""
    paths, margins = planner.variety(solver, start, targets), setting.problem.margins
    path, tuning, outcome = library.best_design(solver, paths, start)
    thorough = pushed and setting.problem.steady and setting.thorough
    if thorough and margins and len(paths := planner.polished(solver, start, targets, paths)):
        path, tuning, outcome = library.best_design(solver, paths, start)
    sure = pushed and setting.problem.steady and bool(outcome.arrived.all())
    if margins.stressing and outcome.arrived.all():
        tuning = library.toughest(solver, path, start)
    policy, tuning = library.grown(solver, path, tuning, sure and not margins.knocks)
    policy = covering(solver, policy, path, tuning) if thorough and sure else policy
    policy = (library.patient(setting, targets, policy) if margins.delay else policy).rounded()
    along = f"{policy.paths} planned path{'s' * (policy.paths > 1)}"
    return policy, f"The policy is an observer and a regulator along {along}."


def searched(
    own: Callable[[Setting, Callable], Law],
    setting: Setting,
    solver: Collocation,
    start: Starts,
    targets: Targets,
) -> tuple[Law, str]:
    """By a user's own search, which is given the evaluator."""

    def losses(policies: Sequence[Law], trials: int = 16) -> np.ndarray:
        outcomes = judged(setting, targets, policies, trials)
        setting.note(min(outcome.forecast.cost for outcome in outcomes))
        return np.array([outcome.loss for outcome in outcomes])

    policy = own(setting, losses)
    if not (hasattr(policy, "size") and hasattr(policy, "act")):
        raise InputError(
            "Your search must return a policy with a `size` and a method act(memory, state)."
        )
    return policy, "The policy comes from a search of your own."
