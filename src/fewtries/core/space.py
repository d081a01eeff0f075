"""Named quantities: what the sensors give, or what the motors take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from fewtries.core.checks import InputError, check_names, numbers


@dataclass(frozen=True)
class Space:
    """The entries of a state or an action, in order.

    `low` and `high` are bounds: one number for all, one for each name, or a mapping from names.
    `angles` names the entries that are periodic, in radians. `rates` maps a position to its speed.
    `max_rate` is, for actions, the greatest change in a second; it is given like a bound.
    `quaternions` lists the names of each orientation's w, x, y and z, in that order.
    """

    names: Sequence[str]
    _: KW_ONLY
    low: Any = -np.inf
    high: Any = np.inf
    angles: Sequence[str] = ()
    rates: Mapping[str, str] = field(default_factory=dict)
    max_rate: Any = np.inf
    quaternions: Sequence[Sequence[str]] = ()

    def __post_init__(self) -> None:
        fields = vars(self)
        fields["names"] = _names(self.names, "names")
        if not self.names:
            raise InputError("A Space needs at least one name.")
        fields["angles"] = self.subset(self.angles, "angles")
        fields["low"] = tuple(self.vector(self.low, "low", -np.inf).tolist())
        fields["high"] = tuple(self.vector(self.high, "high", np.inf).tolist())
        for name, low, high in zip(self.names, self.low, self.high, strict=True):
            if not low < high:
                raise InputError(f"low must be below high, but {name!r} has {low} and {high}.")
        fields["max_rate"] = tuple(self.vector(self.max_rate, "max_rate", np.inf).tolist())
        if min(self.max_rate) <= 0:
            raise InputError("max_rate is the greatest change in a second, and must be above 0.")
        if not isinstance(self.rates, Mapping):
            raise InputError("rates must map each position to its speed, as in {'x': 'x_dot'}.")
        fields["rates"] = dict(self.rates)
        check_names([*self.rates, *self.rates.values()], self.names, "name in rates")
        if len({*self.rates, *self.rates.values()}) < 2 * len(self.rates):
            raise InputError(f"A name may stand only once in rates; got {self.rates}.")
        groups = self.quaternions if isinstance(self.quaternions, list | tuple) else [None]
        fields["quaternions"] = tuple(_names(group, "Each of quaternions") for group in groups)
        turning = [name for group in self.quaternions for name in group]
        check_names(turning, self.names, "name in quaternions")
        others = {*self.angles, *self.rates, *self.rates.values()}
        if len({*turning} - others) != 4 * len(self.quaternions) or len(turning) % 4:
            raise InputError(
                "Each of quaternions needs four names that stand in no other, nor in angles or "
                "rates, as in [['qw', 'qx', 'qy', 'qz']]."
            )

    def __hash__(self) -> int:
        return hash(self.names)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def angle_indices(self) -> tuple[int, ...]:
        return self.indices(self.angles)

    @property
    def quaternion_indices(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(self.indices, self.quaternions))

    @property
    def rate_indices(self) -> dict[int, int]:
        """From each position's place to its speed's."""
        return dict(zip(self.indices(self.rates), self.indices(self.rates.values()), strict=True))

    @property
    def bounded(self) -> bool:
        """Whether any entry has a bound."""
        return bool(np.isfinite([self.low, self.high]).any())

    @property
    def box(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle of the bounds and half their distance, as columns."""
        low, high = np.array([self.low, self.high])[..., None]
        return (low + high) / 2, (high - low) / 2

    def normalise(self, values: np.ndarray) -> np.ndarray:
        """Columns of `values`, with the bounds at -1 and 1."""
        middle, half = self.box
        return (values - middle) / half

    def indices(self, names: Iterable[str], kind: str = "state") -> tuple[int, ...]:
        names = list(names)
        check_names(names, self.names, kind)
        return tuple(self.names.index(name) for name in names)

    def subset(self, names: Any, what: str) -> tuple[str, ...]:
        """Some of the names, checked, in this space's order."""
        check_names(chosen := _names(names, what), self.names, f"name in {what}")
        return tuple(name for name in self.names if name in chosen)

    def vector(self, value: Any, what: str, default: float = np.nan) -> np.ndarray:
        """One number for each name, from a single number, a sequence or a mapping."""
        if isinstance(value, Mapping):
            check_names(value, self.names, f"name in {what}")
            value = [value.get(name, default) for name in self.names]
        vector = numbers(value, what)
        if vector.shape not in [(), (len(self),)] or np.isnan(vector).any():
            raise InputError(
                f"{what} needs one number for each of {', '.join(self.names)}; got {value}."
            )
        return np.full(len(self), vector)

    def inside(self, value: Any, what: str) -> np.ndarray:
        """The same as `vector`, which must lie within the bounds."""
        vector = self.vector(value, what)
        for name, entry, low, high in zip(self.names, vector, self.low, self.high, strict=True):
            if not low <= entry <= high:
                raise InputError(
                    f"{what} is {entry:g} for {name!r}, outside its bounds of {low:g} to {high:g}. "
                    f"Give a value inside them."
                )
        return vector


def _names(names: Any, what: str) -> tuple[str, ...]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [None]
    if not all(isinstance(name, str) and name for name in listed):
        raise InputError(f"{what} must be a list of names, as in ['x', 'theta']; got {names!r}.")
    if len(set(listed)) < len(listed):
        raise InputError(f"{what} holds a name twice: {listed}. Give each entry its own name.")
    return tuple(map(str, listed))
