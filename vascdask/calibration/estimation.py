"""From a sample of a volume to its Optics."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from vascdask.boxes import Box, Index
from vascdask.calibration import noise, sampling
from vascdask.calibration.blur import FEWEST_SECTIONS, Diameters, estimate_blur
from vascdask.calibration.sampling import Patch
from vascdask.extraction import lines, profiles
from vascdask.extraction.discs import blur_along, disc_radius
from vascdask.extraction.selection import tidied
from vascdask.extraction.sketch import Scene, Sketch
from vascdask.extraction.thinning import medial_axis
from vascdask.field import CONTRAST, VESSEL, code_of
from vascdask.optics import Optics
from vascdask.segmentation.background import Background, background, tissue_level, wide_vessels
from vascdask.segmentation.block import segment
from vascdask.segmentation.contrast import contrast_codes
from vascdask.segmentation.crever import SEED_NOISE, half_widths
from vascdask.segmentation.level_set import otsu_code
from vascdask.segmentation.morphology import box_maximum
from vascdask.segmentation.survey import PEAK, cell_shape

SMOOTHINGS = (0.7, 0.9, 1.15, 1.5, 1.9)  # voxels, tried in turn
CLEAR_ENOUGH = 16.0  # noise units; a typical vessel this clear needs no more smoothing
LEAST_CLARITY = 10.0  # noise units at which a typical vessel is put when it is fainter...
BOLDEST = 0.65  # ...but the noise is never taken as less than this share of what was measured
NOISY_CHOICES = 3  # an image that none makes clear gets one of the last few
FAINT_PEAK = 0.25  # of the typical peak; fainter ones are not counted as vessels
POOLED_ROWS = 12  # on each side
TUBULAR = 0.018  # of a sample's axis is narrow and clear of its ends if it is vessels; brain tissue gives 0.1 to 0.6
CLUTTER_PEAK = 2.0  # noise units at which the typical peak is put when it is not a vessel's
PATCH_MARGIN = 4  # cells of survey around a patch
WIDE_WINDOW = 48  # cells on each side of a bright place, which bounds the radius that is found unaided
WIDE_WINDOWS = 3
ELONGATED = 3.0  # radii; a shorter plateau is a specimen, not a vessel
INHABITED = 0.03  # the share of a plateau's cells that hold still brighter things, above which it is tissue

Reader = Callable[[Box], np.ndarray]


def calibrate(
    read_image: Reader,
    read_survey: Reader,
    found: np.ndarray,
    shape: Index,
    start: Optics,
    given: dict[str, Any],
    wants_otsu: bool = False,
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
    optics = _with_vessels(patches, _with_smoothing(patches, optics, given), given)
    codes = [contrast_codes(patch.image, patch.box, _near(patch, optics), optics) for patch in patches if wants_otsu]
    optics = replace(optics, otsu_code=otsu_code(codes) if codes else 0)
    if "largest_radius" not in given:
        places = sampling.brightest_boxes(found, shape, tuple(np.multiply(cell, WIDE_WINDOW)), WIDE_WINDOWS)
        windows = {box.coarsened(cell).grown(WIDE_WINDOW) & all_cells for box in places}
        radii = [_widest(read_survey(cells), shape, optics) for cells in windows]
        optics = replace(optics, largest_radius=max([optics.largest_radius, *radii]))
    return optics


def _near(patch: Patch, optics: Optics) -> Background:
    return background(patch.maps, patch.cells, replace(optics, largest_radius=0))


def _with_smoothing(patches: list[Patch], optics: Optics, given: dict[str, Any]) -> Optics:
    """The least smoothing that makes a typical vessel clear, or else that which makes it clearest."""
    tried, trials = list[Optics](), np.multiply(SMOOTHINGS, min(optics.voxel_size)).tolist()
    for smoothing in [given["smoothing"]] if "smoothing" in given else trials:
        trial = replace(noise.with_noise(patches, replace(optics, smoothing=smoothing)), **given)
        trial = replace(trial, contrast=given.get("contrast") or _typical_peak(patches, trial) * trial.clutter)
        if trial.contrast >= CLEAR_ENOUGH * trial.noise:
            return trial
        tried.append(trial)
    return max(tried[-NOISY_CHOICES:], key=lambda found: found.contrast / found.noise)


def _typical_peak(patches: list[Patch], optics: Optics) -> float:
    """The median contrast of the local maxima, leaving out those that noise or texture explains."""
    peaks = []
    for patch in patches:
        codes = contrast_codes(patch.image, patch.box, _near(patch, optics), optics)
        nearby = np.empty_like(codes)
        box_maximum(codes, half_widths(optics), nearby)
        peaks.append(codes[(codes == nearby) & (codes >= code_of(SEED_NOISE))])
    every = CONTRAST[np.concatenate(peaks)]
    typical = np.quantile(every, 0.9) if len(every) else SEED_NOISE
    for _ in range(8 * bool(len(every))):
        typical = np.median(every[every >= FAINT_PEAK * typical])
    return float(typical)


def _with_vessels(patches: list[Patch], optics: Optics, given: dict[str, Any]) -> Optics:
    """Trace the patches, and take the blur, the radii and the contrast from their cross-sections."""
    probe = replace(optics, smoothing=optics.smoothing / 2 * (optics.smoothing > min(optics.voxel_size)))
    found, peaks, traced, tubular = [], [], 0, 0
    for patch in patches:
        field = segment(patch.image, patch.box, _near(patch, optics), optics)
        scene = Scene.whole(field, optics)
        sketch = tidied(Sketch.of_axis(medial_axis(field >= VESSEL, optics.voxel_size), scene), scene)
        cut, offsets = profiles.sections(sketch, scene), sketch.chains.offsets
        raw, smooth = (noise.residuals(patch, o)[1] for o in (probe, optics))
        # Each section is placed and sized by its neighbours, lest its own noise make its profile look sharp.
        centres = lines.smoothed(cut.centres, offsets, np.full(len(cut.centres), 1 + optics.smoothing / scene.unit))
        height = ndimage.map_coordinates(smooth, (centres / optics.spacing).T, order=1, mode="nearest")
        clear = profiles.far_from_ends(sketch) & (cut.peaks > SEED_NOISE)
        plain = clear & np.isfinite(cut.widths).all(1)
        *widths, height = (
            lines.running_midmean(v, plain, offsets, POOLED_ROWS)[plain]
            for v in (*cut.widths.T.copy(), height.astype(float))
        )
        peaks.append(height)
        traced, tubular = traced + len(plain), tubular + (clear & np.isfinite(cut.widths).any(1)).sum()
        sampled = Diameters.sampled(
            raw, centres[plain], cut.directions[plain], np.transpose(widths), height, optics.spacing
        )
        found.append(vars(sampled))
    if tubular < TUBULAR * traced and "noise" not in given and optics.contrast < CLEAR_ENOUGH * optics.noise:
        # What stands out is not tubes, so it is all clutter. Any vessels are brighter still.
        optics = replace(optics, noise=optics.contrast / CLUTTER_PEAK, noise_growth=0.0)
        return _with_vessels(patches, optics, given | {"noise": optics.noise})
    if sum(map(len, peaks)) < FEWEST_SECTIONS:
        return replace(replace(optics, blur=tuple(optics.spacing / 2), largest_radius=optics.smallest_radius), **given)
    diameters = Diameters(**{name: np.concatenate([part[name] for part in found]) for name in found[0]})
    optics = replace(optics, blur=given.get("blur") or estimate_blur(diameters, probe))
    radii = disc_radius(diameters.half_width[:, 0], *blur_along(diameters.direction, optics.spread).T)
    smallest, largest = np.maximum(np.quantile(radii, [0.2, 0.995]), min(optics.blur)).tolist()
    contrast = float(np.median(np.concatenate(peaks)))
    # Vessels have been seen. If they are hardly above the noise, chance more of it rather than lose them.
    trusted = float(np.clip(contrast / LEAST_CLARITY, BOLDEST * optics.noise, optics.noise))
    optics = replace(optics, noise=trusted, noise_growth=optics.noise_growth * (trusted / optics.noise) ** 2)
    return replace(replace(optics, smallest_radius=smallest, largest_radius=largest, contrast=contrast), **given)


def _widest(maps: np.ndarray, shape: Index, optics: Optics) -> float:
    """The radius of the widest plateau that has no vessels of its own, and so is one."""
    edges = optics.spacing * cell_shape(optics.voxel_size)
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
            is_long = (inside.shape * edges).max() > ELONGATED * depth.max()
            if is_long and ((maps[PEAK][near] - level[near] > (level - floor)[near] / 2)[core]).mean() < INHABITED:
                widest = max(widest, float(depth.max()))
    return widest
