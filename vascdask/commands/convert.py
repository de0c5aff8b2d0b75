"""`convert`: any input to a multiscale OME-Zarr image."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from uuid import uuid4

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.lease import lease
from vascdask.core.storage import Location, StorePath
from vascdask.engine.checkpoints import FencingToken, as_json
from vascdask.engine.copying import THIN_CHUNK_VOXELS, copy_layout, copy_to_zarr
from vascdask.engine.pyramid import build_pyramid
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.pipeline import sizing
from vascdask.volumes.levels import Pyramid
from vascdask.volumes.ome import OUR_KEY, describe_ome_zarr
from vascdask.volumes.source import Channels, Source, open_source

WORK_NAME = "vascdask-converting"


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
    pyramid = Pyramid(folder, source.array.shape, source.voxel_size, segmented or source.array.dtype == bool)
    placed = {"voxel_size": source.voxel_size, "origin": source.origin, "segmented": pyramid.is_mask}
    request = as_json({"input": source.identity()} | placed | source.chosen)
    work, finished = folder / WORK_NAME, _earlier_request(folder, source)
    if finished and finished != request and not overwrite:
        raise VascdaskError(f"{folder} holds a conversion of another input or settings; --overwrite replaces it")
    if overwrite or not finished:
        with lease(work / "lease", folder), starting as pool:
            recipe = work / "recipe.json"
            if finished or not recipe.is_file() or recipe.read_json() != request:
                levels = [folder / name for name in folder.names() if name.isdecimal()]
                for stale in (folder / "zarr.json", recipe, work / "stages", *levels):
                    stale.delete()
                recipe.write_json(request)
            turn = FencingToken(work / "turn", uuid4().hex.encode())
            turn.place.write(turn.token)
            _write_levels(source.array, pyramid, work / "stages", StageRunner(pool, progress, turn))
            notes = {"converted_from": request, "world": source.world and asdict(source.world)}
            describe_ome_zarr(folder, source.voxel_size, source.origin, pyramid.factors, notes)
    work.delete()
    return str(folder)


def _earlier_request(folder: StorePath, source: Source) -> dict[str, Any] | None:
    """That of the finished conversion in a folder. A folder that holds anything else is refused."""
    if any(folder.is_within(place) or place.is_within(folder) for place in source.files):
        raise VascdaskError(f"the input {source.name} and the output {folder} overlap; choose another output")
    names = [name for name in folder.names() if name[0] != "." or name.startswith(".z")]  # Zarr 2 hides its own
    with explain_failure(f"cannot read {folder / 'zarr.json'}"):
        attributes = (folder / "zarr.json").read_json().get("attributes", {}) if "zarr.json" in names else {}
        request = attributes.get(OUR_KEY, {}).get("converted_from")
    if folder.is_file() or (names and not request and WORK_NAME not in names):
        raise VascdaskError(f"{folder} already holds something that `convert` did not write; choose another output")
    return request


def _write_levels(array: Any, pyramid: Pyramid, work: StorePath, runner: StageRunner) -> None:
    dtype = np.uint8 if array.dtype == bool else array.dtype  # viewers have no booleans
    # Large planes can only be written in thin chunks, so they are copied twice.
    if (np.less_equal(copy_layout(array)[1], THIN_CHUNK_VOXELS) & np.greater(array.shape, THIN_CHUNK_VOXELS)).any():
        array = copy_to_zarr(array, work / "thin.zarr", work / "thin", runner)
    copy_to_zarr(array, pyramid.level(0).place, work / "copied", runner, dtype)
    if not (work / "coarsened").names():
        pyramid.create(dtype)
    build_pyramid(pyramid, work / "coarsened", runner)
