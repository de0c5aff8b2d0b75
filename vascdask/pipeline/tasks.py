"""What a worker does for one chunk at each stage: read a window, call a plain function of arrays, write the core."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from vascdask.core.boxes import Box, Grid
from vascdask.core.storage import StorePath, prefetch
from vascdask.engine.checkpoints import Arrays, load_all, load_records, save, save_records
from vascdask.engine.overlap import map_blocks_with_halo
from vascdask.graph.assembly import assemble
from vascdask.graph.pieces import Pieces
from vascdask.graph.stitching import Stitched, cut_pieces
from vascdask.graph.tables import POINT, TABLES, write_table
from vascdask.methods.calibration.estimation import calibrate
from vascdask.methods.calibration.sampling import find_candidate_patches
from vascdask.methods.contrast_map import vessel_bits
from vascdask.methods.extraction.block import axis_halo, contrast_map_halo, extract
from vascdask.methods.extraction.padding import NO_PLANES, outer_planes
from vascdask.methods.extraction.sight import Sight
from vascdask.methods.extraction.skeleton import BlockContext
from vascdask.methods.extraction.thinning import ThinningState, resume_thinning, thin_mask, thinning_halo
from vascdask.methods.segmentation.background import background_reach, estimate_background
from vascdask.methods.segmentation.block import segment, segmentation_halo
from vascdask.methods.segmentation.coarse_statistics import coarse_statistics
from vascdask.methods.segmentation.empty_space import (
    EMPTY_SPACE_REACH,
    clear_empty_cells,
    find_empty_cells,
    occupied_box,
)
from vascdask.methods.segmentation.lumens import filled_planes, lumen_reach
from vascdask.pipeline.job import BYTE, Job
from vascdask.pipeline.margins import ChunkReader, save_margins
from vascdask.pipeline.orientation import orientation_evidence
from vascdask.settings import GRAPH, MASK
from vascdask.volumes.masks import bits_of

REGION_TOTALS = ("nodes", "junctions", "segments", "points", "length_um", "bridged_um")  # that `write_region` returns
Versions = dict[int, int]  # by chunk, which of its files is the latest


def compute_coarse_statistics(job: Job, number: int) -> Arrays:
    candidates, grid = [], job.statistics_grid
    job.prefetch_image(own := job.statistics_tasks.box(number))
    for box in map(grid.box, grid.touching(own)):
        save_margins(job, box, voxels := job.read_image(box))
        maps = coarse_statistics(voxels, job.cell, job.calibration.sign)
        for stored, values in zip(job.statistics, maps, strict=True):
            stored[box.coarsened(job.cell).slices] = values
        candidates.append(find_candidate_patches(maps, box, job.grid.shape, job.cell))
    return {"candidates": np.concatenate(candidates)}


def calibrate_volume(job: Job, candidates: np.ndarray) -> Arrays:
    calibration = calibrate(
        job.read_image,
        job.read_coarse_statistics,
        candidates,
        job.grid.shape,
        job.calibration,
        job.settings.overrides,
        job.segmenter.needs_otsu,
    )
    return {"calibration": np.array(json.dumps(asdict(calibration)))}


def find_empty_space(job: Job, box: Box) -> np.ndarray:
    """Which of the cells that a box touches need no filtering."""
    if job.segmenter.is_given:
        return np.zeros(box.coarsened(job.cell).shape, bool)
    cells = job.cells_around(box, EMPTY_SPACE_REACH)
    return find_empty_cells(job.read_coarse_statistics(cells), job.calibration)[box.coarsened(job.cell).within(cells)]


def segment_chunk(job: Job, number: int) -> Arrays:
    box = job.grid.box(number)
    empty = find_empty_space(job, box)
    if empty.all():
        return {"outer_planes": NO_PLANES}
    contrast_map, occupied = np.zeros(box.shape, np.uint8), occupied_box(empty, box, job.cell)
    _segment_box(job, box, occupied, contrast_map[occupied.within(box)])
    clear_empty_cells(contrast_map, empty, box, job.cell)
    job.contrast_map[box.slices] = contrast_map
    job.write_coarse_mask(box, bits := vessel_bits(contrast_map))
    return {"outer_planes": outer_planes(bits, box)}


def _segment_box(job: Job, chunk: Box, box: Box, contrast_map: np.ndarray) -> None:
    halo = segmentation_halo(job.calibration)
    window = box.grown(halo) & job.grid.whole
    cells = job.cells_around(window, background_reach(job.calibration))
    maps, reader = job.read_coarse_statistics(cells), ChunkReader(job, chunk, window)
    reader.prefetch()
    near = estimate_background(maps, cells, job.calibration)
    segment_block = partial(segment, background=near, calibration=job.calibration, segmenter=job.segmenter)
    map_blocks_with_halo(segment_block, reader.read, window, box, halo, job.slab_planes, contrast_map)


def pack_chunk(job: Job, number: int) -> Arrays:
    """Decode a segmented input once, without halos."""
    job.prefetch_image(core := job.grid.box(number))
    chosen = job.settings.threshold, job.settings.labels
    bits = np.concatenate([bits_of(job.read_image(box), *chosen) for box in core.slabs(job.slab_planes)])
    if not bits.max():
        return {"outer_planes": NO_PLANES}
    job.bits[core.coarsened(BYTE).slices] = bits
    job.write_coarse_mask(core, bits)
    return {"outer_planes": outer_planes(bits, core)}


def _filling_box(job: Job, core: Box) -> Box:
    """Lumens are filled just before thinning, as they need a wider halo than the filter's."""
    size = job.calibration.voxel_size
    return core.grown(np.maximum(lumen_reach(size), thinning_halo(size))) & job.grid.whole


def thin_chunk(job: Job, number: int, rounds_done: int, versions: Versions) -> Arrays:
    size, core = job.calibration.voxel_size, job.grid.box(number)
    window = job.window(number, thinning_halo(size))
    if rounds_done:
        prefetch(axis_files(job, versions.items()))
    else:
        job.prefetch_contrast_map(_filling_box(job, core))
    wide = job.read_wide_vessels(window)
    if rounds_done:
        state = resume_thinning(_load_thinning_state(job, window, versions), window, size, rounds_done, wide)
    else:
        box = _filling_box(job, core)
        planes = filled_planes(job.read_as_stored(box), job.settings.segmented, box, window, size)
        state = thin_mask(planes, window, size, wide)
    own = state.crop(core)
    save_records(axis_files(job, [(number, rounds_done)])[0], own.axis, own.interior)
    # Sheets are opened only once the whole window is thinned, so those of the core wait for a wide vessel in the halo.
    may_hold_sheets = len(state.interior) > 0 and not own.axis["anchored"].all()
    facts = {
        "axis_voxels": len(own.axis),
        "interior_voxels": own.interior_voxels,
        "wall_distance": max(own.axis[name].max(initial=0) for name in ("wall_distance", "wide")),
        "unfinished": len(state.crop(core.grown(2)).interior) > 0 or may_hold_sheets,
    }
    return {name: np.array(value) for name, value in facts.items()}


def extract_chunk(job: Job, number: int, factor: int, wall_distance: float, versions: Versions) -> Arrays:
    """`factor` multiplies the halos."""
    size = job.calibration.voxel_size
    box, window = (job.window(number, halo(size, wall_distance, factor)) for halo in (contrast_map_halo, axis_halo))
    prefetch(axis_files(job, versions.items()))
    contrast_map, is_packed = job.read_as_stored(box), job.settings.segmented
    axis, core = _load_thinning_state(job, window, versions).axis, job.grid.box(number)
    sight = Sight.around(core, job.window(number, axis_halo(size, 0, factor)), window, axis, size, factor)
    context = BlockContext(contrast_map, box, sight, job.grid.shape, job.calibration, job.faces, is_packed)
    longest = np.inf if job.settings.longest_bridge is None else job.settings.longest_bridge
    pieces = extract(axis.compress(sight.holds(axis["voxel"])), context, core, longest, job.settings.points)
    return save_pieces(job, number, factor, pieces)


def save_pieces(job: Job, number: int, version: int, pieces: Pieces) -> Arrays:
    save(job.workspace.of(GRAPH, f"pieces/{version}/{number}.npz"), vars(pieces))
    regions, counts = np.unique(job.regions.owners(pieces.key[pieces.whole].min(1)), return_counts=True)
    return {"cut": cut_pieces(pieces, number), "regions": regions, "counts": counts}


def write_region(
    job: Job, number: int, stitched: Stitched, first_id: int, segment_count: int, versions: Versions
) -> Arrays:
    """`segment_count` is the whole graph's."""
    files = [job.workspace.of(GRAPH, f"pieces/{version}/{chunk}.npz") for chunk, version in versions.items()]
    parts = [Pieces(**saved) for saved in load_all(files)]
    pieces, firsts = Pieces.joined(parts), np.cumsum([0, *(len(part.key) for part in parts)])
    rows = firsts[np.searchsorted(list(versions), stitched.chunk)] + stitched.piece
    local = job.regions.owners(pieces.key) == number
    graph, degrees = assemble(pieces, local, stitched, rows, first_id, job.origin, job.grid.whole.size)
    if job.settings.segmented:
        graph.segments["contrast_to_noise"] = np.nan
    if job.settings.method == "tree":
        del graph.segments["aspect_ratio"]
    if not job.settings.uses_models:
        del graph.segments["confidence"]
    for table in TABLES:
        if number == 0 or len(getattr(graph, table)):
            write_table(_on_input_axes(getattr(graph, table), job), job.table_part(table, number))
    totals = {
        "nodes": len(graph.nodes),
        "junctions": (degrees > 2).sum(),
        "segments": len(graph.segments),
        "points": len(graph.points),
        "length_um": graph.segments.length_um.sum(),
        "bridged_um": graph.segments.bridged_um.sum(),
    }
    evidence = orientation_evidence(job, number, graph, degrees, segment_count)
    return {name: np.array(value) for name, value in totals.items()} | evidence


def _on_input_axes(table: pd.DataFrame, job: Job) -> pd.DataFrame:
    return table.rename(columns=dict(zip(POINT[:3], job.coordinates, strict=True)))[table.columns]


def versions_touching(grid: Grid, box: Box, versions: Versions) -> Versions:
    """The entries for the chunks that touch a box."""
    return {chunk: versions[chunk] for chunk in grid.touching(box) if chunk in versions}


def _load_thinning_state(job: Job, window: Box, versions: Versions) -> ThinningState:
    states = (ThinningState(*saved) for saved in load_records(axis_files(job, versions.items())))
    return ThinningState.join([state.crop(window) for state in states])


def axis_files(job: Job, versions: Iterable[tuple[int, int]]) -> list[StorePath]:
    """For each chunk and round of thinning."""
    return [job.workspace.of(MASK, f"axis/{version}/{chunk}.blosc") for chunk, version in versions]
