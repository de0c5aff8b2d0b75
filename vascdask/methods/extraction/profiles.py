"""Centres and radii from the image's profile across each vessel, allowing for blur."""

from dataclasses import dataclass

import numpy as np

from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.discs import blur_along, directions_across, disc_radius
from vascdask.methods.extraction.given_masks import cast_diameters_from_mask
from vascdask.methods.extraction.saturation import excess_widths
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

WIDEST_PROFILE = 18  # voxels; the rays of a wider vessel would leave the halo, and blur no longer matters to it
RESOLUTION_LIMIT = 0.6  # of the blur across a vessel; no profile can tell radii below this apart
RAY_WALL_DISTANCES = 1.5  # a ray that is still in the vessel after this many wall distances...
RAY_BLURS = 2.0  # ...and blurs has run into a branch
FLAT_ROWS = 6  # on each side, that make a stretch
FLAT_SMOOTHING = 4.0  # rows
WIDTH_ROWS = 3  # on each side, over which widths are pooled before the model is inverted


@dataclass(frozen=True)
class Sections:
    """Cross-sections at each entry of a skeleton graph's chains."""

    centres: np.ndarray
    directions: np.ndarray  # of the two diameters
    widths: np.ndarray  # half-widths at half height along them; NaN where a ray ran into a branch
    peaks: np.ndarray
    excess: np.ndarray  # the part of each half-width that is due to saturation

    @property
    def is_open(self) -> np.ndarray:
        return np.isnan(self.widths[:, 0] + self.widths[:, 1])


def far_from_ends(skeleton: SkeletonGraph, rows: int = 4) -> np.ndarray:
    """Which chain entries are clear of junctions and tips."""
    (first, last), clear = skeleton.chains.end_rows.T[:, :, None], np.ones(len(skeleton.chains.vertices), bool)
    clear[np.minimum(first + np.arange(rows), last)] = clear[np.maximum(last - np.arange(rows), first)] = False
    return clear


def smooth_path(skeleton: SkeletonGraph, context: BlockContext, rows: float) -> np.ndarray:
    """The chains' positions without the voxels' staircase: smoothed over `rows`, or more in a wide vessel."""
    rows *= np.sqrt(max(context.calibration.voxel_size) / context.unit)  # anisotropic voxels make long stairs
    sigmas = np.maximum(rows, 0.6 * skeleton.wall_distance[skeleton.chains.vertices] / context.unit)
    return smooth_keeping_bends(skeleton.path, skeleton.chains.offsets, sigmas)


def smooth_keeping_bends(path: np.ndarray, offsets: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Adding back the smoothed residual keeps bends from shrinking."""
    once = lines.smooth_lines(path, offsets, sigmas)
    return once + lines.smooth_lines(path - once, offsets, sigmas)


def measure_sections(skeleton: SkeletonGraph, context: BlockContext) -> Sections:
    offsets = skeleton.chains.offsets
    start = smooth_path(skeleton, context, 2.0)
    tangents = lines.tangents(start, offsets, 3)
    directions = directions_across(tangents)
    wall_distances = np.minimum(skeleton.wall_distance[skeleton.chains.vertices], WIDEST_PROFILE * context.unit)
    limits = (
        RAY_WALL_DISTANCES * wall_distances[:, None]
        + RAY_BLURS * blur_along(directions, context.calibration.total_blur)
        + context.unit
    )
    if context.calibration.mask_is_given:
        centres, widths, peaks = cast_diameters_from_mask(context, start, directions, wall_distances, limits)
    else:
        centres, widths, peaks = probes.cast_diameters(context.sampler, start, directions, wall_distances, limits)
    wide = wall_distances >= WIDEST_PROFILE * context.unit
    centres[wide], widths[wide] = start[wide], np.nan
    excess = excess_widths(centres, directions, skeleton, context)
    return Sections(centres, directions, widths, peaks, excess)


def section_radii(sections: Sections, skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """Where no profile could be measured, the distance to the wall stands in."""
    blur = blur_along(sections.directions, context.calibration.total_blur).T
    wall_distance = skeleton.wall_distance[skeleton.chains.vertices]
    total, weights = np.zeros(len(wall_distance)), np.zeros(len(wall_distance))
    for k, width in enumerate((sections.widths - sections.excess).T.copy()):
        width = lines.running_midmean(width, np.isfinite(width), skeleton.chains.offsets, WIDTH_ROWS)
        # A diameter counts for less the more blur it has, until the vessel is so wide that neither matters.
        weight = np.isfinite(width) / (blur[k] ** 2 + (wall_distance / 4) ** 2) ** 3
        total += weight * disc_radius(np.nan_to_num(width), blur[k], blur[1 - k]) ** 2
        weights += weight
    radius = np.sqrt(
        np.divide(
            total,
            weights,
            out=skeleton.radius[skeleton.chains.vertices] ** 2,
            where=(weights > 0) & (wall_distance < WIDEST_PROFILE * context.unit),
        )
    )
    return np.maximum(radius, RESOLUTION_LIMIT * np.hypot(min(context.calibration.blur), context.unit / 2))


def _smooth_centres(sections: Sections, skeleton: SkeletonGraph) -> np.ndarray:
    """The centres. Along a stretch with no closed section, as in a flat vessel, they wander, and are smoothed more."""
    offsets, clear = skeleton.chains.offsets, far_from_ends(skeleton, FLAT_ROWS)
    is_open = lines.running_midmean(sections.is_open * 1.0, clear, offsets, FLAT_ROWS) * clear
    return lines.smooth_lines(sections.centres, offsets, np.maximum(FLAT_SMOOTHING * (2 * is_open - 1), 0.1))


def measure_profiles(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """Give the vertices sub-voxel positions, radii and contrasts."""
    sections, contrast = measure_sections(skeleton, context), np.zeros(len(skeleton.key))
    contrast[skeleton.chains.vertices] = sections.peaks
    np.maximum.at(contrast, skeleton.chains.ends, sections.peaks[skeleton.chains.end_rows])
    radius = skeleton.scatter(section_radii(sections, skeleton, context), skeleton.radius)
    position = skeleton.scatter(_smooth_centres(sections, skeleton), skeleton.position)
    return skeleton.replace_values(position=position, radius=radius, contrast=contrast)
