"""Feetech's STS bus servos, as in the SO-100 and SO-101 arms."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fewtries.core import InputError, extra
from fewtries.drivers.consent import Go
from fewtries.drivers.servos import ServoArm

logger = logging.getLogger("fewtries")


class Register(NamedTuple):
    address: int
    size: int


MAX_TORQUE, MAX_CURRENT, OVERLOAD_TORQUE = Register(16, 2), Register(28, 2), Register(36, 1)
PHASE, MODE, TORQUE, LOCK = Register(18, 1), Register(33, 1), Register(40, 1), Register(55, 1)
GOAL, POSITION = Register(42, 6), Register(56, 2)  # A goal is a position, a time and a speed.

GRIPPER = {MAX_TORQUE: 500, MAX_CURRENT: 250, OVERLOAD_TORQUE: 25}
"""LeRobot's limits for a gripper, which stalls on what it holds and would else burn out."""

SIGN, MANY_TURNS, OVERLOAD = 1 << 15, 1 << 4, 1 << 5  # bits of a position, the phase, the status
FAULTS = {1: "a wrong voltage", 2: "an angle error", 4: "overheating", 8: "too much current"}
FAULTS[OVERLOAD] = "an overload"


class Feetech(ServoArm):
    """Commands are encoder steps, 4,096 to a turn. Those of the servos `held` that are on the bus
    keep their positions: an SO-101's fifth rolls its wrist, and would hang loose."""

    per_radian, middle, limits = 2048 / np.pi, 2048, (0, 4095)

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
        held: Sequence[int] = (5,),
    ) -> None:
        super().__init__(numbers, zeros, signs, grip, go, wait)
        sdk = extra("scservo_sdk", "servos")
        self.port, self._bus = sdk.PortHandler(port), sdk.PacketHandler(0)
        try:
            opened = self.port.setBaudRate(baud)
        except OSError:
            opened = False
        if not opened:
            raise InputError(
                f"The serial port {port} cannot be opened at {baud} baud. Plug the bus in, or "
                "name its port."
            )
        self._warned = False
        self._held = [n for n in held if n not in self.numbers and self._ask(n, POSITION)]
        self._last = [self._position(number) for number in self.numbers]

    def _wake(self, first: list[int]) -> None:
        self.port.is_using = False  # Ctrl-C within a packet leaves the port marked as busy.
        for number in [*self.numbers, *self._held]:
            self._configure(number)
            # It may have been moved by hand, and with its torque on would jump to its old goal.
            self._goals([number], [self._position(number)], [0])
            self._write(number, TORQUE, 1)
        self._last = [self._position(number) for number in self.numbers]

    def _configure(self, number: int) -> None:
        """Position mode, with readings within one turn. A servo stores these, and takes them only
        while it is limp, so one that has them is left alone."""
        wanted = {MODE: 0, PHASE: self._read(number, PHASE) & ~MANY_TURNS}
        if number == self.numbers[-1]:
            for register, most in GRIPPER.items():
                wanted[register] = min(self._read(number, register) or most, most)
        if changes := {r: value for r, value in wanted.items() if self._read(number, r) != value}:
            for register, value in [(TORQUE, 0), (LOCK, 0), *changes.items(), (LOCK, 1)]:
                self._write(number, register, value)

    def _command(self, angles: np.ndarray, grip: float, seconds: float) -> None:
        super()._command(angles, grip, seconds)
        for number in [*self.numbers, *self._held]:
            self._position(number)  # Its answer tells of any fault.

    def _send(self, commands: list[int], seconds: float) -> None:
        speeds = np.abs(np.subtract(commands, self._last)) / seconds + 30  # 0 means full speed.
        self._goals(self.numbers, commands, speeds)
        self._last = commands

    def _goals(
        self, numbers: list[int], positions: list[int], speeds: Sequence | np.ndarray
    ) -> None:
        places = [abs(position) | SIGN * (position < 0) for position in positions]
        words = np.column_stack([places, np.zeros(len(numbers)), np.minimum(speeds, SIGN - 1)])
        data = np.column_stack([numbers, words.astype("<u2").view(np.uint8)]).ravel().tolist()
        if self._bus.syncWriteTxOnly(self.port, *GOAL, data, len(data)):
            raise InputError("The servos' bus cannot be written to. Check its cable.")

    def _position(self, number: int) -> int:
        """Only to set the speed of a move. The learner gets no feedback from the joints."""
        word = self._read(number, POSITION)
        return SIGN - word if word & SIGN else word

    def _ask(self, number: int, register: Register) -> tuple[int, int] | None:
        """A register's value and the servo's status, if it answers at one of three attempts."""
        for _ in range(3):
            data, failure, status = self._bus.readTxRx(self.port, number, *register)
            if not failure:
                return int.from_bytes(bytes(data), "little"), status
        return None

    def _read(self, number: int, register: Register) -> int:
        if not (answer := self._ask(number, register)):
            raise InputError(
                f"Servo {number} does not answer. Power it, or give the right numbers."
            )
        value, status = answer
        if status == OVERLOAD and number == self.numbers[-1]:
            if not self._warned:
                logger.warning("The gripper is overloaded and grips less. Shut it less, by grip.")
            self._warned = True
        elif status:
            faults = " and ".join(FAULTS[bit] for bit in FAULTS if status & bit) or "a fault"
            raise InputError(
                f"Servo {number} reports {faults}. Free the arm, check its supply and let it cool."
            )
        return value

    def _write(self, number: int, register: Register, value: int) -> None:
        data = list(value.to_bytes(register.size, "little"))
        if self._bus.writeTxRx(self.port, number, *register, data)[0]:
            raise InputError(f"Servo {number} did not take a setting. Check its cable.")
