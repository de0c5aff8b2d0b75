"""The steps of the method, from an opened input to tables and a report."""

import time
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any, Protocol

from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import as_json
from vascdask.engine.copying import make_readable
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.methods.extraction.networks import models_digest
from vascdask.methods.image_model import Calibration
from vascdask.pipeline import stages
from vascdask.pipeline.binning import calibrate_at_own_scale, unbinned
from vascdask.pipeline.job import Job
from vascdask.pipeline.memory import MemoryModel
from vascdask.pipeline.orientation import orient_segments
from vascdask.pipeline.painting import write_mask
from vascdask.pipeline.reslicing import with_axes
from vascdask.pipeline.tissue import map_tissue
from vascdask.pipeline.tree import trace_trees
from vascdask.pipeline.user_segmenters.interface import UserSegmenter, segment_as_given
from vascdask.pipeline.workspace import Workspace
from vascdask.reporting.page import report_task
from vascdask.results.result import FORMAT_VERSION
from vascdask.settings import CALIBRATED, GRAPH, MASK, Settings
from vascdask.volumes import Source
from vascdask.volumes.reslicing import SAME_AXES, optical_axis_first

WORK_LAYOUT = 15  # raised whenever a stage stores something else, so that earlier work is not reused


class Revision(Protocol):
    """What is done to the whole graph once it is traced, such as the user's edits."""

    @property
    def files(self) -> list[StorePath]: ...

    @property
    def record(self) -> dict[str, Any]:
        """Equal for two revisions only if they do the same."""

    def apply(
        self, traced: StorePath, staging: StorePath, summary: dict[str, Any], runner: StageRunner
    ) -> dict[str, Any]:
        """Write the result's tables and mask from the traced tables, and return its summary."""


@dataclass(frozen=True)
class Request:
    """What is to be traced, and how."""

    source: Source
    settings: Settings
    revision: Revision | None = None
    segmenter: UserSegmenter | None = None

    @property
    def files(self) -> list[StorePath]:
        return [file for part in (self.source, self.revision, self.segmenter) if part for file in part.files]

    @property
    def selection(self) -> dict[str, Any]:
        """Which voxels of the input are read, and where they lie."""
        return {"voxel_size": self.source.voxel_size, "origin": self.source.origin} | self.source.chosen

    @property
    def options(self) -> dict[str, Any]:
        own = self.segmenter.options if self.segmenter else {}
        return self.selection | self.settings.changing(MASK) | self.settings.changing(GRAPH) | own

    @cached_property
    def record(self) -> dict[str, Any]:
        """Equal for two requests only if their results are."""
        revised = self.revision.record if self.revision else {}
        own = {"segmenter": self.segmenter.identity()} if self.segmenter else {}
        return as_json({"input": self.source.identity(), "settings": self.options} | revised | own)

    @property
    def memory(self) -> MemoryModel:
        array = self.source.array
        return MemoryModel(array.shape, self.source.voxel_size, array.dtype.itemsize, self.settings.segmented)

    def recipes(self, chunk: int) -> dict[str, dict[str, Any]]:
        """What the work on the segmentation and on the graph depends on."""
        made = {"input": self.record["input"], "version": version("vascdask"), "chunk": chunk, "layout": WORK_LAYOUT}
        made |= self.selection | ({"user_segmenter": self.record["segmenter"]} if self.segmenter else {})
        revised = {"revised": True} if self.revision else {}  # but not how, so that a mended edit costs no tracing
        return {MASK: made | self.settings.changing(MASK), GRAPH: self.settings.changing(GRAPH) | revised}


def trace(request: Request, chunk: int, workspace: Workspace, runner: StageRunner) -> dict[str, Any]:
    """Run every stage in a prepared workspace. Returns the summary."""
    start, source, copies = time.perf_counter(), request.source, workspace.of(MASK, "copy")
    image = source.array if workspace.is_segmented and source.files else make_readable(source.array, copies, runner)
    job, totals = trace_vessels(image, source, request.settings, chunk, workspace, runner, request.segmenter)
    if (labels := request.settings.labels) and request.settings.check_input and not totals["segments"]:
        name = request.options.get("mask", source.name)
        raise VascdaskError(f"no vessel in {name} has the label {' or '.join(map(str, labels))}; check --label")
    summary = summary_of(job, totals, request.record) | {"placement": source.placement()}
    if request.revision:
        workspace.of(GRAPH, "reported").delete()  # an earlier attempt may have revised the graph otherwise
        summary = request.revision.apply(workspace.tables, workspace.staging, summary, runner)
    report(job, summary, runner)
    (copies / "copied").delete()
    copies.delete()
    seconds = runner.seconds | {"total": time.perf_counter() - start}
    return summary | {"timings": {name: round(s, 3) for name, s in seconds.items()}, "request": request.record}


def trace_vessels(
    image: Any,
    source: Source,
    settings: Settings,
    chunk: int,
    workspace: Workspace,
    runner: StageRunner,
    segmenter: UserSegmenter | None = None,
) -> tuple[Job, dict[str, float]]:
    """The stages of a run, in order. `image` is the source's voxels, as the workers can read them.

    Returns the calibrated job, and the totals of the graph.
    """
    grid, calibration = Grid.of(image.shape, chunk), Calibration(source.voxel_size, dark_vessels=settings.dark_vessels)
    job = Job(image, grid, source.origin, calibration, settings, workspace, grid.whole)
    axes = optical_axis_first(source.voxel_size)
    job = original = with_axes(segment_as_given(job, runner, segmenter, axes) if segmenter else job, axes)

    if settings.segmented:
        job, occupied = stages.pack_mask(job, runner)
    else:
        job = calibrate_at_own_scale(job, runner)
        job, occupied = stages.segment_image(job, runner)  # CREVER or the level set (Almasi, 3 and 4.4.1)
    workspace.mark_segmented()

    if settings.method == "tree":
        # Vesselness, oriented curvature and spanning trees (Zhang, 2 and 3).
        pieces = trace_trees(job, runner)
    else:
        axis = stages.thin_to_medial_axis(job, runner, occupied)  # which holds the critical points (Almasi, 4.1)
        pieces = stages.solve_programs(job, runner, axis)  # a binary integer program for each chunk (Almasi, 4.2)
    totals, evidence = stages.stitch_pieces(job, runner, pieces)  # boundary points are paired (Almasi, 4.3)
    orient_segments(job, runner, evidence)  # one sign for each segment, by the divergence prior (Zhang, 3.6)
    map_tissue(job, runner)
    job = with_axes(unbinned(job, original), SAME_AXES)
    if not workspace.is_revised:  # or else the mask is painted from the revised graph
        write_mask(job, runner)
    return job, totals


def estimates(job: Job) -> dict[str, Any]:
    return {} if job.settings.segmented else {name: getattr(job.calibration, name) for name in CALIBRATED}


def summary_of(job: Job, totals: dict[str, float], record: dict[str, Any]) -> dict[str, Any]:
    used = record["settings"] | estimates(job) | {"chunk": job.grid.chunk[0]}
    return {
        "format_version": FORMAT_VERSION,
        "vascdask_version": version("vascdask"),
        "settings": {name.replace("_", "-"): value for name, value in used.items()},
        "estimated": [name.replace("_", "-") for name in estimates(job) if name not in job.settings.overrides],
        **({"models": models_digest()} if job.settings.method == "network" else {}),
        **({"binning": job.binning} if job.binning > 1 else {}),
        "chunk_count": len(job.grid),
        "faces": [list(job.faces.start), list(job.faces.stop)],
        "totals": totals,
        "input": record["input"],
    }


def report(job: Job, summary: dict[str, Any], runner: StageRunner) -> None:
    arguments = job.workspace.staging, summary, job.image, job.workspace.staging
    runner.run("report", job.workspace.of(GRAPH, "reported"), report_task, [0], lambda _: arguments)
