"""Problems as JSON data, and policies as arrays keyed by their fields' names."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from math import inf
from typing import Any, NoReturn

import numpy as np

from fewtries.core import Encoder, InputError, Memory, Problem, Range, Space, Start, Trial
from fewtries.core.problem import NamedCost
from fewtries.costs import COSTS
from fewtries.policies import NETWORKS, Policy
from fewtries.policies.networks import Path
from fewtries.search import Forecast

Arrays = Mapping[str, np.ndarray]
STORED = {**NETWORKS, "path": Path}


def describe(problem: Problem) -> dict[str, Any]:
    """A function is never stored."""
    spaces = {"state": asdict(problem.state), "action": asdict(problem.action)}
    for space in spaces.values():  # JSON has no infinity.
        space.update({s: [None if abs(x) == inf else x for x in space[s]] for s in ("low", "high")})
    return {
        **vars(problem),
        **spaces,
        "cost": problem.cost.describe() if isinstance(problem.cost, NamedCost) else "function",
        "start": problem.start and asdict(problem.start),
        "goals": {n: asdict(g) if isinstance(g, Range) else g for n, g in problem.goals.items()},
        "shot": problem.shot and {**vars(problem.shot), "launch": "function"},
    }


class Unstored:
    """Stands for a cost function, which a run does not store. Its run can only be read."""

    ceiling = inf

    def describe(self) -> Any:
        return "function"

    def locate(self, state: Space, action: Space) -> Any:
        return self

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
            s: [end if x is None else x for x in table[s]]
            for s, end in (("low", -inf), ("high", inf))
        }
        return Space(**{**table, **bounds})

    terms = [] if manifest["cost"] == "function" else manifest["cost"]
    costs = [COSTS[term["type"]](term["target"], term["width"]) * term["weight"] for term in terms]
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
    )


def named_arrays(prefix: str, record: Any) -> dict[str, Any]:
    """A dataclass's contents, under keys such as "network.radial.centres"."""
    if not is_dataclass(record):
        return {prefix: record}
    parts = [named_arrays(f"{prefix}.{name}", value) for name, value in vars(record).items()]
    return {key: value for part in parts for key, value in part.items()}


def trial_arrays(trial: Trial, prefix: str = "") -> dict[str, Any]:
    arrays = {**vars(trial), "notes": json.dumps(trial.notes)}
    return {prefix + key: value for key, value in arrays.items()}


def trial_of(arrays: Arrays, prefix: str = "") -> Trial:
    states, actions, failed = (arrays[prefix + key] for key in ("states", "actions", "failed"))
    return Trial(states, actions, bool(failed), json.loads(str(arrays.get(f"{prefix}notes", {}))))


def policy_arrays(policy: Policy) -> dict[str, Any]:
    kind = next(name for name, network in STORED.items() if type(policy.network) is network)
    return {"kind": kind, **named_arrays("policy", policy)}


def policy_of(arrays: Arrays) -> Policy:
    classes = {"encoder": Encoder, "network": STORED[str(arrays["kind"])], "memory": Memory}
    parts = {name: _rebuilt(f"policy.{name}", cls, arrays) for name, cls in classes.items()}
    return Policy(**parts, squash=str(arrays["policy.squash"]))


def forecast_of(arrays: Arrays) -> Forecast:
    return _rebuilt("forecast", Forecast, arrays)


def _rebuilt(key: str, kind: Any, arrays: Arrays) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{f.name: _rebuilt(f"{key}.{f.name}", f.type, arrays) for f in fields(kind)})
    if kind == tuple[int, ...]:
        return tuple(arrays[key].tolist())
    return arrays[key] if arrays[key].ndim else arrays[key].item()
