"""Paint the result's mask from the centrelines and radii of the finished graph."""

from collections import defaultdict

import numpy as np

from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath, prefetch, read_all
from vascdask.engine.checkpoints import Arrays
from vascdask.engine.pyramid import build_pyramid
from vascdask.engine.runner import StageRunner
from vascdask.graph.capsules import capsules_along, capsules_by_chunk, paint_mask
from vascdask.graph.tables import POINT, parts_of
from vascdask.pipeline.job import Job
from vascdask.results.result import MASK_NAME
from vascdask.results.table_parts import read_columns
from vascdask.settings import GRAPH
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.levels import CHUNK_VOXELS, FIRST_BLOCK_VOXELS, Pyramid
from vascdask.volumes.ome import describe_ome_zarr

PAINTED_VOXELS = 2 * FIRST_BLOCK_VOXELS  # the edge of the region that one task paints, a block at a time
PARTS_PER_TASK = 4  # of the table of points, as each takes only milliseconds to sort


def write_mask(job: Job, runner: StageRunner) -> None:
    """Sort the vessels in each part of the tables into the regions that they reach, and paint those that got any.

    A segmented input gets no mask. The regions do not depend on the run's chunks.
    """
    if job.settings.segmented:
        return
    work, parts = job.workspace.of(GRAPH, "mask"), list(parts_of(job.workspace.tables, "points").values())
    firsts, step = range(0, len(parts), PARTS_PER_TASK), PARTS_PER_TASK
    results = runner.run("paint", work / "sorted", _sort_parts, firsts, lambda n: (job, n, parts[n : n + step]))
    sources = defaultdict[int, list[int]](list)
    for number, result in results.items():
        for region in result["regions"].tolist():
            sources[region].append(number)

    pyramid, markers = _pyramid(job), work / "painted"
    if not markers.names():
        chunks = Grid.of(job.grid.shape, CHUNK_VOXELS).box(0).shape
        StoredArray.create(pyramid.level(0).place, job.grid.shape, np.uint8, chunks)
        pyramid.create(np.uint8)
    runner.run("paint", markers, _paint_region, sorted(sources), lambda n: (job, n, sources[n]))
    build_pyramid(pyramid, work / "coarsened", runner, first_pass_done=True)
    describe_ome_zarr(pyramid.place, job.calibration.voxel_size, job.origin, pyramid.factors)


def _sort_parts(job: Job, number: int, parts: list[StorePath]) -> Arrays:
    prefetch(parts)
    found = defaultdict[int, list[np.ndarray]](list)
    for part in parts:
        columns = read_columns(part, ["segment_id", *POINT])
        points = np.empty((len(columns["segment_id"]), 4), np.float32)
        for column, (name, offset) in enumerate(zip(POINT, (*job.origin, 0), strict=True)):
            points[:, column] = columns[name] - offset
        capsules = capsules_along(points, columns["segment_id"].astype(np.int64))
        for region, own in capsules_by_chunk(capsules, _regions(job), job.calibration.voxel_size).items():
            found[region].append(own)
    for region, each in found.items():
        _capsule_file(job, region, number).write(np.concatenate(each).tobytes())
    return {"regions": np.array(list(found), np.int64)}


def _paint_region(job: Job, number: int, sources: list[int]) -> Arrays:
    contents = read_all([_capsule_file(job, number, source) for source in sources])
    capsules = np.concatenate([np.frombuffer(content, np.float32) for content in contents]).reshape(-1, 2, 4)
    pyramid, size = _pyramid(job), job.calibration.voxel_size
    blocks = pyramid.blocks(0)
    by_block = capsules_by_chunk(capsules, blocks, size)
    for block in blocks.touching(_regions(job).box(number)):
        box = blocks.box(block)
        # The round end of a vessel must not reach into the padding that cuts it.
        if block in by_block and (inner := box & job.faces).size:
            mask = paint_mask(by_block[block], inner, size)
            mask = mask if inner == box else np.pad(mask, inner.margins_in(box))
            pyramid.level(0)[box.slices] = mask
            pyramid.write_below(0, box, mask)
    return {}


def _regions(job: Job) -> Grid:
    return Grid.of(job.grid.shape, PAINTED_VOXELS)


def _pyramid(job: Job) -> Pyramid:
    return Pyramid(job.workspace.staging / MASK_NAME, job.grid.shape, job.calibration.voxel_size, is_mask=True)


def _capsule_file(job: Job, region: int, source: int) -> StorePath:
    return job.workspace.of(GRAPH, f"mask/capsules/{region}-{source}.bin")
