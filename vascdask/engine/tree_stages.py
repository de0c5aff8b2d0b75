"""The stages of `--method tree`. Points stay with the workers; the client sees only links that may close a loop."""

from dataclasses import replace

import numpy as np

from vascdask.boxes import Box, Grid, Index
from vascdask.engine import pipeline
from vascdask.engine.job import Job
from vascdask.engine.stages import Stages
from vascdask.engine.tasks import saved_pieces
from vascdask.engine.warming import ensure_compiled
from vascdask.engine.workspace import Arrays, load, save
from vascdask.optics import Optics
from vascdask.settings import GRAPH, Settings
from vascdask.trees import block
from vascdask.trees.ridges import RIDGE, Scales, height_counts, lumen_brightness, ridges
from vascdask.trees.topology import OPEN_LINK, loop_closers

LARGEST_CHUNK = 256  # the filter holds three floats a voxel
VERSION = 1  # of each chunk's pieces; none is solved twice


def traced(job: Job, stages: Stages) -> dict[str, float]:
    """Filter, fit and link each chunk, open the loops that span chunks, and write the tables. Returns totals."""
    job = replace(job, grid=Grid.of(job.grid.shape, min(job.grid.chunk[0], LARGEST_CHUNK)))
    markers = job.workspace.of(GRAPH, "tree")
    filtered = stages.run("vesselness", markers / "filtered", _filter_chunk, job.grid, lambda n: (job, n))
    chunks = [number for number, result in filtered.items() if len(result["heights"])]
    lumen = lumen_brightness([result["heights"] for result in filtered.values()])
    fitted = stages.run("fit", markers / "fitted", _fit_chunk, chunks, lambda n: (job, n, lumen))

    undecided = np.concatenate([np.empty(0, OPEN_LINK), *(result["open"] for result in fitted.values())])
    closing = loop_closers(undecided)
    owners = np.repeat(np.array(chunks, int), [len(result["open"]) for result in fitted.values()])[closing]
    closers = undecided["link"][closing]

    def arguments(number: int) -> tuple[Job, int, dict[int, np.ndarray]]:
        near = [chunk for chunk in job.grid.touching(_window(job, number)) if chunk in fitted]
        return job, number, {chunk: closers[slice(*np.searchsorted(owners, [chunk, chunk + 1]))] for chunk in near}

    solved = stages.run("forks", markers / "traced", _trace_chunk, chunks, arguments)
    return pipeline.written(job, stages, solved, dict.fromkeys(solved, VERSION))


def _filter_chunk(job: Job, number: int) -> Arrays:
    ensure_compiled(_exercise_trees)
    scales, core = Scales.of(job.optics), job.grid.box(number)
    window = job.grid.box(number, scales.halo)
    points = ridges(_bright(job, window), window, core, job.grid.shape, scales, job.settings.least_vesselness)
    save(job.workspace.of(GRAPH, f"tree/ridges/{number}.npz"), {"points": points})
    return {"heights": height_counts(points)}


def _fit_chunk(job: Job, number: int, lumen: float) -> Arrays:
    ensure_compiled(_exercise_trees)
    window, shape = _window(job, number), job.grid.shape
    parts = (load(job.workspace.of(GRAPH, f"tree/ridges/{chunk}.npz"))["points"] for chunk in job.grid.touching(window))
    points = np.concatenate([part[block.inside(window, part["key"], shape)] for part in parts])
    near = block.neighbourhood(points, _bright(job, window), window, lumen, job.optics, job.settings.longest_bridge)
    owned = block.inside(job.grid.box(number), near.points["key"], shape)
    points, links, undecided = block.linked(near, owned, job.settings.curvature, job.settings.topology)
    save(job.workspace.of(GRAPH, f"tree/forest/{number}.npz"), {"points": points, "links": links})
    return {"open": undecided}


def _trace_chunk(job: Job, number: int, closers: dict[int, np.ndarray]) -> Arrays:
    ensure_compiled(_exercise_trees)
    window, shape, points, links = _window(job, number), job.grid.shape, [np.empty(0, RIDGE)], []
    for chunk, rows in closers.items():
        part = load(job.workspace.of(GRAPH, f"tree/forest/{chunk}.npz"))
        points.append(part["points"][block.inside(window, part["points"]["key"], shape)])
        kept = np.delete(part["links"], rows, axis=0)
        links.append(kept[block.inside(window, kept[:, 0], shape)])
    pieces = block.traced(np.concatenate(points), np.concatenate(links), job.grid.box(number), shape, job.optics)
    return saved_pieces(job, number, VERSION, pieces)


def _window(job: Job, number: int) -> Box:
    return job.grid.box(number, block.halo(job.optics))


def _bright(job: Job, box: Box) -> np.ndarray:
    """The image with its vessels above 0, and with tissue in place of what is missing."""
    if job.settings.segmented:
        return job.read_mask(box).astype(np.float32)
    image = job.read_image(box)
    values = np.subtract(image, np.float32(job.optics.background), dtype=np.float32, order="C")
    if image.dtype.kind == "f":
        values[~np.isfinite(values)] = 0
    if job.optics.zero_is_missing:
        values[image == 0] = 0
    return np.negative(values, out=values) if job.optics.dark_vessels else values


def _exercise_trees() -> None:
    """Take a small fork through every kernel."""
    shape: Index = (16, 24, 24)
    box, optics, image = Box.of(shape), Optics((1.0, 1.0, 1.0)), np.zeros(shape, np.float32)
    image[8, 8] = image[8, 8:, 12] = 1
    points = ridges(image, box, box, shape, Scales.of(optics), Settings.least_vesselness)
    near = block.neighbourhood(points, image, box, 1.0, optics, None)
    points, links, undecided = block.linked(near, np.ones(len(near.points), bool), "absolute", "spanning")
    loop_closers(undecided)
    block.traced(points, links, box, shape, optics)
