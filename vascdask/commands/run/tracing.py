"""Trace an input into a result folder."""

import logging
import sys
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from vascdask.commands.run.measuring import inherit_measures, measure_new_result
from vascdask.commands.run.revising import REVISING_OPTIONS, RunRevision
from vascdask.commands.run.segmenters import check_inputs, check_unchanged, open_user_segmenter
from vascdask.commands.run.settings_file import LATER_COMMANDS, Options
from vascdask.core.devices import dask_resources
from vascdask.core.storage import Location, StorePath
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.pipeline.compilation import ensure_compiled, ensure_compiled_for_masks, is_compiled
from vascdask.pipeline.device_check import check_device, workers_for_device
from vascdask.pipeline.forecast.disk import check_room
from vascdask.pipeline.sizing import ComputeOptions
from vascdask.pipeline.trace import Request, trace
from vascdask.pipeline.workspace import Workspace
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import RESULT
from vascdask.results.records import Record
from vascdask.results.result import Result, open_result
from vascdask.settings import MASK, Settings
from vascdask.volumes import Source, open_source

VIEW_OPTIONS = ("voxel_size", "channel", "time", "series", "roi")  # which voxels of the input are read, and their size
_COMPUTE_OPTIONS = ("chunk", "workers", "scheduler", "dashboard")
_WORKFLOW_OPTIONS = ("register_to", "overwrite", "progress", "measure", "exports", "ingest", "slurm", *LATER_COMMANDS)
_NOT_SETTINGS = (*VIEW_OPTIONS, *_COMPUTE_OPTIONS, *_WORKFLOW_OPTIONS, *REVISING_OPTIONS)

log = logging.getLogger("vascdask")


def open_request(input: Any, options: Options) -> tuple[Request, ComputeOptions]:
    """Check the options of a run, and open its input."""
    settings = Settings.of({name: value for name, value in options.items() if name not in _NOT_SETTINGS})
    chunk, workers, scheduler, dashboard = map(options.get, _COMPUTE_OPTIONS)
    workers = workers_for_device(settings.device, for_model := settings.segmenter == "model", workers, scheduler)
    compute = ComputeOptions.of(chunk, workers, scheduler, dashboard, dask_resources(settings.device))
    check_device(settings.device, compute.cluster.scheduler, for_model)
    view = {name: options.get(name) for name in VIEW_OPTIONS}
    source = open_source(input, **view, is_mask=settings.segmented)
    if revision := RunRevision.of(options):
        revision.check(source, settings)
    segmenter = open_user_segmenter(options, source, settings, compute.cluster.scheduler)
    return Request(source, settings, revision, segmenter), compute


def make_result(input: Any, output: Location | StorePath, options: Options) -> Result:
    """Trace the input, unless the output already holds its result, and register the graph if that is asked for."""
    request, compute = open_request(input, options)
    source, register_to = request.source, options.get("register_to")
    workspace = Workspace(StorePath.of(output), is_revised=request.revision is not None)
    if register_to is not None:
        from vascdask.commands.register.command import check_fixed, register_result

        check_fixed(register_to, workspace.folder)
    destination = OutputFolder(workspace.folder, RESULT, request.files)
    if not destination.check() or options.get("overwrite"):
        check_inputs(request)
    with destination.claim() as finished:
        workspace.discard_finished_work()  # its run may have been killed while it was clearing up
        if options.get("overwrite") or not _is_done(request, workspace.folder, finished):
            _make(request, workspace, compute, options.get("progress", False))
        else:
            _announce_reuse(workspace.folder, finished["vascdask_version"], options.get("progress", False))
        measure_new_result(result := open_result(workspace.folder), options.get("measure"))
    if register_to is not None:
        register_result(register_to, result, source, *map(options.get, ("workers", "scheduler", "dashboard")))
    return result


def _make(request: Request, workspace: Workspace, compute: ComputeOptions, progress: bool) -> None:
    """No work is discarded until the run is known to fit, and no result until the new one is finished."""
    source, record, earlier = request.source, request.record, workspace.read_recipe(MASK)
    if earlier.get("input") == record["input"]:  # work is reused only at its own chunk
        compute = replace(compute, chunk=compute.chunk or earlier["chunk"])
    if progress:
        announce(source, request.settings.segmented)
    with compute.start(request.memory) as (pool, sizes):
        check_room(request, workspace.folder, pool)
        workspace.prepare(request.recipes(sizes.chunk))
        prepare = ensure_compiled_for_masks if request.settings.segmented else ensure_compiled
        runner = StageRunner(pool, progress, workspace.issue_token(), prepare)
        summary = trace(request, sizes.chunk, workspace, runner)
    check_unchanged(request)
    workspace.finish(inherit_measures(workspace.folder, summary))


def _is_done(request: Request, folder: StorePath, summary: Record) -> bool:
    if summary and summary.get("request") != request.record:
        raise VascdaskError(f"{folder} holds a result of another input or settings; --overwrite replaces it")
    return bool(summary)


def _announce_reuse(folder: StorePath, traced_by: str, progress: bool) -> None:
    """Or else the totals of an earlier run would pass for new ones."""
    if traced_by != version("vascdask"):
        message = "%s was traced by vascdask %s and is kept; --overwrite traces it again with %s"
        log.warning(message, folder, traced_by, version("vascdask"))
    elif progress:
        print(f"{folder} already holds this result; --overwrite traces it again", file=sys.stderr)


def announce(source: Source, is_mask: bool = False) -> None:
    shape = " x ".join(map(str, source.array.shape))
    size = ", ".join(f"{axis} {side:g}" for axis, side in zip("zyx", source.voxel_size, strict=True))
    print(f"{source.name}: {shape} voxels; voxel size {size} µm", file=sys.stderr)
    if not is_compiled(is_mask):
        print("compiling the kernels, once for this install; it takes under a minute", file=sys.stderr)
