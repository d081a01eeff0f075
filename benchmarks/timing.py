"""Speed and memory on one core: python -m benchmarks.timing --help.

Every figure comes from a fresh process, pinned to one core (Linux).
"""

import os
import re
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import tyro

ROOT = Path(__file__).parents[1]
SCRIPT = ["test_mcpilco_cartpole_rbf_ker.py", "-seed", "1"]


def process(
    *command: str | Path, cache: Path, cwd: Path = ROOT, until: str | None = None
) -> tuple[float, float, str]:
    """A command's seconds, peak memory in GB and output. It is stopped when it prints `until`."""
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(cache), "MPLBACKEND": "agg"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    began = perf_counter()
    with subprocess.Popen(command, cwd=cwd, env=environment, **pipes) as child:
        output = "".join(takewhile(lambda line: line.strip() != until, child.stdout))
        if until:
            os.kill(child.pid, signal.SIGTERM)
        _, status, usage = os.wait4(child.pid, 0)
    if status and not (until and os.WIFSIGNALED(status)):
        sys.exit(output)
    return perf_counter() - began, usage.ru_maxrss / 1e6, output


def main(
    reference: Path | None = None,
    reference_python: Path = Path(sys.executable),
    whole: bool = True,
    pilco: Path | None = None,
    pilco_python: Path = Path(sys.executable),
) -> None:
    """Time fewtries, and then each peer whose folder is given.

    Args:
        reference: A working copy of merlresearch/MC-PILCO.
        reference_python: An interpreter that can run it.
        whole: Run its whole script, about 40 minutes, and not only 500 gradient steps.
        pilco: A copy of nrontsis/PILCO.
        pilco_python: An interpreter that can run it.
    """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with TemporaryDirectory() as name:
        scratch, ours = Path(name), [sys.executable, "-m", "fewtries"]
        learn = [*ours, "learn", "cartpole", "--trials", "5", "--out"]
        colds = [process(*learn, scratch / f"run{i}", cache=scratch / str(i)) for i in range(3)]
        cold, cache = median(seconds for seconds, _, _ in colds), scratch / "0"
        print(f"fewtries learn, cold: {cold:.2f} s, {colds[0][1]:.2f} GB")
        print(f"fewtries learn, warm: {process(*learn, scratch / 'run', cache=cache)[0]:.2f} s")
        print(f"fewtries test: {process(*ours, 'test', scratch / 'run', cache=cache)[0]:.2f} s")
        print(f"fewtries --help: {process(*ours, '--help', cache=cache)[0]:.2f} s")

        def probe(*arguments: str) -> float:
            command = [sys.executable, "-m", "benchmarks.probes", *arguments]
            _, memory, output = process(*command, cache=scratch / "probes")
            seconds = float(output.split()[-1])
            print(f"{' '.join(arguments)}: {seconds * 1000:.4g} ms, {memory:.2f} GB", flush=True)
            return seconds

        for transitions in (60, 300, 600, 3000, 6000, 60_000, 100_000):
            probe("update", str(transitions))
        probe("call")
        probe("predict")
        steps = {precision: probe("step", precision) for precision in ("float32", "float64")}
        if reference:
            # It prints the time of each 100 steps. Its first search, on 60 points, is its fastest.
            stop = None if whole else "Optimization step:  600"
            seconds, memory, output = process(
                reference_python, "-u", *SCRIPT, cache=cache, cwd=reference, until=stop
            )
            step = median(map(float, re.findall(r"time elapsed: +(\S+)", output)[1:6])) / 100
            ratios = ", ".join(f"{step / each:.1f}x {name}" for name, each in steps.items())
            print(f"reference step: {step * 1000:.0f} ms ({ratios})")
            if whole:
                print(f"reference script: {seconds:.0f} s ({seconds / cold:.0f}x), {memory:.2f} GB")
        for points in ("120", "300"):
            matched = probe("moments", points)
            if pilco:
                script = ROOT / "benchmarks/peer_moments.py"
                output = process(pilco_python, script, pilco, points, cache=cache)[2]
                times = map(float, output.split()[-2:])
                for how, peer in zip(("as shipped", "factorised once"), times, strict=True):
                    print(f"peer, {how}: {peer * 1000:.0f} ms ({peer / matched:.1f}x)")


if __name__ == "__main__":
    tyro.cli(main)
