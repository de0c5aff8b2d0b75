"""Where tasks run: in this process, on worker processes that we start, or on someone else's Dask cluster."""

import logging
import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from vascdask.engine.frames import guard_current_frames
from vascdask.errors import VascdaskError

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 15
COUNT_SECONDS = 1  # between counts of a cluster's workers
LOST = "lost the scheduler; repeat the command to resume"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"], "1")
# Each task needs the same few large arrays, and fresh pages cost as much as filling them: glibc is to keep and reuse.
# Huge pages gain nothing here, and a virtual machine can take five times as long to provide them.
KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "NUMPY_MADVISE_HUGEPAGE": "0",
}
NO_PROFILER = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}  # it would interrupt tasks 100 times a second

_waiting: list[subprocess.Popen] = []  # parents of workers, started ahead of need

guard_current_frames()  # in the client, and in any worker that is sent a task


class ClusterFault(VascdaskError):
    """The scheduler or the workers failed. The same work may succeed another time."""


@dataclass(frozen=True)
class Workers:
    executor: Executor
    slots: Callable[[], int]  # how many tasks can run at once, just now
    client: "Client | None" = None

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future:
        if self.client and self.client.status != "running":
            raise ClusterFault(LOST)
        return self.executor.submit(task, *arguments)

    def result(self, future: Future, stage: str) -> Any:
        try:
            return future.result()
        except CancelledError:
            raise ClusterFault(LOST) from None
        except ModuleNotFoundError as error:
            raise VascdaskError(f"a worker lacks {error.name}; install the same vascdask on every worker") from error
        except Exception as error:
            if type(error).__name__ == "KilledWorker" or isinstance(error, MemoryError):
                raise ClusterFault(f"workers keep dying during {stage}; if memory ran out, lower --chunk") from error
            raise


def callers_client() -> "Client | None":
    """The Dask client that the calling program has open."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


@contextmanager
def in_this_process(threads: int) -> Iterator[Workers]:
    with ThreadPoolExecutor(threads) as pool:
        yield Workers(pool, lambda: threads)


@contextmanager
def on_scheduler(scheduler: "str | Client | Workers") -> Iterator[Workers]:
    """Use a cluster through its address, or through a client or workers that stay open for many runs."""
    if isinstance(scheduler, Workers):
        yield scheduler
        return
    from distributed import Client

    with ExitStack() as stack:
        if isinstance(scheduler, str):
            try:
                client = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise ClusterFault(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
        else:
            client = scheduler
        asked, threads = -math.inf, 1

        def slots() -> int:
            nonlocal asked, threads
            if time.monotonic() - asked > COUNT_SECONDS:
                if client.status != "running":
                    raise ClusterFault(LOST)
                try:
                    asked, before, threads = time.monotonic(), threads, sum(client.nthreads().values())
                except OSError as error:
                    raise ClusterFault(LOST) from error
                if before and not threads:
                    logging.getLogger("vascdask").warning("waiting for a worker to join the cluster")
            return max(threads, 1)

        yield Workers(client.get_executor(pure=False), slots, client)


@contextmanager
def head_start() -> Iterator[None]:
    """Have the next `on_this_machine` import its workers' libraries from now on, while the caller imports its own."""
    _waiting.append(_spawn())
    try:
        yield
    finally:
        while _waiting:
            _waiting[-1].kill()
            _waiting.pop().communicate()


@contextmanager
def on_this_machine(count: int) -> Iterator[Workers]:
    """A private cluster: on loopback, and behind a throwaway certificate, as other users share the loopback.

    The workers' parent is a fresh interpreter, so the caller's script needs no `__main__` guard. It ends them when its
    standard input closes, so none outlives us however we end.
    """
    parent = _waiting.pop() if _waiting else _spawn()
    try:
        from distributed import Client, LocalCluster

        from vascdask.engine.tls import Security

        security = Security.temporary()
        cluster = LocalCluster(
            n_workers=0,
            host=LOOPBACK,
            protocol="tls://",
            security=security,
            dashboard_address=f"{LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
            scheduler_kwargs={"dashboard": False},
        )

        def invite() -> None:
            assert parent.stdin
            pickle.dump((cluster.scheduler_address, security, count), parent.stdin)

        def slots() -> int:
            nonlocal parent
            if parent.poll() is not None:
                parent.communicate()
                parent = _spawn()  # for the next run on this cluster
                invite()
                raise ClusterFault("worker processes keep dying; if memory ran out, lower --chunk")
            return count

        with cluster, ExitStack() as stack:
            invite()
            client = stack.enter_context(Client(cluster, set_as_default=False))
            stack.callback(lambda: parent.communicate())  # before the scheduler would wait for its workers
            yield Workers(client.get_executor(pure=False), slots, client)
    finally:
        parent.kill()
        parent.wait()


def _spawn() -> subprocess.Popen:
    # Its own session keeps Ctrl-C from it. The path lets it import whatever the caller's arrays are made of.
    environment = (
        KEEP_MEMORY | NO_PROFILER | os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    )
    command = [sys.executable, "-P", "-m", "vascdask.engine.worker"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, env=environment, start_new_session=True)
