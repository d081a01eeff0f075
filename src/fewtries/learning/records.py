"""Problems as JSON data, and policies as arrays keyed by their fields' names."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from hashlib import sha256
from math import inf
from typing import Any, NoReturn

import numpy as np

from fewtries.core import InputError, Margins, Problem, Range, Space, Start, Trial
from fewtries.core.problem import NamedCost
from fewtries.core.robot import Robot
from fewtries.costs import COSTS, Cost
from fewtries.policies import NETWORKS, Exploration, Law, Policy, Tracker
from fewtries.policies.computed_torque import ComputedTorque
from fewtries.policies.custom import Custom
from fewtries.policies.networks import Path
from fewtries.policies.refined import Refined
from fewtries.policies.sampler import Sampler
from fewtries.search import Forecast

Arrays = Mapping[str, np.ndarray]
ENDLESS = {"low": -inf, "high": inf, "max_rate": inf}
OPTIONAL = ("disturbances", "margins", "robot")
"""The keys that a manifest has only if the problem uses them."""

KINDS = {
    **NETWORKS,
    **{"path": Path, "custom": Custom, "network": Policy},
    **{"tracker": Tracker, "refined": Refined, "exploration": Exploration},
    **{"computed torque": ComputedTorque, "sampler": Sampler},
}
"""The names under which policies and their networks are stored."""


def describe(problem: Problem) -> dict[str, Any]:
    """A function is never stored."""
    spaces = {"state": asdict(problem.state), "action": asdict(problem.action)}
    for space in spaces.values():  # JSON has no infinity.
        space.update({s: [None if abs(x) == inf else x for x in space[s]] for s in ENDLESS})
        if not any(space["max_rate"]):
            del space["max_rate"]
        if not space["quaternions"]:
            del space["quaternions"]
    return {
        **{key: value for key, value in vars(problem).items() if value or key not in OPTIONAL},
        **spaces,
        "cost": problem.cost.describe() if isinstance(problem.cost, NamedCost) else "function",
        **({"margins": asdict(problem.margins)} if problem.margins else {}),
        **({"robot": problem.robot.describe()} if problem.robot else {}),
        "start": problem.start and asdict(problem.start),
        "goals": {n: asdict(g) if isinstance(g, Range) else g for n, g in problem.goals.items()},
        "shot": problem.shot and {**vars(problem.shot), "launch": "function"},
    }


class Unstored:
    """Stands for a cost function, which a run does not store. Its run can only be read."""

    ceiling, obstacles, names = inf, (), ()

    def describe(self) -> Any:
        return "function"

    def locate(self, state: Space, action: Space) -> Any:
        return self

    def intrusions(self, *_: Any) -> list[Any]:
        return []

    def refuse(self, *_: Any) -> NoReturn:
        raise InputError(
            "This run's cost is a Python function, which is not stored. Go on in Python."
        )

    __call__ = refuse


def problem_of(manifest: Mapping[str, Any]) -> Problem:
    """The inverse of `describe`, but for functions."""
    if manifest.get("shot"):
        raise InputError(
            "This run's launch is a Python function, which is not stored. Open it in Python."
        )

    def space(table: Mapping[str, Any]) -> Space:
        bounds = {
            s: [ENDLESS[s] if x is None else x for x in table[s]] for s in ENDLESS if s in table
        }
        return Space(**{**table, **bounds})

    def cost(term: Mapping[str, Any]) -> Cost:
        kind = COSTS[term["type"]]
        return kind(*[term[field.name] for field in fields(kind)]) * term["weight"]

    terms = [] if manifest["cost"] == "function" else manifest["cost"]
    costs = [cost(term) for term in terms]
    return Problem(
        space(manifest["state"]),
        space(manifest["action"]),
        manifest["dt"],
        manifest["duration"],
        sum(costs[1:], costs[0]) if costs else Unstored(),
        manifest["start"] and Start(**manifest["start"]),
        {n: Range(**g) if isinstance(g, dict) else g for n, g in manifest["goals"].items()},
        manifest["delay"],
        manifest["positions"],
        disturbances=manifest.get("disturbances", ()),
        margins=Margins(**manifest.get("margins", {})),
        robot=robot_of(manifest),
    )


def robot_of(manifest: Mapping[str, Any]) -> Robot | None:
    return Robot.restored(manifest["robot"]) if manifest.get("robot") else None


def named_arrays(prefix: str, record: Any) -> dict[str, Any]:
    """A dataclass's contents, under keys such as "network.radial.centres"."""
    if not is_dataclass(record):
        return {prefix: record}
    arrays = {f"{prefix}.kind": name for name, kind in KINDS.items() if type(record) is kind}
    for name in (f.name for f in fields(record) if f.name != "function"):
        arrays |= named_arrays(f"{prefix}.{name}", getattr(record, name))
    return arrays


def trial_arrays(trial: Trial, prefix: str = "") -> dict[str, Any]:
    arrays = {**vars(trial), "notes": json.dumps(trial.notes)}
    return {prefix + key: value for key, value in arrays.items() if value is not None}


def trial_of(arrays: Arrays, prefix: str = "") -> Trial:
    states, actions, failed = (arrays[prefix + key] for key in ("states", "actions", "failed"))
    notes = json.loads(str(arrays.get(f"{prefix}notes", {})))
    return Trial(states, actions, bool(failed), notes, arrays.get(f"{prefix}rewards"))


def storable(policy: Law) -> bool:
    """Whether it is one of ours. That of a user's own search may be anything."""
    return type(policy) in KINDS.values()


def as_stored(policy: Law) -> Law:
    """As a file gives it back. The layout of arrays changes rounding errors, which would make a
    resumed run differ from an unbroken one."""
    arrays = named_arrays("policy", policy)
    return policy_of("policy", {key: np.array(value, order="C") for key, value in arrays.items()})


def policy_digest(policy: Law) -> str:
    arrays = named_arrays("policy", policy).values()
    return sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).hexdigest()


def policy_of(key: str, arrays: Arrays) -> Law:
    if "kind" in arrays:  # Format 1 has networks alone, and names their kind at the top.
        arrays = {
            **arrays,
            "policy.kind": np.array("network"),
            "policy.network.kind": arrays["kind"],
        }
    return _rebuilt(key, None, arrays)


def forecast_of(arrays: Arrays, key: str = "forecast") -> Forecast:
    return _rebuilt(key, Forecast, arrays)


def _rebuilt(key: str, kind: Any, arrays: Arrays) -> Any:
    kind = KINDS[str(arrays[f"{key}.kind"])] if f"{key}.kind" in arrays else kind
    if isinstance(kind, type) and is_dataclass(kind):
        stored = [f for f in fields(kind) if f.name != "function"]
        return kind(**{f.name: _rebuilt(f"{key}.{f.name}", f.type, arrays) for f in stored})
    if kind == tuple[int, ...]:
        return tuple(arrays[key].tolist())
    return arrays[key] if arrays[key].ndim else arrays[key].item()
