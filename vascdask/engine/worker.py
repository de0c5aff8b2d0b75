"""The supervisor of a private cluster's workers, which takes the place of Dask's nannies.

Its arguments are multiprocessing's start method, and the functions to call before a fork. It reads a `WorkerSpec` from
standard input, and starts that many workers. It replaces those that die, enforces their memory limits, and ends them
all when its standard input closes.
"""

import asyncio
import ctypes
import gc
import logging
import multiprocessing
import os
import pickle
import pkgutil
import platform
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

import psutil

from vascdask.engine.cluster import WorkerSpec
from vascdask.engine.dashboard import LOOPBACK, NO_DASHBOARD_ADDRESS

RESTARTS, RESTART_SECONDS = 5, 600  # more deaths per worker in this time are taken for a lasting fault
WATCH_SECONDS = 0.2  # between checks of the workers
TERMINATE_SHARE = 0.95  # of the memory limit, as for Dask's nanny
# A worker holds no results that it could spill, and pausing frees none of the memory that it keeps for reuse. It would
# therefore stay paused for ever.
NO_SPILL_OR_PAUSE = {f"distributed.worker.memory.{name}": False for name in ("target", "spill", "pause")}


def _preload(functions: list[str]) -> None:
    """Do once what every worker would otherwise do. Nothing here may start a thread, which a fork would lose."""
    gc.disable()  # nothing that is imported becomes garbage
    import distributed  # noqa: F401

    for name in functions:
        pkgutil.resolve_name(name)()
    gc.freeze()
    gc.enable()


def _take_standard_input() -> BinaryIO:
    """On Windows, a process that inherits a pipe cannot start while another waits to read from it."""
    pipe = os.fdopen(os.dup(0), "rb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def _supervise(pipe: BinaryIO) -> None:
    spec: WorkerSpec = pickle.load(pipe)
    listener, starts = threading.Thread(target=os.read, args=(pipe.fileno(), 1), daemon=True), list[float]()
    listener.start()
    while listener.is_alive():
        now, missing = time.monotonic(), spec.count - len(multiprocessing.active_children())
        starts = [then for then in starts if now - then < RESTART_SECONDS] + [now] * missing
        if len(starts) > (1 + RESTARTS) * spec.count:
            break
        for _ in range(missing):
            multiprocessing.Process(target=_run_worker, args=(spec,)).start()
        listener.join(WATCH_SECONDS)
        with suppress(psutil.Error):  # a worker has just died
            _enforce_memory_limit(TERMINATE_SHARE * spec.memory_limit * spec.count)
    for worker in (workers := multiprocessing.active_children()):
        worker.kill()
    for worker in workers:
        worker.join()


def _enforce_memory_limit(total_bytes: float) -> None:
    """Kill the largest worker if together they hold too much. Dask gives its tasks to another, or to its replacement.

    One task can need far more than the rest, so a worker may exceed its own limit by what the others leave unused.
    """
    workers = {worker: psutil.Process(worker.pid) for worker in multiprocessing.active_children()}
    # The resident sizes are quick to read, but each counts the libraries that all the workers share.
    if sum(process.memory_info().rss for process in workers.values()) > total_bytes:
        unshared = {worker: process.memory_full_info().uss for worker, process in workers.items()}
        if sum(unshared.values()) > total_bytes:
            largest = max(unshared, key=unshared.__getitem__)
            largest.kill()
            largest.join()


def _run_worker(spec: WorkerSpec) -> None:
    import dask.config
    from distributed import Worker, WorkerPlugin

    class TrimMemory(WorkerPlugin):
        """After a task that took the worker over its limit, hand back the freed memory that glibc keeps for reuse."""

        def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
            if start == "executing" and psutil.Process().memory_info().rss > spec.memory_limit:
                ctypes.CDLL(None).malloc_trim(0)

    async def serve() -> None:
        async with Worker(
            spec.scheduler_address,
            security=spec.security,
            host=LOOPBACK,
            dashboard_address=NO_DASHBOARD_ADDRESS,
            nthreads=1,
            memory_limit=spec.memory_limit,
            resources=dict(spec.resources),
            plugins=(TrimMemory(),) if platform.libc_ver()[0] == "glibc" else (),
        ) as worker:
            await worker.finished()

    dask.config.set(NO_SPILL_OR_PAUSE | {"distributed.worker.profile.enabled": spec.profile})
    logging.disable(logging.ERROR)
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    asyncio.run(serve())


def _exit_with_supervisor() -> None:
    supervisor = multiprocessing.parent_process()
    assert supervisor
    supervisor.join()
    os._exit(0)


if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    if sys.argv[1] == "fork":  # a spawned worker inherits nothing, and loads what its tasks need
        _preload(sys.argv[2:])
    with suppress(EOFError):
        _supervise(_take_standard_input())
    os._exit(0)  # without tearing down the libraries, which the caller would wait for
