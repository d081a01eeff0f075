"""All that the command line draws. Progress goes to standard error, results to standard output."""

import json
import logging
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from math import isnan
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from fewtries.learning import Forecast, Record


class _Warnings(logging.Handler):
    def __init__(self, console: Any) -> None:
        super().__init__(logging.WARNING)
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(record.getMessage(), style="yellow")


class Display(ExitStack):
    def __init__(self, as_json: bool) -> None:
        from rich.console import Console

        super().__init__()
        self._json, self._stdout, self._began = as_json, sys.stdout, perf_counter()
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._summary = ""

    def __enter__(self) -> Self:
        logging.getLogger("fewtries").addHandler(logging.NullHandler())  # The table says it all.
        runs, handler = logging.getLogger("fewtries.runs"), _Warnings(self._console)
        runs.addHandler(handler)
        self.callback(runs.removeHandler, handler)
        self.callback(lambda: self._summary and print(self._summary, file=self._stdout))
        self.enter_context(redirect_stdout(sys.stderr))  # A user's system may print.
        self.enter_context(self._console.status("Working"))
        return self

    def trials(self, records: Sequence[tuple[str, "Record"]]) -> None:
        self._console.print("trial  predicted cost  real cost  seconds", style="bold")
        for stage, record in records:
            self.trial(stage, record)

    def trial(self, stage: str, record: "Record") -> None:
        predicted = "exploring" if record.number == 1 else "-"
        if record.predicted_cost is not None:
            predicted = f"{record.predicted_cost:#.3g}"
        cost = "-" if isnan(record.cost) else f"{record.cost:#.3g}"
        row = f"{record.number:5}  {predicted:>14}  {cost:>9}  {self._seconds():7.1f}"
        self._console.print(
            "  ".join(filter(None, [row, stage, *record.notes])),
            style="yellow" if record.notes else None,
        )

    def risk(self, forecast: "Forecast") -> None:
        words = f"next: {forecast.risk:.1%} risk of passing a limit or hitting an obstacle"
        self._console.print(words, style="yellow" if forecast.risk else None)

    def seed(self, seed: int, rates: Sequence[float]) -> None:
        self._console.print(f"seed {seed}, success by trial:", *[f"{r:4.0%}" for r in rates])

    def result(self, data: Mapping[str, Any], words: str) -> None:
        """Printed once the progress display has gone."""
        strict = json.loads(json.dumps(data), parse_constant=lambda _: None)  # JSON has no NaN.
        self._summary = json.dumps(strict) if self._json else words

    def _seconds(self) -> float:
        return perf_counter() - self._began
