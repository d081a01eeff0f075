"""`fewtries check` on real recordings: python -m benchmarks.recordings DATA.

DATA holds the folders pendulum, pendubot, qube and table_tennis. docs/benchmarks.md names sources.
"""

import sys
from pathlib import Path

from fewtries.cli import main

TASKS = Path(__file__).parents[1] / "examples/recordings"
CHECKS = [
    ("pendulum", "pendulum/*.csv", "--seconds 1 --first 5"),
    ("pendubot", "pendubot/*.csv", "--seconds 0.15"),
    ("pendubot", "pendubot/mcpilco*.csv", "--seconds 0.15"),
    ("qube", "qube/*.csv", "--seconds 0.2"),
    ("table-tennis", "table_tennis/*.csv", "--seconds 0.1 --train 10 --first 1"),
    ("table-tennis", "table_tennis/*.csv", "--seconds 0.2 --train 10 --first 1"),
]

if __name__ == "__main__":
    for name, pattern, options in CHECKS:
        logs = sorted(map(str, Path(sys.argv[1]).glob(pattern)))
        main(["check", str(TASKS / f"{name}.toml"), *logs, *options.split()])
