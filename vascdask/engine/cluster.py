"""Where tasks run: in this process, on worker processes that we start, or on someone else's Dask cluster."""

import logging
import math
import os
import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from vascdask.engine.dashboard import LOOPBACK, Dashboard, log_link, scheduler_options
from vascdask.engine.frames import guard_current_frames
from vascdask.engine.machine import worker_memory_limit
from vascdask.errors import VascdaskError

if TYPE_CHECKING:
    from distributed import Client
    from distributed import Future as DaskFuture

Resources = Mapping[str, float]  # Dask's abstract resources, such as {"GPU": 1}
Preload = Callable[[], None]  # a function at the top level of a module, which another process can import

CONNECT_SECONDS = 15
COUNT_SECONDS = 1  # between counts of a cluster's workers
START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # elsewhere, the system's libraries do not survive a fork
SCHEDULER_LOST = "lost the scheduler; repeat the command to resume"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"], "1")
# Each task needs the same few large arrays, and new pages cost as much as filling them, so glibc is told to keep freed
# memory for reuse. Huge pages gain nothing here, and a virtual machine can take five times as long to provide them.
KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "NUMPY_MADVISE_HUGEPAGE": "0",
}

log = logging.getLogger("vascdask")
_early_supervisors: list[subprocess.Popen] = []  # started by `head_start`, and not yet used

guard_current_frames()  # in the client, and in any worker that is sent a task


class ClusterFault(VascdaskError):
    """The scheduler or the workers failed. The same work may succeed another time."""


@dataclass(frozen=True)
class Workers:
    """Threads of this process or, if there is a `client`, the workers of a Dask cluster."""

    executor: Executor
    slots: Callable[[], int]  # how many tasks can run at once just now; raises ClusterFault if the cluster has failed
    client: "Client | None" = None
    resources: Resources | None = None  # of each worker, if we started them
    planned: Sequence[tuple[int, int]] = ()  # the bytes and threads of each worker, if they are started only on demand

    def submit(
        self, stage: str, task: Callable[..., Any], *arguments: Any, resources: Resources | None = None
    ) -> Future:
        """Start a task. Dask shows it under the name `stage`, which must be one word. Threads ignore `resources`."""
        return self.submit_all(stage, task, [arguments], resources)[0]

    def submit_all(
        self, stage: str, task: Callable[..., Any], calls: Sequence[tuple], resources: Resources | None = None
    ) -> list[Future]:
        """Start a task for each tuple of arguments. The scheduler gets them in one message, and need not open them."""
        if not self.client:
            return [self.executor.submit(task, *arguments) for arguments in calls]
        if self.client.status != "running":
            raise ClusterFault(SCHEDULER_LOST)
        from distributed.protocol.pickle import dumps

        pickled, keys = [dumps((task, arguments)) for arguments in calls], [f"{stage}-{uuid4().hex}" for _ in calls]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # arguments are sent once, to one task
            futures = self.client.map(_call_pickled, pickled, key=keys, pure=False, resources=dict(resources or {}))
        return [_as_local_future(future) for future in futures]

    def result(self, future: Future, stage: str) -> Any:
        try:
            return future.result()
        except CancelledError:
            raise ClusterFault(SCHEDULER_LOST) from None
        except ModuleNotFoundError as error:
            raise VascdaskError(f"a worker lacks {error.name}; install the same vascdask on every worker") from error
        except Exception as error:
            if type(error).__name__ == "KilledWorker" or isinstance(error, MemoryError):
                raise ClusterFault(
                    f"workers keep dying in the {stage} stage; if memory ran out, lower --chunk"
                ) from error
            raise

    def check_resources(self, stage: str, needed: Resources) -> None:
        """Dask holds a task back, in silence, until a worker has its resources. Ours never will, but others may."""
        if not self.client:
            return

        def suffices(offered: Resources) -> bool:
            return all(offered.get(name, 0) >= amount for name, amount in needed.items())

        lack = f"the {stage} stage needs a worker with the resources {format_resources(needed)}"
        if self.resources is None:
            if not any(suffices(worker["resources"]) for worker in self.describe()):
                log.warning("%s; waiting for one to join the cluster", lack)
        elif not suffices(self.resources):
            raise VascdaskError(f"{lack}, and these workers were started without them")

    def limits(self) -> Sequence[tuple[int, int]]:
        """The bytes (0 for no limit) and the threads of each worker that there is, or that there will be."""
        return self.planned or [(worker["memory_limit"], worker["nthreads"]) for worker in self.describe()]

    def describe(self) -> list[dict[str, Any]]:
        """What the scheduler knows of each worker, such as its `memory_limit`, `nthreads` and `resources`."""
        return list(self.client.scheduler_info(n_workers=-1)["workers"].values()) if self.client else []


@dataclass(frozen=True)
class WorkerSpec:
    """What the supervisor of a private cluster needs to start its workers."""

    scheduler_address: str
    security: Any
    count: int
    memory_limit: int  # bytes, for each worker
    resources: Resources
    profile: bool  # Dask's profiler interrupts tasks 100 times a second, so it runs only for the dashboard


def _call_pickled(call: bytes) -> Any:
    task, arguments = pickle.loads(call)
    return task(*arguments)


def _as_local_future(remote: "DaskFuture") -> Future:
    """A future that has the result as soon as the task ends, so that the cluster can forget it."""
    local = Future[Any]()

    async def relay() -> None:
        try:
            settle = partial(local.set_result, await remote)
        except BaseException as error:
            settle = partial(local.set_exception, error)
        if local.set_running_or_notify_cancel():
            settle()

    local.add_done_callback(lambda _: remote.release())  # which also withdraws a task that has not started
    remote.client.loop.add_callback(relay)
    return local


def make_way() -> None:
    """Let a Dask worker start its next task, as the calling one has only to wait for a store from now on."""
    from distributed import secede

    secede()


def format_resources(resources: Resources) -> str:
    """As `dask worker --resources` takes them."""
    return ",".join(f"{name}={amount}" for name, amount in resources.items())


def callers_client() -> "Client | None":
    """The Dask client that the calling program has open."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def in_this_thread() -> Workers:
    """Run each task as it is submitted. This is for work that is itself a task on a worker."""
    from dask.local import SynchronousExecutor

    return Workers(SynchronousExecutor(), lambda: 1)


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
        counted_at, threads = -math.inf, 1

        def slots() -> int:
            nonlocal counted_at, threads
            if time.monotonic() - counted_at > COUNT_SECONDS:
                if client.status != "running":
                    raise ClusterFault(SCHEDULER_LOST)
                try:
                    counted_at, before, threads = time.monotonic(), threads, sum(client.nthreads().values())
                except OSError as error:
                    raise ClusterFault(SCHEDULER_LOST) from error
                if before and not threads:
                    log.warning("waiting for a worker to join the cluster")
            return max(threads, 1)

        yield Workers(client.get_executor(pure=False), slots, client)


@contextmanager
def head_start(preload: Preload) -> Iterator[None]:
    """Start the supervisor for the next `on_this_machine` now, so that it preloads while the caller imports."""
    _early_supervisors.append(_start_supervisor(preload))
    try:
        yield
    finally:
        if _early_supervisors:
            unused = _early_supervisors.pop()
            unused.kill()
            unused.communicate()


@contextmanager
def on_this_machine(
    count: int,
    *,
    preload: Preload | None = None,
    dashboard: Dashboard | None = None,
    resources: Resources | None = None,
    memory_limit: int | None = None,
) -> Iterator[Workers]:
    """Start a private cluster, on loopback and behind a throwaway certificate, as other users share the loopback.

    A supervisor process calls `preload` and then forks the workers. It is a fresh interpreter, so the caller's script
    needs no `__main__` guard. It ends the workers when its standard input closes, so that none outlives the caller.
    Each worker has one thread, the given `resources`, and `memory_limit` bytes: by default an equal share.
    """
    supervisor = _early_supervisors.pop() if _early_supervisors else _start_supervisor(preload)
    try:
        from distributed import Client, LocalCluster

        from vascdask.engine.tls import Security

        security = Security.temporary()
        cluster = LocalCluster(
            n_workers=0,
            host=LOOPBACK,
            protocol="tls://",
            security=security,
            silence_logs=logging.CRITICAL,
            scheduler_kwargs=scheduler_options(dashboard),
        )
        limit, offered = memory_limit or worker_memory_limit(count), dict(resources or {})
        spec = WorkerSpec(cluster.scheduler_address, security, count, limit, offered, profile=bool(dashboard))

        def send_spec() -> None:
            assert supervisor.stdin
            pickle.dump(spec, supervisor.stdin)

        def slots() -> int:
            nonlocal supervisor
            if supervisor.poll() is not None:
                supervisor.communicate()
                supervisor = _start_supervisor(preload)  # for the next run on this cluster
                send_spec()
                raise ClusterFault("worker processes keep dying; if memory ran out, lower --chunk")
            return count

        with cluster, ExitStack() as stack:
            send_spec()
            client = stack.enter_context(Client(cluster, set_as_default=False))
            stack.callback(lambda: supervisor.communicate())  # before the scheduler would wait for its workers
            if dashboard:
                log_link(dashboard.link(client))
            yield Workers(client.get_executor(pure=False), slots, client, offered)
    finally:
        supervisor.kill()
        supervisor.wait()


def _start_supervisor(preload: Preload | None) -> subprocess.Popen:
    # A session of its own keeps Ctrl-C from it. The caller's path lets it import whatever the caller's arrays need.
    environment = KEEP_MEMORY | os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    names = [f"{preload.__module__}:{preload.__name__}"] if preload else []
    command = [sys.executable, "-P", "-m", "vascdask.engine.worker", START_METHOD, *names]
    group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # Windows has these in the place of sessions
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, bufsize=0, env=environment, start_new_session=True, creationflags=group
    )
