"""Sections that are not round: the ellipse with the moments of a vessel's outline, allowing for blur.

An ellipse in the plane of two diameters is a symmetric matrix whose eigenvalues are its squared semi-axes.
"""

import numpy as np

from vascdask.core.jit import kernel, leaf
from vascdask.graph import polylines
from vascdask.graph.vectors import ORIGIN, point_at, translate
from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.discs import blur_along, directions_across, disc_radius
from vascdask.methods.extraction.profiles import RESOLUTION_LIMIT, WIDEST_PROFILE
from vascdask.methods.extraction.saturation import excess_widths
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

OUTLINED_SHARE = 0.25  # of the points along a vessel; neighbouring sections are alike
OVAL_ROWS = 10  # on each side, over which sections are pooled
RAYS = 8
_OCTAGON = np.column_stack([turn(np.arange(RAYS) * 2 * np.pi / RAYS) for turn in (np.cos, np.sin)])
OCTAGON_VARIANCE = (2 + 0.5**0.5) / 12  # along any line, of a regular octagon whose corners are at a distance of 1
OUTLINE_ROUNDS = 4
SETTLED_ASPECT = 1.3  # rays that were aimed for an ellipse within this factor of the one found need not be cast again
MOST_OFF_CENTRE = 0.4  # of the way to the outline; if the centreline is further out, the outline holds two vessels
# The squared semi-axes of a round vessel can seem to differ by the sum of these three.
OUTLINE_DOUBT = 0.13  # of their own sum, from noise and a cut that is not square to the axis
BLUR_DOUBT = 0.8  # of the blur's variances along both, which is what an error of a tenth in the blur does
AXIAL_DOUBT = 8.0  # of the blur's variance along the long one, above the least: axial blur has tails and varies
SURE_OVAL = 1.5  # times that sum; from once to this, a section changes by degrees from round to its measured shape


def measure_ovals(
    path: np.ndarray, radius: np.ndarray, trusted: np.ndarray, skeleton: SkeletonGraph, context: BlockContext
) -> tuple[np.ndarray, np.ndarray]:
    """At each chain entry, the radius of the circle of equal area, and the long axis over the short one.

    `radius` is that of a round vessel. It stays where the outline is no more oval than blur and noise can make it.
    """
    offsets, wall_distance = skeleton.chains.offsets, skeleton.wall_distance[skeleton.chains.vertices]
    outlined = trusted & (skeleton.lots[skeleton.chains.vertices] < OUTLINED_SHARE)
    rows = np.flatnonzero(outlined)
    tangents = lines.tangents(path, offsets, 3)
    directions = directions_across(tangents[rows])
    blur = blur_along(directions, context.calibration.total_blur)
    limits = probes.longest_rays(wall_distance[rows], blur.max(1), context.unit)
    outlines = _fit_outlines(context.sampler, path[rows], directions, wall_distance[rows], limits)
    closed = np.isfinite(outlines[:, 0, 0])
    rows, blur = rows[closed], blur[closed]
    excess = excess_widths(path, directions_across(tangents), skeleton, context)[rows]
    (long, short), angle = _principal_axes(_remove_blur(outlines[closed], blur, excess))
    blur_long = (blur[:, 0] * np.cos(angle)) ** 2 + (blur[:, 1] * np.sin(angle)) ** 2
    doubt = OUTLINE_DOUBT * (long**2 + short**2) + BLUR_DOUBT * (blur**2).sum(1)
    doubt += AXIAL_DOUBT * (blur_long - context.calibration.total_blur.min() ** 2)

    found = np.zeros((3, len(path)))
    found[:, rows] = (long**2 - short**2) / doubt, np.sqrt(long * short), long / short
    # The rays cannot outline the widest vessels, whose wall distance is their half-width.
    aspect = np.where(wall_distance < WIDEST_PROFILE * context.unit, 1, np.maximum(wall_distance / radius, 1) ** 2)
    return _blend_with_round(found, outlined, np.stack([radius, aspect]), offsets)


def _blend_with_round(
    found: np.ndarray, outlined: np.ndarray, shapes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pool each outline's evidence, radius and aspect ratio, which are `found`. An open one has zeros, and is round."""
    chosen = np.flatnonzero(np.maximum.reduceat(found[0], offsets[:-1]) > 1)
    rows, offsets = polylines.rows_of(offsets, chosen)
    evidence = lines.running_midmean(found[0, rows], outlined[rows], offsets, OVAL_ROWS)
    weight = np.clip((evidence - 1) / (SURE_OVAL - 1), 0, 1)
    for shape, values in zip(shapes, found[1:].take(rows, axis=1), strict=True):
        shape[rows] += weight * (lines.running_midmean(values, values > 0, offsets, OVAL_ROWS) - shape[rows])
    return shapes[0], shapes[1]


def _principal_axes(ellipses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The long and the short semi-axes, shape (2, n), and the angle of the long one from the first diameter."""
    mean, excess = (ellipses[:, 0, 0] + ellipses[:, 1, 1]) / 2, (ellipses[:, 0, 0] - ellipses[:, 1, 1]) / 2
    spread = np.hypot(excess, ellipses[:, 0, 1])
    return np.sqrt([mean + spread, mean - spread]), np.arctan2(ellipses[:, 0, 1], excess) / 2


def _remove_blur(outlines: np.ndarray, blur: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The evenly filled ellipses that have these outlines at half height, under `blur` along the two diameters.

    Saturation has moved the outlines out by `excess` along each. In units of the blur, an ellipse and its outline share
    their axes. Stretched along one of them, it is a disc.
    """
    scale = blur[:, :, None] * blur[:, None]
    widths, angle = _principal_axes(outlines / scale)
    along_long = (excess / blur * np.column_stack([np.cos(angle), np.sin(angle)]) ** 2).sum(1)
    widths = np.maximum(widths - [along_long, (excess / blur).sum(1) - along_long], RESOLUTION_LIMIT)
    long, short, ones = widths[0], widths[1], np.ones(len(blur))
    for _ in range(2):
        long = disc_radius(widths[0], ones, long / short)
        short = np.maximum(disc_radius(widths[1], ones, short / long), RESOLUTION_LIMIT)
        long = np.maximum(long, short)
    axis = np.column_stack([np.cos(angle), np.sin(angle)])
    stretch = (long**2 - short**2)[:, None, None] * axis[:, :, None] * axis[:, None]
    return (short[:, None, None] ** 2 * np.eye(2) + stretch) * scale


@kernel
def _fit_outlines(
    sampler: tuple, points: np.ndarray, directions: np.ndarray, wall_distances: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """The ellipse of the outline at half height around each point, or NaN if it is not one vessel's.

    Evenly spread rays miss the ends of a flat outline, so they are cast again from its centre, stretched to fit it.
    """
    out, corners = np.full((len(points), 2, 2), np.nan), np.empty((RAYS, 2))
    for i in range(len(points)):
        u, v = point_at(directions[i], 0), point_at(directions[i], 1)
        centre_u = centre_v = uv = 0.0
        uu = vv = 1.0
        for _ in range(OUTLINE_ROUNDS):
            centre = translate(translate(point_at(points, i), u, centre_u), v, centre_v)
            aimed = uu, uv, vv
            if not _cast_outline(sampler, centre, u, v, aimed, wall_distances[i], limits[i], corners):
                uu = np.nan
                break
            shift_u, shift_v, uu, uv, vv = _ellipse_of(corners)
            centre_u, centre_v, area = centre_u + shift_u, centre_v + shift_v, uu * vv - uv**2
            # For two ellipses of equal area, this is their relative aspect plus its inverse.
            mismatch = (uu * aimed[2] + vv * aimed[0] - 2 * uv * aimed[1]) / np.sqrt(
                area * (aimed[0] * aimed[2] - aimed[1] ** 2)
            )
            if not mismatch > SETTLED_ASPECT + 1 / SETTLED_ASPECT:
                break
        off_centre = vv * centre_u**2 - 2 * uv * centre_u * centre_v + uu * centre_v**2
        if off_centre < MOST_OFF_CENTRE**2 * (uu * vv - uv**2):
            out[i, 0, 0], out[i, 0, 1], out[i, 1, 0], out[i, 1, 1] = uu, uv, uv, vv
    return out


@leaf
def _cast_outline(
    sampler: tuple, centre: tuple, u: tuple, v: tuple, aimed: tuple, inside: float, limit: float, corners: np.ndarray
) -> bool:
    """Fill `corners` with the ends of rays that are even in the ellipse `aimed`. False if one has no end."""
    root = np.sqrt(aimed[0] * aimed[2] - aimed[1] ** 2)
    for ray in range(RAYS):
        cosine, sine = _OCTAGON[ray, 0], _OCTAGON[ray, 1]
        a, b = (aimed[0] + root) * cosine + aimed[1] * sine, aimed[1] * cosine + (aimed[2] + root) * sine
        size = np.sqrt(a * a + b * b)
        direction = translate(translate(ORIGIN, u, a / size), v, b / size)
        length = probes.cast_ray(sampler, centre, direction, inside, limit)[0]
        if not length > 0:
            return False
        corners[ray, 0], corners[ray, 1] = a / size * length, b / size * length
    return True


@leaf
def _ellipse_of(corners: np.ndarray) -> tuple:
    """The centre and the three terms of the ellipse that an octagon with these corners is inscribed in."""
    area = u = v = uu = uv = vv = 0.0
    for k in range(RAYS):
        a, b, c, d = corners[k - 1, 0], corners[k - 1, 1], corners[k, 0], corners[k, 1]
        part = a * d - b * c
        area, u, v = area + part, u + part * (a + c) / 3, v + part * (b + d) / 3
        uu += part * (a * a + a * c + c * c) / 6
        uv += part * (2 * a * b + a * d + c * b + 2 * c * d) / 12
        vv += part * (b * b + b * d + d * d) / 6
    u, v, scale = u / area, v / area, 1 / OCTAGON_VARIANCE
    return u, v, (uu / area - u * u) * scale, (uv / area - u * v) * scale, (vv / area - v * v) * scale
