"""`convert`: any input to a multiscale OME-Zarr image."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from uuid import uuid4

import numpy as np

from vascdask.core.storage import Location, StorePath
from vascdask.engine.checkpoints import FencingToken, as_json
from vascdask.engine.copying import THIN_CHUNK_VOXELS, copy_layout, copy_to_zarr
from vascdask.engine.pyramid import build_pyramid
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.pipeline import sizing
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import CONVERSION
from vascdask.results.owned_files import file_patterns
from vascdask.volumes.levels import Pyramid
from vascdask.volumes.ome import describe_ome_zarr
from vascdask.volumes.source import Channels, Source, open_source

RECIPE_NAME, STAGES_NAME = "recipe.json", "stages"  # in the work folder


def convert(
    input: Any,
    output: Location | StorePath,
    *,
    voxel_size: Sequence[float] | None = None,
    channel: Channels = None,
    time: int | None = None,
    series: int | str | None = None,
    segmented: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    dashboard: bool | str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> str:
    """Save one volume as OME-Zarr 0.5 with a pyramid.

    Level 0 keeps every value. Repeating an interrupted call resumes it.

    Parameters
    ----------
    input : path, URL or array
        A 3-D image or mask: a file or folder in any supported format, or a NumPy, Dask or xarray array in z, y, x
        order.
    output : path or URL
        The folder of the OME-Zarr image.
    voxel_size, channel, time, series : optional
        The volume to take from the input, as for `run`.
    segmented : bool
        The input is a mask, so the coarser levels are maxima, which lose no thin vessel. Otherwise they are means.
    workers, scheduler, dashboard : optional
        Where the tasks run, as for `run`.
    overwrite : bool
        Replace an earlier conversion. Nothing else is ever replaced.
    progress : bool
        Show the progress of each stage on standard error.

    Returns
    -------
    str
        The image's full path or URL.
    """
    source = open_source(input, voxel_size, channel=channel, time=time, series=series, is_mask=segmented)
    folder, starting = StorePath.of(output), sizing.start_workers(source.array.shape, workers, scheduler, dashboard)
    is_mask = bool(segmented or source.array.dtype == bool)
    geometry = {"voxel_size": source.voxel_size, "origin": source.origin, "segmented": is_mask}
    request = as_json({"input": source.identity()} | geometry | source.chosen)
    destination = OutputFolder(folder, CONVERSION, source.files)
    if destination.check() == request and not overwrite and not destination.work.names():
        return str(folder)  # without writing, as it may be read-only by now
    with destination.claim() as finished:
        if finished and finished != request and not overwrite:
            raise VascdaskError(f"{folder} holds a conversion of another input or settings; --overwrite replaces it")
        if overwrite or not finished:
            with starting as pool:
                runner = StageRunner(pool, progress, _prepare_work(destination, request))
                _write_image(source, request, destination, runner)
            destination.swap(stale_work=file_patterns(RECIPE_NAME))
    return str(folder)


def _prepare_work(destination: OutputFolder, request: dict[str, Any]) -> FencingToken:
    """Discard the work of any other conversion, and stop its tasks from marking this one's."""
    token = FencingToken(destination.work / "token", uuid4().hex.encode())
    token.place.write(token.token)
    file, recipe = destination.work / RECIPE_NAME, request | {"replaces": bool(destination.read_record())}
    if not file.is_file() or file.read_json() != recipe:
        for stale in (file, destination.work / STAGES_NAME, destination.staging):
            stale.delete()
        destination.discard_unfinished()
        file.write_json(recipe)
    return token


def _write_image(source: Source, request: dict[str, Any], destination: OutputFolder, runner: StageRunner) -> None:
    pyramid = Pyramid(destination.folder_for_volumes(), source.array.shape, source.voxel_size, request["segmented"])
    _write_levels(source.array, pyramid, destination.work / STAGES_NAME, runner)
    notes, name = {"converted_from": request, "world": source.world and asdict(source.world)}, destination.folder.name
    describe_ome_zarr(destination.staging, source.voxel_size, source.origin, pyramid.factors, notes, name)


def _write_levels(array: Any, pyramid: Pyramid, work: StorePath, runner: StageRunner) -> None:
    dtype = np.uint8 if array.dtype == bool else array.dtype  # viewers have no booleans
    # Large planes can only be written in thin chunks, so they are copied twice.
    if (np.less_equal(copy_layout(array)[1], THIN_CHUNK_VOXELS) & np.greater(array.shape, THIN_CHUNK_VOXELS)).any():
        array = copy_to_zarr(array, work / "thin.zarr", work / "thin", runner)
    copy_to_zarr(array, pyramid.level(0).place, work / "copied", runner, dtype)
    if not (work / "coarsened").names():
        pyramid.create(dtype)
    build_pyramid(pyramid, work / "coarsened", runner)
