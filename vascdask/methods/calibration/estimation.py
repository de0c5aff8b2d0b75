"""Estimate the calibration of a volume from a sample of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box, Index
from vascdask.methods.calibration import noise, sampling
from vascdask.methods.calibration.blur import FEWEST_SECTIONS, Diameters, estimate_blur
from vascdask.methods.calibration.clipping import clipping_level
from vascdask.methods.calibration.dense_beds import allow_for_dense_bed
from vascdask.methods.calibration.peaks import trimmed_mean, typical_peak
from vascdask.methods.calibration.sampling import Patch
from vascdask.methods.calibration.sections import sample_sections
from vascdask.methods.calibration.tails import estimate_tails
from vascdask.methods.calibration.walls import estimate_lumen_radius
from vascdask.methods.extraction.discs import blur_along, disc_radius
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import (
    WALL_STEEPNESS,
    WIDE_NOISE,
    Background,
    estimate_background,
    local_rise,
    relative_roughness,
    tissue_level,
    wide_vessels,
)
from vascdask.methods.segmentation.block import segment
from vascdask.methods.segmentation.coarse_statistics import PEAK, cell_shape, coarse_statistics
from vascdask.methods.segmentation.contrast import contrast_codes, has_data
from vascdask.methods.segmentation.level_set import otsu_code

SMOOTHINGS = (0.7, 0.9, 1.15, 1.5, 1.9)  # voxels, tried in turn
CLEAR_VESSEL = 16.0  # noise units; a typical vessel this clear needs no more smoothing
NEARLY_CLEAR = 13.0  # noise units; about one smoothing less than that, in white noise
FAINT_VESSEL = 10.0  # noise units at which a typical vessel is put when it is fainter...
LEAST_NOISE_SHARE = 0.65  # ...but the noise is never taken as less than this share of what was measured
NOISY_CHOICES = 3  # if no smoothing makes an image clear, a mean of this many widest is used...
CLARITY_POWER = 8  # ...weighted by this power of how clear each makes it
SMOOTHING_COST = 0.6  # that clarity is first divided by this power of the smoothing, which loses detail
BLUR_SMOOTHING = 0.75  # of the sideways blur is the least smoothing, so that finer voxels show no finer vessels
RADIUS_SMOOTHING = 0.45  # and so is this share of the thin vessels' radius...
PLANE_SMOOTHING = 0.4  # ...up to this share of a voxel's depth, which blurs no plane into the next
TUBULAR_SHARE = 0.018  # the least share of an axis that is narrow and far from its ends; brain gives 0.1 to 0.6
NON_VESSEL_PEAK = 2.0  # noise units at which the typical peak is put when it is not a vessel's
HOLLOW_PATCHES = 6  # that are searched for lumens
PATCH_MARGIN = 4  # cells of coarse statistics around a patch
WIDE_WINDOW = 48  # cells on each side of a bright place, which bounds the radius that is found unaided
WIDE_WINDOWS = 3
ELONGATED = 3.0  # radii; a plateau whose core is shorter is a specimen, not a vessel
TISSUE_SHARE = 0.03  # the share of a plateau's cells that hold still brighter things, above which it is tissue

Reader = Callable[[Box], np.ndarray]


def calibrate(
    read_image: Reader,
    read_coarse_statistics: Reader,
    candidates: np.ndarray,
    shape: Index,
    start: Calibration,
    given: dict[str, Any],
    needs_otsu: bool = False,
) -> Calibration:
    """Estimate each figure in turn, from those before it. Those in `given` are taken as they are.

    `candidates` are the patches that may be sampled, and `start` holds the voxel size.
    """
    cell, unit = cell_shape(start.voxel_size), min(start.voxel_size)
    all_cells = Box.of(shape).coarsened(cell)

    def patch(box: Box) -> Patch:
        cells = box.coarsened(cell).grown(PATCH_MARGIN) & all_cells
        return Patch(read_image(box), box, read_coarse_statistics(cells), cells)

    patches = [patch(box) for box in sampling.sample_boxes(candidates, shape) or [Box.of((16,) * 3) & Box.of(shape)]]
    calibration = replace(start, blur=start.voxel_size, smallest_radius=1.5 * unit, is_mask=False)
    level = clipping_level(patches, calibration.sign)
    calibration = replace(
        calibration,
        clipping_level=level,
        grey_step=noise.grey_step(patches),
        zero_is_missing=level != 0 and noise.zero_is_missing(patches),
    )
    patches = [patch.cropped(has_data(patch.image, calibration)) for patch in patches]
    calibration = replace(calibration, tails=given.get("tails") or estimate_tails(patches, calibration))

    def measure(calibration: Calibration, given: dict[str, Any]) -> tuple[Calibration, bool]:
        calibration = replace(calibration, crowding=0.0)
        measured = smoothed = _choose_smoothing(patches, calibration, given)
        if "noise" in given:  # a dense bed is known by the noise that is measured in it
            measured = _choose_smoothing(patches, calibration, {"smoothing": smoothed.smoothing})
        dense = allow_for_dense_bed(patches, measured)
        smoothed = replace(smoothed, crowding=dense.crowding) if "noise" in given else replace(dense, **given)
        return _measure_vessels(patches, smoothed, given)

    calibration, has_sections = measure(calibration, given)
    least = BLUR_SMOOTHING * float(np.sqrt(np.prod(calibration.blur[1:])))
    least = max(least, min(RADIUS_SMOOTHING * calibration.smallest_radius, PLANE_SMOOTHING * start.voxel_size[0]))
    if has_sections and "smoothing" not in given and least > calibration.smoothing:
        calibration, has_sections = measure(calibration, given | {"smoothing": least})
    calibration = replace(_allow_for_hollow_vessels(patches, calibration, given), **given)
    codes = [
        contrast_codes(patch.image, patch.box, patch.background(calibration), calibration)
        for patch in patches
        if needs_otsu
    ]
    calibration = replace(calibration, otsu_code=otsu_code(codes) if codes else 0)
    boxes = sampling.brightest_boxes(candidates, shape, tuple(np.multiply(cell, WIDE_WINDOW)), WIDE_WINDOWS)
    distinct = dict.fromkeys(box.coarsened(cell).grown(WIDE_WINDOW) & all_cells for box in boxes)
    windows = list(map(read_coarse_statistics, distinct))
    if not has_sections and "background" not in given:
        calibration = replace(_allow_for_lone_vessel(windows, shape, calibration), **given)
    if "largest_radius" not in given:
        radii = [_widest_vessel_radius(maps, shape, calibration) for maps in windows]
        calibration = replace(calibration, largest_radius=max([calibration.largest_radius, *radii]))
    return calibration


def _allow_for_hollow_vessels(patches: list[Patch], calibration: Calibration, given: dict[str, Any]) -> Calibration:
    """If the typical vessel is hollow, the thin vessels that were measured are its walls."""
    few, solid = patches[:: len(patches) // HOLLOW_PATCHES + 1], replace(calibration, lumen_radius=0.0)
    maps = (segment(patch.image, patch.box, patch.background(solid), solid) for patch in few)
    radius = given["lumen_radius"] if "lumen_radius" in given else estimate_lumen_radius(maps, calibration.voxel_size)
    return replace(calibration, lumen_radius=radius, smallest_radius=max(calibration.smallest_radius, radius))


def _allow_for_lone_vessel(windows: list[np.ndarray], shape: Index, calibration: Calibration) -> Calibration:
    """No thin vessel was seen, so what was taken for tissue may be the lumen of a wide one, and its wall for noise.

    It is, if it stands above the level around it as a plateau with a vessel's shape.
    """
    for maps in windows:
        around = float(np.median(tissue_level(maps, calibration.zero_is_missing)))
        gain = min(float(np.median(relative_roughness(maps, calibration))), 1.0)
        lone = replace(
            calibration,
            coarse_level=around,
            background=calibration.sign * around,
            contrast=calibration.coarse_level - around,
            noise=calibration.noise * gain,
            roughness=calibration.roughness * gain,
            noise_growth=0.0,
        )
        if lone.contrast > WIDE_NOISE * lone.noise and _widest_vessel_radius(maps, shape, lone):
            return lone
    return calibration


def calibrate_in_memory(image: np.ndarray, voxel_size: tuple[float, ...]) -> tuple[Calibration, Background]:
    """The calibration and background of a whole small image with bright vessels."""
    box, cell = Box.of(image.shape), cell_shape(voxel_size)
    maps = coarse_statistics(image, cell, 1)
    found = sampling.find_candidate_patches(maps, box, box.shape, cell)
    readers = (lambda part: image[part.slices]), (lambda cells: maps[:, *cells.slices])
    calibration = calibrate(*readers, found, box.shape, Calibration(voxel_size), {})
    return calibration, estimate_background(maps, Box.of(maps.shape[1:]), calibration)


def _choose_smoothing(patches: list[Patch], calibration: Calibration, given: dict[str, Any]) -> Calibration:
    """The least smoothing that makes a typical vessel clear, or else about that which makes it clearest.

    It is a weighted mean of those that were tried, so that a small change in the image never makes it jump.
    """

    def calibrate_at(smoothing: float) -> Calibration:
        trial = replace(noise.estimate_noise(patches, replace(calibration, smoothing=float(smoothing))), **given)
        return replace(trial, contrast=given.get("contrast") or typical_peak(patches, trial) * trial.noise_floor)

    if "smoothing" in given:
        return calibrate_at(given["smoothing"])
    smoothings, clarity = np.multiply(SMOOTHINGS, min(calibration.voxel_size)), list[float]()
    chosen, undecided = 0.0, 1.0
    for smoothing in smoothings:
        trial = calibrate_at(smoothing)
        clarity.append(trial.contrast / trial.noise)
        share = undecided * np.interp(clarity[-1], (NEARLY_CLEAR, CLEAR_VESSEL), (0, 1))
        chosen, undecided = chosen + share * smoothing, undecided - share
        if not undecided:
            return trial if chosen == smoothing else calibrate_at(chosen)
    merit = (clarity / smoothings**SMOOTHING_COST)[-NOISY_CHOICES:]
    weights = (merit / merit.max()) ** CLARITY_POWER
    return calibrate_at(chosen + undecided * np.average(smoothings[-NOISY_CHOICES:], weights=weights))


def _measure_vessels(patches: list[Patch], calibration: Calibration, given: dict[str, Any]) -> tuple[Calibration, bool]:
    """Trace the patches, and take the blur, the radii and the contrast from their cross-sections, if there are any."""
    # Smoothing would round the shoulders of a clipped profile, whose shape is all that tells the blur.
    is_smoothed = calibration.smoothing > min(calibration.voxel_size) and calibration.clipping_level is None
    sharp = replace(calibration, smoothing=calibration.smoothing / 2 * is_smoothed)
    found = [sample_sections(patch, calibration, sharp) for patch in patches]
    traced, tubular = sum(part.traced for part in found), sum(part.tubular for part in found)
    peaks = np.concatenate([part.peaks for part in found])
    if (
        tubular < TUBULAR_SHARE * traced
        and "noise" not in given
        and calibration.contrast < CLEAR_VESSEL * calibration.noise
    ):
        # What stands out is not tubes, so the noise floor is raised above it. Any vessels are brighter still.
        calibration = replace(calibration, noise=calibration.contrast / NON_VESSEL_PEAK, noise_growth=0.0)
        return _measure_vessels(patches, calibration, given | {"noise": calibration.noise})
    if len(peaks) < FEWEST_SECTIONS:
        return replace(
            replace(calibration, blur=tuple(calibration.spacing / 2), largest_radius=calibration.smallest_radius),
            **given,
        ), False
    diameters = Diameters.joined([part.diameters for part in found])
    calibration = replace(calibration, blur=given.get("blur") or estimate_blur(diameters, sharp))
    radii = disc_radius(diameters.half_width[:, 0], *blur_along(diameters.direction, calibration.total_blur).T)
    smallest, largest = np.maximum(np.quantile(radii, [0.2, 0.995]), min(calibration.blur)).tolist()
    contrast = trimmed_mean(peaks)
    # Vessels have been seen. If they are hardly above the noise, risk some false ones rather than lose them.
    trusted = float(np.clip(contrast / FAINT_VESSEL, LEAST_NOISE_SHARE * calibration.noise, calibration.noise))
    calibration = replace(
        calibration, noise=trusted, noise_growth=calibration.noise_growth * (trusted / calibration.noise) ** 2
    )
    return replace(
        replace(calibration, smallest_radius=smallest, largest_radius=largest, contrast=contrast), **given
    ), True


def _widest_vessel_radius(maps: np.ndarray, shape: Index, calibration: Calibration) -> float:
    """The radius of the widest plateau that is a vessel: it holds no brighter ones, and does not fade like a leak."""
    edges = calibration.spacing * cell_shape(calibration.voxel_size)
    level = tissue_level(maps, calibration.zero_is_missing)
    limit = min(np.median(shape * calibration.spacing) / 8, WIDE_WINDOW * edges.min() / 2)
    wide, floor = wide_vessels(level, limit, calibration)
    widest, (labels, _) = 0.0, ndimage.label(wide)
    for number, slices in enumerate(ndimage.find_objects(labels), 1):
        near = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in slices)
        inside = labels[near] == number
        if not inside.all():
            wall_distance = ndimage.distance_transform_edt(inside, sampling=edges)
            core = wall_distance >= wall_distance.max() / 2
            is_long = ((np.ptp(np.argwhere(core), axis=0) + 1) * edges).max() > ELONGATED * wall_distance.max()
            rim = inside & ~ndimage.minimum_filter(inside, 3)
            is_steep = np.median(local_rise(level[near])[rim]) > WALL_STEEPNESS * np.median((level - floor)[near][rim])
            if (
                is_long
                and is_steep
                and ((maps[PEAK][near] - level[near] > (level - floor)[near] / 2)[core]).mean() < TISSUE_SHARE
            ):
                widest = max(widest, float(wall_distance.max()))
    return widest
