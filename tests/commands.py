"""The command line, as a user runs it."""

import subprocess
import sys

from benchmarks.learning import EXAMPLES

COMMAND, HEATER = [sys.executable, "-m", "fewtries"], EXAMPLES / "heater.toml"


def fewtries(*arguments, status=0, cwd=None):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
