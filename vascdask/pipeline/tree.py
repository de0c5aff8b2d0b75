"""The stages of `--method tree`. Points stay with the workers; the client sees only links that may close a loop."""

from dataclasses import replace
from functools import partial

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.core.devices import CPU, Array, Device, dask_resources, open_device
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays, load, save
from vascdask.engine.runner import StageRunner
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.empty_space import occupied_box
from vascdask.methods.trees import block, frangi
from vascdask.methods.trees.ridges import (
    RIDGE,
    Scales,
    find_ridge_points,
    height_counts,
    join_points,
    lumen_brightness,
    subtract_background,
)
from vascdask.methods.trees.topology import OPEN_LINK, find_loop_closers
from vascdask.pipeline import stages
from vascdask.pipeline.compilation import ensure_compiled
from vascdask.pipeline.job import Job
from vascdask.pipeline.tasks import find_empty_space, save_pieces
from vascdask.settings import GRAPH, Settings

LARGEST_CHUNK = 256  # the filter holds three floats a voxel
VERSION = 1  # of each chunk's pieces; none is solved twice


def trace_trees(job: Job, runner: StageRunner) -> stages.ChunkPieces:
    """Filter, fit and link each chunk, open the loops that span chunks, and save the pieces of graph."""
    job = replace(job, grid=Grid.of(job.grid.shape, min(job.grid.chunk[0], LARGEST_CHUNK)))
    markers = job.workspace.of(GRAPH, "tree")
    run_on_device = partial(runner.run, resources=dask_resources(job.settings.device))
    filtered = run_on_device("vesselness", markers / "searched", _filter_chunk, job.grid, lambda n: (job, n))
    chunks = [number for number, result in filtered.items() if len(result["heights"])]
    lumen = lumen_brightness([result["heights"] for result in filtered.values()])
    fitted = run_on_device("fit", markers / "fitted", _fit_chunk, chunks, lambda n: (job, n, lumen))

    undecided = np.concatenate([np.empty(0, OPEN_LINK), *(result["open"] for result in fitted.values())])
    closing = find_loop_closers(undecided)
    owners = np.repeat(np.array(chunks, int), [len(result["open"]) for result in fitted.values()])[closing]
    closers = undecided["link"][closing]

    def arguments(number: int) -> tuple[Job, int, dict[int, np.ndarray]]:
        near = [chunk for chunk in job.grid.touching(_window(job, number)) if chunk in fitted]
        return job, number, {chunk: closers[slice(*np.searchsorted(owners, [chunk, chunk + 1]))] for chunk in near}

    solved = runner.run("forks", markers / "traced", _trace_chunk, chunks, arguments)
    return stages.ChunkPieces(job.grid, solved, dict.fromkeys(solved, VERSION))


def _filter_chunk(job: Job, number: int) -> Arrays:
    box, points, scales = job.grid.box(number), np.empty(0, RIDGE), Scales.of(job.calibration)
    if not (empty := _find_empty_cells(job, box)).all():
        device, core = _prepare_device(job), occupied_box(empty, box, job.cell)
        window, least = core.grown(scales.halo) & job.grid.whole, job.settings.least_vesselness
        points = find_ridge_points(
            _read_bright(job, window, device), window, core, job.grid.shape, scales, least, device
        )
        # No point in an empty cell may count, or the points would depend on the chunks.
        cells = np.column_stack(np.unravel_index(points["key"], job.grid.shape)) // job.cell
        points = points.compress(~empty[*(cells - box.coarsened(job.cell).start).T])
    _ridge_file(job, number).write(points.tobytes())
    return {"heights": height_counts(points)}


def _find_empty_cells(job: Job, box: Box) -> np.ndarray:
    """Which of the cells that a box touches need no filtering. In a mask, that is all of them or none."""
    if not job.settings.segmented:
        return find_empty_space(job, box)
    near = job.read_contrast_map(box.grown(frangi.RIM) & job.grid.whole)
    return np.full(box.coarsened(job.cell).shape, not near.any())


def _ridge_file(job: Job, number: int) -> StorePath:
    """Bare RIDGE records. Up to 27 tasks read each file, so it needs no unpacking."""
    return job.workspace.of(GRAPH, f"tree/ridges/{number}.bin")


def _fit_chunk(job: Job, number: int, lumen: float) -> Arrays:
    device, window, shape, settings = _prepare_device(job), _window(job, number), job.grid.shape, job.settings
    parts = (np.frombuffer(_ridge_file(job, chunk).read(), RIDGE) for chunk in job.grid.touching(window))
    points = join_points([part.compress(block.inside(window, part["key"], shape)) for part in parts])
    image = _read_bright(job, window, CPU)
    near = block.find_neighbourhood(points, image, window, lumen, job.calibration, settings.longest_bridge)
    owned = block.inside(job.grid.box(number), near.points["key"], shape)
    points, links, undecided = block.link_points(near, owned, settings.curvature, settings.topology, device)
    save(job.workspace.of(GRAPH, f"tree/forest/{number}.npz"), {"points": points, "links": links})
    return {"open": undecided}


def _trace_chunk(job: Job, number: int, closers: dict[int, np.ndarray]) -> Arrays:
    ensure_compiled(_exercise_trees)
    window, shape, points, links = _window(job, number), job.grid.shape, [np.empty(0, RIDGE)], []
    for chunk, rows in closers.items():
        part = load(job.workspace.of(GRAPH, f"tree/forest/{chunk}.npz"))
        points.append(part["points"].compress(block.inside(window, part["points"]["key"], shape)))
        kept = np.delete(part["links"], rows, axis=0)
        links.append(kept[block.inside(window, kept[:, 0], shape)])
    pieces = block.extract_pieces(
        join_points(points), np.concatenate(links), job.grid.box(number), shape, job.calibration
    )
    return save_pieces(job, number, VERSION, pieces)


def _window(job: Job, number: int) -> Box:
    return job.grid.box(number, block.halo(job.calibration))


def _read_bright(job: Job, box: Box, device: Device) -> Array:
    image = job.read_mask(box) if job.settings.segmented else job.read_image(box)
    return subtract_background(image, job.calibration, device)


def _prepare_device(job: Job) -> Device:
    device = open_device(job.settings.device)
    ensure_compiled(_exercise_trees)
    if device.is_gpu:
        ensure_compiled(_exercise_trees_on_gpu)
    return device


def _exercise_trees_on_gpu() -> None:
    _exercise_trees(open_device("cuda"))


def _exercise_trees(device: Device = CPU) -> None:
    """Take a small fork through every kernel."""
    shape: Index = (16, 24, 24)
    box, calibration, image = Box.of(shape), Calibration((1.0, 1.0, 1.0)), np.zeros(shape, np.float32)
    image[8, 8] = image[8, 8:, 12] = 1
    points = find_ridge_points(
        device.xp.asarray(image), box, box, shape, Scales.of(calibration), Settings.least_vesselness, device
    )
    near = block.find_neighbourhood(points, image, box, 1.0, calibration, None)
    points, links, undecided = block.link_points(near, np.ones(len(near.points), bool), "absolute", "spanning", device)
    find_loop_closers(undecided)
    block.extract_pieces(points, links, box, shape, calibration)
