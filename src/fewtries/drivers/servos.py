"""Hobby arms on a serial port: a base, a shoulder, an elbow, a wrist and a gripper."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from fewtries.core import InputError, Space, extra
from fewtries.drivers.consent import Go, permit

SERVOS = Space(["base", "shoulder", "elbow", "wrist", "gripper"])
HOMING, GRIPPING, SHARE = 2.0, 0.6, 0.6  # seconds; seconds; how much of a step a move takes


class ServoArm(ABC):
    """An arm for `tasks.stack.Stacking`.

    For each of the five servos: its `number`; the command at which its angle is zero; and its sign,
    -1 if a greater command lowers the angle. `grip` is the gripper's angle when open and when shut.
    """

    per_radian: float
    middle: int
    limits: tuple[int, int]

    def __init__(
        self,
        numbers: Sequence[int],
        zeros: Sequence[float] | None,
        signs: Sequence[float] | int,
        grip: tuple[float, float],
        go: Go,
        wait: Callable[[float], object],
    ) -> None:
        self.numbers = SERVOS.vector(numbers, "numbers").astype(int).tolist()
        self._zeros = SERVOS.vector(self.middle if zeros is None else zeros, "zeros")
        self._signs = SERVOS.vector(signs, "signs")
        self._grip = grip
        self._go = go
        self._wait = wait

    def begin(self, angles: np.ndarray, below: int) -> None:
        permit(self._go, "The arm will move to its start.")
        self._wake(self._commands(angles, self._grip[0]))
        self._command(angles, self._grip[0], HOMING)
        permit(
            self._go,
            f"Set up a tower of {below}, and hold the next block between the fingers. They will "
            "close, and the trial will run.",
        )
        self._command(angles, self._grip[1], GRIPPING)

    def move(self, angles: np.ndarray, seconds: float) -> None:
        self._command(angles, self._grip[1], seconds)

    def release(self) -> None:
        self._command(self._angles, self._grip[0], GRIPPING)

    def _command(self, angles: np.ndarray, grip: float, seconds: float) -> None:
        self._angles = angles
        self._send(self._commands(angles, grip), SHARE * seconds)
        self._wait(seconds)

    def _commands(self, angles: np.ndarray, grip: float) -> list[int]:
        commands = self._zeros + self._signs * self.per_radian * np.append(angles, grip)
        if not np.isfinite(commands).all():
            raise InputError(f"The arm's angles must be finite; got {angles}.")
        return np.clip(np.rint(commands), *self.limits).astype(int).tolist()

    @abstractmethod
    def _wake(self, first: list[int]) -> None:
        """Make the servos ready for a timed move to `first`, as after power-on they are not."""

    @abstractmethod
    def _send(self, commands: list[int], seconds: float) -> None:
        """Start a move that takes about that long."""


class SSC32(ServoArm):
    """Lynxmotion's SSC-32. Commands are pulse widths in microseconds, 1,000 to a quarter turn.

    The board cannot slow a servo's first move after power-on, so that one is at full speed.
    """

    per_radian, middle, limits = 2000 / np.pi, 1500, (500, 2500)

    def __init__(
        self,
        port: str,
        baud: int = 9600,
        numbers: Sequence[int] = (0, 1, 2, 3, 4),
        zeros: Sequence[float] | None = None,
        signs: Sequence[float] | int = 1,
        grip: tuple[float, float] = (0.5, -0.5),
        go: Go = None,
        wait: Callable[[float], object] = time.sleep,
    ) -> None:
        super().__init__(numbers, zeros, signs, grip, go, wait)
        try:
            self.port = extra("serial", "servos").Serial(port, baud, timeout=0.5, write_timeout=1)
        except OSError:
            raise InputError(
                f"The serial port {port} cannot be opened. Plug the board in, or name its port."
            ) from None
        self.port.write(b"Q\r")  # It answers whether a move is under way.
        if self.port.read(1) not in (b".", b"+"):
            raise InputError(
                f"No SSC-32 answers on {port} at {baud} baud. Switch it on, or give its rate."
            )

    def _wake(self, first: list[int]) -> None:
        """The board ignores times until a servo has had an untimed move. For one that has a pulse
        already, that move is to where it is."""
        self.port.reset_input_buffer()
        self.port.write(" ".join(f"QP{n}" for n in self.numbers).encode() + b"\r")
        pulses = [10 * tens for tens in self.port.read(len(first)).ljust(len(first), b"\0")]
        low, high = self.limits
        self._group([p if low <= p <= high else f for p, f in zip(pulses, first, strict=True)])

    def _send(self, commands: list[int], seconds: float) -> None:
        self._group(commands, f"T{round(1000 * seconds)}")

    def _group(self, commands: list[int], timing: str = "") -> None:
        moves = (f"#{n}P{command}" for n, command in zip(self.numbers, commands, strict=True))
        self.port.write(f"{''.join(moves)}{timing}\r".encode())
