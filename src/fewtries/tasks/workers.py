"""Running a function on many inputs in other processes, any of which may die."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from queue import SimpleQueue
from typing import Any

from fewtries.core import InputError, extra

Outcomes = Iterator[tuple[int, Any]]
"""Each input's index, with its result or its exception, as they finish."""


def local(work: Callable[..., Any], inputs: Sequence[tuple], jobs: int | None) -> Outcomes:
    """On `jobs` processes, by default one for each core. An input whose process dies gets a second
    try. Each process has a pool to itself, so that its death takes no other with it."""
    from loky import ProcessPoolExecutor, cpu_count

    idle, pools = SimpleQueue(), []

    def fresh() -> Any:
        pools.append(ProcessPoolExecutor(1, timeout=60, env={"OPENBLAS_NUM_THREADS": "1"}))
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
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except Exception as error:
                yield futures[future], error
            future.release()
