"""Centres and radii from the image's profile across each vessel, allowing for blur."""

from dataclasses import dataclass

import numpy as np

from vascdask.extraction import lines, probes
from vascdask.extraction.discs import blur_along, directions_across, disc_radius
from vascdask.extraction.sketch import Scene, Sketch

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


def far_from_ends(sketch: Sketch, rows: int = 4) -> np.ndarray:
    """Which chain entries are clear of junctions and tips."""
    (first, last), clear = sketch.chains.end_rows.T[:, :, None], np.ones(len(sketch.chains.vertices), bool)
    clear[np.minimum(first + np.arange(rows), last)] = clear[np.maximum(last - np.arange(rows), first)] = False
    return clear


def straightened(sketch: Sketch, scene: Scene, rows: float) -> np.ndarray:
    """The chains' positions without the voxels' staircase: smoothed over `rows`, or more in a wide vessel."""
    rows *= np.sqrt(max(scene.optics.voxel_size) / scene.unit)  # deep voxels make long stairs
    sigmas = np.maximum(rows, 0.6 * sketch.depth[sketch.chains.vertices] / scene.unit)
    once = lines.smoothed(sketch.path, sketch.chains.offsets, sigmas)
    return once + lines.smoothed(sketch.path - once, sketch.chains.offsets, sigmas)  # so that bends do not shrink


def sections(sketch: Sketch, scene: Scene) -> Sections:
    offsets = sketch.chains.offsets
    start = straightened(sketch, scene, 2.0)
    tangents = lines.tangents(start, offsets, 3)
    directions = directions_across(tangents)
    depths = np.minimum(sketch.depth[sketch.chains.vertices], DEEPEST_PROFILE * scene.unit)
    limits = RAY_DEPTHS * depths[:, None] + RAY_BLURS * blur_along(directions, scene.optics.spread) + scene.unit
    centres, widths, peaks = probes.cross_sections(scene.view, start, directions, depths, limits)
    wide = depths >= DEEPEST_PROFILE * scene.unit
    centres[wide], widths[wide] = start[wide], np.nan
    return Sections(centres, directions, widths, peaks)


def radii(found: Sections, sketch: Sketch, scene: Scene) -> np.ndarray:
    """Where no profile could be measured, the depth in the mask stands in."""
    blur, depth = blur_along(found.directions, scene.optics.spread).T, sketch.depth[sketch.chains.vertices]
    total, weights = np.zeros(len(depth)), np.zeros(len(depth))
    for k, width in enumerate(found.widths.T.copy()):
        width = lines.running_midmean(width, np.isfinite(width), sketch.chains.offsets, WIDTH_ROWS)
        # A diameter counts for less the more blur it has, until the vessel is so wide that neither matters.
        weight = np.isfinite(width) / (blur[k] ** 2 + (depth / 4) ** 2) ** 3
        total += weight * disc_radius(np.nan_to_num(width), blur[k], blur[1 - k]) ** 2
        weights += weight
    radius = np.sqrt(
        np.divide(total, weights, out=depth**2, where=(weights > 0) & (depth < DEEPEST_PROFILE * scene.unit))
    )
    return np.maximum(radius, THINNEST * np.hypot(min(scene.optics.blur), scene.unit / 2))


def _steadied(found: Sections, sketch: Sketch) -> np.ndarray:
    """The centres. Along a stretch with no closed section, as in a flat vessel, they wander, and are smoothed more."""
    offsets, clear = sketch.chains.offsets, far_from_ends(sketch, FLAT_ROWS)
    is_open = lines.running_midmean(found.is_open * 1.0, clear, offsets, FLAT_ROWS) * clear
    return lines.smoothed(found.centres, offsets, np.maximum(FLAT_SMOOTHING * (2 * is_open - 1), 0.1))


def measured(sketch: Sketch, scene: Scene) -> Sketch:
    """The sketch with sub-voxel positions, radii and contrasts."""
    found, contrast = sections(sketch, scene), np.zeros(len(sketch.key))
    contrast[sketch.chains.vertices] = found.peaks
    np.maximum.at(contrast, sketch.chains.ends, found.peaks[sketch.chains.end_rows])
    radius = sketch.scattered(radii(found, sketch, scene), sketch.radius)
    faint = found.peaks < SHAPELY_SHARE * scene.optics.contrast / scene.optics.clutter
    shapeless = sketch.scattered(faint & found.is_open, sketch.shapeless)
    position = sketch.scattered(_steadied(found, sketch), sketch.position)
    return sketch.with_values(position=position, radius=radius, contrast=contrast, shapeless=shapeless)
