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
        commands = self._zeros + self._signs * self.per_radian * np.append(angles, grip)
        self._send(np.clip(np.rint(commands), *self.limits).astype(int).tolist(), SHARE * seconds)
        self._wait(seconds)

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

    def _send(self, commands: list[int], seconds: float) -> None:
        group = "".join(
            f"#{n}P{command}" for n, command in zip(self.numbers, commands, strict=True)
        )
        self.port.write(f"{group}T{round(1000 * seconds)}\r".encode())


class Feetech(ServoArm):
    """Feetech's STS bus servos. Commands are encoder steps, 4,096 to a turn."""

    per_radian, middle, limits = 2048 / np.pi, 2048, (0, 4095)
    GOAL, POSITION = 42, 56  # registers; the goal's time and its speed follow it

    def __init__(
        self,
        port: str,
        baud: int = 1_000_000,
        numbers: Sequence[int] = (1, 2, 3, 4, 6),
        zeros: Sequence[float] | None = None,
        signs: Sequence[float] | int = 1,
        grip: tuple[float, float] = (0.5, -0.5),
        go: Go = None,
        wait: Callable[[float], object] = time.sleep,
    ) -> None:
        super().__init__(numbers, zeros, signs, grip, go, wait)
        sdk = extra("scservo_sdk", "servos")
        self.port, self._bus, self._last = sdk.PortHandler(port), sdk.PacketHandler(0), []
        try:
            opened = self.port.setBaudRate(baud)
        except OSError:
            opened = False
        if not opened:
            raise InputError(
                f"The serial port {port} cannot be opened at {baud} baud. Plug the bus in, or "
                "name its port."
            )
        self._last = self._positions()

    def begin(self, angles: np.ndarray, below: int) -> None:
        self._last = self._positions()  # They may have been moved by hand.
        super().begin(angles, below)

    def _positions(self) -> list[int]:
        """Only to set the speed of a move. The learner gets no feedback from the joints."""
        answers = [
            self._bus.read2ByteTxRx(self.port, number, self.POSITION) for number in self.numbers
        ]
        if silent := [
            n for n, (_, failure, _) in zip(self.numbers, answers, strict=True) if failure
        ]:
            raise InputError(
                f"The servos {silent} do not answer. Power them, or give their numbers."
            )
        return [answer[0] for answer in answers]

    def _send(self, commands: list[int], seconds: float) -> None:
        speeds = np.abs(np.subtract(commands, self._last)) / seconds + 30  # 0 means full speed.
        words = np.column_stack([commands, np.zeros(5), speeds]).astype("<u2")
        data = np.column_stack([self.numbers, words.view(np.uint8)]).ravel().tolist()
        if self._bus.syncWriteTxOnly(self.port, self.GOAL, 6, data, len(data)):
            raise InputError("The servos' bus cannot be written to. Check its cable.")
        self._last = commands
