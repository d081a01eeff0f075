"""Speed and memory on one core: python -m benchmarks.timing [--reference FOLDER --python PYTHON].

Every figure comes from a fresh process, pinned to the core that this one began on (Linux).
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import tyro

ROOT = Path(__file__).parents[1]
SCRIPT = ["test_mcpilco_cartpole_rbf_ker.py", "-seed", "1"]


def process(*command: str | Path, cache: Path, cwd: Path = ROOT) -> tuple[float, float, str]:
    """A command's seconds, its peak memory in GB, and its output."""
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(cache), "MPLBACKEND": "agg"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    began = perf_counter()
    with subprocess.Popen(command, cwd=cwd, env=environment, **pipes) as child:
        output, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    if status:
        sys.exit(output)
    return perf_counter() - began, usage.ru_maxrss / 1e6, output.strip()


def main(reference: Path | None = None, python: Path = Path(sys.executable)) -> None:
    """Time fewtries, and then the reference code if its folder is given.

    Args:
        reference: A working copy of merlresearch/MC-PILCO. Its script takes about 40 minutes.
        python: An interpreter that can run it.
    """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with TemporaryDirectory() as name:
        scratch, colds = Path(name), []
        learn = [sys.executable, "-m", "fewtries", "learn", "cartpole", "--trials", "5", "--out"]
        for repeat in range(3):
            colds.append(process(*learn, scratch / f"run{repeat}", cache=scratch / str(repeat)))
        cold, warm = (
            median(c[0] for c in colds),
            process(*learn, scratch / "w", cache=scratch / "0"),
        )
        print(
            f"fewtries learn cartpole: {cold:.2f} s cold, {warm[0]:.2f} s warm, {colds[0][1]:.2f} GB"
        )
        seconds = process(sys.executable, "-m", "fewtries", "--help", cache=scratch)[0]
        print(f"fewtries --help: {seconds:.2f} s")

        def probe(*arguments: str) -> float:
            command = [sys.executable, "-m", "benchmarks.probes", *arguments]
            _, memory, output = process(*command, cache=scratch / "0")
            seconds = float(output.split()[-1])
            print(f"{' '.join(arguments)}: {seconds * 1000:.4g} ms, {memory:.2f} GB", flush=True)
            return seconds

        for transitions in (60, 300, 600, 3000, 6000, 60_000, 100_000):
            probe("update", str(transitions))
        probe("call")
        probe("predict")
        steps = {precision: probe("step", precision) for precision in ("float32", "float64")}
        if reference:
            seconds, memory, output = process(python, *SCRIPT, cache=scratch, cwd=reference)
            # Its log gives the time of each 100 steps. The first search, on 60 points, is fastest.
            first_search = output.split("REINFORCE THE POLICY")[1]
            step = median(map(float, re.findall(r"time elapsed: +(\S+)", first_search)[1:])) / 100
            print(f"reference: {seconds:.0f} s ({seconds / cold:.0f}x), {memory:.2f} GB")
            ratios = ", ".join(f"{step / ours:.1f}x {name}" for name, ours in steps.items())
            print(f"reference step: {step * 1000:.0f} ms ({ratios})")


if __name__ == "__main__":
    tyro.cli(main)
