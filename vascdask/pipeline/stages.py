"""The stages of a run, in order, as the client drives them."""

import json
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.engine.checkpoints import Arrays
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.graph import stitching
from vascdask.methods.extraction.block import axis_halo
from vascdask.methods.extraction.padding import box_without_padding
from vascdask.methods.extraction.thinning import LAYER, thinning_halo
from vascdask.methods.extraction.wide_vessels import COARSENING, coarse_voxel
from vascdask.methods.image_model import Calibration
from vascdask.pipeline import tasks
from vascdask.pipeline.compilation import exercise_orientation, load_kernels
from vascdask.pipeline.job import BYTE, Job
from vascdask.pipeline.margins import create_margins, delete_margins
from vascdask.pipeline.tasks import Versions, versions_touching
from vascdask.settings import GRAPH, MASK
from vascdask.volumes.arrays import StoredArray, quick_compressor
from vascdask.volumes.ome import CHUNK_VOXELS

LARGEST_RADIUS_VOXELS = 500  # of any vessel in a mask; an aorta at 25 µm
CONTRAST_MAP_COMPRESSOR = quick_compressor(np.uint8)
SEAM_FACTOR = 2  # how much wider the halos are when a seam is solved again
LEAST_DOUBLED_CHUNK = 256  # a smaller chunk was chosen to save memory
SPARSE_AXIS = 1 / 256  # axis voxels for each voxel of a chunk, whose graph takes the memory of two bytes a voxel


@dataclass(frozen=True)
class MedialAxis:
    """For each chunk that has any: its last round of thinning, its greatest distance to the wall, and its voxels."""

    versions: Versions
    wall_distances: dict[int, float]
    sizes: dict[int, int]

    @property
    def widest(self) -> float:
        return max(self.wall_distances.values(), default=0)


@dataclass(frozen=True)
class ChunkPieces:
    """By chunk of `grid`: what the task that saved its pieces returned, and which of its files is the latest."""

    grid: Grid
    results: dict[int, Arrays]
    versions: Versions


def calibrate_image(job: Job, runner: StageRunner) -> Job:
    """Take coarse statistics of the whole image, then estimate the calibration from a sample."""
    markers = job.calibration_work("statistics")
    if not markers.names():
        cells, chunks = (box.coarsened(job.cell).shape for box in (job.grid.whole, job.statistics_grid.box(0)))
        for stored in job.statistics:
            StoredArray.create(stored.place, cells, np.float32, chunks, quick_compressor(np.float32))
        create_margins(job)
    results = runner.run(
        "statistics", markers, tasks.compute_coarse_statistics, job.statistics_tasks, lambda n: (job, n)
    )
    candidates = np.concatenate([result["candidates"] for result in results.values()])
    markers = job.calibration_work("calibrated")
    results = runner.run("calibrate", markers, tasks.calibrate_volume, [0], lambda _: (job, candidates), _load_client)
    figures = json.loads(str(results[0]["calibration"]))
    figures |= {name: tuple(value) for name, value in figures.items() if isinstance(value, list)}
    return replace(job, calibration=Calibration(**figures))


def segment_image(job: Job, runner: StageRunner) -> tuple[Job, list[int]]:
    """Write the contrast map. Returns the job with its faces, and the chunks that hold any vessel."""
    markers, grid = job.workspace.of(MASK, "segmented"), job.grid
    if not markers.names():
        chunks = _stored_chunks(grid)
        StoredArray.create(job.contrast_map.place, grid.shape, np.uint8, chunks, CONTRAST_MAP_COMPRESSOR)
        _create_coarse_mask(job)
    results = runner.run("segment", markers, tasks.segment_chunk, grid, lambda n: (job, n))
    delete_margins(job)
    return _locate_vessels(job, results)


def pack_mask(job: Job, runner: StageRunner) -> tuple[Job, list[int]]:
    """Write a segmented input as bits. Returns the same as `segment_image`."""
    markers, grid = job.workspace.of(MASK, "packed"), job.grid
    if not markers.names():
        chunks = Box.of((*_stored_chunks(grid)[:2], grid.chunk[2])).coarsened(BYTE).shape
        StoredArray.create(job.bits.place, grid.whole.coarsened(BYTE).shape, np.uint8, chunks, CONTRAST_MAP_COMPRESSOR)
        _create_coarse_mask(job)
    return _locate_vessels(job, runner.run("pack", markers, tasks.pack_chunk, grid, lambda n: (job, n), _load_client))


def thin_to_medial_axis(job: Job, runner: StageRunner, chunks: list[int]) -> MedialAxis:
    """Thin the mask, in as many rounds as its widest vessel needs."""
    versions, latest, halo = Versions(), dict[int, Arrays](), thinning_halo(job.calibration.voxel_size)
    earlier: list[tuple[int, int]] = []  # chunks and their rounds that a later round has replaced
    for done in range(LARGEST_RADIUS_VOXELS // LAYER):

        def arguments(number: int, done: int = done) -> tuple[Any, ...]:
            return job, number, done, versions_touching(job.grid, job.grid.box(number, halo), versions)

        results = runner.run("thin", job.workspace.of(MASK, f"thinned/{done}"), tasks.thin_chunk, chunks, arguments)
        earlier += [(number, versions[number]) for number in results if number in versions]
        versions.update(dict.fromkeys(results, done))
        latest.update(results)
        if sum(int(result["interior_voxels"]) for result in results.values()) == job.grid.whole.size:
            raise VascdaskError("the mask has no background: every voxel is nonzero. Is the input an image?")
        if not (chunks := [number for number, result in results.items() if result["unfinished"]]):
            runner.delete("thin", job.workspace.of(MASK, "thinned/freed"), tasks.axis_files(job, earlier))
            job.coarse_mask.place.delete()
            sizes = {number: int(result["axis_voxels"]) for number, result in latest.items() if result["axis_voxels"]}
            wall_distances = {number: float(latest[number]["wall_distance"]) for number in sizes}
            return MedialAxis({number: versions[number] for number in sizes}, wall_distances, sizes)
    box = job.grid.box(chunks[0])
    raise VascdaskError(f"no vessel in a mask may be over {LARGEST_RADIUS_VOXELS} voxels in radius; one in {box} is")


def solve_programs(job: Job, runner: StageRunner, axis: MedialAxis) -> ChunkPieces:
    """Solve each chunk, and solve again with wider halos those that disagree with a neighbour about a seam."""
    size, grid = job.calibration.voxel_size, _extraction_grid(job, axis)
    reach, extracting = axis_halo(size, axis.widest / 4.5), replace(job, grid=grid)

    def solve(name: str, chunks: list[int], factor: int) -> dict[int, Arrays]:
        def arguments(number: int) -> tuple[Any, ...]:
            near = versions_touching(job.grid, grid.box(number, reach), axis.versions)
            own = max(axis.wall_distances[chunk] for chunk in near)
            files = versions_touching(job.grid, grid.box(number, axis_halo(size, own, factor)), axis.versions)
            return extracting, number, factor, own, files

        return runner.run(name, job.workspace.of(GRAPH, f"solved/{factor}"), tasks.extract_chunk, chunks, arguments)

    results = solve("extract", sorted({n for chunk in axis.versions for n in grid.touching(job.grid.box(chunk))}), 1)
    cut = stitching.stitch_by_key((result["cut"] for result in results.values()), grid.whole.size)[1]
    loose = stitching.loose_ends(cut, stitching.pair_by_key(cut))
    disputed = np.union1d(cut["chunk"][loose // 2], grid.owners(cut["partner"].ravel()[loose])).tolist()
    again = solve("seams", disputed, SEAM_FACTOR)
    return ChunkPieces(grid, results | again, dict.fromkeys(results, 1) | dict.fromkeys(again, SEAM_FACTOR))


def _extraction_grid(job: Job, axis: MedialAxis) -> Grid:
    """The run's chunks, or up to twice as large where wide vessels would make the tasks mostly halo.

    That takes no more memory if the input is a mask, which stays packed, and if its axis is sparse.
    """
    edge, halo = job.grid.chunk[0], axis_halo(job.calibration.voxel_size, axis.widest)
    if not job.settings.segmented or edge < LEAST_DOUBLED_CHUNK or 2 * max(halo) < edge:
        return job.grid
    grid = Grid.of(job.grid.shape, job.grid.whole.coarsened(Grid.of(job.grid.shape, 2 * edge).counts).shape)
    seen = (sum(axis.sizes.get(chunk, 0) for chunk in job.grid.touching(grid.box(number, halo))) for number in grid)
    return grid if all(count <= SPARSE_AXIS * edge**3 for count in seen) else job.grid


def stitch_pieces(job: Job, runner: StageRunner, pieces: ChunkPieces) -> tuple[dict[str, float], dict[int, Arrays]]:
    """Stitch the pieces that seams cut, and have the workers write the tables region by region.

    Returns the totals, and what each region's task returned, which includes the evidence for orientation.
    """
    job, solved, versions = replace(job, grid=pieces.grid), pieces.results, pieces.versions
    start, regions, first_new_id = time.perf_counter(), job.regions, job.grid.whole.size
    by_key, cut = stitching.stitch_by_key((result.pop("cut") for result in solved.values()), first_new_id)
    mate = stitching.pair_by_distance(cut, stitching.pair_by_key(cut), max(job.calibration.voxel_size))
    stitched = stitching.Stitched.joined([*by_key, stitching.stitch(cut, mate, first_new_id)])
    del by_key
    home = regions.owners(stitched.home)
    counts = np.bincount(home, minlength=len(regions))
    order, bounds = np.argsort(home, kind="stable"), np.append(0, counts.cumsum())
    for result in solved.values():
        counts[result["regions"]] += result["counts"]
    first_ids, total = counts.cumsum() - counts, int(counts.sum())
    runner.seconds["stitch"] = time.perf_counter() - start

    def arguments(number: int) -> tuple[Any, ...]:
        own = stitched.subset(order[bounds[number] : bounds[number + 1]])
        chunks = sorted({*np.unique(own.chunk).tolist(), *versions_touching(job.grid, regions.box(number), versions)})
        return job, number, own, int(first_ids[number]), total, {chunk: versions[chunk] for chunk in chunks}

    wanted = sorted({0}.union(*(regions.touching(job.grid.box(chunk)) for chunk in solved)))
    results = runner.run("write", job.workspace.of(GRAPH, "written"), tasks.write_region, wanted, arguments)
    job.workspace.of(GRAPH, "pieces").delete()
    totals = {name: sum(result[name].item() for result in results.values()) for name in tasks.REGION_TOTALS}
    return totals | {"unpaired_boundary_points": len(stitching.loose_ends(cut, mate))}, results


def _load_client() -> None:
    load_kernels(exercise_orientation)


def _locate_vessels(job: Job, results: dict[int, Arrays]) -> tuple[Job, list[int]]:
    faces = box_without_padding(job.grid.whole, [result["outer_planes"] for result in results.values()])
    return replace(job, faces=faces), [number for number, result in results.items() if len(result["outer_planes"])]


def _create_coarse_mask(job: Job) -> None:
    shape = job.grid.whole.coarsened(coarse_voxel(job.calibration.voxel_size)).shape
    chunks = _stored_chunks(Grid.of(shape, job.grid.chunk[0] // COARSENING))
    StoredArray.create(job.coarse_mask.place, shape, np.uint8, chunks, CONTRAST_MAP_COMPRESSOR)


def _stored_chunks(grid: Grid) -> Index:
    """They divide the tasks' chunks, as two tasks must never write to one."""
    edge = max(size for size in range(1, CHUNK_VOXELS + 1) if grid.chunk[0] % size == 0)
    return Grid.of(grid.shape, edge).box(0).shape
