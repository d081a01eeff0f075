"""The default policy: an observer and a regulator, both scheduled along a library of paths.

It is all tables, so it needs neither the model nor its functions to run. Vectors are normalised,
and may have leading axes, for a batch.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fewtries.core import Array, namespace

Clock = tuple[Array, Array, Array, Array]
"""The step, the knot, the phase and the trouble."""


def any_of(mask: Array) -> bool:
    """Whether work is needed. Traced code cannot tell, and always does it."""
    return not isinstance(mask, np.ndarray | np.generic) or bool(np.count_nonzero(mask))


@dataclass(frozen=True, eq=False)
class Observer:
    """The estimate is the model's state, and then a steady load for each reading."""

    reading: np.ndarray  # (1 + names, readings + context): from (1, a state) to normalised values
    first: np.ndarray  # (1 + readings + context, estimate): from (1, those) to a first estimate
    turns: np.ndarray  # (readings,): 1 / (2 pi) for an angle
    gate: np.ndarray  # (readings,): a larger innovation is ignored once, and then starts it anew
    envelope: np.ndarray  # (2, readings): the middle of what it was made for, and its reach
    gains: np.ndarray  # (knots, estimate, readings)


@dataclass(frozen=True, eq=False)
class Entrances:
    """Where a path may be joined. A score is a quadratic form of the features: 1, and then the
    estimate and the context, with the sine and the cosine in the place of each angle."""

    lift: np.ndarray  # (estimate + context, features)
    phases: np.ndarray  # (features,)
    periodic: np.ndarray  # (features,): which are sines
    forms: np.ndarray  # (knots, pairs of features): the squared distance from each knot
    prices: np.ndarray  # (knots,): added for choosing among them
    patience: np.ndarray  # (knots,): the distance within which a knot is not left

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(len(self.phases))

    def features(self, point: Array) -> Array:
        xp, lifted = namespace(point), point @ self.lift + self.phases
        lifted = xp.where(self.periodic, xp.sin(lifted), lifted)
        return lifted[..., self.pairs[0]] * lifted[..., self.pairs[1]]

    def best(self, features: Array, needed: Array) -> Array:
        """The knot to join. In a NumPy batch it is looked for only where it is `needed`."""
        if isinstance(features, np.ndarray) and not needed.all():
            knots = np.zeros(needed.shape, int)
            knots[needed] = self.best(features[needed], needed[needed])
            return knots
        return (features @ self.forms.T + self.prices).argmin(axis=-1)


@dataclass(frozen=True, eq=False)
class Friction:
    """Dry friction, which the linear models leave out, is cancelled by the actions."""

    speeds: np.ndarray  # rows of the estimate
    widths: np.ndarray  # (speeds,): within about this speed it turns over
    actions: np.ndarray  # (speeds, actions)
    pushes: np.ndarray  # (actions, speeds): an action, as a share of each joint's friction

    def cancelling(self, estimate: Array, on_path: Array, push: Array) -> Array:
        """A joint that sticks is helped the way that the feedback would `push` it. The path's own
        friction is in its actions already."""
        xp, speeds = namespace(estimate), self.speeds
        ways = estimate[..., speeds] / self.widths + push @ self.pushes
        return (xp.tanh(ways) - xp.tanh(on_path[..., speeds] / self.widths)) @ self.actions


@dataclass(frozen=True, eq=False)
class Tracker:
    """A path is a run of knots, each of which lasts `stride` steps. Its last knot lasts for ever.

    The memory is: the step, the knot, the phase within it, the trouble, and the predicted estimate.
    The trouble is 1 if the last reading was ignored, and 2 if it lay outside the envelope.
    """

    observer: Observer
    entrances: Entrances
    # For each knot, a quadratic in the phase for: the estimate and the context; the action; and
    # the outputs, which are the change of the estimate and how far each limit will be passed.
    references: np.ndarray  # (knots, rows, 3)
    feedback: np.ndarray  # (knots, actions, estimate + context)
    outputs: np.ndarray  # (knots, outputs, estimate + context + actions)
    pace: np.ndarray  # (knots,): the phase's advance in a step
    turns: np.ndarray  # (estimate + context,)
    last_action: np.ndarray  # rows of the estimate
    rate: np.ndarray  # (actions,): the greatest change in a step
    zero: np.ndarray
    dead_band: np.ndarray
    friction: Friction
    excitation: np.ndarray  # (steps, actions), added to the action; usually no rows

    @property
    def size(self) -> int:
        return 4 + self.observer.first.shape[1]

    @property
    def paths(self) -> int:
        return int(np.sum(self.pace == 0))

    def act(self, memory: Array, state: Array) -> tuple[Array, Array]:
        clock, point = self.observe(memory, state)
        reference, offset = self.offsets(clock, point)
        xp, n = namespace(point), point.shape[-1]
        wanted = reference[..., n : n + len(self.rate)] + xp.matvec(
            xp.asarray(self.feedback)[clock[1]], offset
        )
        return self.apply(clock, point, reference, offset, wanted)

    def gave_up(self, memory: Array) -> Array:
        return memory[..., 3] > 1

    def rounded(self) -> Self:
        """With its largest tables rounded to float32, so that an export holds them exactly in half
        the room. The entrances' forms stay as they are, since their terms cancel."""
        tables = self.observer.gains, self.references, self.feedback, self.outputs
        gains, references, feedback, outputs = (t.astype(np.float32).astype(float) for t in tables)
        observer = replace(self.observer, gains=gains)
        return replace(
            self, observer=observer, references=references, feedback=feedback, outputs=outputs
        )

    def only(self, knots: np.ndarray) -> Self:
        return self._with_knots(lambda ours, _: ours[knots], self)

    def joined(self, other: Self) -> Self:
        """With the paths of another that was made for the same model."""
        return self._with_knots(lambda *tables: np.concatenate(tables), other)

    def _with_knots(self, change: Callable[..., np.ndarray], other: Self) -> Self:
        """`change` gets each table that has a row for each knot: ours, and the other's."""

        def both(ours: Any, theirs: Any, *names: str) -> Any:
            return replace(ours, **{n: change(getattr(ours, n), getattr(theirs, n)) for n in names})

        return replace(
            both(self, other, "references", "feedback", "outputs", "pace"),
            observer=both(self.observer, other.observer, "gains"),
            entrances=both(self.entrances, other.entrances, "forms", "prices", "patience"),
        )

    def placed(self, knots: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Memories that have joined these knots, and know the model's state."""
        memory = np.zeros((len(knots), self.size))
        memory[:, 0], memory[:, 1], memory[:, 4 : 4 + len(state)] = 1, knots, state
        return memory

    def remoteness(self, states: np.ndarray, context: np.ndarray) -> np.ndarray:
        """The squared distance of each of the model's states from the nearest knot."""
        points = np.hstack([states, np.zeros((len(states), len(self.observer.gate))), context])
        return (self.entrances.features(points) @ self.entrances.forms.T).min(axis=1)

    def observe(self, memory: Array, state: Array) -> tuple[Clock, Array]:
        """The clock, and the estimate followed by the context."""
        xp, observer = namespace(state), self.observer
        p, knot, phase = len(observer.gate), memory[..., 1].astype(int), memory[..., 2:3]
        values, estimate = state @ observer.reading[1:] + observer.reading[0], memory[..., 4:]
        errors = _wrapped(values[..., :p] - estimate[..., :p], observer.turns)
        wild, fresh = abs(errors) > observer.gate, memory[..., :1] == 0
        outside = abs(values[..., :p] - observer.envelope[0]) > observer.envelope[1]
        trouble = 0 * phase
        if any_of(wild | outside):
            errors, doubted = xp.where(wild, 0, errors), wild.any(axis=-1, keepdims=True)
            fresh = fresh | (doubted & (memory[..., 3:4] > 0))
            trouble = xp.where(doubted & ~fresh, 1.0, 2.0 * outside.any(axis=-1, keepdims=True))
        estimate = estimate + xp.matvec(xp.asarray(observer.gains)[knot], errors)
        if any_of(fresh):
            estimate = xp.where(fresh, values @ observer.first[1:] + observer.first[0], estimate)
        point = (
            xp.concatenate([estimate, values[..., p:]], axis=-1)
            if values.shape[-1] > p
            else estimate
        )

        entrances, forms = self.entrances, xp.asarray(self.entrances.forms)
        features = entrances.features(point)
        own = xp.vecdot(forms[knot], features)
        if any_of(astray := fresh[..., 0] | (own > xp.asarray(entrances.patience)[knot])):
            best = entrances.best(features, astray)
            moves = astray & (fresh[..., 0] | (2 * xp.vecdot(forms[best], features) < own))
            knot, phase = xp.where(moves, best, knot), xp.where(moves[..., None], 0, phase)
        return (memory[..., :1], knot, phase, trouble), point

    def offsets(self, clock: Clock, point: Array) -> tuple[Array, Array]:
        """The references, and the point's offset from its own."""
        xp, (_, knot, phase, _) = namespace(point), clock
        reference = xp.matvec(
            xp.asarray(self.references)[knot],
            xp.concatenate([phase**0, phase, phase * phase], axis=-1),
        )
        return reference, _wrapped(point - reference[..., : point.shape[-1]], self.turns)

    def apply(
        self, clock: Clock, point: Array, reference: Array, offset: Array, wanted: Array
    ) -> tuple[Array, Array]:
        """The action nearest to the `wanted` one that keeps the limits, and the next memory."""
        xp, n, m, size = namespace(point), point.shape[-1], len(self.rate), self.size - 4
        step, knot, phase, trouble = clock
        if len(self.excitation):
            wanted = (
                wanted
                + xp.asarray(self.excitation)[step[..., 0].astype(int) % len(self.excitation)]
            )
        table, planned, low, high = xp.asarray(self.outputs)[knot], reference[..., n : n + m], -1, 1
        if self._limited:
            last = point[..., self.last_action]
            low, high = xp.maximum(last - self.rate, -1), xp.minimum(last + self.rate, 1)

        def outcome(action: Array) -> tuple[Array, Array]:
            action = xp.minimum(xp.maximum(action, low), high)
            return action, reference[..., n + m :] + xp.matvec(
                table, xp.concatenate([offset, action - planned], axis=-1)
            )

        action, outputs = outcome(wanted)
        if outputs.shape[-1] > size and any_of((excess := outputs[..., size:]) > 0):
            worst = xp.where(excess == excess.max(axis=-1, keepdims=True), xp.maximum(excess, 0), 0)
            action, outputs = outcome(action - xp.vecmat(worst, table[..., size:, n:]))
        phase = phase + xp.asarray(self.pace)[knot][..., None]
        passed = phase > 0.9999
        clock = step + 1, knot[..., None] + passed, phase * ~passed, trouble
        predicted = point[..., :size] + outputs[..., :size]
        memory = xp.concatenate([*clock, predicted], axis=-1)
        if len(self.friction.speeds):
            on_path = reference[..., :size] + reference[..., n + m : n + m + size]
            action = action + self.friction.cancelling(predicted, on_path, action - planned)
        if self._dead:
            action = action + xp.minimum(
                xp.maximum(action - self.zero, -self.dead_band), self.dead_band
            )
        return action, memory

    @cached_property
    def _limited(self) -> bool:
        return bool((self.rate < 2).any())

    @cached_property
    def _dead(self) -> bool:
        return bool(self.dead_band.any())


def _wrapped(values: Array, turns: np.ndarray) -> Array:
    """`turns` is 1 / (2 pi) for an angle, and else 0."""
    return values - 2 * np.pi * namespace(values).rint(values * turns)
