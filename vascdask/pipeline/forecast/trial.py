"""Trace crops for real, in temporary folders, and note what each stage took."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.core.devices import dask_resources
from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.engine.checkpoints import as_json
from vascdask.engine.copying import SLAB_BYTES, copy_layout, copy_to_zarr
from vascdask.engine.runner import StageRunner
from vascdask.engine.window import run_tasks
from vascdask.methods.image_model import Calibration
from vascdask.pipeline import trace
from vascdask.pipeline.compilation import ensure_compiled
from vascdask.pipeline.forecast.crops import CROP_VOXELS, Crop, crops, middle
from vascdask.pipeline.user_segmenters.interface import UserSegmenter
from vascdask.pipeline.workspace import Workspace
from vascdask.results.result import REPORT_NAME
from vascdask.settings import GRAPH, Settings
from vascdask.volumes import Source
from vascdask.volumes.cropping import crop_array, is_blockwise

TINY_CROP = (48, 96, 96)  # voxels: so few that a task takes only its overhead, and enough to hold a vessel
PIECE_BYTES = 32  # for each point, in the pieces of graph that are deleted once the tables are written
BETWEEN = "between"  # the time that belongs to no stage


@dataclass(frozen=True)
class TrialCosts:
    """One box, traced as one chunk on one core."""

    voxels: int
    seconds: dict[str, float]  # by stage
    kept_bytes: int
    temporary_bytes: int  # deleted at the end
    report_bytes: int
    segments: int
    calibration: Calibration
    estimates: dict[str, Any]


@dataclass(frozen=True)
class Trial:
    share: float
    crop: TrialCosts
    tiny_crop: TrialCosts
    loading_seconds: float  # of kernels and libraries, at their first use in a process
    reading_seconds: float  # of the crop, once


def trials(request: trace.Request, pool: cluster.Workers) -> list[Trial]:
    """The densest crop is calibrated for all, as one without vessels would take its noise for them."""
    ensure_compiled()
    densest, *others = crops(request.source, request.settings)
    resources = dask_resources(request.settings.device)

    def arguments(crop: Crop, settings: Settings) -> tuple[Crop, Settings, UserSegmenter | None]:
        return crop, settings, request.segmenter and request.segmenter.for_part(crop.source)

    (first,) = run_tasks(pool, "trial", _trial, [arguments(densest, request.settings)], resources)
    settings = replace(request.settings, **first.crop.estimates)
    return [first, *run_tasks(pool, "trial", _trial, (arguments(crop, settings) for crop in others), resources)]


def conversion(array: Any, in_process: bool) -> tuple[float, float]:
    """The seconds of one core and the bytes that it takes to make the whole input readable, from one task's part."""
    if is_blockwise(array) or (isinstance(array, np.ndarray) and in_process):
        return 0, 0
    boxes, voxels = copy_layout(array)[0], prod(array.shape)
    box = boxes.box(0) if getattr(array, "is_stream", False) else middle(array.shape, boxes.chunk)
    with _scratch() as (folder, runner):
        start = time.perf_counter()
        if in_process and voxels * array.dtype.itemsize <= SLAB_BYTES:
            np.asarray(array[box.slices])
        else:
            copy_to_zarr(crop_array(array, box), folder / "copy", folder / "copied", runner, is_temporary=True)
        return (time.perf_counter() - start) * voxels / box.size, stored_bytes(folder) * voxels / box.size


def stored_bytes(place: StorePath) -> int:
    return sum(entry.size for entry in place.files())


def _trial(crop: Crop, settings: Settings, segmenter: UserSegmenter | None) -> Trial:
    ensure_compiled()
    source = crop.source
    tiny_crop = source.cropped(Box.of(TINY_CROP) & Box.of(source.array.shape))
    tiny_crop = replace(tiny_crop, array=np.array(tiny_crop.array[:, :, :]))
    if settings.segmented:
        background = settings.threshold or min({*range(len(settings.labels or ()) + 1)} - {*(settings.labels or ())})
        tiny_crop.array[0] = np.array(background)  # or it might be solid
    cold, warm = (_trace_crop(tiny_crop, settings, segmenter and segmenter.for_part(tiny_crop)) for _ in range(2))
    loading, start = sum(cold.seconds.values()) - sum(warm.seconds.values()), time.perf_counter()
    source.array[:, :, :]
    reading = time.perf_counter() - start
    return Trial(crop.share, _trace_crop(source, settings, segmenter), warm, max(loading, 0), reading)


def _trace_crop(source: Source, settings: Settings, segmenter: UserSegmenter | None) -> TrialCosts:
    with _scratch() as (folder, runner):
        start, shape = time.perf_counter(), source.array.shape
        job, totals = trace.trace_vessels(
            source.array, source, settings, CROP_VOXELS, Workspace(folder), runner, segmenter
        )
        traced = {"name": source.name, "shape": source.array.shape}  # a fingerprint would hash the voxels
        record = as_json({"input": traced, "settings": trace.Request(source, settings, None, segmenter).options})
        trace.report(job, trace.summary_of(job, totals, record), runner)
        seconds = runner.seconds | {BETWEEN: time.perf_counter() - start - sum(runner.seconds.values())}
        report = stored_bytes(job.workspace.staging / REPORT_NAME)
        temporary = stored_bytes(job.workspace.work / GRAPH)
        kept = stored_bytes(folder) - temporary - report
        sizes = kept, max(temporary, PIECE_BYTES * int(totals["points"])), report
        return TrialCosts(prod(shape), seconds, *sizes, int(totals["segments"]), job.calibration, trace.estimates(job))


@contextmanager
def _scratch() -> Iterator[tuple[StorePath, StageRunner]]:
    """Tasks run in the calling thread, as they do on a worker."""
    with TemporaryDirectory(prefix="vascdask-trial-") as folder:
        yield StorePath.of(folder), StageRunner(cluster.in_this_thread(), False)
