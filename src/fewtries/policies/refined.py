"""A network that acts on the default policy's estimate, and within its limits."""

from dataclasses import dataclass

from fewtries.core import Array, namespace
from fewtries.policies.policy import Policy
from fewtries.policies.tracker import Tracker


@dataclass(frozen=True, eq=False)
class Refined:
    tracker: Tracker
    network: Policy  # with no memory; it sees the estimate of the model's state, and the context

    @property
    def size(self) -> int:
        return self.tracker.size

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        tracker, loads = self.tracker, len(self.tracker.observer.gate)
        clock, point = tracker.observe(memory, state)
        end = tracker.observer.first.shape[1]
        seen = namespace(point).concatenate([point[..., : end - loads], point[..., end:]], axis=-1)
        wanted = self.network.act(clock[0], seen)[0]
        return tracker.apply(clock, point, *tracker.offsets(clock, point), wanted)

    def gave_up(self, memory: Array) -> Array:
        return self.tracker.gave_up(memory)
