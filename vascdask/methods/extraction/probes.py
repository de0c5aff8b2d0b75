"""Interpolate the contrast map across a vessel, and along a path.

Points and directions are z, y, x tuples in micrometres, and `sampler` is that of a BlockContext.
"""

import numpy as np

from vascdask.core.jit import kernel, leaf
from vascdask.graph.vectors import ORIGIN, point_at, scaled_length, translate
from vascdask.methods.contrast_map import CONTRAST, OUTSIDE, VESSEL, code_of_voxel

MOST_RAY_SAMPLES = 96  # along a ray
FLATTEST_SECTION = 7.0  # wall distances; a longer ray has run into a branch...
LONGEST_RAY = 56  # ...and one of more voxels could leave the halo
_BY_BYTE = CONTRAST.astype(float)
_BY_BIT = _BY_BYTE[-1] * np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0)  # by place in the byte, and byte


@leaf
def contrast_at(sampler: tuple, point: tuple) -> float:
    """Trilinear; past the contrast map's faces, the nearest voxel."""
    contrast_map, start, per_um, width, is_packed = sampler
    z = min(max(point[0] * per_um[0] - start[0], 0.0), contrast_map.shape[0] - 1.0)
    y = min(max(point[1] * per_um[1] - start[1], 0.0), contrast_map.shape[1] - 1.0)
    x = min(max(point[2] * per_um[2] - start[2], 0.0), width - 1.0)
    k, j, i = np.uint32(z), np.uint32(y), np.uint32(x)
    z, y, x = z - k, y - j, x - i
    m, n, o = np.uint32(k + (z > 0)), np.uint32(j + (y > 0)), np.uint32(i + (x > 0))
    if is_packed:
        left, right = _bits_at(contrast_map, k, m, j, n, i), _bits_at(contrast_map, k, m, j, n, o)
    else:
        left, right = _bytes_at(contrast_map, k, m, j, n, i), _bytes_at(contrast_map, k, m, j, n, o)
    a, b = left[0] * (1 - x) + right[0] * x, left[1] * (1 - x) + right[1] * x
    c, d = left[2] * (1 - x) + right[2] * x, left[3] * (1 - x) + right[3] * x
    return (a + y * (b - a)) * (1 - z) + (c + y * (d - c)) * z


@leaf
def _bytes_at(codes: np.ndarray, k: np.uint32, m: np.uint32, j: np.uint32, n: np.uint32, x: np.uint32) -> tuple:
    """The contrasts at one x, in the planes k and m and the rows j and n."""
    return _BY_BYTE[codes[k, j, x]], _BY_BYTE[codes[k, n, x]], _BY_BYTE[codes[m, j, x]], _BY_BYTE[codes[m, n, x]]


@leaf
def _bits_at(bits: np.ndarray, k: np.uint32, m: np.uint32, j: np.uint32, n: np.uint32, x: np.uint32) -> tuple:
    """The same of a packed mask."""
    i, by_byte = np.uint32(x >> 3), _BY_BIT[np.uint32(x & 7)]
    return by_byte[bits[k, j, i]], by_byte[bits[k, n, i]], by_byte[bits[m, j, i]], by_byte[bits[m, n, i]]


@leaf
def code_at(sampler: tuple, point: tuple) -> int:
    """Of the nearest voxel; 0 past the contrast map's faces."""
    contrast_map, start, per_um, width, is_packed = sampler
    z = int(np.floor(point[0] * per_um[0] + 0.5) - start[0])
    y = int(np.floor(point[1] * per_um[1] + 0.5) - start[1])
    x = int(np.floor(point[2] * per_um[2] + 0.5) - start[2])
    if not (0 <= z < contrast_map.shape[0] and 0 <= y < contrast_map.shape[1] and 0 <= x < width):
        return 0
    return code_of_voxel(contrast_map, is_packed, z, y, x)


@leaf
def in_mask(sampler: tuple, point: tuple) -> bool:
    return code_at(sampler, point) >= VESSEL


@kernel
def are_outside(sampler: tuple, points: np.ndarray) -> np.ndarray:
    """Which points lie beyond the specimen."""
    return np.array([code_at(sampler, point_at(points, i)) == OUTSIDE for i in range(len(points))], np.bool_)


def longest_rays(wall_distances: np.ndarray, blur: np.ndarray, unit: float) -> np.ndarray:
    """How far a ray may have to go to leave the section of a flat vessel."""
    return np.minimum(FLATTEST_SECTION * wall_distances + blur, LONGEST_RAY * unit)


@leaf
def cast_ray(sampler: tuple, centre: tuple, direction: tuple, inside: float, limit: float) -> tuple:
    """The distance at which the contrast falls to half of its peak, or NaN past `limit`; and the peak.

    The peak is sought within `inside`, so that a vessel stained in its wall is measured to the wall's outer edge.
    """
    step = max(0.6 / scaled_length(direction, sampler[2]), limit / MOST_RAY_SAMPLES)
    peak = last = contrast_at(sampler, centre)
    early, early_peak = np.nan, 0.0
    for k in range(1, int(limit / step) + 2):
        value = contrast_at(sampler, translate(centre, direction, k * step))
        if value >= early_peak / 2:
            early_peak = 0.0  # the contrast is back, so that was a pinhole
        elif k * step > inside:
            return early, early_peak
        if value < peak / 2 and not early_peak:
            edge = (k - (peak / 2 - value) / (last - value)) * step
            if (k + 1) * step > inside / 2:
                return edge, peak
            early, early_peak, peak = edge, peak, value  # a pinhole, or the near wall of a flat vessel
        elif k * step <= inside:
            peak = max(peak, value)
        last = value
    return np.nan, peak


@kernel
def cast_diameters(
    sampler: tuple, points: np.ndarray, directions: np.ndarray, wall_distances: np.ndarray, limits: np.ndarray
) -> tuple:
    """Cast rays both ways along two diameters at each point. `limits` are their greatest lengths.

    Returns the centres of the sections, their half-widths along each diameter, and their peak contrasts.
    """
    centres, widths, peaks = np.empty_like(points), np.empty((len(points), 2)), np.zeros(len(points))
    for i in range(len(points)):
        centre = point_at(points, i)
        for k in range(2):
            direction = directions[i, k, 0], directions[i, k, 1], directions[i, k, 2]
            ahead, one = cast_ray(sampler, centre, direction, wall_distances[i], limits[i, k])
            behind, other = cast_ray(
                sampler, centre, translate(ORIGIN, direction, -1.0), wall_distances[i], limits[i, k]
            )
            widths[i, k], peaks[i] = (ahead + behind) / 2, peaks[i] + min(one, other) / 2
            if not np.isnan(widths[i, k]):
                centre = translate(centre, direction, (ahead - behind) / 2)
        centres[i, 0], centres[i, 1], centres[i, 2] = centre
    return centres, widths, peaks


@kernel
def sample_paths(sampler: tuple, paths: np.ndarray, directions: np.ndarray, flanks: np.ndarray) -> np.ndarray:
    """For each path of points: the share outside the mask, and over that part the mean contrast and ridge height.

    The ridge height is the second difference across the path, `flanks` to each side, in whichever direction is less.
    """
    out = np.zeros((len(paths), 3))
    for i in range(len(paths)):
        path = paths[i]
        u, v = point_at(directions[i], 0), point_at(directions[i], 1)
        count, centre, beside_u, beside_v = 0, 0.0, 0.0, 0.0
        for k in range(len(path)):
            point = point_at(path, k)
            if not in_mask(sampler, point):
                count += 1
                centre += contrast_at(sampler, point)
                for by in (-flanks[i], flanks[i]):
                    beside_u += contrast_at(sampler, translate(point, u, by)) / 2
                    beside_v += contrast_at(sampler, translate(point, v, by)) / 2
        if count:
            out[i, 0], out[i, 1] = count / len(path), centre / count
            out[i, 2] = (centre - max(beside_u, beside_v)) / count
    return out


@kernel
def run_in_mask(sampler: tuple, points: np.ndarray, directions: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How far each ray goes before it leaves the mask, up to its limit."""
    out, step = np.zeros(len(points)), 0.25 / max(sampler[2])
    for i in range(len(points)):
        while out[i] < limits[i] and in_mask(
            sampler, translate(point_at(points, i), point_at(directions, i), out[i] + step / 2)
        ):
            out[i] += step
    return out


@kernel
def contrasts_at(sampler: tuple, points: np.ndarray) -> np.ndarray:
    out = np.empty(len(points))
    for i in range(len(points)):
        out[i] = contrast_at(sampler, point_at(points, i))
    return out
