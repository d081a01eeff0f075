"""An actuator and a plant, with all their parameters as one vector."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fewtries.models.actuator import Actuator
from fewtries.models.plant import Plant


@dataclass(frozen=True, eq=False)
class Parts:
    actuator: Actuator
    plant: Plant

    @cached_property
    def groups(self) -> dict[str, np.ndarray]:
        """The parameters by name, each (entries, 1 or particles)."""
        mechanics, residual = self.plant.mechanics, self.plant.residual
        groups = {"actuator": self.actuator.values}
        if mechanics:
            groups |= {"leads": mechanics.leads, "lagrangian": mechanics.lagrangian.values}
            groups["drive"] = mechanics.drive.values
        groups["terms"] = residual.weights.values
        for k, gp in enumerate(residual.gps):
            groups |= {f"kernel {k}": gp.logs, f"gp {k}": gp.weights.values}
        return groups

    @property
    def values(self) -> np.ndarray:
        return np.vstack(list(self.groups.values()))

    def split(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        """Views of an array that has an entry for each parameter, by group."""
        ends = np.cumsum([len(group) for group in self.groups.values()])
        return {
            name: vector[end - len(group) : end]
            for (name, group), end in zip(self.groups.items(), ends, strict=True)
        }

    def replaced(self, values: np.ndarray, kept: np.ndarray | None = None) -> Self:
        """With other values; and if `kept` is given, with those weights alone."""
        new = self.split(values)
        masks = None if kept is None else self.split(kept)

        def weights(old: Any, name: str) -> Any:
            changed = replace(old, values=new[name])
            return changed if masks is None else changed.only(masks[name])

        mechanics, residual = self.plant.mechanics, self.plant.residual
        mechanics = mechanics and replace(
            mechanics,
            leads=new["leads"],
            lagrangian=weights(mechanics.lagrangian, "lagrangian"),
            drive=weights(mechanics.drive, "drive"),
        )
        gps = [
            replace(gp, logs=new[f"kernel {k}"], weights=weights(gp.weights, f"gp {k}"))
            for k, gp in enumerate(residual.gps)
        ]
        residual = replace(residual, weights=weights(residual.weights, "terms"), gps=tuple(gps))
        actuator = self.actuator.replaced(new["actuator"])
        return type(self)(actuator, replace(self.plant, mechanics=mechanics, residual=residual))

    @cached_property
    def fixed(self) -> np.ndarray:
        """Which parameters are not weights, and so stay in the vector when they are zero."""
        return self.hyper | self._in_groups("actuator", "leads")

    @cached_property
    def hyper(self) -> np.ndarray:
        """Which parameters are a kernel's hyperparameters. All particles share those."""
        return self._in_groups("kernel")

    def _in_groups(self, *prefixes: str) -> np.ndarray:
        sizes = [len(group) for group in self.groups.values()]
        return np.repeat([name.startswith(prefixes) for name in self.groups], sizes)
