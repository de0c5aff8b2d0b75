"""Choose the number of workers and the chunk size from the memory that there is, and refuse a run that cannot fit."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import Any

from vascdask.core.boxes import Grid, Index
from vascdask.core.devices import count_gpu_workers
from vascdask.engine.cluster import Resources, Workers
from vascdask.engine.machine import CLIENT_BYTES, core_count, machine_bytes
from vascdask.engine.options import CLUSTER, THREADS, ClusterOptions, check_count
from vascdask.errors import VascdaskError
from vascdask.pipeline.memory import WORKER_BYTES, MemoryModel, format_bytes
from vascdask.pipeline.preload import preload, preload_for_masks

CHUNK_STEP = 16  # chunks are rounded up to this, so that stored chunks can divide them
SMALLEST_CHUNK, LARGEST_CHUNK = 32, 1024
CHUNKS = (512, 384, 256)  # the larger, the less is spent on halos
TYPICAL_HALO = 32  # voxels, over all the stages
TIGHT_CHUNKS = (192, 128)  # mostly halo, so only where not even one worker could hold more
SMALL_VOLUME = 2**28  # voxels; starting processes would take longer than they save
DEFAULT_SHARE = 0.8  # of the memory: defaults leave the rest for denser vessels, and a cluster's workers pause above it
SMALL_RUN_BYTES = 2**29  # taken to fit on any machine, which spares a small run the import of distributed


@dataclass(frozen=True)
class Sizes:
    """`workers` is how many tasks run at once. The bytes are the memory model's peaks."""

    chunk: int
    workers: int
    where: str
    worker_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class ComputeOptions:
    """The options of a run that say where and in what chunks it is computed. What is None is chosen here."""

    chunk: int | None = None
    cluster: ClusterOptions = field(default_factory=ClusterOptions)

    @classmethod
    def of(
        cls,
        chunk: Any,
        workers: Any,
        scheduler: Any,
        dashboard: bool | str | None = None,
        resources: Resources | None = None,
    ) -> "ComputeOptions":
        """Check the options. Each worker process that is started for the run will have the Dask `resources`."""
        if chunk is not None:
            chunk = -(-check_count(chunk, "--chunk", SMALLEST_CHUNK, LARGEST_CHUNK) // CHUNK_STEP) * CHUNK_STEP
        return cls(chunk, ClusterOptions.of(workers, scheduler, dashboard, resources))

    @contextmanager
    def start(self, model: MemoryModel, most: int | None = None) -> Iterator[tuple[Workers, Sizes]]:
        """Start or connect to workers that can hold the run. For a trial, no more than `most` are started."""
        if self.cluster.scheduler:
            with self.cluster.connect() as workers:
                yield workers, self.sizes_on_cluster(model, workers.limits())
        else:
            sizes = self.sizes_on_this_machine(model)
            load = preload_for_masks if model.is_mask else preload
            with self.cluster.start(sizes.where, min(sizes.workers, most or sizes.workers), load) as workers:
                yield workers, sizes

    def sizes_on_this_machine(self, model: MemoryModel) -> Sizes:
        """A smaller chunk is tried before fewer workers."""
        where, given = self.cluster.where(prod(model.shape) <= SMALL_VOLUME), self.cluster.workers

        def sizes(chunk: int, count: int) -> Sizes:
            task = model.task_bytes(chunk)
            baseline = CLIENT_BYTES + (0 if where == THREADS else WORKER_BYTES * count)
            total = baseline + task * min(count, model.task_count(chunk))
            return Sizes(chunk, count, where, WORKER_BYTES + task, total)

        def fits(choice: Sizes, share: float) -> bool:
            return choice.total_bytes <= SMALL_RUN_BYTES or choice.total_bytes <= share * machine_bytes()

        tasks = model.task_count(min(self.chunk or CHUNKS[-1], CHUNKS[-1]))
        counts = [given] if given else range(min(_most_workers(self.cluster), tasks), 0, -1)
        choices = [sizes(chunk, count) for count in counts for chunk in self._chunk_choices(model.shape, count)]
        choices += [sizes(chunk, counts[-1]) for chunk in TIGHT_CHUNKS if not self.chunk]
        chosen = next((choice for choice in choices if fits(choice, DEFAULT_SHARE)), choices[-1])
        if not fits(chosen, 1):
            remedies = ["lower --chunk"] * bool(self.chunk) + ["lower --workers"] * (chosen.workers > 1)
            raise VascdaskError(
                f"at --chunk {chosen.chunk} and --workers {chosen.workers} the run needs "
                f"{format_bytes(chosen.total_bytes)} of memory, and this machine allows "
                f"{format_bytes(machine_bytes())}; {' or '.join(remedies) or 'use a larger one'}"
            )
        return chosen

    def sizes_on_cluster(self, model: MemoryModel, limits: Sequence[tuple[int, int]]) -> Sizes:
        """`limits` has each worker's bytes (0 for no limit) and threads. With none, there is taken to be one."""
        limits = limits or [(0, 1)]
        slots = sum(threads for _, threads in limits)

        def need(chunk: int, threads: int) -> int:
            return WORKER_BYTES + model.task_bytes(chunk) * min(threads, model.task_count(chunk))

        def too_small(chunk: int, share: float) -> list[tuple[int, int]]:
            return [(limit, threads) for limit, threads in limits if limit and need(chunk, threads) > share * limit]

        chunks = [*self._chunk_choices(model.shape, slots), *(() if self.chunk else TIGHT_CHUNKS)]
        chunk = next((chunk for chunk in chunks if not too_small(chunk, DEFAULT_SHARE)), chunks[-1])
        for limit, threads in too_small(chunk, 1):
            raise VascdaskError(
                f"at --chunk {chunk} a worker of the cluster needs {format_bytes(need(chunk, threads))} of memory, "
                f"and its limit is {format_bytes(limit)}; "
                f"{'lower --chunk, or ' * bool(self.chunk)}give it more for each thread"
            )
        needs = [need(chunk, threads) for _, threads in limits]
        return Sizes(chunk, slots, CLUSTER, max(needs), CLIENT_BYTES + sum(needs))

    def _chunk_choices(self, shape: Index, slots: int) -> list[int]:
        """The chunk size with which the workers finish soonest, and then the smaller ones."""
        quickest = min(CHUNKS, key=lambda edge: _busiest_workers_voxels(shape, edge, slots))
        return [self.chunk] if self.chunk else [edge for edge in CHUNKS if edge <= quickest]


def _busiest_workers_voxels(shape: Index, edge: int, slots: int) -> float:
    """Halos included. It has an equal share, and may be left with half of the largest task when the others are done."""
    counts = Grid.of(shape, edge).counts
    total = prod(size + 2 * TYPICAL_HALO * (count - 1) for size, count in zip(shape, counts, strict=True))
    largest = prod(
        min(size, edge + TYPICAL_HALO * min(count - 1, 2)) for size, count in zip(shape, counts, strict=True)
    )
    return max(largest, (total + largest * (slots - 1) / 2) / slots)


def _most_workers(options: ClusterOptions) -> int:
    """One for each core, unless they share a GPU that holds fewer."""
    return min(core_count(), count_gpu_workers()) if "GPU" in options.resources else core_count()


def start_workers(
    shape: Index,
    workers: int | None,
    scheduler: Any,
    dashboard: bool | str | None = None,
    resources: Resources | None = None,
) -> AbstractContextManager[Workers]:
    """Workers for anything but one known run. The options are checked now, and the workers start on entry.

    By default there is one for each core, or as many as the memory allows if each traces a large 16-bit image.
    """
    options = ClusterOptions.of(workers, scheduler, dashboard, resources)
    where = options.where(prod(shape) <= SMALL_VOLUME)
    if where == CLUSTER:
        return options.connect()
    each = WORKER_BYTES + MemoryModel((3 * CHUNKS[0],) * 3, (1, 1, 1), 2, False).task_bytes(CHUNKS[0])
    count = options.workers or _most_workers(options)
    if where != THREADS and not options.workers:
        count = min(count, max(int(DEFAULT_SHARE * machine_bytes() - CLIENT_BYTES) // each, 1))
    return options.start(where, count, preload)
