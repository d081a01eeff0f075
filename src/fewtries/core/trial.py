"""One try on the system, as the sensors saw it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fewtries.core.checks import InputError, numbers


@dataclass(frozen=True, eq=False)
class Trial:
    """T + 1 rows of `states` and T rows of `actions`: action t leads from state t to state t + 1.

    Missing readings are NaN. `failed` says that the trial ended early because something went wrong.
    `notes` are numbers kept for reports, such as whether it succeeded. No model sees them.
    `rewards`, one for each action, are for a problem whose cost is `Learned()`.
    """

    states: Any
    actions: Any
    failed: bool = False
    notes: Mapping[str, Any] = field(default_factory=dict)
    rewards: Any = None

    def __post_init__(self) -> None:
        for name in ("states", "actions"):
            array = numbers(getattr(self, name), f"A trial's {name}")
            if array.ndim not in (1, 2):
                raise InputError(
                    f"A trial's {name} must be a table with one row for each step; "
                    f"got the shape {array.shape}."
                )
            array = array[:, None] if array.ndim == 1 else array
            array.flags.writeable = False
            vars(self)[name] = array
        vars(self)["failed"] = bool(self.failed)
        vars(self)["notes"] = {
            str(name): float(numbers(value, f"The note {name!r}"))
            for name, value in self.notes.items()
        }
        if len(self.states) != len(self.actions) + 1 or not len(self.actions):
            raise InputError(
                f"A trial needs T + 1 rows of states for T >= 1 rows of actions; got "
                f"{len(self.states)} and {len(self.actions)}. Record the state after the last "
                f"action too, or leave out the last action."
            )

        if self.rewards is not None:
            vars(self)["rewards"] = rewards = numbers(self.rewards, "A trial's rewards").ravel()
            if len(rewards) != len(self):
                raise InputError(
                    f"A trial needs a reward for each of {len(self)} actions; got {len(rewards)}."
                )

    @classmethod
    def shot(cls, states: Any, action: Any) -> Self:
        """A one-shot trial: the states from the launch on, and the action, NaN if it had none."""
        states = numbers(states, "A trial's states")
        steps = len(np.atleast_1d(states)) - 1
        return cls(states, np.tile(numbers(action, "A shot's action"), (max(steps, 0), 1)))

    def until(self, steps: int) -> Self:
        """The first so many steps."""
        if steps >= len(self):
            return self
        rewards = None if self.rewards is None else self.rewards[:steps]
        return type(self)(self.states[: steps + 1], self.actions[:steps], rewards=rewards)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and all(
            np.array_equal(vars(self)[name], vars(other)[name], equal_nan=True)
            for name in ("states", "actions", "failed")
        )

    def __len__(self) -> int:
        """The number of steps."""
        return len(self.actions)


def complete(columns: np.ndarray) -> Any:
    """Which columns hold all their readings. Some drivers mark a lost one by the largest float."""
    return (np.abs(columns) < 1e38).all(axis=0)
