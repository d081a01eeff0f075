"""What a policy must withstand, beyond what its trials show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fewtries.core.checks import InputError, check_names, number


@dataclass(frozen=True)
class Margins:
    """Each is the most that the policy should cope with, one at a time.

    `delay` is added to all readings, in seconds. `noise` maps states to an sd that is added to
    their readings. `model` is the share by which each acceleration, or other rate of change, may be
    wrong. `knocks` maps states to the sd of their distance from the target after a knock, from
    which the policy must find its way back.
    """

    delay: float = 0.0
    noise: Mapping[str, float] = field(default_factory=dict)
    model: float = 0.0
    knocks: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("delay", "model"):
            vars(self)[name] = number(getattr(self, name), f"The margin {name!r}")
        if self.delay < 0 or not 0 <= self.model < 1:
            raise InputError("A margin's delay is in seconds, from 0, and its model from 0 to 1.")
        for name in ("noise", "knocks"):
            if not isinstance(sds := getattr(self, name), Mapping):
                raise InputError(f"{name} must map states to an sd, as in {{'x': 0.1}}.")
            vars(self)[name] = {k: number(sds[k], f"The {name} of {k!r}", above=0) for k in sds}

    def __bool__(self) -> bool:
        return bool(self.knocks) or self.stressing

    @property
    def stressing(self) -> bool:
        """Whether any makes the system differ from its model."""
        return bool(self.delay or self.noise or self.model)

    def check(self, states: Sequence[str], duration: float) -> None:
        check_names([*self.noise, *self.knocks], states, "state in the margins")
        if self.delay >= duration:
            raise InputError(f"The margins' delay is in seconds; got {self.delay:g}. Give less.")
