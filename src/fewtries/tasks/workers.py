"""Running a function on many inputs in other processes, any of which may die."""

import logging
import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from multiprocessing import Pipe
from queue import SimpleQueue
from threading import Thread
from time import monotonic, sleep
from typing import Any

from fewtries.core import InputError, extra

logger = logging.getLogger("fewtries.runs")

PATIENCE = 20
"""How many seconds a cluster may be without workers."""

Outcomes = Generator[tuple[int, Any], None, None]
"""Each input's index, with its result or its exception, as they finish."""


def local(work: Callable[..., Any], inputs: Sequence[tuple], jobs: int | None) -> Outcomes:
    """On `jobs` processes, by default one for each core. An input whose process dies gets a second
    try. Each process has a pool to itself, so that its death takes no other with it."""
    from loky import ProcessPoolExecutor, cpu_count

    idle, pools, (watched, held) = SimpleQueue(), [], Pipe(duplex=False)
    options = {"initializer": _end_with, "initargs": (watched,)}

    def fresh() -> Any:
        pools.append(
            ProcessPoolExecutor(1, timeout=60, env={"OPENBLAS_NUM_THREADS": "1"}, **options)
        )
        return pools[-1]

    def attempt(arguments: tuple, again: bool = True) -> Any:
        pool = idle.get()
        try:
            return pool.submit(work, *arguments).result()
        except BrokenExecutor:
            pool = fresh()
            if not again:
                raise
        finally:
            idle.put(pool)
        return attempt(arguments, again=False)

    jobs = min(jobs or cpu_count(), len(inputs)) or 1
    threads = ThreadPoolExecutor(jobs)
    try:
        for _ in range(jobs):
            idle.put(fresh())
        futures = {threads.submit(attempt, arguments): i for i, arguments in enumerate(inputs)}
        for future in as_completed(futures):
            yield futures[future], future.exception() or future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)
        held.close()


def _end_with(pipe: Any) -> None:
    """End this process once the pipe's other end is closed, as it is when its holder dies."""

    def watch() -> None:
        try:
            pipe.poll(None)
        finally:
            os._exit(1)

    Thread(target=watch, daemon=True).start()


def remote(work: Callable[..., Any], inputs: Sequence[tuple], scheduler: str) -> Outcomes:
    """On a Dask cluster, which itself reruns the work of a worker that dies."""
    distributed = extra("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, timeout=5, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, and "
            f"workers with `dask worker ADDRESS --nthreads 1`."
        ) from None
    with client:
        futures = {client.submit(work, *given, pure=False): i for i, given in enumerate(inputs)}
        deadline = None
        while futures:
            if client.nthreads():
                deadline = None
            elif deadline is None:
                logger.warning("%s has no workers. Waiting %g s for one.", scheduler, PATIENCE)
                deadline = monotonic() + PATIENCE
            elif monotonic() > deadline:
                raise InputError(
                    f"The Dask scheduler at {scheduler} has no workers. Start some with `dask "
                    f"worker {scheduler} --nthreads 1`, and run the sweep again: it resumes."
                )
            sleep(0.2)
            for future in [future for future in futures if future.done()]:
                try:
                    outcome = future.result()
                except Exception as error:
                    outcome = error
                yield futures.pop(future), outcome
                future.release()
