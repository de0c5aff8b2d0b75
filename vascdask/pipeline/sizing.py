"""Choose the workers and the chunk from what the machine or the cluster can hold, and refuse what it cannot."""

import runpy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from math import prod
from numbers import Integral
from pathlib import Path
from typing import Any

from vascdask.core.boxes import Index
from vascdask.engine import cluster
from vascdask.errors import VascdaskError
from vascdask.pipeline.memory import CLIENT_BYTES, WORKER_BYTES, MemoryModel, format_bytes

CHUNK_STEP = 16  # chunks are rounded up to this, so that stored chunks can divide them
SMALLEST_CHUNK, LARGEST_CHUNK = 32, 1024
CHUNKS = (512, 384, 256)  # the larger, the less is spent on halos
TIGHT_CHUNKS = (192, 128)  # mostly halo, so only where not even one worker could hold more
SMALL_VOLUME = 2**28  # voxels; starting processes would take longer than they save
DEFAULT_SHARE = 0.8  # of the memory: defaults leave the rest for denser vessels, and a Dask worker pauses above it
THREADS, PROCESSES, CLUSTER = "threads", "processes", "cluster"


@dataclass(frozen=True)
class Sizes:
    """`workers` is how many tasks run at once. Bytes are the memory model's peaks."""

    chunk: int
    workers: int
    where: str
    worker_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class Resources:
    """What the user asked for; None is for us to choose."""

    chunk: int | None
    workers: int | None
    scheduler: Any

    @classmethod
    def of(cls, chunk: Any, workers: Any, scheduler: Any) -> "Resources":
        import dask.config

        if chunk is not None:
            chunk = -(-checked_count(chunk, "--chunk", SMALLEST_CHUNK, LARGEST_CHUNK) // CHUNK_STEP) * CHUNK_STEP
        if workers is None:
            return cls(chunk, None, scheduler or cluster.callers_client() or dask.config.get("scheduler-address", None))
        if scheduler is not None:
            raise VascdaskError("--workers starts workers on this machine, so it cannot go with --scheduler")
        return cls(chunk, checked_count(workers, "--workers", 1, 1024), None)

    @contextmanager
    def started(self, model: MemoryModel, most: int | None = None) -> Iterator[tuple[cluster.Workers, Sizes]]:
        """Workers that can hold the run. A trial has no more than `most` of them started."""
        if self.scheduler:
            with cluster.on_scheduler(self.scheduler) as pool:
                workers = pool.client.scheduler_info(n_workers=-1)["workers"].values() if pool.client else ()
                limits = [(worker["memory_limit"], worker["nthreads"]) for worker in workers]
                yield pool, self.on_cluster(model, pool.slots(), limits)
        else:
            sizes = self.on_this_machine(model)
            with _start(sizes.where, min(sizes.workers, most or sizes.workers)) as pool:
                yield pool, sizes

    def on_this_machine(self, model: MemoryModel) -> Sizes:
        """A smaller chunk is tried before fewer workers."""
        where, limit = self.where(model.shape), machine_bytes()

        def sizes(chunk: int, count: int) -> Sizes:
            task = model.task_bytes(chunk)
            baseline = CLIENT_BYTES + (0 if where == THREADS else WORKER_BYTES * count)
            return Sizes(chunk, count, where, WORKER_BYTES + task, baseline + task * min(count, model.tasks(chunk)))

        most = self.workers or min(core_count(), model.tasks(min(self.chunk or CHUNKS[-1], CHUNKS[-1])))
        counts = [self.workers] if self.workers else range(most, 0, -1)
        choices = [sizes(chunk, count) for count in counts for chunk in self._chunks(model.shape, count)]
        choices += [sizes(chunk, counts[-1]) for chunk in TIGHT_CHUNKS if not self.chunk]
        chosen = next((choice for choice in choices if choice.total_bytes <= DEFAULT_SHARE * limit), choices[-1])
        if chosen.total_bytes > limit:
            remedies = ["lower --chunk"] * bool(self.chunk) + ["lower --workers"] * (chosen.workers > 1)
            raise VascdaskError(
                f"at --chunk {chosen.chunk} and --workers {chosen.workers} the run needs "
                f"{format_bytes(chosen.total_bytes)} of memory, and this machine allows {format_bytes(limit)}; "
                f"{' or '.join(remedies) or 'use a larger one'}"
            )
        return chosen

    def on_cluster(self, model: MemoryModel, slots: int, limits: Sequence[tuple[int, int]]) -> Sizes:
        """`limits` has each worker's bytes (0 for no limit) and threads."""

        def need(chunk: int, threads: int) -> int:
            return WORKER_BYTES + model.task_bytes(chunk) * min(threads, model.tasks(chunk))

        def short(chunk: int, share: float) -> list[tuple[int, int]]:
            return [(limit, threads) for limit, threads in limits if limit and need(chunk, threads) > share * limit]

        chunks = [*self._chunks(model.shape, slots), *(() if self.chunk else TIGHT_CHUNKS)]
        chunk = next((chunk for chunk in chunks if not short(chunk, DEFAULT_SHARE)), chunks[-1])
        for limit, threads in short(chunk, 1):
            raise VascdaskError(
                f"at --chunk {chunk} a worker of the cluster needs {format_bytes(need(chunk, threads))} of memory, "
                f"and its limit is {format_bytes(limit)}; "
                f"{'lower --chunk, or ' * bool(self.chunk)}give it more for each thread"
            )
        needs = [need(chunk, threads) for _, threads in limits] or [need(chunk, 1)] * slots
        return Sizes(chunk, slots, CLUSTER, max(needs), CLIENT_BYTES + sum(needs))

    def where(self, shape: Index) -> str:
        return THREADS if self.workers is None and prod(shape) <= SMALL_VOLUME else PROCESSES

    def _chunks(self, shape: Index, slots: int) -> list[int]:
        """Those that give every worker something to do, from the largest down."""
        busy = [edge for edge in CHUNKS if prod(shape) >= 2 * slots * edge**3 or edge == CHUNKS[-1]]
        return [self.chunk] if self.chunk else busy


def workers_for(shape: Index, workers: int | None, scheduler: Any) -> AbstractContextManager[cluster.Workers]:
    """For work other than one known run: by default, as many as could trace a large 16-bit image."""
    asked = Resources.of(None, workers, scheduler)
    if asked.scheduler:
        return cluster.on_scheduler(asked.scheduler)
    each = WORKER_BYTES + MemoryModel((3 * CHUNKS[0],) * 3, (1, 1, 1), 2, False).task_bytes(CHUNKS[0])
    fitting = max(int(DEFAULT_SHARE * machine_bytes() - CLIENT_BYTES) // each, 1)
    return _start(asked.where(shape), asked.workers or min(core_count(), fitting))


def checked_count(value: Any, option: str, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise VascdaskError(f"{option} must be a whole number from {least} to {most}, not {value}")
    return int(value)


def core_count() -> int:
    from dask.system import CPU_COUNT

    return CPU_COUNT


@cache
def machine_bytes() -> int:
    """distributed's own reading of the memory and its cgroup limits, without the time that its import takes."""
    package = find_spec("distributed")
    assert package and package.origin
    return runpy.run_path(str(Path(package.origin).with_name("system.py")))["MEMORY_LIMIT"]


def _start(where: str, count: int) -> AbstractContextManager[cluster.Workers]:
    return cluster.in_this_process(count) if where == THREADS else cluster.on_this_machine(count)
