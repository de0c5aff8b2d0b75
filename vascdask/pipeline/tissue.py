"""Where an image holds tissue, as against clearing medium, air or padding: a small map that a run leaves."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Grid, Index
from vascdask.core.storage import StorePath, prefetch
from vascdask.graph.tables import POINT, parts_of
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.coarse_statistics import BLANK, LEVEL, PEAK
from vascdask.results.measured_space import FULL
from vascdask.results.result import TISSUE_NAME
from vascdask.results.table_parts import read_part
from vascdask.settings import GRAPH, MASK
from vascdask.volumes.ome import write_ome_zarr

if TYPE_CHECKING:
    from vascdask.engine.runner import StageRunner
    from vascdask.pipeline.job import Job

VOXELS_PER_CELL = 4096  # at least, on average, which keeps the map's cost far below the run's...
FEWEST_CELLS, MOST_CELLS = 2**16, 2**22  # ...between these sizes
TASK_CELLS = 128  # the edge of what one task reads of the coarse statistics
TASK_PARTS = 64  # of the table of nodes, that one task reads
SPLITS = 3  # a dim core and the medium may both be darker than typical tissue
MEDIUM_NODE_SHARE = 0.1  # medium has less than this share of the nodes that as much tissue has...
FEWEST_NODES = 10  # ...which must be at least this many, for their absence to mean anything
SURFACE_RISE = 2.0  # the rise at the surface is this many times the range of the medium's own levels


def map_tissue(job: "Job", runner: "StageRunner") -> None:
    """Write the tissue map of a run whose tables are written, from every so many cells of its coarse statistics."""
    place, done = job.workspace.staging / TISSUE_NAME, job.workspace.of(GRAPH, "tissue")
    if job.settings.segmented or done.is_file():
        return
    cells = job.grid.whole.coarsened(job.cell)
    most, stride = np.clip(job.grid.whole.size // VOXELS_PER_CELL, FEWEST_CELLS, MOST_CELLS), 1
    while cells.coarsened(stride).size > most:
        stride += 1
    tasks = Grid.of(cells.shape, -(-TASK_CELLS // stride) * stride)
    sampled = runner.run("tissue", job.workspace.of(MASK, "tissue"), _sample, tasks, lambda n: (job, tasks, n, stride))
    shape, size = cells.coarsened(stride).shape, job.calibration.spacing * job.cell * stride
    maps, corner = np.empty((3, *shape), np.float32), job.origin - job.calibration.spacing / 2
    for number, part in sampled.items():
        maps[:, *tasks.box(number).coarsened(stride).slices] = part["maps"]
    parts, nodes = list(parts_of(job.workspace.tables, "nodes").values()), np.zeros(shape, np.int64)

    def arguments(first: int) -> tuple["Job", list[StorePath], Index, np.ndarray]:
        return job, parts[first : first + TASK_PARTS], shape, size

    markers, firsts = job.workspace.of(GRAPH, "nodes-counted"), range(0, len(parts), TASK_PARTS)
    for counted in runner.run("tissue", markers, _count_nodes, firsts, arguments).values():
        nodes.ravel()[counted["cells"]] += counted["counts"]
    spare = [(0, int(count == 1)) for count in shape]  # a single plane would not open as a volume
    percent, axes = np.pad(tissue_percent(maps, nodes, job.calibration), spare, "edge"), list(job.axes)
    write_ome_zarr(place, percent.transpose(axes), size[axes], (corner + size / 2)[axes])
    done.write(b"")


def _count_nodes(job: "Job", parts: list[StorePath], shape: Index, size: np.ndarray) -> dict[str, np.ndarray]:
    """The cells of the map that hold nodes of thin vessels, and how many. A wider vessel sets a cell's level."""
    prefetch(parts)
    table = np.concatenate([read_part(part, POINT)[[*job.coordinates, "radius_um"]].to_numpy() for part in parts])
    positions = table[table[:, 3] < (job.calibration.spacing * job.cell).min() / 2, :3]
    cells = ((positions - (job.origin - job.calibration.spacing / 2)) / size).astype(int)
    holders, counts = np.unique(np.ravel_multi_index(tuple(cells.T), shape, mode="clip"), return_counts=True)
    return {"cells": holders, "counts": counts}


def _sample(job: "Job", tasks: Grid, number: int, stride: int) -> dict[str, np.ndarray]:
    """The middle cell of each cube of `stride` cells, or the last one that there is."""
    maps = job.read_coarse_statistics(tasks.box(number))[[LEVEL, PEAK, BLANK]]
    picks = [np.minimum(np.arange(0, count, stride) + stride // 2, count - 1) for count in maps.shape[1:]]
    return {"maps": maps[:, *np.ix_(*picks)]}


def tissue_percent(maps: np.ndarray, nodes: np.ndarray, calibration: Calibration) -> np.ndarray:
    """How much of each cell is tissue, given its level, peak and blank share, and its count of thin vessels' nodes.

    Not tissue are missing data, and medium: cells that are darker than typical tissue, even, all but free of vessels,
    and end at a step. Tissue that is only dim fails one of those. What tissue encloses is tissue, however dark.
    """
    from skimage.filters import threshold_otsu

    level, peak, blank = maps
    share = np.where(np.isnan(level), 0, 1 - blank * calibration.zero_is_missing)
    brightness, whole = calibration.sign * level, share == 1
    if (around_vessels := brightness[whole & (nodes > 0)]).size:
        brightness = np.minimum(brightness, np.median(around_vessels))
    darker = brightness[whole]
    for _ in range(SPLITS):
        if not darker.size or np.ptp(darker) <= calibration.noise:
            break
        is_dark = darker <= threshold_otsu(darker)
        threshold = (darker[is_dark].mean() + darker[~is_dark].mean()) / 2  # Otsu's may lie anywhere in a gap
        light = (brightness > threshold) & whole
        inside = ndimage.uniform_filter(light.astype(np.float32), 3, mode="nearest") > 0.5
        near = ndimage.maximum_filter(inside, 3)
        if _is_medium(whole & ~near, inside, brightness, nodes, calibration.noise):
            # A cell's level is dark until three quarters of it are tissue, and its peak bright from one quarter.
            full = (near & light) | ndimage.minimum_filter(inside, 3)
            share = share * np.where(full, 1, (near & (calibration.sign * peak > threshold)) / 2)
            break
        darker = darker[is_dark]
    is_enclosed = _fill_enclosed(share == 1) | (_fill_enclosed(share > 0) & (share == 0))
    return np.round(np.where(is_enclosed & ~np.isnan(level), 1, share) * FULL).astype(np.uint8)


def _fill_enclosed(tissue: np.ndarray) -> np.ndarray:
    """The tissue, and what it surrounds in any plane of the volume: a section or a stack may cut a lesion open."""
    filled = tissue.copy()
    for axis in range(3):
        in_plane = np.expand_dims(np.ones((3, 3), bool), axis)
        filled |= ndimage.binary_fill_holes(tissue, in_plane)
    return filled


def _is_medium(
    outside: np.ndarray, inside: np.ndarray, brightness: np.ndarray, nodes: np.ndarray, noise: float
) -> bool:
    expected = nodes[inside].sum() * min(outside.sum() / max(inside.sum(), 1), 1)
    if expected < FEWEST_NODES or nodes[outside].sum() > MEDIUM_NODE_SHARE * expected:
        return False
    # The layers on either side of the cells that the surface cuts.
    inner = ndimage.minimum_filter(inside, 3) & ndimage.maximum_filter(outside, 7)
    outer = outside & ndimage.maximum_filter(inside, 5)
    if not inner.any() or not outer.any():
        return False
    step = np.median(brightness[inner]) - np.median(brightness[outer])
    return bool(step > max(SURFACE_RISE * np.ptp(np.quantile(brightness[outside], [0.1, 0.9])), noise))
