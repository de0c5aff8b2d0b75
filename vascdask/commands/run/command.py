"""`run`: an image or a mask in, a result folder out."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vascdask.commands.measure.command import measure_if_small
from vascdask.commands.plan.disk import check_room
from vascdask.commands.run.derived_outputs import discard_derived_outputs
from vascdask.commands.run.workflow import takes_settings_file
from vascdask.core.storage import Location, StorePath
from vascdask.engine.checkpoints import as_json
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.pipeline.compilation import ensure_compiled, is_compiled
from vascdask.pipeline.sizing import Resources
from vascdask.pipeline.trace import Request, trace
from vascdask.pipeline.workspace import Workspace
from vascdask.results.loading import GraphLike
from vascdask.results.result import Result, is_result, open_result
from vascdask.settings import MASK, Settings
from vascdask.volumes import Source, open_source


@takes_settings_file
def run(
    input: Any,
    output: Location | StorePath,
    *,
    voxel_size: Sequence[float] | None = None,
    channel: int | Sequence[int] | None = None,
    time: int | None = None,
    series: int | str | None = None,
    roi: Sequence[int] | None = None,
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    register_to: GraphLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Turn a 3-D image of vessels into a measured graph.

    `input` is a path, a URL, or a NumPy, Dask or xarray array in z, y, x order. `voxel_size` is in micrometres, and is
    needed if the input has none. `settings` are the fields of `vascdask.settings.Settings`, such as `segmented=True`.
    `roi` is (z0, z1, y0, y1, x0, x1) in voxels: only that box is traced, in the whole volume's coordinates.

    Tasks run on `scheduler` (an address or a Client), or on `workers` new processes, or on the caller's Client, or else
    on this machine's cores. Repeating an interrupted call resumes it, and repeating a finished one returns its result.

    With `register_to`, the result is then registered to that graph, in its folder `registration`.
    `settings_file` is a TOML file of these options, which can also ask for measures, exports and SLURM workers.
    """
    chosen, resources = Settings.of(settings), Resources.of(chunk, workers, scheduler)
    source = open_source(
        input, voxel_size, channel=channel, time=time, series=series, roi=roi, is_mask=chosen.segmented
    )
    request, workspace = Request(source, chosen), Workspace(StorePath.of(output))
    if register_to is not None:
        from vascdask.commands.register.command import check_fixed, register_result

        check_fixed(register_to, workspace.folder)
    with workspace.claimed(source.files):
        if overwrite or not _is_done(request, workspace):
            _make(request, workspace, resources, progress)
        measure_if_small(result := open_result(workspace.folder))
    if register_to is not None:
        register_result(register_to, result, source, workers, scheduler)
    return result


def _make(request: Request, workspace: Workspace, resources: Resources, progress: bool) -> None:
    """Nothing that the folder holds is discarded until the run is known to fit."""
    source, record, earlier = request.source, request.record, workspace.recipe(MASK)
    if earlier.get("input") == record["input"]:  # work is reused only at its own chunk
        resources = replace(resources, chunk=resources.chunk or earlier["chunk"])
    if progress:
        announce(source)
    with resources.started(request.memory) as (pool, sizes):
        check_room(request, workspace.folder, pool)
        if is_result(workspace.folder):
            discard_derived_outputs(workspace.folder)
        workspace.prepare(request.recipes(sizes.chunk))
        runner = StageRunner(pool, progress, workspace.issue_token(), ensure_compiled)
        summary = trace(request, sizes.chunk, workspace, runner)
    if source.files and as_json(source.identity()) != record["input"]:
        raise VascdaskError(f"{source.name} changed during the run; repeat the command once it is complete")
    workspace.finish(summary)


def _is_done(request: Request, workspace: Workspace) -> bool:
    if not is_result(workspace.folder):
        return False
    if workspace.summary.read_json().get("request") != request.record:
        raise VascdaskError(f"{workspace.folder} holds a result of another input or settings; --overwrite replaces it")
    return True


def announce(source: Source) -> None:
    shape = " x ".join(map(str, source.array.shape))
    size = ", ".join(f"{axis} {side:g}" for axis, side in zip("zyx", source.voxel_size, strict=True))
    print(f"{source.name}: {shape} voxels; voxel size {size} µm", file=sys.stderr)
    if not is_compiled():
        print("compiling the kernels, once for this install; it takes under a minute", file=sys.stderr)
