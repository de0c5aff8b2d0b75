"""Centres and radii from the image's profile across each vessel, allowing for blur."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ndtr

from vascdask.extraction import lines, probes
from vascdask.extraction.sketch import Scene, Sketch

DEEPEST_PROFILE = 18  # voxels; the rays of a wider vessel would leave the halo, and blur no longer matters to it
THINNEST = 0.25  # voxels; no profile can tell radii below this apart

_RADII = np.geomspace(0.1, 40, 48)  # in units of the blur along the ray
_STRETCHES = np.geomspace(0.125, 8, 13)  # the blur across the ray, over that along it


@dataclass(frozen=True)
class Sections:
    """Cross-sections at each entry of a sketch's chains."""

    centres: np.ndarray
    tangents: np.ndarray
    widths: np.ndarray  # half-widths, by diameter and by probes.LEVELS
    peaks: np.ndarray


@cache
def disc_widths() -> np.ndarray:
    """Where the profile of a blurred disc falls through probes.LEVELS, by stretch, radius and level."""
    angles = (np.arange(16) + 0.5) * np.pi / 32
    out = np.empty((len(_STRETCHES), len(_RADII), len(probes.LEVELS)))
    for j, radius in enumerate(_RADII):
        places = np.append(0, np.linspace(max(radius - 4, 0.02), radius + 2.5, 40))
        for i, stretch in enumerate(_STRETCHES):
            top = np.arcsin(min(4 * stretch / radius, 1)) * 2 / np.pi  # chords further out add nothing
            aside, half = radius * np.sin(top * angles), radius * np.cos(top * angles)
            chords = ndtr(places[:, None] + half) - ndtr(places[:, None] - half)
            profile = chords @ (half * np.exp(-0.5 * (aside / stretch) ** 2))
            out[i, j] = np.interp(np.negative(probes.LEVELS), -profile / profile[0], places)
    return out


def blur_across(tangents: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The blur along the two directions of `probes.across`, shape (2, n)."""
    tz, ty, tx = tangents.T**2
    level = np.maximum(ty + tx, 1e-12)
    first = np.where(level > 1e-12, (tx * spread[1] ** 2 + ty * spread[2] ** 2) / level, spread[1] ** 2)
    second = (spread**2).sum() - first - (tz * spread[0] ** 2 + ty * spread[1] ** 2 + tx * spread[2] ** 2)
    return np.sqrt([first, np.maximum(second, 0)])


def disc_radius(half_width: np.ndarray, along: np.ndarray, aside: np.ndarray) -> np.ndarray:
    """The radius of the disc that has this half-width at half height, under blur `along` and `aside` the diameter."""
    width, table = half_width / along, disc_widths()[:, :, 1]
    radius = _looked_up(width, aside / along, table, np.broadcast_to(_RADII, table.shape))
    return np.where(width > _RADII[-2], width, radius) * along


def disc_edge(radius: np.ndarray, along: np.ndarray, aside: np.ndarray) -> np.ndarray:
    """The distance over which the profile of such a disc falls from the first of probes.LEVELS to the last."""
    table = disc_widths()[:, :, 2] - disc_widths()[:, :, 0]
    return _looked_up(radius / along, aside / along, np.broadcast_to(_RADII, table.shape), table) * along


def _looked_up(x: np.ndarray, stretch: np.ndarray, known_x: np.ndarray, known_y: np.ndarray) -> np.ndarray:
    place = np.interp(np.log(stretch), np.log(_STRETCHES), np.arange(len(_STRETCHES)))
    row, y = np.minimum(place.astype(int), len(_STRETCHES) - 2), np.empty(len(x))
    for i in np.flatnonzero(np.bincount(row)):
        chosen = row == i
        low, high = (np.interp(x[chosen], known_x[k], known_y[k]) for k in (i, i + 1))
        y[chosen] = low + (place[chosen] - i) * (high - low)
    return y


def far_from_ends(sketch: Sketch, rows: int = 4) -> np.ndarray:
    """Which chain entries are clear of junctions and tips."""
    ends = sketch.chains.end_rows[sketch.chains.owners]
    return np.abs(np.arange(len(ends))[:, None] - ends).min(1) >= rows


def straightened(sketch: Sketch, scene: Scene, rows: float) -> np.ndarray:
    """The chains' positions without the voxels' staircase: smoothed over `rows`, or a radius if that is more."""
    sigmas = np.maximum(rows, 0.8 * sketch.depth[sketch.chains.vertices] / scene.unit)
    once = lines.smoothed(sketch.path, sketch.chains.offsets, sigmas)
    return once + lines.smoothed(sketch.path - once, sketch.chains.offsets, sigmas)  # so that bends do not shrink


def sections(sketch: Sketch, scene: Scene) -> Sections:
    """Find each centre with a few rays, then measure the section from there."""
    offsets, spread = sketch.chains.offsets, float(scene.optics.spread.max())
    start = straightened(sketch, scene, 2.0)
    tangents = lines.tangents(start, offsets, 3)
    depths = np.minimum(sketch.depth[sketch.chains.vertices], DEEPEST_PROFILE * scene.unit)
    centres = probes.cross_sections(scene.view, start, tangents, depths, spread, 4)[0]
    centres, widths, peaks = probes.cross_sections(scene.view, centres, tangents, depths, spread, 4)
    wide = depths >= DEEPEST_PROFILE * scene.unit
    centres[wide], widths[wide] = start[wide], np.nan
    return Sections(centres, tangents, widths, peaks)


def measured(sketch: Sketch, scene: Scene) -> Sketch:
    """The sketch with sub-voxel positions, radii and contrasts."""
    found, chains = sections(sketch, scene), sketch.chains
    blur = blur_across(found.tangents, scene.optics.spread)
    radii = np.stack([disc_radius(found.widths[:, k, 1], blur[k], blur[1 - k]) for k in range(2)])
    # A diameter counts for less the more blur it has, until the vessel is so wide that neither matters.
    depth = sketch.depth[chains.vertices]
    weights = np.isfinite(radii) / (blur**2 + (depth / 4) ** 2) ** 2
    usable = weights[0] > 0
    radius = np.divide((np.nan_to_num(radii) * weights).sum(0), weights.sum(0), out=depth.copy(), where=usable)
    radius = np.maximum(radius, THINNEST * scene.unit)
    at_junction = sketch.degree[chains.vertices] > 2
    contrast = sketch.contrast.copy()
    contrast[chains.vertices] = np.where(at_junction, 0, found.peaks)
    np.maximum.at(contrast, chains.vertices[at_junction], found.peaks[at_junction])
    position, radius = sketch.scattered(found.centres, sketch.position), sketch.scattered(radius, sketch.radius)
    return replace(sketch, position=position, radius=radius, contrast=contrast)
