"""The file of a robot with a floating base, as a nominal model."""

from functools import cached_property

import numpy as np

from fewtries.core import Array, Problem
from fewtries.core.assembly import Assembly
from fewtries.models.rigid_body import Forcing, RigidBodies, State
from fewtries.trees import static, tree


@tree
class Floating:
    """Its basis functions are each speed's change, less that of a free fall. So the strength of the
    motors and the mass that they move are learned apart from gravity."""

    middle: Array  # of the action bounds, (actions, 1)
    half: Array
    assembly: Assembly = static()
    dt: float = static()

    @classmethod
    def of(cls, problem: Problem) -> "Floating | None":
        assembly = problem.assembly
        return (
            cls(*problem.action.box, assembly, problem.dt)
            if assembly and assembly.floating
            else None
        )

    def __call__(self, states: Array, actions: Array) -> tuple[Array, Array]:
        """The basis functions and the nominal change of each state, a column a point."""
        assembly, rows = self.assembly, states.T
        (bodies, file), speeds = RigidBodies.of(assembly), self._speeds
        first = State(rows @ assembly.reading, rows @ speeds, assembly.base(rows))
        taken = (self.middle + self.half * actions).T
        forcing = Forcing(taken, 0, 0, np.full(len(speeds.T), 0.02), file.friction.any())
        after = bodies.advanced(file, first, forcing, self.dt, exact=False)
        turning = np.eye(len(states))[list(assembly.state.quaternion_indices[0])]
        changes = (after.q - first.q) @ assembly.reading.T + (after.v - first.v) @ speeds.T
        changes += (after.base - first.base) @ turning
        falling = np.pad(bodies.gravity[:3, 0], (0, len(speeds.T) - 3)) * self.dt
        return (after.v - first.v - falling).T, changes.T

    @cached_property
    def _speeds(self) -> np.ndarray:
        """(states, joints): from a state to the speeds."""
        state = self.assembly.state
        after = state.names[state.names.index(state.quaternions[0][0]) :]
        taken = {*state.rates, *state.rates.values(), *np.ravel(state.quaternions)}
        spins = iter([name for name in (*after, *state.names) if name not in taken])
        names = [
            state.rates.get(j.name) or (next(spins) if j.kind == "base" else "")
            for j in self.assembly.joints
        ]
        return 1.0 * np.equal.outer(state.names, names)
