"""The steps of the method, from an opened input to tables and a report."""

import time
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

from vascdask.boxes import Grid
from vascdask.engine import pipeline
from vascdask.engine.job import Job
from vascdask.engine.memory import MemoryModel
from vascdask.engine.stages import Stages
from vascdask.engine.staging import readable
from vascdask.engine.workspace import Workspace, as_json
from vascdask.measures.tissue import map_tissue
from vascdask.optics import Optics
from vascdask.reporting.page import report_task
from vascdask.result import FORMAT_VERSION
from vascdask.settings import CALIBRATED, GRAPH, MASK, Settings
from vascdask.volumes import Source

WORK_LAYOUT = 3  # raised whenever a stage stores something else, so that earlier work is not reused


@dataclass(frozen=True)
class Request:
    """What is to be traced, and how."""

    source: Source
    settings: Settings

    @property
    def view(self) -> dict[str, Any]:
        return {"voxel_size": self.source.voxel_size, "origin": self.source.origin} | self.source.chosen

    @cached_property
    def record(self) -> dict[str, Any]:
        """Equal for two requests only if their results are."""
        return as_json({"input": self.source.identity(), "settings": self.view | asdict(self.settings)})

    @property
    def memory(self) -> MemoryModel:
        array = self.source.array
        return MemoryModel(array.shape, self.source.voxel_size, array.dtype.itemsize, self.settings.segmented)

    def recipes(self, chunk: int) -> dict[str, dict[str, Any]]:
        """What the work on the mask and on the graph depends on."""
        made = {"input": self.record["input"], "version": version("vascdask"), "chunk": chunk, "layout": WORK_LAYOUT}
        made |= self.view
        return {MASK: made | self.settings.changing(MASK), GRAPH: self.settings.changing(GRAPH)}


def trace(request: Request, chunk: int, workspace: Workspace, stages: Stages) -> dict[str, Any]:
    """Run every stage in a prepared workspace. Returns the summary."""
    start, source, copies = time.perf_counter(), request.source, workspace.of(MASK, "copy")
    image = source.array if workspace.has_mask and source.files else readable(source.array, copies, stages)
    job, totals = tables(image, source, request.settings, chunk, workspace, stages)
    summary = summary_of(job, totals, request.record)
    report(job, summary, stages)
    (copies / "copied").delete()
    copies.delete()
    seconds = stages.seconds | {"total": time.perf_counter() - start}
    return summary | {"timings": {name: round(s, 3) for name, s in seconds.items()}, "request": request.record}


def tables(
    image: Any, source: Source, settings: Settings, chunk: int, workspace: Workspace, stages: Stages
) -> tuple[Job, dict[str, float]]:
    """`image` is the source's voxels, as the workers can read them. Returns the calibrated job, and totals."""
    optics = Optics(source.voxel_size, dark_vessels=settings.dark_vessels)
    grid = Grid.of(image.shape, chunk)
    job = Job(image, grid, source.origin, optics, settings, workspace, grid.whole)
    if settings.segmented:
        job, chunks = pipeline.packed(job, stages)
    else:
        job, chunks = pipeline.segmented(pipeline.calibrated(job, stages), stages)
    axes, deepest = pipeline.thinned(job, stages, chunks)
    if not settings.segmented:
        pipeline.finish_mask(job, stages)
    if settings.method == "tree":
        from vascdask.engine.tree_stages import traced

        totals = traced(job, stages)
    else:
        totals = pipeline.written(job, stages, *pipeline.extracted(job, stages, axes, deepest))
    map_tissue(job, stages)
    return job, totals


def estimates(job: Job) -> dict[str, Any]:
    return {} if job.settings.segmented else {name: getattr(job.optics, name) for name in CALIBRATED}


def summary_of(job: Job, totals: dict[str, float], record: dict[str, Any]) -> dict[str, Any]:
    used = record["settings"] | estimates(job) | {"chunk": job.grid.chunk[0]}
    return {
        "format_version": FORMAT_VERSION,
        "vascdask_version": version("vascdask"),
        "settings": {name.replace("_", "-"): value for name, value in used.items()},
        "estimated": [name.replace("_", "-") for name in estimates(job) if name not in job.settings.overrides],
        "chunk_count": len(job.grid),
        "faces": [list(job.faces.start), list(job.faces.stop)],
        "totals": totals,
        "input": record["input"],
    }


def report(job: Job, summary: dict[str, Any], stages: Stages) -> None:
    arguments = job.workspace.work / GRAPH, summary, job.image, job.workspace.folder
    stages.run("report", job.workspace.of(GRAPH, "reported"), report_task, [0], lambda _: arguments)
