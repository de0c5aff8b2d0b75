"""Choose the workers and the chunk from what the machine or the cluster can hold."""

from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any

from vascdask.boxes import Grid, Index
from vascdask.engine import cluster
from vascdask.errors import VascdaskError

CHUNK_STEP = 16  # chunks are rounded up to this, so that stored chunks can divide them
SMALLEST_CHUNK, LARGEST_CHUNK = 32, 1024
CHUNKS = (512, 384, 256)  # the larger, the less is spent on halos
SMALL_VOLUME = 2**28  # voxels; starting processes would take longer than they save


def checked_count(value: Any, option: str, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise VascdaskError(f"{option} must be a whole number from {least} to {most}, not {value}")
    return int(value)


def checked_chunk(chunk: Any) -> int:
    return -(-checked_count(chunk, "--chunk", SMALLEST_CHUNK, LARGEST_CHUNK) // CHUNK_STEP) * CHUNK_STEP


def default_chunk(shape: Index, slots: int) -> int:
    """The largest that still gives every worker something to do."""
    return next((edge for edge in CHUNKS if Grid.of(shape, edge).whole.size >= 2 * slots * edge**3), CHUNKS[-1])


def workers_for(shape: Index, workers: int | None, scheduler: Any) -> AbstractContextManager[cluster.Workers]:
    import dask.config
    from dask.system import CPU_COUNT

    if scheduler is not None and workers is not None:
        raise VascdaskError("--workers starts workers on this machine, so it cannot go with --scheduler")
    if workers is not None:
        return cluster.on_this_machine(checked_count(workers, "--workers", 1, 1024))
    if scheduler := scheduler or cluster.callers_client() or dask.config.get("scheduler-address", None):
        return cluster.on_scheduler(scheduler)
    if Grid.of(shape, 1).whole.size <= SMALL_VOLUME:
        return cluster.in_this_process(CPU_COUNT)
    return cluster.on_this_machine(CPU_COUNT)
