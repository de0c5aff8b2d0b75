"""Trace crops for real, in temporary folders, and note what each stage took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from vascdask import tracing
from vascdask.boxes import Box
from vascdask.engine import cluster
from vascdask.engine.stages import Stages
from vascdask.engine.staging import SLAB_BYTES, copied, copy_layout
from vascdask.engine.warming import ensure_compiled
from vascdask.engine.workspace import Workspace
from vascdask.forecasting.crops import CROP_VOXELS, Crop, crops, middle
from vascdask.optics import Optics
from vascdask.reporting.page import REPORT_NAME
from vascdask.settings import GRAPH, Settings
from vascdask.storage import Place
from vascdask.volumes import Source
from vascdask.volumes.cropping import cropped, is_blockwise

SLIVER = (48, 96, 96)  # voxels: so few that a task takes only its overhead, and enough to hold a vessel
BETWEEN = "between"  # the time that belongs to no stage


@dataclass(frozen=True)
class Traced:
    """One box, traced as one chunk on one core."""

    voxels: int
    seconds: dict[str, float]  # by stage
    kept_bytes: int
    passing_bytes: int  # deleted at the end
    report_bytes: int
    segments: int
    optics: Optics
    estimates: dict[str, Any]


@dataclass(frozen=True)
class Trial:
    share: float
    crop: Traced
    sliver: Traced
    loading_seconds: float  # of kernels and libraries, at their first use in a process
    reading_seconds: float  # of the crop, once


def trials(request: tracing.Request, pool: cluster.Workers) -> list[Trial]:
    """The densest crop is calibrated for all, as one without vessels would take its noise for them."""
    ensure_compiled()
    densest, *others = crops(request.source, request.settings)
    first = pool.result(pool.submit(_trial, densest, request.settings), "the trial")
    settings = replace(request.settings, **first.crop.estimates)
    futures = [pool.submit(_trial, crop, settings) for crop in others]
    return [first, *(pool.result(future, "the trial") for future in futures)]


def conversion(array: Any, in_process: bool) -> tuple[float, float]:
    """The seconds of one core and the bytes that it takes to make the whole input readable, from one task's part."""
    if is_blockwise(array) or (isinstance(array, np.ndarray) and in_process):
        return 0, 0
    boxes, voxels = copy_layout(array)[0], prod(array.shape)
    box = boxes.box(0) if getattr(array, "is_stream", False) else middle(array.shape, boxes.chunk)
    with _scratch() as (folder, stages):
        start = time.perf_counter()
        if in_process and voxels * array.dtype.itemsize <= SLAB_BYTES:
            np.asarray(array[box.slices])
        else:
            copied(cropped(array, box), folder / "copy", folder / "copied", stages)
        return (time.perf_counter() - start) * voxels / box.size, stored_bytes(folder) * voxels / box.size


def stored_bytes(place: Place) -> int:
    return sum(entry.size for entry in place.files())


def _trial(crop: Crop, settings: Settings) -> Trial:
    ensure_compiled()
    source = crop.source
    sliver = source.cropped(Box.of(SLIVER) & Box.of(source.array.shape))
    sliver = replace(sliver, array=np.array(sliver.array[:, :, :]))
    if settings.segmented:
        sliver.array[0] = np.array(0 if settings.threshold is None else settings.threshold)  # or it might be solid
    cold, warm = (_traced(sliver, settings) for _ in range(2))
    loading, start = sum(cold.seconds.values()) - sum(warm.seconds.values()), time.perf_counter()
    source.array[:, :, :]
    reading = time.perf_counter() - start
    return Trial(crop.share, _traced(source, settings), warm, max(loading, 0), reading)


def _traced(source: Source, settings: Settings) -> Traced:
    with _scratch() as (folder, stages):
        start, shape = time.perf_counter(), source.array.shape
        job, totals = tracing.tables(source.array, source, settings, CROP_VOXELS, Workspace(folder), stages)
        record = tracing.Request(replace(source, files=(folder,)), settings).record  # not hashing the voxels
        tracing.report(job, tracing.summary_of(job, totals, record), stages)
        seconds = stages.seconds | {BETWEEN: time.perf_counter() - start - sum(stages.seconds.values())}
        report, graph_work = stored_bytes(folder / REPORT_NAME), job.workspace.work / GRAPH
        passing = sum(entry.size for entry in graph_work.files() if ".parquet/" not in entry.name)
        sizes = stored_bytes(folder) - passing - report, passing, report
        return Traced(prod(shape), seconds, *sizes, int(totals["segments"]), job.optics, tracing.estimates(job))


@contextmanager
def _scratch() -> Iterator[tuple[Place, Stages]]:
    """Tasks run in the calling thread, as they do on a worker."""
    from dask.local import SynchronousExecutor

    with TemporaryDirectory(prefix="vascdask-trial-") as folder:
        yield Place.of(folder), Stages(cluster.Workers(SynchronousExecutor(), lambda: 1), False)
