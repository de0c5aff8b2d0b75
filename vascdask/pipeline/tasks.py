"""What a worker does for one chunk at each stage: read a window, call a plain function of arrays, write the core."""

import json
from dataclasses import asdict
from functools import partial

import numpy as np

from vascdask.core.boxes import Box, Grid
from vascdask.engine.checkpoints import Arrays, load, save
from vascdask.engine.overlap import over_blocks
from vascdask.graph.assembly import assemble
from vascdask.graph.pieces import Pieces
from vascdask.graph.stitching import Stitched, cut_pieces
from vascdask.graph.tables import TABLES, write_table
from vascdask.methods.calibration.estimation import calibrate
from vascdask.methods.calibration.sampling import candidates
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction.block import axis_halo, contrast_map_halo, extract
from vascdask.methods.extraction.padding import NO_PLANES, outer_planes
from vascdask.methods.extraction.skeleton import BlockContext
from vascdask.methods.extraction.thinning import ThinningState, resume_thinning, thin_mask, thinning_halo
from vascdask.methods.segmentation.background import background, background_reach
from vascdask.methods.segmentation.block import segment, segmentation_halo
from vascdask.methods.segmentation.coarse_statistics import coarse_statistics
from vascdask.methods.segmentation.crever import OUTLINE_STEPS, widen_mask
from vascdask.methods.segmentation.empty_space import (
    EMPTY_SPACE_REACH,
    clear_empty_cells,
    find_empty_cells,
    occupied_box,
)
from vascdask.methods.segmentation.lumens import WIDEST_LUMEN, fill_balls, lumen_balls, lumen_reach
from vascdask.pipeline.job import BYTE, Job
from vascdask.pipeline.orientation import orientation_evidence
from vascdask.settings import GRAPH, MASK
from vascdask.volumes.masks import bits_of

TOTALS = ("nodes", "junctions", "segments", "points", "length_um", "bridged_um")  # that `write_region` returns
Versions = dict[int, int]  # by chunk, which of its files is the latest


def summarise_boxes(job: Job, number: int) -> Arrays:
    found, grid = [], job.statistics_grid
    for box in map(grid.box, grid.touching(job.statistics_tasks.box(number))):
        maps = coarse_statistics(job.read_image(box), job.cell, job.calibration.sign)
        for stored, values in zip(job.survey, maps, strict=True):
            stored[box.coarsened(job.cell).slices] = values
        found.append(candidates(maps, box, job.grid.shape, job.cell))
    return {"candidates": np.concatenate(found)}


def calibrate_volume(job: Job, found: np.ndarray) -> Arrays:
    calibration = calibrate(
        job.read_image,
        job.read_coarse_statistics,
        found,
        job.grid.shape,
        job.calibration,
        job.settings.overrides,
        job.settings.segmenter == "level-set",
    )
    return {"optics": np.array(json.dumps(asdict(calibration)))}


def segment_chunk(job: Job, number: int) -> Arrays:
    core, box = job.grid.box(number), job.grid.box(number, OUTLINE_STEPS)
    cells = job.cells_around(box, EMPTY_SPACE_REACH)
    empty = find_empty_cells(job.read_coarse_statistics(cells), job.calibration)[box.coarsened(job.cell).within(cells)]
    if empty.all():
        return {"outer_planes": NO_PLANES}
    contrast_map, lively = np.zeros(box.shape, np.uint8), occupied_box(empty, box, job.cell)
    _filter(job, lively, contrast_map[lively.within(box)])
    clear_empty_cells(contrast_map, empty, box, job.cell)
    job.contrast_map[core.slices] = contrast_map[core.within(box)]
    _write_mask(job, core, widen_mask(contrast_map)[core.within(box)])
    return {"outer_planes": outer_planes(_vessel_bits(contrast_map[core.within(box)]), core)}


def _filter(job: Job, box: Box, contrast_map: np.ndarray) -> None:
    halo = segmentation_halo(job.calibration)
    window = box.grown(halo) & job.grid.whole
    cells = job.cells_around(window, background_reach(job.calibration))
    near = background(job.read_coarse_statistics(cells), cells, job.calibration)
    filtered = partial(segment, background=near, calibration=job.calibration, segmenter=job.settings.segmenter)
    over_blocks(filtered, job.read_image, window, box, halo, job.slab_planes, contrast_map)


def _write_mask(job: Job, core: Box, mask: np.ndarray) -> None:
    job.mask[core.slices] = mask.view(np.uint8)
    job.pyramid.write_below(0, core, mask.view(np.uint8))


def pack_chunk(job: Job, number: int) -> Arrays:
    """Decode a segmented input once, without halos."""
    core = job.grid.box(number)
    bits = np.concatenate([bits_of(job.read_image(box), job.settings.threshold) for box in core.slabs(job.slab_planes)])
    if not bits.max():
        return {"outer_planes": NO_PLANES}
    job.bits[core.coarsened(BYTE).slices] = bits
    return {"outer_planes": outer_planes(bits, core)}


def _vessel_bits(contrast_map: np.ndarray) -> np.ndarray:
    return np.stack([np.packbits(plane >= VESSEL, axis=1) for plane in contrast_map])


def _solid_bits(job: Job, core: Box, window: Box) -> np.ndarray:
    """The mask to thin, packed, so that the field is freed before thinning makes its own array.

    Lumens are filled here, in an image's stored mask too, as they need a wider halo than the filter's.
    """
    size = job.calibration.voxel_size
    box = core.grown(np.maximum(lumen_reach(size), thinning_halo(size))) & job.grid.whole
    contrast_map = job.read_contrast_map(box)
    balls = lumen_balls(contrast_map, box, size)
    if not job.settings.segmented and core.grown(WIDEST_LUMEN + 1).holds(balls[:, :3]).any():
        drawn = widen_mask(np.ascontiguousarray(contrast_map[(near := core.grown(OUTLINE_STEPS) & box).within(box)]))
        fill_balls(drawn, near, balls, size)
        _write_mask(job, core, drawn[core.within(near)])
    fill_balls(contrast_map, box, balls, size)
    return _vessel_bits(contrast_map[window.within(box)])


def thin_chunk(job: Job, number: int, rounds_done: int, versions: Versions) -> Arrays:
    size, core = job.calibration.voxel_size, job.grid.box(number)
    window = job.window(number, thinning_halo(size))
    if rounds_done:
        left = resume_thinning(_peeled(job, window, versions), window, size, rounds_done)
    else:
        planes = (np.unpackbits(plane, 1, window.shape[2]) for plane in _solid_bits(job, core, window))
        left = thin_mask(planes, window, size)
    own = left.cropped(core)
    save(job.workspace.of(MASK, f"axis/{rounds_done}/{number}.npz"), vars(own))
    facts = {
        "axis_voxels": len(own.axis),
        "deep_voxels": (own.deep[:, 3] - own.deep[:, 2]).sum(),
        "deepest": own.axis["depth"].max(initial=0),
        "unfinished": len(left.cropped(core.grown(2)).deep) > 0,
    }
    return {name: np.array(value) for name, value in facts.items()}


def extract_chunk(job: Job, number: int, factor: int, deepest: float, versions: Versions) -> Arrays:
    """`factor` multiplies the halos."""
    size = job.calibration.voxel_size
    box, window = (
        job.window(number, halo) for halo in (contrast_map_halo(size, factor), axis_halo(size, deepest, factor))
    )
    context = BlockContext(job.read_contrast_map(box), box, window, job.grid.shape, job.calibration, job.faces)
    longest = np.inf if job.settings.longest_bridge is None else job.settings.longest_bridge
    pieces = extract(_peeled(job, window, versions).axis, context, job.grid.box(number), longest, job.settings.points)
    return save_pieces(job, number, factor, pieces)


def save_pieces(job: Job, number: int, version: int, pieces: Pieces) -> Arrays:
    save(job.workspace.of(GRAPH, f"pieces/{version}/{number}.npz"), vars(pieces))
    regions, counts = np.unique(job.regions.owners(pieces.key[pieces.whole].min(1)), return_counts=True)
    return {"cut": cut_pieces(pieces, number), "regions": regions, "counts": counts}


def write_region(job: Job, number: int, stitched: Stitched, first_id: int, versions: Versions) -> Arrays:
    parts = [
        Pieces(**load(job.workspace.of(GRAPH, f"pieces/{version}/{chunk}.npz"))) for chunk, version in versions.items()
    ]
    pieces, firsts = Pieces.joined(parts), np.cumsum([0, *(len(part.key) for part in parts)])
    rows = firsts[np.searchsorted(list(versions), stitched.chunk)] + stitched.piece
    local = job.regions.owners(pieces.key) == number
    graph, degrees = assemble(pieces, local, stitched, rows, first_id, job.origin, job.grid.whole.size)
    if job.settings.segmented:
        graph.segments["contrast_to_noise"] = np.nan
    for table in TABLES:
        if number == 0 or len(getattr(graph, table)):
            write_table(getattr(graph, table), job.table_part(table, number))
    totals = {
        "nodes": len(graph.nodes),
        "junctions": (degrees > 2).sum(),
        "segments": len(graph.segments),
        "points": len(graph.points),
        "length_um": graph.segments.length_um.sum(),
        "bridged_um": graph.segments.bridged_um.sum(),
    }
    return {name: np.array(value) for name, value in totals.items()} | orientation_evidence(job, graph)


def neighbours(grid: Grid, box: Box, versions: Versions) -> Versions:
    """The entries for the chunks that touch a box."""
    return {chunk: versions[chunk] for chunk in grid.touching(box) if chunk in versions}


def _peeled(job: Job, window: Box, versions: Versions) -> ThinningState:
    places = (job.workspace.of(MASK, f"axis/{version}/{chunk}.npz") for chunk, version in versions.items())
    return ThinningState.joined([ThinningState(**load(place)).cropped(window) for place in places])
