"""How much too wide a clipped vessel looks: half of a clipped peak lies further out than half of the true one.

The brighter the vessel was, the more steeply its profile falls from where the clipping ends. So the length of that
fall says how bright it was, through the model of a blurred disc.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from vascdask.core.jit import kernel
from vascdask.graph.vectors import ORIGIN, point_at, translate
from vascdask.methods.contrast_map import is_marked_clipped
from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.discs import blur_along
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.image_model import VOXEL_VARIANCE, Calibration

POOLED_ROWS = 12  # on each side
TRUSTED_EXCESS = 0.9  # of what the model gives, which on our phantoms leaves radii 3 to 6% too small
STEP = 0.3  # voxels, along a ray
_RADII = np.geomspace(0.5, 24, 16)  # in units of the sideways blur
_KEPT_SHARES = np.geomspace(0.1, 0.97, 12)  # of a peak, below the clipping; a profile tells no smaller ones apart


def excess_widths(
    points: np.ndarray, directions: np.ndarray, skeleton: SkeletonGraph, context: BlockContext
) -> np.ndarray:
    """At each chain entry, by how much the half-widths along two diameters are too long; 0 if nothing is clipped."""
    calibration, chains = context.calibration, skeleton.chains
    if calibration.clipping_level is None:
        return np.zeros((len(points), 2))
    blur = blur_along(directions, _blur_before_clipping(calibration))
    # Clipping ends at a whole voxel. To average that out, the diameter is turned at random, but not into more blur.
    turns = np.pi * (skeleton.lots[chains.vertices] - 0.5) * np.minimum(blur[:, 0] / blur[:, 1], 1) ** 2
    turned = np.einsum("nd,nda->na", np.column_stack([np.cos(turns), np.sin(turns)]) * blur, directions)
    scale, wall_distances = np.linalg.norm(turned, axis=1), skeleton.wall_distance[chains.vertices]
    limits = probes.longest_rays(wall_distances, scale, context.unit)
    widths, falls = _measure_falls(context.sampler, points, turned / scale[:, None], limits) / scale
    clipped = falls < widths
    share = lines.running_midmean(clipped * 1.0, np.isfinite(widths), chains.offsets, POOLED_ROWS)
    widths, falls = (lines.running_midmean(v, clipped, chains.offsets, POOLED_ROWS)[share > 0] for v in (widths, falls))
    share[share > 0] *= TRUSTED_EXCESS * _excess_of(widths, falls, calibration)
    return share[:, None] * blur


def _blur_before_clipping(calibration: Calibration) -> np.ndarray:
    return np.sqrt(np.square(calibration.blur) + VOXEL_VARIANCE * calibration.spacing**2)


def _excess_of(widths: np.ndarray, falls: np.ndarray, calibration: Calibration) -> np.ndarray:
    """All three are in units of the sideways blur before clipping."""
    before = _blur_before_clipping(calibration)
    after, sideways = np.sqrt(calibration.total_blur**2 - before**2), before[1:].mean()
    tables = _clipped_discs(before[0] / sideways, after[1:].mean() / sideways, after[0] / sideways)
    by_share = [[np.interp(widths, table[0], values) for values in table[1:]] for table in tables]
    excess = by_share[0][1]
    for (low, start), (high, stop) in pairwise(by_share):
        excess = excess + (stop - start) * np.clip((falls - low) / np.maximum(high - low, 1e-6), 0, 1)
    return excess


@cache
def _clipped_discs(across: float, smoothing_along: float, smoothing_across: float) -> np.ndarray:
    """By kept share and radius: the half-width of a clipped disc, its fall, and the half-width's excess.

    A disc is blurred by 1 along the diameter and by `across` across it, then clipped, and then smoothed.
    """
    tables, angles = np.empty((len(_KEPT_SHARES), 3, len(_RADII))), np.linspace(-np.pi / 2, np.pi / 2, 65)
    heights = np.linspace(-2.5, 2.5, 11)
    for k, radius in enumerate(_RADII):
        offsets = np.linspace(-1, 1, 241) * (radius + 4 + 3 * smoothing_along)
        half, edges = radius * np.cos((angles[1:] + angles[:-1]) / 2)[:, None], radius * np.sin(angles)
        chords = ndtr(offsets + half) - ndtr(offsets - half)
        image = np.diff(ndtr((edges - smoothing_across * heights[:, None]) / across)) @ chords
        image /= image.max()
        clipped = np.exp(-0.5 * heights**2) @ np.minimum(image, np.append(_KEPT_SHARES, 1)[:, None, None])
        smoothed = clipped @ np.exp(-0.5 * ((offsets[:, None] - offsets[120:]) / smoothing_along) ** 2)
        *widths, true = (np.interp(-0.5, -profile / profile[0], offsets[120:]) for profile in smoothed)
        cores = np.interp(-_KEPT_SHARES, -image[5, 120:], offsets[120:])
        tables[:, :, k] = np.column_stack([widths, widths - cores, widths - true])
    return tables


@kernel
def _measure_falls(sampler: tuple, points: np.ndarray, directions: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Along a diameter at each point: the half-width, and the part of it that is not clipped.

    Both are 0 where the point itself is not clipped, and NaN where the diameter has no end.
    """
    out, step = np.zeros((2, len(points))), STEP / max(sampler[2])
    for i in range(len(points)):
        point, direction = point_at(points, i), point_at(directions, i)
        for way in (-1.0, 1.0):
            if is_marked_clipped(probes.code_at(sampler, point)):
                ray, along, core = translate(ORIGIN, direction, way), step / 2, 0.0
                length = probes.cast_ray(sampler, point, ray, 0.0, limits[i])[0]
                while along < length:
                    core += step * is_marked_clipped(probes.code_at(sampler, translate(point, ray, along)))
                    along += step
                out[0, i] += length / 2
                out[1, i] += (length - core) / 2
    return out
