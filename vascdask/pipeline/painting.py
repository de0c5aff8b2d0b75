"""Paint the result's mask from the centrelines and radii of the finished graph."""

from collections import defaultdict

import numpy as np

from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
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
from vascdask.volumes.levels import CHUNK_VOXELS, Pyramid
from vascdask.volumes.ome import describe_ome_zarr


def write_mask(job: Job, runner: StageRunner) -> None:
    """Sort the vessels in each part of the tables into blocks of the mask, and paint the blocks that got any.

    A segmented input gets no mask. The blocks do not depend on the run's chunks.
    """
    if job.settings.segmented:
        return
    work, parts = job.workspace.of(GRAPH, "mask"), list(parts_of(job.workspace.tables, "points").values())
    results = runner.run("paint", work / "sorted", _sort_part, range(len(parts)), lambda n: (job, n, parts[n]))
    parts_by_block = defaultdict[int, list[int]](list)
    for number, result in results.items():
        for block in result["blocks"].tolist():
            parts_by_block[block].append(number)

    pyramid, markers = _pyramid(job), work / "painted"
    if not markers.names():
        chunks = Grid.of(job.grid.shape, CHUNK_VOXELS).box(0).shape
        StoredArray.create(pyramid.level(0).place, job.grid.shape, np.uint8, chunks)
        pyramid.create(np.uint8)
    runner.run("paint", markers, _paint_block, sorted(parts_by_block), lambda n: (job, n, parts_by_block[n]))
    build_pyramid(pyramid, work / "coarsened", runner, first_pass_done=True)
    describe_ome_zarr(pyramid.place, job.calibration.voxel_size, job.origin, pyramid.factors)


def _sort_part(job: Job, number: int, part: StorePath) -> Arrays:
    columns = read_columns(part, ["segment_id", *POINT])
    points = np.empty((len(columns["segment_id"]), 4), np.float32)
    for column, (name, offset) in enumerate(zip(POINT, (*job.origin, 0), strict=True)):
        points[:, column] = columns[name] - offset
    capsules = capsules_along(points, columns["segment_id"].astype(np.int64))
    by_block = capsules_by_chunk(capsules, _pyramid(job).blocks(0), job.calibration.voxel_size)
    for block, own in by_block.items():
        _capsule_file(job, block, number).write(own.tobytes())
    return {"blocks": np.array(list(by_block), np.int64)}


def _paint_block(job: Job, number: int, parts: list[int]) -> Arrays:
    pyramid, files = _pyramid(job), (_capsule_file(job, number, part) for part in parts)
    capsules = np.concatenate([np.frombuffer(file.read(), np.float32) for file in files]).reshape(-1, 2, 4)
    box = pyramid.blocks(0).box(number)
    if (inner := box & job.faces).size:  # the round end of a vessel must not reach into the padding that cuts it
        mask = paint_mask(capsules, inner, job.calibration.voxel_size)
        mask = mask if inner == box else np.pad(mask, inner.margins_in(box))
        pyramid.level(0)[box.slices] = mask
        pyramid.write_below(0, box, mask)
    return {}


def _pyramid(job: Job) -> Pyramid:
    return Pyramid(job.workspace.staging / MASK_NAME, job.grid.shape, job.calibration.voxel_size, is_mask=True)


def _capsule_file(job: Job, block: int, part: int) -> StorePath:
    return job.workspace.of(GRAPH, f"mask/capsules/{block}-{part}.bin")
