"""What a recipe says about the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fewtries.core import Array


@dataclass(frozen=True)
class Knowledge:
    kernel: Any = "se"  # of the GP's part at inducing points; None if it has none
    polynomial: bool = True
    inducing: int = 24
    inputs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    known: Callable[[Array, Array], Array] | None = None
