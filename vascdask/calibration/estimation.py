"""From a sample of a volume to its Optics."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from vascdask.boxes import Box, Index
from vascdask.calibration import noise, sampling
from vascdask.calibration.blur import FEWEST_SECTIONS, estimate_blur
from vascdask.calibration.sampling import Patch
from vascdask.extraction import profiles
from vascdask.extraction.selection import tidied
from vascdask.extraction.sketch import Scene, Sketch
from vascdask.extraction.thinning import medial_axis
from vascdask.field import CONTRAST, VESSEL, code_of
from vascdask.optics import Optics
from vascdask.segmentation.background import background, tissue_level, wide_vessels
from vascdask.segmentation.contrast import contrast_codes
from vascdask.segmentation.crever import SEED_NOISE, crever, half_widths
from vascdask.segmentation.morphology import box_maximum
from vascdask.segmentation.survey import PEAK, cell_shape

SMOOTHINGS = (0.7, 0.9, 1.15, 1.5, 1.9, 2.4)  # voxels, tried in turn
CLEAR_ENOUGH = 16.0  # noise units; a typical vessel this clear needs no more smoothing
PATCH_MARGIN = 4  # cells of survey around a patch
WIDE_WINDOW = 48  # cells on each side of a bright place, which bounds the radius that is found unaided
WIDE_WINDOWS = 3
INHABITED = 0.03  # the share of a plateau's cells that hold still brighter things, above which it is tissue

Reader = Callable[[Box], np.ndarray]


def calibrate(
    read_image: Reader, read_survey: Reader, found: np.ndarray, shape: Index, start: Optics, given: dict[str, Any]
) -> Optics:
    """Estimate each figure in turn, from those before it. Those in `given` are taken as they are.

    `found` are the survey's candidate patches, and `start` holds the voxel size.
    """
    cell, unit = cell_shape(start.voxel_size), min(start.voxel_size)
    all_cells = Box.of(shape).coarsened(cell)

    def patch(box: Box) -> Patch:
        cells = box.coarsened(cell).grown(PATCH_MARGIN) & all_cells
        return Patch(read_image(box), box, read_survey(cells), cells)

    patches = [patch(box) for box in sampling.sample_boxes(found, shape) or [Box.of((16,) * 3) & Box.of(shape)]]
    optics = replace(start, blur=start.voxel_size, smallest_radius=1.5 * unit, is_mask=False)
    optics = replace(optics, zero_is_missing=noise.zero_is_missing(patches))
    for smoothing in [given["smoothing"]] if "smoothing" in given else np.multiply(SMOOTHINGS, unit).tolist():
        optics = replace(noise.with_noise(patches, replace(optics, smoothing=smoothing)), **given)
        fields = [_codes(patch, optics) for patch in patches]
        clarity = _typical_peak(fields, optics)
        if clarity >= CLEAR_ENOUGH:
            break
    optics = _with_vessels(fields, replace(optics, contrast=clarity * optics.noise), given)
    if "largest_radius" not in given:
        places = sampling.brightest_boxes(found, shape, tuple(np.multiply(cell, WIDE_WINDOW)), WIDE_WINDOWS)
        windows = {box.coarsened(cell).grown(WIDE_WINDOW) & all_cells for box in places}
        radii = [_widest(read_survey(cells), shape, optics) for cells in windows]
        optics = replace(optics, largest_radius=max([optics.largest_radius, *radii]))
    return optics


def _codes(patch: Patch, optics: Optics) -> np.ndarray:
    near = background(patch.maps, patch.cells, replace(optics, largest_radius=0))
    return contrast_codes(patch.image, patch.box, near, optics)


def _typical_peak(fields: list[np.ndarray], optics: Optics) -> float:
    """The median contrast of the local maxima that noise does not explain."""
    peaks = []
    for codes in fields:
        nearby = np.empty_like(codes)
        box_maximum(codes, *half_widths(optics), nearby)
        peaks.append(codes[(codes == nearby) & (codes >= code_of(SEED_NOISE))])
    every = np.concatenate(peaks)
    return float(np.median(CONTRAST[every])) if len(every) else SEED_NOISE


def _with_vessels(fields: list[np.ndarray], optics: Optics, given: dict[str, Any]) -> Optics:
    """Trace the patches, and take the blur, the radii and the contrast from their cross-sections."""
    found = []
    for field in fields:
        crever(field, optics)
        box = Box.of(field.shape)
        scene = Scene(field, box, box, field.shape, optics)
        sketch = tidied(Sketch.of_axis(medial_axis(field >= VESSEL, optics.voxel_size), scene), scene)
        sections, vertices = profiles.sections(sketch, scene), sketch.chains.vertices
        inner = box.grown(-np.minimum(2 * np.array(half_widths(optics)), np.array(box.shape) // 4))
        plain = inner.holds(sketch.voxel[vertices]) & profiles.far_from_ends(sketch)
        found.append((sections.tangents[plain], sections.widths[plain], sections.peaks[plain]))
    tangents, widths, peaks = (np.concatenate(column) for column in zip(*found, strict=True))
    usable = np.isfinite(widths[:, 0, 1])
    if usable.sum() < FEWEST_SECTIONS:
        return replace(optics, **{"blur": tuple(optics.spacing / 2), "largest_radius": optics.smallest_radius} | given)
    clear = usable & (peaks >= np.quantile(peaks[usable], 0.25))
    optics = replace(optics, blur=given.get("blur") or estimate_blur(tangents[clear], widths[clear], optics))
    radii = profiles.disc_radius(widths[usable, 0, 1], *profiles.blur_across(tangents[usable], optics.spread))
    smallest, largest = np.quantile(radii, [0.2, 0.995]).tolist()
    contrast = float(np.median(peaks)) * optics.noise
    return replace(optics, **{"smallest_radius": smallest, "largest_radius": largest, "contrast": contrast} | given)


def _widest(maps: np.ndarray, shape: Index, optics: Optics) -> float:
    """The radius of the widest plateau that has no vessels of its own, and so is one."""
    edges = cell_shape(optics.voxel_size) * optics.spacing
    level = tissue_level(maps, optics.zero_is_missing)
    limit = min(np.median(shape * optics.spacing) / 8, WIDE_WINDOW * edges.min() / 2)
    wide, floor = wide_vessels(level, limit, optics)
    widest, (labels, _) = 0.0, ndimage.label(wide)
    for number, slices in enumerate(ndimage.find_objects(labels), 1):
        near = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in slices)
        inside = labels[near] == number
        if not inside.all():
            depth = ndimage.distance_transform_edt(inside, sampling=edges)
            core = depth >= depth.max() / 2
            if ((maps[PEAK][near] - level[near] > (level - floor)[near] / 2)[core]).mean() < INHABITED:
                widest = max(widest, float(depth.max()))
    return widest
