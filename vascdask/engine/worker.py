"""The parent of the private cluster's workers. It imports the libraries once, and keeps so many workers running.

It reads the scheduler's address, its certificate and the count from standard input, and ends when that closes.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from vascdask.engine.cluster import LOOPBACK

RESTARTS, RESTART_SECONDS = 5, 600  # more deaths per worker in this time are taken for a lasting fault
WATCH_SECONDS = 0.2  # between looks for a dead worker
PRELOADED = ("distributed", "dask.array", "ortools.sat.python.cp_model", "vascdask.pipeline.tasks")
START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # elsewhere, the system's libraries do not survive a fork


def _preload() -> None:
    """What every worker would otherwise do for itself. Nothing here may start a thread, which a fork would lose."""
    gc.disable()  # nothing that is imported becomes garbage
    for module in PRELOADED:
        import_module(module)
    from vascdask.pipeline.compilation import load_kernels

    load_kernels()
    gc.freeze()
    gc.enable()


def _keep_running(address: str, security: Any, count: int) -> None:
    listener, starts = threading.Thread(target=os.read, args=(0, 1), daemon=True), list[float]()
    listener.start()
    while listener.is_alive():
        now, missing = time.monotonic(), count - len(multiprocessing.active_children())
        starts = [then for then in starts if now - then < RESTART_SECONDS] + [now] * missing
        if len(starts) > (1 + RESTARTS) * count:
            break
        for _ in range(missing):
            multiprocessing.Process(target=_work, args=(address, security)).start()
        listener.join(WATCH_SECONDS)
    for worker in (workers := multiprocessing.active_children()):
        worker.kill()
    for worker in workers:
        worker.join()


def _work(address: str, security: Any) -> None:
    from distributed import Worker

    async def serve() -> None:
        options = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "http_prefix": "/", "memory_limit": 0}
        async with Worker(address, security=security, nthreads=1, dashboard=False, **options) as worker:  # type: ignore[arg-type]
            await worker.finished()

    logging.disable(logging.ERROR)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    asyncio.run(serve())


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)


if __name__ == "__main__":
    multiprocessing.set_start_method(START_METHOD)
    _preload()
    with suppress(EOFError):
        _keep_running(*pickle.load(sys.stdin.buffer))
    os._exit(0)  # without tearing down the libraries, which the caller would wait for
