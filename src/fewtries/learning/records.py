"""Problems as JSON data, and policies as arrays keyed by their fields' names."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from math import inf
from typing import Any

import numpy as np

from fewtries.core import Encoder, Memory, Problem, Range, Trial
from fewtries.core.problem import NamedCost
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
