"""What a worker does for one chunk at each stage: read a window, call a plain function of arrays, write the core."""

import json
from dataclasses import asdict
from functools import partial

import numpy as np

from vascdask.boxes import Box, Grid
from vascdask.calibration.estimation import calibrate
from vascdask.calibration.sampling import candidates
from vascdask.engine.job import BYTE, Job
from vascdask.engine.orienting import evidence
from vascdask.engine.overlap import over_blocks
from vascdask.engine.workspace import Arrays, load, save
from vascdask.extraction.block import axis_halo, extract, field_halo
from vascdask.extraction.padding import NO_PLANES, outer_planes
from vascdask.extraction.sketch import Scene
from vascdask.extraction.thinning import Peeled, peel_again, peel_mask, thinning_halo
from vascdask.field import VESSEL
from vascdask.graph.assembly import assemble
from vascdask.graph.pieces import Pieces
from vascdask.graph.stitching import Stitched, cut_pieces
from vascdask.graph.tables import TABLES, write_table
from vascdask.segmentation.background import background, background_reach
from vascdask.segmentation.barren import BARREN_REACH, barren_cells, clear_barren, lively_box
from vascdask.segmentation.block import segment, segmentation_halo
from vascdask.segmentation.crever import OUTLINE_STEPS, outline
from vascdask.segmentation.lumens import WIDEST_LUMEN, fill_balls, lumen_balls, lumen_reach
from vascdask.segmentation.survey import survey
from vascdask.settings import GRAPH, MASK
from vascdask.volumes.masks import bits_of

Versions = dict[int, int]  # by chunk, which of its files is the latest


def survey_boxes(job: Job, number: int) -> Arrays:
    found, grid = [], job.survey_grid
    for box in map(grid.box, grid.touching(job.survey_tasks.box(number))):
        maps = survey(job.read_image(box), job.cell, job.optics.sign)
        for stored, values in zip(job.survey, maps, strict=True):
            stored[box.coarsened(job.cell).slices] = values
        found.append(candidates(maps, box, job.grid.shape, job.cell))
    return {"candidates": np.concatenate(found)}


def calibrate_volume(job: Job, found: np.ndarray) -> Arrays:
    optics = calibrate(
        job.read_image,
        job.read_survey,
        found,
        job.grid.shape,
        job.optics,
        job.settings.overrides,
        job.settings.segmenter == "level-set",
    )
    return {"optics": np.array(json.dumps(asdict(optics)))}


def segment_chunk(job: Job, number: int) -> Arrays:
    core, box = job.grid.box(number), job.grid.box(number, OUTLINE_STEPS)
    cells = job.cells_around(box, BARREN_REACH)
    barren = barren_cells(job.read_survey(cells), job.optics)[box.coarsened(job.cell).within(cells)]
    if barren.all():
        return {"outer_planes": NO_PLANES}
    field, lively = np.zeros(box.shape, np.uint8), lively_box(barren, box, job.cell)
    _filter(job, lively, field[lively.within(box)])
    clear_barren(field, barren, box, job.cell)
    job.field[core.slices] = field[core.within(box)]
    _write_mask(job, core, outline(field)[core.within(box)])
    return {"outer_planes": outer_planes(_vessel_bits(field[core.within(box)]), core)}


def _filter(job: Job, box: Box, field: np.ndarray) -> None:
    halo = segmentation_halo(job.optics)
    window = box.grown(halo) & job.grid.whole
    cells = job.cells_around(window, background_reach(job.optics))
    near = background(job.read_survey(cells), cells, job.optics)
    filtered = partial(segment, background=near, optics=job.optics, segmenter=job.settings.segmenter)
    over_blocks(filtered, job.read_image, window, box, halo, job.slab_planes, field)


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


def _vessel_bits(field: np.ndarray) -> np.ndarray:
    return np.stack([np.packbits(plane >= VESSEL, axis=1) for plane in field])


def _solid_bits(job: Job, core: Box, window: Box) -> np.ndarray:
    """The mask to thin, packed, so that the field is freed before thinning makes its own array.

    Lumens are filled here, in an image's stored mask too, as they need a wider halo than the filter's.
    """
    size = job.optics.voxel_size
    box = core.grown(np.maximum(lumen_reach(size), thinning_halo(size))) & job.grid.whole
    field = job.read_field(box)
    balls = lumen_balls(field, box, size)
    if not job.settings.segmented and core.grown(WIDEST_LUMEN + 1).holds(balls[:, :3]).any():
        drawn = outline(np.ascontiguousarray(field[(near := core.grown(OUTLINE_STEPS) & box).within(box)]))
        fill_balls(drawn, near, balls, size)
        _write_mask(job, core, drawn[core.within(near)])
    fill_balls(field, box, balls, size)
    return _vessel_bits(field[window.within(box)])


def thin_chunk(job: Job, number: int, rounds_done: int, versions: Versions) -> Arrays:
    size, core = job.optics.voxel_size, job.grid.box(number)
    window = job.window(number, thinning_halo(size))
    if rounds_done:
        left = peel_again(_peeled(job, window, versions), window, size, rounds_done)
    else:
        planes = (np.unpackbits(plane, 1, window.shape[2]) for plane in _solid_bits(job, core, window))
        left = peel_mask(planes, window, size)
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
    size = job.optics.voxel_size
    box, window = (job.window(number, halo) for halo in (field_halo(size, factor), axis_halo(size, deepest, factor)))
    scene = Scene(job.read_field(box), box, window, job.grid.shape, job.optics, job.faces)
    longest = np.inf if job.settings.longest_bridge is None else job.settings.longest_bridge
    pieces = extract(_peeled(job, window, versions).axis, scene, job.grid.box(number), longest, job.settings.points)
    return saved_pieces(job, number, factor, pieces)


def saved_pieces(job: Job, number: int, version: int, pieces: Pieces) -> Arrays:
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
    return {name: np.array(value) for name, value in totals.items()} | evidence(job, graph)


def neighbours(grid: Grid, box: Box, versions: Versions) -> Versions:
    """The entries for the chunks that touch a box."""
    return {chunk: versions[chunk] for chunk in grid.touching(box) if chunk in versions}


def _peeled(job: Job, window: Box, versions: Versions) -> Peeled:
    places = (job.workspace.of(MASK, f"axis/{version}/{chunk}.npz") for chunk, version in versions.items())
    return Peeled.joined([Peeled(**load(place)).cropped(window) for place in places])
