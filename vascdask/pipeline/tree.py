"""The stages of `--method tree`. Points stay with the workers; the client sees only links that may close a loop."""

from dataclasses import replace

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.engine.checkpoints import Arrays, load, save
from vascdask.engine.runner import StageRunner
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees import block
from vascdask.methods.trees.ridges import RIDGE, Scales, height_counts, lumen_brightness, ridges
from vascdask.methods.trees.topology import OPEN_LINK, loop_closers
from vascdask.pipeline import stages
from vascdask.pipeline.compilation import ensure_compiled
from vascdask.pipeline.job import Job
from vascdask.pipeline.tasks import save_pieces
from vascdask.settings import GRAPH, Settings

LARGEST_CHUNK = 256  # the filter holds three floats a voxel
VERSION = 1  # of each chunk's pieces; none is solved twice


def trace_trees(job: Job, runner: StageRunner) -> stages.ChunkPieces:
    """Filter, fit and link each chunk, open the loops that span chunks, and save the pieces of graph."""
    job = replace(job, grid=Grid.of(job.grid.shape, min(job.grid.chunk[0], LARGEST_CHUNK)))
    markers = job.workspace.of(GRAPH, "tree")
    filtered = runner.run("vesselness", markers / "filtered", _filter_chunk, job.grid, lambda n: (job, n))
    chunks = [number for number, result in filtered.items() if len(result["heights"])]
    lumen = lumen_brightness([result["heights"] for result in filtered.values()])
    fitted = runner.run("fit", markers / "fitted", _fit_chunk, chunks, lambda n: (job, n, lumen))

    undecided = np.concatenate([np.empty(0, OPEN_LINK), *(result["open"] for result in fitted.values())])
    closing = loop_closers(undecided)
    owners = np.repeat(np.array(chunks, int), [len(result["open"]) for result in fitted.values()])[closing]
    closers = undecided["link"][closing]

    def arguments(number: int) -> tuple[Job, int, dict[int, np.ndarray]]:
        near = [chunk for chunk in job.grid.touching(_window(job, number)) if chunk in fitted]
        return job, number, {chunk: closers[slice(*np.searchsorted(owners, [chunk, chunk + 1]))] for chunk in near}

    solved = runner.run("forks", markers / "traced", _trace_chunk, chunks, arguments)
    return stages.ChunkPieces(job.grid, solved, dict.fromkeys(solved, VERSION))


def _filter_chunk(job: Job, number: int) -> Arrays:
    ensure_compiled(_exercise_trees)
    scales, core = Scales.of(job.calibration), job.grid.box(number)
    window = job.grid.box(number, scales.halo)
    points = ridges(_bright(job, window), window, core, job.grid.shape, scales, job.settings.least_vesselness)
    save(job.workspace.of(GRAPH, f"tree/ridges/{number}.npz"), {"points": points})
    return {"heights": height_counts(points)}


def _fit_chunk(job: Job, number: int, lumen: float) -> Arrays:
    ensure_compiled(_exercise_trees)
    window, shape = _window(job, number), job.grid.shape
    parts = (load(job.workspace.of(GRAPH, f"tree/ridges/{chunk}.npz"))["points"] for chunk in job.grid.touching(window))
    points = np.concatenate([part[block.inside(window, part["key"], shape)] for part in parts])
    near = block.neighbourhood(
        points, _bright(job, window), window, lumen, job.calibration, job.settings.longest_bridge
    )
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
    pieces = block.traced(np.concatenate(points), np.concatenate(links), job.grid.box(number), shape, job.calibration)
    return save_pieces(job, number, VERSION, pieces)


def _window(job: Job, number: int) -> Box:
    return job.grid.box(number, block.halo(job.calibration))


def _bright(job: Job, box: Box) -> np.ndarray:
    """The image with its vessels above 0, and with tissue in place of what is missing."""
    if job.settings.segmented:
        return job.read_mask(box).astype(np.float32)
    image = job.read_image(box)
    values = np.subtract(image, np.float32(job.calibration.background), dtype=np.float32, order="C")
    if image.dtype.kind == "f":
        values[~np.isfinite(values)] = 0
    if job.calibration.zero_is_missing:
        values[image == 0] = 0
    return np.negative(values, out=values) if job.calibration.dark_vessels else values


def _exercise_trees() -> None:
    """Take a small fork through every kernel."""
    shape: Index = (16, 24, 24)
    box, calibration, image = Box.of(shape), Calibration((1.0, 1.0, 1.0)), np.zeros(shape, np.float32)
    image[8, 8] = image[8, 8:, 12] = 1
    points = ridges(image, box, box, shape, Scales.of(calibration), Settings.least_vesselness)
    near = block.neighbourhood(points, image, box, 1.0, calibration, None)
    points, links, undecided = block.linked(near, np.ones(len(near.points), bool), "absolute", "spanning")
    loop_closers(undecided)
    block.traced(points, links, box, shape, calibration)
