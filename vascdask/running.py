"""`run`: an image or a mask in, a result folder out."""

import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from vascdask.boxes import Grid
from vascdask.derivatives import discard_derivatives
from vascdask.engine import pipeline, sizing
from vascdask.engine.job import Job
from vascdask.engine.stages import Stages
from vascdask.engine.staging import readable
from vascdask.engine.warming import is_compiled
from vascdask.engine.workspace import Workspace, as_json
from vascdask.errors import VascdaskError
from vascdask.following import takes_settings_file
from vascdask.graph.loading import GraphLike, load_graph
from vascdask.measures.measuring import measure_if_small
from vascdask.measures.tissue import map_tissue
from vascdask.optics import Optics
from vascdask.reporting.page import report_task
from vascdask.result import FORMAT_VERSION, Result, is_result, open_result
from vascdask.settings import CALIBRATED, GRAPH, MASK, Settings
from vascdask.storage import Location, Place
from vascdask.volumes import Source, open_source


@takes_settings_file
def run(
    input: Any,
    output: Location | Place,
    *,
    voxel_size: Sequence[float] | None = None,
    channel: int | Sequence[int] | None = None,
    time: int | None = None,
    series: int | str | None = None,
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

    Tasks run on `scheduler` (an address or a Client), or on `workers` new processes, or on the caller's Client, or else
    on this machine's cores. Repeating an interrupted call resumes it, and repeating a finished one returns its result.

    With `register_to`, the result is then registered to that graph, in its folder `registration`.
    `settings_file` is a TOML file of these options, which can also ask for measures, exports and SLURM workers.
    """
    chosen, chunk = Settings.of(settings), None if chunk is None else sizing.checked_chunk(chunk)
    source = open_source(input, voxel_size, channel=channel, time=time, series=series, is_mask=chosen.segmented)
    workspace = Workspace(Place.of(output))
    if register_to is not None:
        load_graph(register_to)  # a mistyped name should not wait for the tracing

    def finished() -> Result:
        result = open_result(workspace.folder)
        if register_to is not None:
            from vascdask.registering.procedure import register_result

            register_result(register_to, result, source, workers, scheduler)
        return result

    starting = sizing.workers_for(source.array.shape, workers, scheduler)
    place = {"voxel_size": source.voxel_size, "origin": source.origin} | source.chosen
    request = as_json({"input": source.identity(), "settings": place | asdict(chosen)})
    with workspace.claimed(source.files):
        if is_result(workspace.folder):
            if not overwrite and workspace.summary.read_json().get("request") == request:
                return finished()
            if not overwrite:
                raise VascdaskError(
                    f"{workspace.folder} holds a result of another input or settings; --overwrite replaces it"
                )
        if progress:
            _announce(source)
        with starting as pool:
            chunk = (
                chunk or workspace.recipe(MASK).get("chunk") or sizing.default_chunk(source.array.shape, pool.slots())
            )
            mask_recipe = {"input": request["input"], "version": version("vascdask"), "chunk": chunk} | place
            if is_result(workspace.folder):
                discard_derivatives(workspace.folder)
            workspace.prepare({MASK: mask_recipe | chosen.changing(MASK), GRAPH: chosen.changing(GRAPH)})
            summary = _compute(source, chosen, chunk, workspace, Stages(pool, progress, workspace.take_turn()), request)
        if source.files and as_json(source.identity()) != request["input"]:
            raise VascdaskError(f"{source.name} changed during the run; repeat the command once it is complete")
        workspace.finish(summary | {"request": request})
        measure_if_small(open_result(workspace.folder))
    return finished()


def _compute(
    source: Source, settings: Settings, chunk: int, workspace: Workspace, stages: Stages, request: dict[str, Any]
) -> dict[str, Any]:
    start, grid = time.perf_counter(), Grid.of(source.array.shape, chunk)
    copies = workspace.of(MASK, "copy")
    optics = Optics(source.voxel_size, dark_vessels=settings.dark_vessels)
    image = source.array if workspace.has_mask and source.files else readable(source.array, copies, stages)
    job = Job(image, grid, source.origin, optics, settings, workspace)
    if settings.segmented:
        chunks, estimates = list(grid), {}
    else:
        job = pipeline.calibrated(job, stages)
        chunks, estimates = pipeline.segmented(job, stages), {name: getattr(job.optics, name) for name in CALIBRATED}
    axes, deepest = pipeline.thinned(job, stages, chunks)
    if not settings.segmented:
        pipeline.finish_mask(job, stages)
    if settings.method == "tree":
        from vascdask.engine.tree_stages import traced

        totals = traced(job, stages)
    else:
        totals = pipeline.written(job, stages, *pipeline.extracted(job, stages, axes, deepest))
    map_tissue(job, stages)
    summary = {
        "format_version": FORMAT_VERSION,
        "vascdask_version": version("vascdask"),
        "settings": _by_option(request["settings"] | estimates | {"chunk": chunk}),
        "estimated": [name.replace("_", "-") for name in estimates if name not in settings.overrides],
        "chunk_count": len(grid),
        "totals": totals,
        "input": request["input"],
    }
    arguments = workspace.work / GRAPH, summary, job.image, workspace.folder
    stages.run("report", workspace.of(GRAPH, "reported"), report_task, [0], lambda _: arguments)
    (copies / "copied").delete()
    copies.delete()
    seconds = stages.seconds | {"total": time.perf_counter() - start}
    return summary | {"timings": {name: round(s, 3) for name, s in seconds.items()}}


def _by_option(values: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("_", "-"): value for name, value in values.items()}


def _announce(source: Source) -> None:
    shape = " x ".join(map(str, source.array.shape))
    size = ", ".join(f"{axis} {side:g}" for axis, side in zip("zyx", source.voxel_size, strict=True))
    print(f"{source.name}: {shape} voxels; voxel size {size} µm", file=sys.stderr)
    if not is_compiled():
        print("compiling the kernels, once for this install; it takes about a minute", file=sys.stderr)
