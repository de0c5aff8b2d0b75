"""Final positions and radii: junctions where the axes meet, tips at the vessels' ends, and no staircase."""

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.extraction import lines
from vascdask.methods.extraction.junctions import place_junctions
from vascdask.methods.extraction.ovals import measure_ovals
from vascdask.methods.extraction.profiles import smooth_keeping_bends, smooth_path
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import find_tips
from vascdask.methods.extraction.wide_vessels import WIDE

SMOOTHING_ROWS = 1.6  # enough to remove the voxels' staircase
NOISY_ROWS = 1.9  # times the image's smoothing, if that is more: the centres' errors are correlated over it
EVEN_BEND = 0.22  # curvature times half-width at which the model of an even bend holds as it is; fitted to phantoms
MOST_CORRECTION = 4.0  # times that model's
MOST_SHIFT = 1.2  # half-widths
BEND_ROWS = 2.0  # the least smoothing by which a bend is measured
WALL_BLURS = 1.05  # by which the edge of a thin stained wall, cut off as `close_lumens` does, lies outside the vessel
OVAL_SMOOTHING = 0.9  # of the room that the medial axis has to wander in
RADIUS_ROWS = 5  # on each side...
NOISY_RADIUS = 8.0  # ...or this many times the smoothing


def place_ends(skeleton: SkeletonGraph, context: BlockContext) -> tuple[SkeletonGraph, np.ndarray]:
    """Move junctions and tips, and run each chain straight to them. Also says which chain entries were left alone."""
    chains, (position, skipped) = skeleton.chains, place_junctions(skeleton, context)
    tips = find_tips(skeleton, context)
    position[tips.vertex], skipped[tips.chain, tips.side] = tips.end, tips.skipped
    position = np.clip(position, *context.bounds)

    path, untouched = position[chains.vertices], np.ones(len(chains.vertices), bool)
    counts = skipped.ravel()
    end = polylines.owners(polylines.offsets_of(counts))
    away = np.arange(len(end)) - polylines.offsets_of(counts)[end]
    first, step = chains.end_rows.ravel()[end], 1 - 2 * (end % 2)
    rows, share = first + step * away, (away / counts[end])[:, None]
    path[rows] = path[first] * (1 - share) + path[first + step * counts[end]] * share
    untouched[rows] = False
    return skeleton.replace_values(position=skeleton.scatter(path, position)), untouched


def refine_centrelines(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """Rows of z, y, x, radius and aspect ratio for each entry of the skeleton graph's chains."""
    placed, untouched = place_ends(skeleton, context)
    chains = skeleton.chains
    trusted = untouched & ~skeleton.bridged[chains.vertices]
    rows = max(RADIUS_ROWS, NOISY_RADIUS * context.calibration.smoothing / context.unit)
    radius = lines.running_midmean(skeleton.radius[chains.vertices], trusted, chains.offsets, round(rows))
    path = smooth_path(placed, context, max(SMOOTHING_ROWS, NOISY_ROWS * context.calibration.smoothing / context.unit))
    radius, aspect = measure_ovals(path, radius, trusted, skeleton, context)
    if context.calibration.lumen_radius:
        radius = np.maximum(radius - WALL_BLURS * context.calibration.total_blur.min(), radius / 2)
    path = _steady_ovals(path, radius * np.sqrt(aspect), radius / np.sqrt(aspect), skeleton, context)
    path = np.clip(path + _bend_correction(path, radius, skeleton, context), *context.bounds)
    return np.column_stack([path, radius, aspect])


def _steady_ovals(
    path: np.ndarray, half_width: np.ndarray, depth: np.ndarray, skeleton: SkeletonGraph, context: BlockContext
) -> np.ndarray:
    """The medial axis wanders across a flat vessel, as far as it is wider than both its depth and its wall distance."""
    room = half_width - np.maximum(depth, skeleton.wall_distance[skeleton.chains.vertices])
    return smooth_keeping_bends(path, skeleton.chains.offsets, np.maximum(OVAL_SMOOTHING * room / context.unit, 0.1))


def _bend_correction(
    path: np.ndarray, radius: np.ndarray, skeleton: SkeletonGraph, context: BlockContext
) -> np.ndarray:
    """Blur and a vessel's own width both draw its apparent centre to the inside of a bend.

    On an even bend the shift is the curvature times half of a variance, as under smoothing, so taking away some of what
    smoothing does undoes it. A tight bend is sharper than it looks, and loses more.
    """
    radius = np.minimum(radius, (WIDE * context.unit) ** 2 / radius)  # a wide vessel's corners are no even bends
    variance = (context.calibration.total_blur.min() ** 2 + radius**2 / 4) / context.unit**2
    sigmas = np.maximum(np.sqrt(variance), BEND_ROWS)
    curving = (path - lines.smooth_lines(path, skeleton.chains.offsets, sigmas)) / sigmas[:, None] ** 2
    along = lines.tangents(path, skeleton.chains.offsets, 2)
    curving -= along * np.einsum("ij,ij->i", curving, along)[:, None]
    tightness = 4 * np.sqrt(np.einsum("ij,ij->i", curving, curving) * variance) / context.unit  # curvature x half-width
    gain = np.minimum(np.minimum(tightness / EVEN_BEND, MOST_CORRECTION), 4 * MOST_SHIFT / tightness.clip(1e-9))
    return curving * (variance * gain)[:, None]
