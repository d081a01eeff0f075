import signal

import pytest

from fewtries import interrupts
from fewtries.drivers import runner, watchdog


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when the runner sleeps, or a test says so."""
    now = [0.0]
    for module in (runner, watchdog):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    monkeypatch.setattr(runner, "sleep", lambda s: now.__setitem__(0, now[0] + max(s, 1e-4)))
    return now


@pytest.fixture
def handlers():
    """As in a new program: a shell's background job ignores some signals."""
    names = [name for name in interrupts.STOPPING + interrupts.FATAL if hasattr(signal, name)]
    numbers = [getattr(signal, name) for name in names]
    usual = {number: signal.signal(number, signal.SIG_DFL) for number in numbers}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    for number, handler in usual.items():
        signal.signal(number, handler)
