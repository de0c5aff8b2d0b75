"""A worker of the private cluster. It reads the scheduler's address and certificate from standard input."""

import asyncio
import gc
import logging
import os
import pickle
import sys
import threading

from vascdask.engine.cluster import LOOPBACK


def _exit_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


async def _serve() -> None:
    gc.disable()  # nothing that is imported becomes garbage
    from distributed import Worker

    import vascdask.engine.tasks  # noqa: F401  (imported while the scheduler starts)

    gc.freeze()
    gc.enable()
    try:
        address, security = pickle.load(sys.stdin.buffer)
    except EOFError:
        return
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    options = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "http_prefix": "/", "memory_limit": 0}
    async with Worker(address, security=security, nthreads=1, dashboard=False, **options) as worker:  # type: ignore[arg-type]
        await worker.finished()


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    asyncio.run(_serve())
