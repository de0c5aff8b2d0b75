"""`plan`: what a run would take, forecast from a short trial."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from vascdask.commands.run.segmenters import check_inputs
from vascdask.commands.run.settings_file import gather_options
from vascdask.commands.run.tracing import announce, open_request
from vascdask.core.storage import Location, StorePath
from vascdask.engine.copying import copy_layout
from vascdask.engine.machine import core_count
from vascdask.engine.options import CLUSTER, THREADS
from vascdask.engine.slurm import Slurm
from vascdask.engine.window import run_tasks
from vascdask.pipeline import sizing
from vascdask.pipeline.compilation import ensure_compiled
from vascdask.pipeline.forecast.crops import OCCUPIED_CROPS
from vascdask.pipeline.forecast.disk import disk_bytes
from vascdask.pipeline.forecast.scaling import scale_to_volume, stage_seconds
from vascdask.pipeline.forecast.trial import conversion, trials
from vascdask.pipeline.memory import SEGMENT_BYTES, STITCHING_BYTES
from vascdask.pipeline.orientation import PART_SEGMENTS, WHOLE_SEGMENTS, WORK_BY_PARTS
from vascdask.pipeline.user_segmenters.mask import GivenMask


@dataclass(frozen=True)
class Plan(sizing.Sizes):
    """A forecast of a run.

    Attributes
    ----------
    chunk : int
        The edge of the blocks that are traced at once, in voxels.
    workers : int
        How many tasks run at once.
    where : {"threads", "processes", "cluster"}
        What the tasks run on.
    worker_bytes, total_bytes : int
        The peak memory of one worker, and of the whole run.
    stage_seconds : dict
        The time of each stage. `seconds` is their sum.
    disk_bytes, result_bytes : int
        The size of the output at its peak, and when it is finished.
    segments : int
        About how many segments the graph will have.
    """

    stage_seconds: dict[str, float]
    disk_bytes: int  # at the peak
    result_bytes: int
    segments: int

    @property
    def seconds(self) -> float:
        return sum(self.stage_seconds.values())


def plan(
    input: Any, *, settings_file: Location | StorePath | None = None, progress: bool = False, **options: Any
) -> Plan:
    """Forecast the time, memory and disk that `run` would take with the same input and options.

    A few crops are traced in temporary folders, on the workers that the run would use. No SLURM job is submitted: the
    trial is then made on this machine. What `run` would refuse for lack of memory is refused here too.

    Parameters
    ----------
    input : path, URL or array
        A 3-D image or mask: a file or folder in any supported format, or a NumPy, Dask or xarray array in z, y, x
        order.
    settings_file : path or URL, optional
        A TOML file of options, as for `run`.
    progress : bool
        Describe the input on standard error before the trial starts.
    **options
        The other options of `run`, such as `voxel_size`, `workers` or `segmented`.

    Returns
    -------
    Plan
        The forecast.
    """
    options = gather_options(settings_file, **options)
    (request, compute), slurm = open_request(input, options), options.get("slurm")
    settings = request.settings
    check_inputs(request)
    on_slurm = None if slurm is None else compute.sizes_on_cluster(request.memory, Slurm(**slurm).limits)
    if progress:
        announce(request.source)
    ensure_compiled()

    start = perf_counter()
    if on_slurm:
        compute = sizing.ComputeOptions(cluster=replace(compute.cluster, workers=1, scheduler=None))
    with compute.start(request.memory, OCCUPIED_CROPS) as started:
        pool, sizes = started[0], on_slurm or started[1]
        run_tasks(pool, "trial", ensure_compiled, [()])
        starting = perf_counter() - start
        found = trials(request, pool)

    array = request.source.array
    slots = sizes.workers if sizes.where == CLUSTER else min(sizes.workers, core_count())
    copying, copy_bytes = conversion(array, sizes.where == THREADS)
    seconds = {"start": starting + found[0].loading_seconds, "convert": copying / _converters(array, slots)}
    if isinstance(request.segmenter, GivenMask):
        vessels = request.segmenter.vessels
        seconds["convert"] += conversion(vessels, sizes.where == THREADS)[0] / _converters(vessels, slots)
    seconds |= stage_seconds(found, array, sizes.chunk, slots, settings.method == "tree")
    peak, kept = disk_bytes(found, array.shape, copy_bytes)
    segments = round(scale_to_volume(found, array.shape, lambda crop: crop.segments))
    if segments > WHOLE_SEGMENTS and "orient" in seconds:
        seconds["orient"] *= WORK_BY_PARTS / min(slots, segments / PART_SEGMENTS)
    on_client = max(SEGMENT_BYTES * min(segments, WHOLE_SEGMENTS), STITCHING_BYTES * segments)
    sizes = replace(sizes, total_bytes=sizes.total_bytes + on_client)
    return Plan(**vars(sizes), stage_seconds=seconds, disk_bytes=peak, result_bytes=kept, segments=segments)


def _converters(array: Any, slots: int) -> int:
    """A stream is decoded by one task, and a NumPy array is stored by the caller."""
    if isinstance(array, np.ndarray) or getattr(array, "is_stream", False):
        return 1
    return min(slots, len(copy_layout(array)[0]))
