"""Centres and radii from the image's profile across each vessel, allowing for blur."""

from dataclasses import dataclass

import numpy as np

from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.discs import blur_along, directions_across, disc_radius
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

DEEPEST_PROFILE = 18  # voxels; the rays of a wider vessel would leave the halo, and blur no longer matters to it
THINNEST = 0.6  # of the blur across a vessel; no profile can tell radii below this apart
SHAPELY_SHARE = 0.4  # of a typical vessel's contrast; anything brighter is a vessel whatever its shape
RAY_DEPTHS = 1.5  # a ray that is still in the vessel after this many depths...
RAY_BLURS = 2.0  # ...and blurs has run into a branch
FLAT_ROWS = 6  # on each side, that make a stretch
FLAT_SMOOTHING = 4.0  # rows
WIDTH_ROWS = 3  # on each side, over which widths are pooled before the model is inverted


@dataclass(frozen=True)
class Sections:
    """Cross-sections at each entry of a sketch's chains."""

    centres: np.ndarray
    directions: np.ndarray  # of the two diameters
    widths: np.ndarray  # half-widths at half height along them; NaN where a ray ran into a branch
    peaks: np.ndarray

    @property
    def is_open(self) -> np.ndarray:
        return np.isnan(self.widths[:, 0] + self.widths[:, 1])


def far_from_ends(skeleton: SkeletonGraph, rows: int = 4) -> np.ndarray:
    """Which chain entries are clear of junctions and tips."""
    (first, last), clear = skeleton.chains.end_rows.T[:, :, None], np.ones(len(skeleton.chains.vertices), bool)
    clear[np.minimum(first + np.arange(rows), last)] = clear[np.maximum(last - np.arange(rows), first)] = False
    return clear


def straightened(skeleton: SkeletonGraph, context: BlockContext, rows: float) -> np.ndarray:
    """The chains' positions without the voxels' staircase: smoothed over `rows`, or more in a wide vessel."""
    rows *= np.sqrt(max(context.calibration.voxel_size) / context.unit)  # deep voxels make long stairs
    sigmas = np.maximum(rows, 0.6 * skeleton.depth[skeleton.chains.vertices] / context.unit)
    once = lines.smooth_lines(skeleton.path, skeleton.chains.offsets, sigmas)
    return once + lines.smooth_lines(
        skeleton.path - once, skeleton.chains.offsets, sigmas
    )  # so that bends do not shrink


def sections(skeleton: SkeletonGraph, context: BlockContext) -> Sections:
    offsets = skeleton.chains.offsets
    start = straightened(skeleton, context, 2.0)
    tangents = lines.tangents(start, offsets, 3)
    directions = directions_across(tangents)
    depths = np.minimum(skeleton.depth[skeleton.chains.vertices], DEEPEST_PROFILE * context.unit)
    limits = (
        RAY_DEPTHS * depths[:, None] + RAY_BLURS * blur_along(directions, context.calibration.spread) + context.unit
    )
    centres, widths, peaks = probes.cross_sections(context.view, start, directions, depths, limits)
    wide = depths >= DEEPEST_PROFILE * context.unit
    centres[wide], widths[wide] = start[wide], np.nan
    return Sections(centres, directions, widths, peaks)


def radii(found: Sections, skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """Where no profile could be measured, the depth in the mask stands in."""
    blur, depth = blur_along(found.directions, context.calibration.spread).T, skeleton.depth[skeleton.chains.vertices]
    total, weights = np.zeros(len(depth)), np.zeros(len(depth))
    for k, width in enumerate(found.widths.T.copy()):
        width = lines.running_midmean(width, np.isfinite(width), skeleton.chains.offsets, WIDTH_ROWS)
        # A diameter counts for less the more blur it has, until the vessel is so wide that neither matters.
        weight = np.isfinite(width) / (blur[k] ** 2 + (depth / 4) ** 2) ** 3
        total += weight * disc_radius(np.nan_to_num(width), blur[k], blur[1 - k]) ** 2
        weights += weight
    radius = np.sqrt(
        np.divide(total, weights, out=depth**2, where=(weights > 0) & (depth < DEEPEST_PROFILE * context.unit))
    )
    return np.maximum(radius, THINNEST * np.hypot(min(context.calibration.blur), context.unit / 2))


def _steadied(found: Sections, skeleton: SkeletonGraph) -> np.ndarray:
    """The centres. Along a stretch with no closed section, as in a flat vessel, they wander, and are smoothed more."""
    offsets, clear = skeleton.chains.offsets, far_from_ends(skeleton, FLAT_ROWS)
    is_open = lines.running_midmean(found.is_open * 1.0, clear, offsets, FLAT_ROWS) * clear
    return lines.smooth_lines(found.centres, offsets, np.maximum(FLAT_SMOOTHING * (2 * is_open - 1), 0.1))


def measured(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """The sketch with sub-voxel positions, radii and contrasts."""
    found, contrast = sections(skeleton, context), np.zeros(len(skeleton.key))
    contrast[skeleton.chains.vertices] = found.peaks
    np.maximum.at(contrast, skeleton.chains.ends, found.peaks[skeleton.chains.end_rows])
    radius = skeleton.scattered(radii(found, skeleton, context), skeleton.radius)
    faint = found.peaks < SHAPELY_SHARE * context.calibration.contrast / context.calibration.noise_floor
    shapeless = skeleton.scattered(faint & found.is_open, skeleton.shapeless)
    position = skeleton.scattered(_steadied(found, skeleton), skeleton.position)
    return skeleton.with_values(position=position, radius=radius, contrast=contrast, shapeless=shapeless)
